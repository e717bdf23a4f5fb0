import polars as pl

from textpci_dist.study.reading import TermSettings
from textpci_dist.text.terms import count_terms
from textpci_dist.values import rewriting


def test_no_clue_hides_a_note_from_a_rule_that_would_match_it(reference_data, monkeypatch):
    reports = pl.read_parquet(reference_data / "tcga/notes.parquet")["text"].sample(400, seed=0)
    own = ["HIV -VE today", "Has MS, on Vitamin D", "Case NO.12 of gout", "Pain-FREE, 2 OUT OF 5 nodes positive"]
    # A sentence a note, so that one sentence's clue cannot stand in for another's.
    sentences = pl.concat([reports.str.split(". ").explode(), pl.Series(own)])
    notes = sentences.to_frame("text").with_row_index("patient")
    with_clues = count_terms(notes, TermSettings())
    monkeypatch.setattr(rewriting, "only_where", lambda wanted, text, change: change(text))
    assert count_terms(notes, TermSettings()).equals(with_clues)
