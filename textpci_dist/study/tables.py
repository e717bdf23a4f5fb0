"""The sections that describe the user's tables."""

import codecs
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from textpci_dist.study.section import FilePath, Name, Section, Value


class Spelling(Section):
    """How a table writes its values, where the values themselves cannot tell."""

    missing: tuple[Value, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_format: Name | None = None


class TableFile(Spelling):
    path: FilePath
    encoding: Name = "utf-8-sig"

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            name = codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"'{encoding}' is not an encoding; try 'cp1252' or 'utf-16'") from None
        return "utf-8-sig" if name == "utf-8" else name


class Patients(TableFile):
    id: Name = "patient_id"
    index_time: Name | None = None
    include: tuple[Name, ...] = ()
    covariates: tuple[Name, ...] = ()
    categorical: tuple[Name, ...] = ()
    # Either "median", or the columns from which a random forest predicts the missing values.
    impute: dict[Name, Literal["median"] | tuple[Name, ...]] = Field(default_factory=dict)
    bands: dict[Name, tuple[float, ...]] = Field(default_factory=dict)

    @property
    def predictors(self) -> list[str]:
        return [name for rule in self.impute.values() if rule != "median" for name in rule]

    @model_validator(mode="after")
    def _rules_name_covariates(self) -> Self:
        for name in (*self.impute, *self.bands):
            if name.lower() not in map(str.lower, self.covariates):
                raise ValueError(f"`impute` or `bands` names '{name}', which is not in `covariates`")
        for name, edges in self.bands.items():
            if not edges or list(edges) != sorted(set(edges)):
                raise ValueError(f"the `bands` of '{name}' must be rising numbers, such as [50, 65, 80]")
        return self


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

    @property
    def name(self) -> str:
        return f"{self.treated} vs {self.control}"


class Treatment(Comparison):
    column: Name
    pairs: tuple[Comparison, ...] = ()

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return self.pairs or (self,)

    @model_validator(mode="after")
    def _one_way_of_naming_arms(self) -> Self:
        if self.pairs and (self.treated, self.control, self.benchmark) != ("1", "0", None):
            raise ValueError("with `pairs`, give `treated`, `control` and `benchmark` inside each pair")
        if len({pair.name.lower() for pair in self.pairs}) < len(self.pairs):
            raise ValueError("`pairs` lists one comparison twice")
        return self


class Outcome(Section):
    column: Name | None = None
    time: Name | None = None
    event: Name | None = None
    event_value: Value | None = None
    landmark: float = Field(0, ge=0)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.time is None) != (self.event is None) or not (self.column or self.time):
            raise ValueError("give `column`, or `time` and `event` for survival")
        if self.time is None and (self.landmark or self.event_value):
            raise ValueError("`landmark` and `event_value` need `time` and `event`")
        return self


class Notes(TableFile):
    patient: Name = "patient_id"
    text: Name = "text"
    category: Name | None = None
    time: Name | None = None
    stored: Name | None = None
    author: Name | None = None
    all_pre_treatment: bool = False
    gap_days: float = Field(0, ge=0, le=36_500)

    @model_validator(mode="after")
    def _timing_is_known(self) -> Self:
        if self.time is None and not self.all_pre_treatment:
            raise ValueError(
                "name the column of note dates in `time`, or, if every note was written before treatment, "
                "set `all_pre_treatment = true`"
            )
        if self.time is not None and self.all_pre_treatment:
            raise ValueError("give either `time` or `all_pre_treatment = true`, not both")
        if self.time is None and (self.gap_days or self.stored):
            raise ValueError("`gap_days` and `stored` need note dates: name their column in `time`")
        return self

    @model_validator(mode="after")
    def _one_role_a_column(self) -> Self:
        names = [name.lower() for name in (self.patient, self.text, self.category, self.time) if name]
        if len(set(names)) < len(names):
            raise ValueError("`patient`, `text`, `category` and `time` must name different columns")
        return self
