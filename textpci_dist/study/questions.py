"""What a study wants to know from each patient's notes, and the answers that it allows."""

from collections.abc import Iterator

from pydantic import Field

from textpci_dist.study.reading import Signs
from textpci_dist.study.section import Name, Section, Value

MOST_ANSWERS = 50


class Number(Section):
    """An answer that is a measurement. One outside `low` and `high` is refused."""

    unit: str = ""
    low: float | None = None
    high: float | None = None

    def faults(self) -> Iterator[str]:
        if self.low is not None and self.high is not None and self.low >= self.high:
            yield "`low` must be less than `high`"


class Question(Section):
    """A question that takes one of its `answers`, a `number`, or by default yes or no. Any may be "not stated"."""

    ask: Name
    answers: tuple[Value, ...] = Field((), max_length=MOST_ANSWERS)
    ordered: bool = True
    number: Number | None = None
    guide: str = ""
    synonyms: tuple[Name, ...] = ()
    signs: Signs = Field(default_factory=Signs)

    @property
    def choices(self) -> tuple[str, ...]:
        """The answers as a reviewer sees them. A number has none."""
        return () if self.number else self.answers or ("yes", "no")

    def faults(self) -> Iterator[str]:
        if self.answers and self.number:
            yield "give `answers` or `number`, and not both"
        if len(self.answers) == 1:
            yield "`answers` needs at least two"
        if len({answer.lower() for answer in self.answers}) < len(self.answers):
            yield "`answers` lists one twice, if letter case is ignored"
