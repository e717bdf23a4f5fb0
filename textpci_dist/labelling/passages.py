"""Choosing the words that a model reads from one patient's stream of notes."""

import math
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import polars as pl

from textpci_dist.study.reading import PassageSettings
from textpci_dist.text import copies
from textpci_dist.text.cleaning import clean

PASSAGE_SEPARATOR = " ... "
_FUNCTION_WORDS = frozenset(("a", "an", "and", "for", "in", "of", "on", "or", "the", "to", "with"))
_STEM_LETTERS = 5


@dataclass(frozen=True)
class FirstWindow:
    """The authors' choice: the opening words of the notes, oldest first."""

    words: int

    def __call__(self, notes: Sequence[str]) -> str:
        return " ".join(" ".join(notes).split(maxsplit=self.words)[: self.words])


@dataclass(frozen=True)
class BestPassages:
    """The few short passages that best match a condition's names. Negations stay: the model reads them.

    A passage scores the share of one name's letters that it matches, so `squamous` counts for more than
    `cell`. Ties go to the later note, which is closer to treatment. With no match, the model reads the
    opening of the latest note.
    """

    names: tuple[str, ...]
    count: int
    words: int

    def __call__(self, notes: Sequence[str]) -> str:
        candidates = [
            (-share, -age_rank, start, words)
            for age_rank, note in enumerate(notes)
            for share, start, words in self._best_in(note)
        ]
        if not candidates:
            return FirstWindow(self.count * self.words)(notes[::-1])
        distinct = dict.fromkeys(words for *_, words in sorted(candidates))
        return PASSAGE_SEPARATOR.join(list(distinct)[: self.count])

    @cached_property
    def _stems(self) -> list[list[tuple[str, float]]]:
        """For each name, the pattern of each word and the word's share of the name."""
        names = []
        for name in self.names:
            words = re.findall(r"\w+", name.lower())
            words = [word for word in words if word not in _FUNCTION_WORDS] or words
            names.append([(_stem(word), len(word) / len("".join(words))) for word in words])
        return names

    @cached_property
    def _patterns(self) -> dict[str, re.Pattern[str]]:
        return {stem: re.compile(stem) for name in self._stems for stem, _ in name}

    def _best_in(self, note: str) -> list[tuple[float, int, str]]:
        """Up to `count` passages of one note that do not overlap, as (share, first word, text)."""
        lower = note.lower()
        if not any(pattern.search(lower) for pattern in self._patterns.values()):
            return []
        lower_words = lower.split()
        ends = list(accumulate(len(word) + 1 for word in lower_words))
        spaced = " ".join(lower_words)
        places = {
            stem: [bisect_left(ends, match.start() + 1) for match in pattern.finditer(spaced)]
            for stem, pattern in self._patterns.items()
        }

        def share(start: int) -> float:
            def within(stem: str) -> bool:
                at = bisect_left(places[stem], start)
                return at < len(places[stem]) and places[stem][at] < start + self.words

            return round(max(sum(part for stem, part in name if within(stem)) for name in self._stems), 9)

        # Two fifths of a passage precede its match, where "no evidence of" or "mother had" would stand.
        lead = math.ceil(0.4 * self.words)
        starts = {max(0, place - lead) for found in places.values() for place in found}
        words = note.split()
        chosen: list[tuple[float, int, str]] = []
        for negative_share, start in sorted((-share(start), start) for start in starts):
            if all(abs(start - other) >= self.words for _, other, _ in chosen):
                chosen.append((-negative_share, start, " ".join(words[start : start + self.words])))
                if len(chosen) == self.count:
                    break
        return chosen


def _stem(word: str) -> str:
    """A long word matches whatever its ending; a short one, which may be an abbreviation, only whole."""
    if len(word) <= _STEM_LETTERS:
        return rf"\b{word}s?\b"
    return rf"\b{word[: max(_STEM_LETTERS, len(word) - 3)]}"


def passage_chooser(settings: PassageSettings, names: tuple[str, ...]) -> FirstWindow | BestPassages:
    if settings.passages == "first_window":
        return FirstWindow(settings.window_words)
    return BestPassages(names, settings.passage_count, settings.passage_words)


def choose_passages(
    notes: pl.DataFrame, choosers: Mapping[str, FirstWindow | BestPassages], copied: pl.DataFrame, remove_copies: bool
) -> pl.DataFrame:
    """For each patient, stream and condition: the `passage`, if any text is left, and whether any was `copied`."""
    notes = notes.with_columns(text=clean(notes["text"]))
    original = copies.without_copies(notes, copied) if len(copied) else notes["text"]
    notes = notes.with_columns(copied=pl.col("text") != original, text=original if remove_copies else notes["text"])
    streams = notes.group_by("patient", "stream", maintain_order=True).agg(
        pl.col("copied").any(), pl.col("text").filter(pl.col("text").str.contains(r"\w"))
    )
    texts = streams["text"].to_list()
    return pl.concat(
        streams.drop("text").with_columns(
            condition=pl.lit(condition),
            passage=pl.Series([choose(own) if own else None for own in texts], dtype=pl.String),
        )
        for condition, choose in choosers.items()
    )
