"""The cohort table: each arm's characteristics, with small counts withheld."""

from typing import Any

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.results import SMALL_COUNT
from textpci_dist.values.covariates import shareable_levels

WITHHELD = "withheld"


def baseline_tables(cohort: Cohort) -> dict[str, pl.DataFrame]:
    """`baseline` compares the arms. If any patient was set aside, `left` compares those with the rest."""
    stayed = cohort.stayed
    tables = {"baseline": _compare(stayed, stayed.patients["treated"], ["treated", "control"])}
    if len(stayed.patients) < len(cohort.patients):
        tables["left"] = _compare(cohort, cohort.patients["stays"], ["stayed", "left"], treated="Treated")
    return tables


def _compare(cohort: Cohort, in_first: pl.Series, groups: list[str], **shown: str) -> pl.DataFrame:
    patients = cohort.patients
    characteristics = list(cohort.values("covariates"))
    if cohort.notes is not None:
        counts = patients.select("patient").join(
            cohort.notes.group_by("patient").len(), on="patient", how="left", maintain_order="left"
        )
        characteristics.append(counts["len"].fill_null(0).alias("Notes per patient"))
    shown |= {"outcome": "Outcome", "time": "Follow-up", "event": "Event"}
    characteristics += [patients[column].alias(name) for column, name in shown.items() if column in patients]
    arms = in_first, ~in_first
    rows = [("Patients", *_counts([int(arm.sum()) for arm in arms], "{:,}"))]
    # The mean of a handful of patients says too much about each.
    for values in characteristics if min(arm.sum() for arm in arms) >= SMALL_COUNT else ():
        rows += _describe(values, arms)
    return pl.DataFrame(rows, ["characteristic", *groups], orient="row")


def _describe(values: pl.Series, arms: tuple[pl.Series, pl.Series]) -> list[tuple[str, ...]]:
    if values.dtype == pl.String:
        values = shareable_levels(values)
        levels = values.unique().sort().to_list()
        cells = (_counts([int((values.filter(arm) == level).sum()) for level in levels]) for arm in arms)
        return list(zip((f"{values.name}: {level}, n (%)" for level in levels), *cells, strict=True))
    is_count, values = values.dtype.is_integer(), values.cast(pl.Float64)
    is_flag = values.is_in([0.0, 1.0]).all()
    # The mean of a column with two values is a count in disguise.
    if not is_count and (is_flag or values.n_unique() == 2):
        shown: Any = 1 if is_flag else values.max()
        if not is_flag and (values == shown).sum() < SMALL_COUNT:
            shown = values.min()
        halves = ([int(own.filter(arm).sum()) for own in (values == shown, values != shown)] for arm in arms)
        name = values.name if is_flag else f"{values.name}: {shown:g}"
        return [(f"{name}, n (%)", *(_counts(counts)[0] for counts in halves))]
    return [(f"{values.name}, mean (SD)", *(_mean(values.filter(arm)) for arm in arms))]


def _mean(values: pl.Series) -> str:
    """Where all but a few patients have one value, the mean and SD would give those few away."""
    if 0 < (values != values.mode().min()).sum() < SMALL_COUNT:
        return WITHHELD
    in_order = values.sort().to_numpy()
    return f"{in_order.mean():,.5g} ({in_order.std(ddof=1):,.4g})"


def _counts(counts: list[int], layout: str = "{:,} ({:.1%})") -> list[str]:
    """Where subtraction would give the small counts, the next smallest is withheld with them."""
    cells = [
        f"<{SMALL_COUNT}" if 0 < count < SMALL_COUNT else layout.format(count, count / sum(counts)) for count in counts
    ]
    larger = [place for place, count in enumerate(counts) if count >= SMALL_COUNT]
    small = [count for count in counts if 0 < count < SMALL_COUNT]
    if larger and (len(small) == 1 or set(small) in ({1}, {SMALL_COUNT - 1})):
        cells[min(larger, key=counts.__getitem__)] = WITHHELD
    return cells
