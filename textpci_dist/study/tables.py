"""The sections that describe the user's tables."""

import codecs
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from textpci_dist.privacy.labels import neutral_labels
from textpci_dist.study.events import Measure
from textpci_dist.study.section import FilePath, Name, Section, Value
from textpci_dist.study.source import DAYS_AT_HOME


class Spelling(Section):
    """How a table writes its values, where the values themselves cannot tell."""

    missing: tuple[Value, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_format: Name | None = None


def known_encoding(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(f"'{encoding}' is not an encoding; try 'cp1252' or 'utf-16'") from None
    return "utf-8-sig" if name == "utf-8" else name


class TableFile(Spelling):
    path: FilePath
    encoding: Annotated[Name, AfterValidator(known_encoding)] = "utf-8-sig"
    sheet: Name | None = None
    quotes: bool = True
    ignore_labels: tuple[Name, ...] = ()

    @property
    def keeps_leading_spaces(self) -> bool:
        return False


class Condition(NamedTuple):
    """A SQL condition on the patients table, with the key that holds it and the `label` by which outputs show it."""

    sql: str
    key: str
    label: str


class Patients(TableFile):
    id: Name = "patient_id"
    index_time: Name | None = None
    include: tuple[Name, ...] = ()
    covariates: tuple[Name, ...] = ()
    categorical: tuple[Name, ...] = ()
    cluster: Name | None = None
    # Either "median", or the columns from which a random forest predicts the missing values.
    impute: dict[Name, Literal["median"] | tuple[Name, ...]] = Field(default_factory=dict)
    bands: dict[Name, tuple[float, ...]] = Field(default_factory=dict)
    join: tuple[FilePath, ...] = ()
    measures: dict[Name, Measure] = Field(default_factory=dict)

    def is_categorical(self, column: str) -> bool:
        return column.lower() in map(str.lower, self.categorical)

    @property
    def predictors(self) -> list[str]:
        return [name for rule in self.impute.values() if rule != "median" for name in rule]

    def faults(self) -> Iterator[str]:
        for name in (*self.impute, *self.bands):
            if name.lower() not in map(str.lower, self.covariates):
                yield f"`impute` or `bands` names '{name}', which is not in `covariates`"
        for name, edges in self.bands.items():
            if not edges or list(edges) != sorted(set(edges)):
                yield f"the `bands` of '{name}' must be rising numbers, such as [50, 65, 80]"


class Benchmark(Section):
    """A trial's hazard ratio for the same comparison, to draw beside the estimates."""

    name: Name = "Trial"
    hazard_ratio: float = Field(gt=0)
    ci_low: float = Field(gt=0)
    ci_high: float = Field(gt=0)


class Comparison(Section):
    treated: Value = "1"
    control: Value = "0"
    benchmark: Benchmark | None = None

    # The arms of all the study's comparisons, which are judged together as the labels of one column.
    _arms: tuple[str, ...] = ()

    @property
    def neutral_arms(self) -> dict[str, str]:
        """A neutral label for each arm that is not known to be safe."""
        return neutral_labels(self._arms or (self.treated, self.control), self._released)

    @property
    def shown_arms(self) -> tuple[str, str]:
        neutral = self.neutral_arms
        return neutral.get(self.treated, self.treated), neutral.get(self.control, self.control)

    @property
    def name(self) -> str:
        return " vs ".join(self.shown_arms)


class Treatment(Comparison):
    column: Name
    pairs: tuple[Comparison, ...] = ()
    washout_days: float = Field(default=0, ge=0, le=50_000)

    def model_post_init(self, context: Any) -> None:
        arms = tuple(arm for pair in self.comparisons for arm in (pair.treated, pair.control))
        for pair in (self, *self.pairs):
            pair._arms = arms

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return self.pairs or (self,)

    def faults(self) -> Iterator[str]:
        if self.pairs and (self.treated, self.control, self.benchmark) != ("1", "0", None):
            yield "with `pairs`, give `treated`, `control` and `benchmark` inside each pair"
        if len({(pair.treated.lower(), pair.control.lower()) for pair in self.pairs}) < len(self.pairs):
            yield "`pairs` lists one comparison twice"


Values = Annotated[
    tuple[Value, ...], BeforeValidator(lambda given: [given] if isinstance(given, str | int | float) else given)
]


class TimeToEvent(Section):
    time: Name
    event: Name
    event_value: Value | None = None
    competing: Name | None = None
    competing_value: Values = ()


class Outcome(Section):
    column: Name | None = None
    time: Name | None = None
    event: Name | None = None
    event_value: Value | None = None
    competing: Name | None = None
    competing_value: Values = ()
    landmark: float = Field(default=0, ge=0)
    horizon: float | None = Field(default=None, gt=0)
    negative_controls: tuple[Name | TimeToEvent, ...] = Field(default=(), max_length=500)

    @property
    def name(self) -> str | None:
        return self.column or self.event

    @property
    def has_competing_risk(self) -> bool:
        return bool(self.competing or self.competing_value)

    @property
    def competing_column(self) -> str | None:
        """None unless the competing risk has a column other than that of the event."""
        return None if (self.competing or "").lower() == (self.event or "").lower() else self.competing

    @property
    def as_column(self) -> "Outcome | None":
        return Outcome(column=self.column) if self.column else None

    @property
    def as_survival(self) -> "Outcome":
        """A yes-or-no column becomes an event with no `time`, for which everyone is followed equally long."""
        return self.model_copy(update={"column": None, "event": self.event or self.column})

    @property
    def controls(self) -> list["Outcome"]:
        return [
            Outcome(column=one)
            if isinstance(one, str)
            else Outcome(**dict(one), landmark=self.landmark, horizon=self.horizon)
            for one in self.negative_controls
        ]

    @property
    def analysis_horizon(self) -> float | None:
        """The horizon on the clock that starts at the landmark."""
        return self.horizon and self.horizon - self.landmark

    def faults(self) -> Iterator[str]:
        if (self.time is None) != (self.event is None) or not (self.column or self.time):
            yield "give `column`, or `time` and `event` for survival"
        needless_horizon = self.horizon and (self.column or "").lower() != DAYS_AT_HOME
        if self.time is None and (self.landmark or self.event_value or self.has_competing_risk or needless_horizon):
            yield "`landmark`, `horizon`, `competing`, `competing_value` and `event_value` need `time` and `event`"
        if self.horizon and self.horizon <= self.landmark:
            yield "`horizon` counts from time zero, so it must lie after the `landmark`"


class Review(TableFile):
    """Labels from a chart review, in a sheet at `path` or in the patients table.

    `reread` is the share of the charts that a second reviewer reads. For a sample that we did not draw, `random` is
    the user's word that it is so, and `second` and `chance` name columns of the patients table.
    """

    path: FilePath = ""
    columns: tuple[Name, ...] = Field(min_length=1, max_length=10)
    reread: float = Field(0.3, ge=0, le=1)
    random: bool = False
    second: dict[Name, Name] = Field(default_factory=dict)
    chance: Name | None = None

    def second_of(self, label: str) -> str | None:
        return next((column for name, column in self.second.items() if name.lower() == label.lower()), None)

    def faults(self) -> Iterator[str]:
        for name in self.second:
            if name.lower() not in (label.lower() for label in self.columns):
                yield f"`second` gives a second reading of '{name}', which is not among the labels"


class Notes(TableFile):
    patient: Name = "patient_id"
    text: Name = "text"
    category: Name | None = None
    time: Name | None = None
    stored: Name | None = None
    author: Name | None = None
    note: Name | None = None
    line: Name | Literal[False] | None = None
    file_names: Name | None = None
    all_pre_treatment: bool = False
    gap_days: float = Field(0, ge=0, le=36_500)

    @property
    def keeps_leading_spaces(self) -> bool:
        """A row that carries on a note may begin with the space between two words."""
        return bool(self.line)

    def faults(self) -> Iterator[str]:
        if self.note and not self.line:
            yield "`note` joins the rows of one note, so name the column of their order in `line`"
        if self.time is None and not self.all_pre_treatment:
            yield (
                "name the column of note dates in `time`, or, if every note was written before treatment, "
                "set `all_pre_treatment = true`"
            )
        if self.time is not None and self.all_pre_treatment:
            yield "give either `time` or `all_pre_treatment = true`, not both"
        if self.time is None and (self.gap_days or self.stored):
            yield "`gap_days` and `stored` need note dates: name their column in `time`"
        names = [name.lower() for name in (self.patient, self.text, self.category, self.time) if name]
        if len(set(names)) < len(names):
            yield "`patient`, `text`, `category` and `time` must name different columns"
