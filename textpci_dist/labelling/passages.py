"""Choosing the words that a model reads from one patient's stream of notes."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

PASSAGE_SEPARATOR = " ... "
_FUNCTION_WORDS = frozenset(("a", "an", "and", "for", "in", "of", "on", "or", "the", "to", "with"))
_STEM_LETTERS = 5
# Of the letters of a name, or of a sign, for a passage to be worth reading.
_LEAST_SHARE, _LEAST_SHARE_OF_A_SIGN = 0.25, 0.6
# Of the best passage's rank. Beside a whole name, one of its words alone is about something else.
_LEAST_OF_THE_BEST = 0.3
# What is left of a word's weight each time that a chosen passage holds it.
_WORN = 0.7
# Words that are kept after a match, even past a full stop: the answer to a form's question may follow one.
_LEAST_AFTER = 3


@dataclass(frozen=True)
class FirstWindow:
    """The authors' choice: the opening words of the notes, oldest first."""

    words: int

    def __call__(self, notes: Sequence[str]) -> list[str]:
        return [" ".join(" ".join(notes).split(maxsplit=self.words)[: self.words])]


@dataclass(frozen=True)
class JoinedPassages:
    """The few short passages that best match a condition's names, as one. Negations stay: the model reads them.

    A passage scores the share of one name's letters that it matches, so `squamous` counts for more than
    `cell`. Ties go to the later note, which is closer to treatment.
    """

    names: tuple[str, ...]
    count: int
    words: int

    def __call__(self, notes: Sequence[str]) -> list[str]:
        candidates = [
            (-share, -age_rank, start, words)
            for age_rank, note in enumerate(notes)
            for share, start, words in self._best_in(note)
        ]
        distinct = list(dict.fromkeys(words for *_, words in sorted(candidates)))
        return [PASSAGE_SEPARATOR.join(distinct[: self.count])] if distinct else []

    @cached_property
    def _names(self) -> list[dict[str, float]]:
        return list(map(_shares, self.names))

    def _best_in(self, note: str) -> list[tuple[float, int, str]]:
        """Up to `count` passages of one note that do not overlap, as (share, first word, text)."""
        places = _places(note, {stem for name in self._names for stem in name})
        starts = {max(0, place - _lead(self.words)) for found in places.values() for place in found}
        shares = {start: _best_share(self._names, _within(places, start, start + self.words)) for start in starts}
        words = note.split() if starts else []
        chosen: list[tuple[float, int, str]] = []
        for start in sorted(starts, key=lambda start: (-shares[start], start)):
            if all(abs(start - other) >= self.words for _, other, _ in chosen):
                chosen.append((shares[start], start, " ".join(words[start : start + self.words])))
                if len(chosen) == self.count:
                    break
        return chosen


@dataclass(frozen=True)
class SeparatePassages:
    """Passages to be read one by one. Each holds part of a name, and ranks higher for words of the `signs` too.

    Once a passage is chosen its words count for less, so that the next is likelier to be about something else.
    """

    names: tuple[str, ...]
    signs: tuple[str, ...]
    count: int
    words: int

    def __call__(self, notes: Sequence[str]) -> list[str]:
        # The later note first, since it wins a tie.
        candidates = [one for note in reversed(notes) for one in self._candidates(note)]
        names, signs = self._names, self._signs
        ranks = {stems: _rank(names, signs, stems) for stems in {one.stems for one in candidates}}
        least = _LEAST_OF_THE_BEST * max(ranks.values(), default=0)
        candidates = [one for one in candidates if ranks[one.stems] >= least]
        chosen: list[str] = []
        while candidates and len(chosen) < self.count:
            ranks = {stems: _rank(names, signs, stems) for stems in {one.stems for one in candidates}}
            best = max(candidates, key=lambda one: ranks[one.stems])
            chosen.append(best.text)
            candidates = [one for one in candidates if not one.repeats(best)]
            names, signs = (
                [{stem: share * (_WORN if stem in best.stems else 1) for stem, share in one.items()} for one in phrases]
                for phrases in (names, signs)
            )
        return chosen

    @cached_property
    def _names(self) -> list[dict[str, float]]:
        return list(map(_shares, self.names))

    @cached_property
    def _signs(self) -> list[dict[str, float]]:
        return list(map(_shares, self.signs))

    def _candidates(self, note: str) -> Iterator["_Passage"]:
        places = _places(note, {stem for phrase in (*self._names, *self._signs) for stem in phrase})
        words = note.split() if places else []
        for place in sorted(
            {place for name in self._names + self._signs for stem in name for place in places.get(stem, ())}
        ):
            start, end = _around(words, place, self.words)
            stems = _within(places, start, end)
            if (
                _best_share(self._names, stems) >= _LEAST_SHARE
                or _best_share(self._signs, stems) >= _LEAST_SHARE_OF_A_SIGN
            ):
                yield _Passage(" ".join(words[start:end]), stems, note, start, end)


