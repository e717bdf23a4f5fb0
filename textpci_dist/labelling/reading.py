"""How one stream is read for one condition: which passages, which questions, and how their answers add up."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from textpci_dist.labelling.passages import FirstWindow, JoinedPassages, SeparatePassages
from textpci_dist.labelling.prompts import SIGN_PROMPT, Question
from textpci_dist.study.reading import DEFAULT_MODEL, Description, PassageSettings, Reader
from textpci_dist.text import negation
from textpci_dist.text.shorthand import SCALES, glossed, in_one_spelling
from textpci_dist.text.statements import matching_statements

SEPARATE_PASSAGES, JOINED_PASSAGES = 4, 2
# Silence counts as this much evidence for and against, so it scores 0.2: below a sign for, and above one against.
_SILENCE_FOR, _SILENCE_AGAINST = 0.05, 0.2


@dataclass(frozen=True)
class Reading:
    condition: Description
    reader: Reader
    settings: PassageSettings

    @classmethod
    def of(cls, condition: Description, reader: Reader, settings: PassageSettings) -> "Reading":
        """With only the keys that bear on it, since they name its stored passages."""
        plain = Reader(pattern=reader.pattern, model=DEFAULT_MODEL if reader.model_name == DEFAULT_MODEL else None)
        described = Description(name=condition.name, synonyms=condition.synonyms, signs=condition.signs)
        return cls(described, plain, PassageSettings(**settings.model_dump(include=set(PassageSettings.model_fields))))

    @property
    def is_separate(self) -> bool:
        """A language model that has only a name to go by reads its passages together, in one prompt."""
        is_preferred = self.condition.has_signs or self.reader.model == DEFAULT_MODEL
        return self.settings.passages == "each" or (self.settings.passages == "best" and is_preferred)

    @property
    def passage_count(self) -> int:
        return self.settings.passage_count or (SEPARATE_PASSAGES if self.is_separate else JOINED_PASSAGES)

    @property
    def questions(self) -> dict[Question, bool]:
        """Each with whether a Yes speaks for the condition."""
        signs, limit = self.condition.signs, self.settings.max_tokens
        if self.reader.pattern:
            return {}
        asked = {} if signs.in_favour else {Question(self.condition.name, self.settings.prompt, limit): True}
        for statements, is_for in ((signs.in_favour, True), (signs.against, False)):
            asked |= {Question(statement, SIGN_PROMPT, limit): is_for for statement in statements}
        return asked

    @property
    def has_english_rules(self) -> bool:
        """A pattern, and a stage or grade that a sign names, count only where the rules find no negation."""
        return bool(self.reader.pattern) or any(map(_codes, self.questions))

    def passages(self, streams: pl.Series) -> pl.Series:
        """From lists of cleaned notes, oldest first, to lists of passages. A list is empty if nothing matches."""
        names, settings = (self.condition.name, *self.condition.synonyms), self.settings
        if self.reader.pattern:
            found = _each_note(streams, matching_statements(streams.explode().drop_nulls(), self.reader.pattern))
            return found.list.drop_nulls().list.tail(1)
        choose: FirstWindow | JoinedPassages | SeparatePassages = FirstWindow(settings.window_words)
        if self.is_separate:
            streams = _each_note(streams, glossed(streams.explode().drop_nulls()))
            signs = (*self.condition.signs.in_favour, *self.condition.signs.against)
            choose = SeparatePassages(_respelled(names), signs, self.passage_count, settings.passage_words)
        elif settings.passages == "best":
            choose = JoinedPassages(names, self.passage_count, settings.passage_words)
        return pl.Series([choose(notes) if notes else [] for notes in streams.to_list()], dtype=pl.List(pl.String))

    def scores(self, passages: pl.Series, answers: Mapping[Question, Mapping[str, float]]) -> pl.DataFrame:
        """For each list of passages: its `score`, and the `passage` that weighed most. Both are null if the list is."""
        distinct = passages.explode().drop_nulls().unique()
        answers = {question: {**answers[question], **_stating(question, distinct)} for question in self.questions}
        rows = [(None, None) if own is None else self._score(own, answers) for own in passages.to_list()]
        return pl.DataFrame(rows, {"score": pl.Float64, "passage": pl.String}, orient="row")

    def _score(
        self, passages: Sequence[str], answers: Mapping[Question, Mapping[str, float]]
    ) -> tuple[float, str | None]:
        if self.reader.pattern:
            return float(bool(passages)), next(iter(passages), None)
        best: dict[bool, tuple[float, str | None]] = {True: (0, None), False: (0, None)}
        for question, is_for in self.questions.items():
            for passage in passages:
                best[is_for] = max(best[is_for], (answers[question][passage], passage), key=lambda one: one[0])
        (in_favour, supporting), (against, opposing) = best[True], best[False]
        if not self.condition.signs.against:
            return in_favour, supporting
        score = (in_favour + _SILENCE_FOR) / (in_favour + against + _SILENCE_FOR + _SILENCE_AGAINST)
        return score, supporting if in_favour >= against else opposing


def _codes(question: Question) -> list[str]:
    """A pattern for each stage or grade that a sign affirms."""
    sign = in_one_spelling(pl.Series([question.condition])).item()
    codes = [
        f"{label} ?{number}"
        for label, numbers in re.findall(rf"(?i)\b(p[TNM]|{SCALES}) ?(\d(?:(?:, | or )\d)*)\b", sign)
        for number in re.findall(r"\d", numbers)
    ]
    return codes if codes and question.template == SIGN_PROMPT and not negation.has_cue(sign) else []


def _stating(question: Question, passages: pl.Series) -> dict[str, float]:
    """The passages that affirm a stage or grade which the sign names. Small models doubt that "pT3" is "pT3 or pT4"."""
    if not (codes := _codes(question)):
        return {}
    stated = matching_statements(passages, rf"\b(?:{'|'.join(codes)})[a-d]?\b").is_not_null()
    return dict.fromkeys(passages.filter(stated), 1.0)


def _each_note(streams: pl.Series, values: pl.Series) -> pl.Series:
    """One value a note, back in the lists of the `streams`."""
    owners = pl.int_range(len(streams), eager=True).repeat_by(streams.list.len()).explode().drop_nulls()
    lists = pl.DataFrame({"owner": owners, "value": values}).group_by("owner").agg("value")
    rows = pl.select(owner=pl.int_range(len(streams))).join(lists, on="owner", how="left", maintain_order="left")
    return rows["value"].fill_null([])


def _respelled(names: tuple[str, ...]) -> tuple[str, ...]:
    """The names as the notes now spell them, so that `G3` still finds its passage."""
    return tuple(dict.fromkeys(in_one_spelling(pl.Series(names))))
