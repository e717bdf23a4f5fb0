"""Whether notes are English, as the rules of negation take them to be."""

import re
from functools import cache

import polars as pl

from textpci_dist.privacy.words import standing
from textpci_dist.values.markup import plain_text

# Of English notes nearly all are far above this share, and of German ones nearly all far below.
LEAST_ENGLISH_SHARE = 0.5
# Shorter words are known in every language, and fewer letters say too little.
_WORD = re.compile(r"[^\W\d_]{3,}")
# Many Spanish and French words are spelled as English ones, so none counts as known after these.
_FOREIGN_PHRASE = re.compile(
    r"\b(?:au|con|de|del|des|du|[Ee]l|[Ee]n|et|[Ll]as?|[Ll]es?|los"
    r"|ne|ni|para|pas|por|que|[Ss]ans|[Ss]e|[Ss]in|un[ae]?) \w+"
)
_LEAST_LETTERS = 20
_CHARACTERS_READ = 3000


def english_shares(notes: pl.Series) -> pl.Series:
    """For each note, the share of its letters that stand in known English words; null if it is too short to tell."""
    is_known = cache(lambda word: standing(word) in ("safe", "also_a_name"))

    def share(note: str) -> float | None:
        letters = sum(map(len, _WORD.findall(note)))
        known = filter(is_known, _WORD.findall(_FOREIGN_PHRASE.sub("", note)))
        return sum(map(len, known)) / letters if letters >= _LEAST_LETTERS else None

    openings = plain_text(notes.fill_null("")).str.head(_CHARACTERS_READ)
    return pl.Series(map(share, openings), dtype=pl.Float64)
