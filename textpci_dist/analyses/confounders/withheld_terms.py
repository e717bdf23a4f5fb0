"""Neutral labels for the terms that could be somebody's name."""

import hashlib
from collections.abc import Collection, Iterable

import polars as pl

from textpci_dist.analyses.confounders.term_totals import added_up
from textpci_dist.privacy.words import standing, words_of
from textpci_dist.results import SMALL_COUNT
from textpci_dist.text.mentions import USES

# Of the patients who have a word. One that is also a name, such as "white", must be in lower case this often.
MIN_SHARE_AS_WORD = 0.25
MAX_SHARE_AS_NAME = 0.5


def uses_of_terms(counts: pl.DataFrame) -> pl.DataFrame:
    """How many of one shard's patients have each term, in all and in each way."""
    return counts.group_by("term").agg(pl.col(USES).sum(), patients=pl.len())


def neutral_labels(shards: Iterable[pl.DataFrame], released: Collection[str]) -> dict[str, str]:
    """From each shard's `uses_of_terms`, a label for each term that is not known to be safe.

    Its number says nothing of its spelling.
    """
    totals = added_up(shards)
    uses = totals.filter(pl.col("patients") >= SMALL_COUNT).rows_by_key("term", named=True, unique=True)

    def is_safe(word: str, term: str) -> bool:
        own = uses.get(word, uses[term])
        if own["as_name"] > MAX_SHARE_AS_NAME * own["patients"]:
            return False
        if standing(word) == "also_a_name":
            return bool(own["as_word"] >= MIN_SHARE_AS_WORD * own["patients"])
        # An eponym is used as a name wherever no noun such as "syndrome" follows it.
        return standing(word) in ("safe", "eponym")

    # The last word of a stated number's name, in brackets, is our own.
    unsafe = {term: [word for word in words_of(term.partition(" (")[0]) if not is_safe(word, term)] for term in uses}
    in_order = sorted(filter(unsafe.get, uses), key=lambda term: (-uses[term]["patients"], _digest(term)))
    return {
        term: f"withheld {number}"
        for number, term in enumerate(in_order, 1)
        if term not in released and not set(unsafe[term]) <= set(released)
    }


def _digest(term: str) -> bytes:
    return hashlib.sha256(term.encode()).digest()