class _Passage(NamedTuple):
    text: str
    stems: frozenset[str]
    note: str
    start: int
    end: int

    def repeats(self, other: "_Passage") -> bool:
        shared = min(self.end, other.end) - max(self.start, other.start) if self.note is other.note else 0
        return self.text == other.text or 3 * shared > self.end - self.start


def _around(words: Sequence[str], place: int, size: int) -> tuple[int, int]:
    """At most `size` words around a match, less the loose ends of other sentences."""
    start = max(0, place - _lead(size))
    end = min(len(words), start + size)
    stops = [after for after in range(start + 1, end) if words[after - 1].endswith(".") and words[after][0].isupper()]
    before = [stop for stop in stops if stop <= place]
    beyond = [stop for stop in stops if stop > place + _LEAST_AFTER]
    return before[0] if before else start, beyond[-1] if beyond else end


def _lead(words: int) -> int:
    """Two fifths of a passage precede its match, where "no evidence of" or "mother had" would stand."""
    return math.ceil(0.4 * words)


def _rank(names: Sequence[Mapping[str, float]], signs: Sequence[Mapping[str, float]], stems: frozenset[str]) -> float:
    # The first name is the condition's own, which says more than a synonym that only points the way.
    return _best_share(names, stems) + _best_share(names[:1], stems) + _best_share(signs, stems)


def _shares(phrase: str) -> dict[str, float]:
    """The pattern of each word, and the word's share of the phrase."""
    words = re.findall(r"\w+", phrase.lower())
    words = [word for word in words if word not in _FUNCTION_WORDS] or words
    shares: dict[str, float] = defaultdict(float)
    for word in words:
        shares[_stem(word)] += len(word) / len("".join(words))
    return shares


def _best_share(phrases: Sequence[Mapping[str, float]], stems: Collection[str]) -> float:
    return round(max((sum(part for stem, part in one.items() if stem in stems) for one in phrases), default=0), 9)


def _places(note: str, stems: Collection[str]) -> dict[str, list[int]]:
    """The number of each word that a stem matches."""
    lower = note.lower()
    # A plain search for its letters is many times faster than the pattern.
    if not (present := [stem for stem in stems if stem.removeprefix(r"\b").removesuffix(r"s?\b") in lower]):
        return {}
    words = lower.split()
    ends, spaced = list(accumulate(len(word) + 1 for word in words)), " ".join(words)
    return {stem: [bisect_left(ends, match.start() + 1) for match in re.finditer(stem, spaced)] for stem in present}


def _within(places: Mapping[str, list[int]], start: int, end: int) -> frozenset[str]:
    return frozenset(stem for stem, own in places.items() if bisect_left(own, start) < bisect_left(own, end))


def _stem(word: str) -> str:
    """A long word matches whatever its ending; a short one, which may be an abbreviation, only whole."""
    if len(word) <= _STEM_LETTERS:
        return rf"\b{word}s?\b"
    return rf"\b{word[: max(_STEM_LETTERS, len(word) - 3)]}"
