"""The table that was analysed, a row for each patient who was read, so that anyone can audit or refit it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from textpci_dist.cohort.cohort import LEFT_AT, Cohort
from textpci_dist.study.plan import Task
from textpci_dist.study.tables import Comparison
from textpci_dist.values.labels import canonical_labels

ID = "patient_id"
# The columns whose meaning the table gives. A column of the user's with one of these names gets a prefix.
_PARSED = (ID, "arm", "treated", "time_zero", "outcome", "time", "event", "competing")
_FITTED = ("propensity", "weight", "uncensored_risk")


def cohort_table(cohorts: Iterable[tuple[Task[Any], Cohort]], fitted: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Return one table for every task but the negative controls, sorted by id.

    What the cohort gives comes first. Then each task has its `left_at`, and the columns that its analysis added, which
    `fitted` holds by the task's stem, row for row with its cohort. These end in the stem, as in `weight (proximal)`,
    except for a study's only analysis of the whole cohort.
    """
    tasks = [(task, cohort) for task, cohort in cohorts if not task.control_for]
    several = sum(not task.subgroup for task, _ in tasks) > 1
    parsed, own = {}, []
    for task, cohort in tasks:
        everyone = _everyone(cohort, task.comparison)
        parsed[task.stem] = everyone.drop(LEFT_AT)
        added = _added(cohort, fitted.get(task.stem, pl.DataFrame()))
        columns = everyone.select(ID, LEFT_AT).join(added, on=ID, how="left", maintain_order="left").drop(ID)
        own += [_of_task(column, task.stem) if several or task.subgroup else column for column in columns]
    return pl.DataFrame([*_shared(parsed), *own])


def _everyone(cohort: Cohort, comparison: Comparison) -> pl.DataFrame:
    """Those who left have what had been parsed by then."""
    table = pl.concat(map(_rows, (cohort, *cohort.departed)), how="diagonal_relaxed").sort(ID)
    if "treated" not in table:
        return table
    # A patient of a third arm is no control.
    arms = canonical_labels(pl.Series([comparison.treated, comparison.control])).to_list()
    return table.with_columns(pl.when(pl.col("arm").is_in(arms)).then("treated"))


def _rows(cohort: Cohort) -> pl.DataFrame:
    patients = cohort.patients.rename({"patient": ID})
    left_at = pl.col(LEFT_AT) if LEFT_AT in patients else pl.lit(None, pl.String).alias(LEFT_AT)
    columns: dict[str, pl.Series] = {}
    for role in ("covariates", "w", "z", "cluster", "reviewed"):
        for column in cohort.values(role):
            name = _apart(column.name, (*_PARSED, *_FITTED, LEFT_AT))
            columns.setdefault(name, _with_real_levels(column, cohort.withheld))
    if (draw := cohort.values("draw")).width:
        for column in cohort.values("reread"):
            columns[f"{column.name} (second reading)"] = _with_real_levels(column, cohort.withheld)
        columns["review_chance"] = draw["chance"]
    return patients.select(*(name for name in _PARSED if name in patients), left_at, **columns)


def _with_real_levels(column: pl.Series, withheld: Mapping[str, str]) -> pl.Series:
    prefix = f"{column.name}="
    levels = {label.removeprefix(prefix): level for label, level in withheld.items() if label.startswith(prefix)}
    return column.replace(levels) if levels and column.dtype == pl.String else column


def _added(cohort: Cohort, fitted: pl.DataFrame) -> pl.DataFrame:
    """The ids, and what the analysis added. Proxies from the patients table are among the cohort's own columns."""
    given = {_apart(column.name, _FITTED) for column in (*cohort.values("w"), *cohort.values("z"))}
    columns = [cohort.patients["patient"].alias(ID)]
    for column in fitted:
        if column.name in cohort.withheld:
            columns.append(column.alias(f"{column.name.rpartition('=')[0]}={cohort.withheld[column.name]}"))
        elif column.name not in given:
            columns.append(column.alias(_apart(column.name, (*_PARSED, LEFT_AT))))
    return pl.DataFrame(columns)


def _shared(tables: Mapping[str, pl.DataFrame]) -> Iterator[pl.Series]:
    """Yield each column once, or once a task where they differ. The tables have the same patients in the same order."""
    for name in dict.fromkeys(name for table in tables.values() for name in table.columns):
        versions = {stem: table[name] for stem, table in tables.items() if name in table}
        first, *_ = versions.values()
        if all(own.equals(first, check_dtypes=True) for own in versions.values()):
            yield first
        else:
            yield from (_of_task(own, stem) for stem, own in versions.items())


def _of_task(column: pl.Series, stem: str) -> pl.Series:
    return column.alias(f"{column.name} ({stem})")


def _apart(name: str, taken: Iterable[str]) -> str:
    return f"column:{name}" if name in taken else name
