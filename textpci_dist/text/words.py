"""Which words count as terms, and in what spelling."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import polars as pl

from textpci_dist.study.reading import TERM_PREFIX, TermSettings
from textpci_dist.text.lexicon import entries

# A word or a compound; or a name that begins with a digit, such as 1p19q or 5FU.
_TERM = r"^(?:\p{L}[\p{L}\p{N}_]+|\d\d?[pq]\d*[pq]?\d*|\d(?:fu|tc|mp|asa))$"
_LONGEST_TERM = 40
# Labels of cassettes and slides. The same shape names a vitamin, a vertebra or a protein only after these letters.
_SPECIMEN_LABEL = r"^(?:[a-z]\d\d?[a-z]?|[a-z]{0,2}fs[a-z]?\d*|x\d.*|part[a-f])$"
# What a scanner makes of a ruled line or a stamp, and numerals that follow no scale.
_DEBRIS = r"iiii|lll|^(?:i{2,3}|v?i{2,3}|vi|ix|xi{1,3}|re|ll|il|li|ee|oo)$"
_NO_LABEL = ("b12", "p16", "p40", "p53", "p63", "s100", "o2", "a1c")


@dataclass(frozen=True)
class Vocabulary:
    stop_words: tuple[str, ...]
    synonyms: Mapping[str, str]

    @classmethod
    def of(cls, settings: TermSettings) -> Self:
        """The shipped lists with a study's own, which win."""
        own = {spelling.lower(): term.lower() for spelling, term in settings.synonyms.items()}
        shipped = {spelling: own.get(line[0], line[0]) for line in entries("synonyms") for spelling in line}
        stops = {word for line in entries("stop_words") for word in line} | {
            word.lower() for word in settings.stop_words
        }
        return cls(tuple(sorted(stops)), shipped | {term: term for term in own.values()} | own)

    def terms(self, words: pl.Series) -> pl.Series:
        """The term that each lower-case word counts as; null for one that does not count."""
        word = pl.first()
        singular = (
            word.str.replace(r"^(..+[^aeiou])ies$", "${1}y")
            .str.replace(r"^(.+(?:ss|x|ch|sh|[lnprt]us))es$", "${1}")
            .str.replace(r"^(..+[^aiosu])s$", "${1}")
        )
        term = word.replace_strict(self.synonyms, default=singular.replace(self.synonyms), return_dtype=pl.String)
        counts = word.str.contains(_TERM) & (word.str.len_chars() <= _LONGEST_TERM)
        counts &= ~word.is_in(self.stop_words) & ~term.is_in(self.stop_words)
        counts &= ~word.str.contains(_SPECIMEN_LABEL) | word.is_in([*_NO_LABEL, *self.synonyms])
        counts &= ~word.str.contains(_DEBRIS)
        return (
            words.to_frame().select(pl.when(counts).then(term.str.strip_suffix("_").str.replace("_", "-"))).to_series()
        )

    def terms_in(self, words: pl.Series) -> pl.Series:
        """As `terms`, for words in any letter case, of which few are distinct."""
        distinct = words.drop_nulls().unique()
        terms = self.terms(distinct.str.to_lowercase())
        return words.replace_strict(distinct, terms, default=None, return_dtype=pl.String)

    def term_named(self, name: str) -> str:
        """The term that a study means by this word or pair of words."""
        if name.endswith(")"):
            return name.removeprefix(TERM_PREFIX).lower()
        words = pl.Series(name.removeprefix(TERM_PREFIX).lower().split(), dtype=pl.String)
        return " ".join(self.terms(words.str.replace("-", "_")).fill_null(words))
