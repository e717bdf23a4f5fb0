"""A cohort, which counts whatever leaves it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, get_args

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.results import Attrition
from textpci_dist.sample import Sample
from textpci_dist.study.analyses import Role
from textpci_dist.values.column import Table

LEFT_AT = "left_at"


@dataclass(frozen=True)
class Cohort:
    """Patients, and the index of their notes.

    `table` holds the user's cells and `patients` what has been parsed from them, row for row. So does each
    frame of `variables`. Cells are parsed late, so that a fault in the row of an excluded patient stops nothing.
    """

    table: Table
    patients: pl.DataFrame
    notes: pl.DataFrame | None = None
    attrition: tuple[Attrition, ...] = ()
    variables: Mapping[Role, pl.DataFrame] = field(default_factory=dict)
    # The neutral label of each category that is not known to be safe, as `surgeon=(withheld 1)`, with the category.
    withheld: Mapping[str, str] = field(default_factory=dict)
    # Those who left at each step, as they were then. Their `LEFT_AT` names the step.
    departed: tuple["Cohort", ...] = ()

    def counted(self, step: str) -> Self:
        stayed = self.stayed
        notes = None if stayed.notes is None else len(stayed.notes)
        return replace(self, attrition=(*self.attrition, Attrition(step, len(stayed.patients), notes)))

    @property
    def stayed(self) -> Self:
        """The cohort less those who were set aside."""
        return self._only(self.patients["stays"]) if "stays" in self.patients else self

    @property
    def described(self) -> Self:
        """The patients of the primary estimate. A reviewed one needs no proxy, so nobody is set aside from it."""
        return self if self.values("reviewed").width else self.stayed

    def with_values(self, values: Mapping[str, pl.Series]) -> Self:
        return replace(self, patients=self.patients.with_columns(**values))

    def keep_patients(self, keep: pl.Series, step: str, *, set_aside: bool = False) -> Self:
        """With `set_aside` the others leave the flow but keep their rows, in which `stays` is false."""
        keep = keep.fill_null(False)
        stays = keep & self.patients["stays"] if "stays" in self.patients else keep
        if not stays.any():
            raise InputError(f"No patient is left after the step: {step}.", private=self.flow())
        if keep.all() and not set_aside:
            return self.counted(step)
        earlier = pl.col(LEFT_AT) if LEFT_AT in self.patients else pl.lit(None, pl.String)
        left_at = self.patients.select(pl.coalesce(earlier, pl.when(~keep).then(pl.lit(step)))).to_series()
        marked = self.with_values({LEFT_AT: left_at})
        if set_aside:
            return marked.with_values({"stays": stays}).counted(step)
        return replace(marked._only(keep), departed=(*self.departed, marked._leaving(~keep))).counted(step)

    def _leaving(self, leaves: pl.Series) -> "Cohort":
        """Return what has been parsed of these patients, but for their cells, notes and many candidates."""
        variables: dict[Role, pl.DataFrame] = {
            role: frame.filter(leaves) for role, frame in self.variables.items() if role != "candidates"
        }
        table = replace(self.table, frame=pl.DataFrame())
        return Cohort(table, self.patients.filter(leaves), variables=variables, withheld=self.withheld)

    def keep_patients_with(self, notes: pl.DataFrame, step: str, *, set_aside: bool = False) -> Self:
        has_one = self.patients["patient"].is_in(notes["patient"].implode())
        return self.keep_patients(has_one, step, set_aside=set_aside)

    def _only(self, keep: pl.Series) -> Self:
        if keep.all():
            return self
        patients = self.patients.filter(keep)
        is_kept = pl.col("patient").is_in(patients["patient"].implode())
        notes = None if self.notes is None else self.notes.filter(is_kept)
        variables = {role: frame.filter(keep) for role, frame in self.variables.items()}
        return replace(self, table=self.table.filter(keep), patients=patients, notes=notes, variables=variables)

    def keep_notes(self, keep: pl.Expr, step: str) -> Self:
        return replace(self, notes=self.note_index.filter(keep)).counted(step)

    @property
    def note_index(self) -> pl.DataFrame:
        assert self.notes is not None, "only a study that reads notes asks for them"
        return self.notes

    def values(self, role: Role) -> pl.DataFrame:
        return self.variables.get(role, pl.DataFrame(height=len(self.patients)))

    def with_variables(self, role: Role, columns: Iterable[pl.Series]) -> Self:
        return replace(self, variables={**self.variables, role: self.values(role).hstack(list(columns))})

    def sample(self) -> Sample:
        """What has been parsed so far. A treatment that is yet to be simulated, or an unread outcome, is empty."""
        parsed = {series.name: series for series in self.patients}
        outcome = parsed.get("outcome", parsed.get("time", pl.Series()))
        variables: dict[str, Any] = {role: self.values(role) for role in get_args(Role)}
        return Sample(
            parsed.get("treated", pl.Series()),
            outcome,
            parsed.get("event"),
            competing=parsed.get("competing"),
            neutral_levels={f"{label.rpartition('=')[0]}={level}": label for label, level in self.withheld.items()},
            **variables,
        )

    def flow(self) -> str:
        return "\n".join(
            f"{row.step}: {row.patients:,} patients" + ("" if row.notes is None else f", {row.notes:,} notes")
            for row in self.attrition
        )
