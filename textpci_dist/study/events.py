"""The `[events]` and `[patients.measures]` sections: named sets of a database's records, and what is taken of them."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Literal

from pydantic import Field

from textpci_dist.study.section import Name, Section


class Codes(Section):
    """ICD codes, with or without their decimal point. Each stands for every code that begins with it."""

    icd9: tuple[Name, ...] = ()
    icd10: tuple[Name, ...] = ()

    def faults(self) -> Iterator[str]:
        if not (self.icd9 or self.icd10):
            yield "give `icd9` or `icd10` codes, in quotes so that leading zeros stay"


class EventSet(Section):
    """A record belongs if it matches any of the first six keys, is by one of the `routes`, and is not excluded."""

    drugs: tuple[Name, ...] = ()
    concepts: tuple[int, ...] = ()
    items: tuple[int, ...] = ()
    codes: tuple[Name, ...] = ()
    diagnoses: Codes | None = None
    procedures: Codes | None = None
    routes: tuple[Name, ...] = ()
    exclude: tuple[Name, ...] = ()

    def faults(self) -> Iterator[str]:
        if not (self.drugs or self.concepts or self.items or self.codes or self.diagnoses or self.procedures):
            yield "give `drugs`, `concepts`, `items`, `codes`, `diagnoses` or `procedures`"


class Measure(Section):
    """One value a patient, from the records that were known in a window which ends at time zero."""

    event: Name
    take: Literal["last", "first", "least", "greatest", "count", "presence"] = "last"
    hours_before: float | None = Field(default=None, gt=0, le=1e6)
    days_before: float | None = Field(default=None, gt=0, le=50_000)

    @property
    def window(self) -> timedelta | None:
        hours = self.hours_before or 24 * (self.days_before or 0)
        return timedelta(hours=hours) if hours else None

    def faults(self) -> Iterator[str]:
        if self.hours_before and self.days_before:
            yield "give either `hours_before` or `days_before`"
