import polars as pl
import pytest

from textpci_dist import InputError
from textpci_dist.report.exports import to_csv
from textpci_dist.report.folder import write_together
from textpci_dist.store.location import Location


def test_text_is_never_a_formula_and_numbers_are_untouched():
    table = pl.DataFrame({"text": ["=cmd()", "@x", "-a", "a=b"], "value": [-1.5, 0.1 + 0.2, 1e-300, None]})
    read_back = pl.read_csv(to_csv(table))
    assert read_back["text"].to_list() == ["'=cmd()", "'@x", "'-a", "a=b"]
    assert read_back["value"].to_list() == table["value"].to_list()


def test_only_what_a_run_wrote_is_replaced_even_after_it_was_killed(tmp_path):
    folder = Location.of(tmp_path)
    write_together(folder, {"estimates.csv": b"old", "private/proxy_scores.csv": b"old"}, {})
    (tmp_path / "manifest.json").unlink()
    write_together(folder, {"estimates.csv": b"new", "private/proxy_scores.csv": b"new"}, {})
    (tmp_path / "terms.csv").write_text("mine")
    with pytest.raises(InputError, match=r"terms\.csv is not from a run"):
        write_together(folder, {"estimates.csv": b"newer", "terms.csv": b"ours"}, {})
    assert [(tmp_path / name).read_text() for name in ("estimates.csv", "terms.csv")] == ["new", "mine"]
