"""The sentences behind each chosen term, for a clinician to read."""

import re
from collections.abc import Mapping

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.study.confounders import TERM_PREFIX
from textpci_dist.text.statements import statements
from textpci_dist.workflows.terms import TermCounts

EXAMPLES_A_TERM = 3


def term_examples(text: TermCounts, cohort: Cohort, terms: pl.DataFrame) -> pl.DataFrame:
    """For each chosen term, a few patients' statements that hold it."""
    chosen = terms.filter(pl.col("in_intersection") | pl.col("in_union"), pl.col("term").str.starts_with(TERM_PREFIX))
    wanted = dict.fromkeys(chosen["term"].str.strip_prefix(TERM_PREFIX), EXAMPLES_A_TERM)
    synonyms = text.extractor.vocabulary.synonyms
    rows: list[tuple[str, str, str]] = []
    for job in text.jobs:
        if not any(wanted.values()):
            break
        holders = job.output.read_frame().filter(pl.col("term").is_in([term for term in wanted if wanted[term]]))
        holders = holders.join(cohort.patients, on="patient", how="semi", maintain_order="left")
        holders = holders.group_by("term", maintain_order=True).head(EXAMPLES_A_TERM)
        notes = job.corpus.texts(job.shard, job.notes.join(holders, on="patient", how="semi", maintain_order="left"))
        lines = notes.select("patient", line=statements(notes["text"], text.extractor.settings).str.split("\n"))
        lines = lines.explode("line")
        for term, patient in holders.select("term", "patient").rows():
            found = lines.filter(pl.col("patient") == patient, pl.col("line").str.contains(_pattern(term, synonyms)))
            if wanted[term] and len(found):
                wanted[term] -= 1
                rows.append((TERM_PREFIX + term, patient, found["line"][0].strip()[:500]))
    return pl.DataFrame(rows, dict.fromkeys(["term", "patient", "sentence"], pl.String), orient="row").sort("term")


def _pattern(term: str, synonyms: Mapping[str, str]) -> str:
    """A term as notes may spell it: by a synonym, or with another ending."""

    def spellings(word: str) -> str:
        stem = re.escape(word.rstrip("ey")) + r"\w{0,4}" if len(word) > 3 else re.escape(word) + "s?"
        return "|".join([stem, *(re.escape(other) + "s?" for other in synonyms if synonyms[other] == word)])

    return r"(?i)\b" + r"\W+".join(f"(?:{spellings(word)})" for word in term.split()) + r"\b"
