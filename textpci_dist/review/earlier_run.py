"""What a finished run in the output folder can tell the next draw."""

import math
import re
from collections.abc import Collection, Mapping

import polars as pl

from textpci_dist.checks import REVIEWED
from textpci_dist.cohort.table import ID
from textpci_dist.results import RATIOS
from textpci_dist.stats.wald import Z_95
from textpci_dist.store.location import Location

MOST_TERMS = 5
# What the cohort's table holds beside scores and terms. A task's own column ends in its stem.
_NO_SCORE = re.compile(r"(treated|outcome|time|event|competing|propensity|weight|uncensored_risk)( \(.*\))?")


def scores(private: Location, others: Collection[str]) -> tuple[pl.Series, pl.DataFrame] | None:
    """Return the ids in the run's table, and what it read from their notes. `others` are the user's own columns."""
    if (table := _table(private / "cohort.parquet")) is None:
        return None
    read = [
        column
        for column in table
        if column.dtype.is_numeric()
        and not _NO_SCORE.fullmatch(column.name)
        and re.sub(r"^column:| \([^()]*\)$", "", column.name).lower() not in others
    ]
    return (table[ID], pl.DataFrame(read)) if read else None


def terms(private: Location) -> list[str]:
    """Return the terms that discovery found to bear on both the arm and the outcome, if outputs may show them."""
    if (table := _table(private.parent / "terms.csv")) is None:
        return []
    found = table.filter(
        pl.col("in_intersection") == "true", pl.col("structured") == "false", pl.col("forced") == "false"
    )
    return [term for term in found["term"].unique(maintain_order=True) if "withheld" not in term][:MOST_TERMS]


def reviewed_error(private: Location, task: Mapping[str, str | None], label: str) -> tuple[int, float] | None:
    """Return the number of charts behind this task's reviewed estimate, and the error that its width implies."""
    estimates, cohort = _table(private.parent / "estimates.csv"), _table(private / "cohort.parquet")
    if estimates is None or cohort is None or label not in cohort:
        return None
    same = (pl.col(key).eq_missing(value) for key, value in task.items() if key in estimates)
    rows = estimates.filter(*same, method=REVIEWED, primary="true").drop_nulls("ci_low")
    if rows.is_empty():
        return None
    low, high = map(float, rows.select("ci_low", "ci_high").row(0))
    width = math.log(high / low) if rows["estimand"][0] in RATIOS else high - low
    return cohort[label].count(), width / (2 * Z_95)


def _table(file: Location) -> pl.DataFrame | None:
    if not file.exists():
        return None
    content = file.read_bytes()
    return pl.read_csv(content, infer_schema=False) if file.name.endswith(".csv") else pl.read_parquet(content)
