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


class Treatment(Section):
    column: Name
    treated: Value = "1"
    control: Value = "0"


class Outcome(Section):
    column: Name


class Notes(TableFile):
    patient: Name = "patient_id"
    text: Name = "text"
    category: Name | None = None
    time: Name | None = None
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
        if self.time is None and self.gap_days:
            raise ValueError("`gap_days` needs note dates: name their column in `time`")
        return self

    @model_validator(mode="after")
    def _one_role_a_column(self) -> Self:
        names = [name.lower() for name in (self.patient, self.text, self.category, self.time) if name]
        if len(set(names)) < len(names):
            raise ValueError("`patient`, `text`, `category` and `time` must name different columns")
        return self
