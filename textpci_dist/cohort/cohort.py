"""A cohort, which counts whatever leaves it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.results import Attrition
from textpci_dist.values.column import Table


@dataclass(frozen=True)
class Cohort:
    """Patients, and the index of their notes.

    `table` holds the user's cells and `patients` what has been parsed from them, row for row. Cells are
    parsed late, so that a fault in the row of an excluded patient stops nothing.
    """

    table: Table
    patients: pl.DataFrame
    notes: pl.DataFrame | None = None
    attrition: tuple[Attrition, ...] = ()

    def counted(self, step: str) -> Self:
        notes = None if self.notes is None else len(self.notes)
        return replace(self, attrition=(*self.attrition, Attrition(step, len(self.patients), notes)))

    def with_values(self, values: Mapping[str, pl.Series]) -> Self:
        return replace(self, patients=self.patients.with_columns(**values))

    def keep_patients(self, keep: pl.Series, step: str) -> Self:
        keep = keep.fill_null(False)
        if not keep.any():
            raise InputError(f"No patient is left after the step: {step}.\n{self.flow()}")
        patients = self.patients.filter(keep)
        notes = None if self.notes is None else self.notes.join(patients, on="patient", how="semi")
        return replace(self, table=self.table.filter(keep), patients=patients, notes=notes).counted(step)

    def keep_patients_with(self, notes: pl.DataFrame, step: str) -> Self:
        return self.keep_patients(self.patients["patient"].is_in(notes["patient"].implode()), step)

    def keep_notes(self, keep: pl.Expr, step: str) -> Self:
        return replace(self, notes=self.note_index.filter(keep)).counted(step)

    @property
    def note_index(self) -> pl.DataFrame:
        assert self.notes is not None, "only a study that reads notes asks for them"
        return self.notes

    def values(self, prefix: str) -> pl.DataFrame:
        """The parsed columns named `prefix:name`, under their plain names."""
        return pl.DataFrame(
            series.alias(series.name.removeprefix(f"{prefix}:"))
            for series in self.patients
            if series.name.startswith(f"{prefix}:")
        )

    def flow(self) -> str:
        return "\n".join(
            f"  {row.step}: {row.patients:,} patients" + ("" if row.notes is None else f", {row.notes:,} notes")
            for row in self.attrition
        )
