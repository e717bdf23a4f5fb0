"""The tables that describe each arm, with small counts withheld."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.results import SMALL_COUNT
from textpci_dist.values.covariates import shareable_levels

WITHHELD = "withheld"


def baseline_tables(cohort: Cohort, *, sizes_only: bool = False) -> dict[str, pl.DataFrame]:
    """`baseline`, `outcomes` and a review's `labels` compare the arms. `left` compares any who were set aside."""
    labels, arms = cohort.values("reviewed"), ["treated", "control"]
    analysed = cohort.described
    treated = analysed.patients["treated"]
    if sizes_only:
        return dict.fromkeys(["baseline", "outcomes"], _table([], treated, arms))
    tables = {"baseline": _compare(analysed, treated, arms), "outcomes": _outcomes(analysed.patients)}
    if labels.width:
        labels = labels.fill_nan(None)
        is_whole = labels.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
        tables["labels"] = _table(labels.filter(is_whole), treated.filter(is_whole), arms)
    elif len(analysed.patients) < len(cohort.patients):
        tables["left"] = _compare(cohort, cohort.patients["stays"], ["stayed", "left"], treated="Treated")
    return tables


def _outcomes(patients: pl.DataFrame) -> pl.DataFrame:
    treated, arms = patients["treated"], ["treated", "control"]
    if "event" not in patients or min(treated.sum(), (~treated).sum()) < SMALL_COUNT:
        return _table(patients.select(pl.col("^outcome$").name.map(str.capitalize)), treated, arms)
    sizes = _table([], treated, arms)
    first, second = (_follow_up(patients.filter(arm)) for arm in (treated, ~treated))
    return sizes.vstack(pl.DataFrame([list(first), list(first.values()), list(second.values())], sizes.schema))


def _follow_up(arm: pl.DataFrame) -> dict[str, str]:
    """Nothing here lets a small count be worked out."""
    events, total = int(arm["event"].sum()), float(arm["time"].sort().sum())
    with_event, without = _counts([events, len(arm) - events])
    is_open = with_event[0].isdigit() and without[0].isdigit()
    cells = {"Events, n (%)": with_event, "Censored, n (%)": without}
    if "competing" in arm:
        competed = int((arm["competing"] & ~arm["event"]).sum())
        others = _counts([competed, len(arm) - events - competed], "{:,}") if is_open else [WITHHELD] * 2
        cells = {"Events, n (%)": with_event, "Competing events": others[0], "Censored": others[1]}
    has_time = _mean(arm["time"]) != WITHHELD
    return cells | {
        "Person-time": f"{total:,.{0 if total >= 100 else 1}f}" if has_time else WITHHELD,
        "Events in 1,000 of person-time": _digits(1000 * events / total) if has_time and is_open else WITHHELD,
        "Follow-up, mean (SD)": _mean(arm["time"]),
    }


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
    return _table(characteristics, in_first, groups)


def _table(characteristics: Iterable[pl.Series], in_first: pl.Series, groups: list[str]) -> pl.DataFrame:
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
    in_order = values.sort().to_numpy()
    # A value that all but a few have is both among the lowest few and, as far along, among the highest.
    if in_order[0] < in_order[-1] and (in_order[:SMALL_COUNT] == in_order[-SMALL_COUNT:]).any():
        return WITHHELD
    mean, sd = in_order.mean(), in_order.std(ddof=1)
    return f"{_digits(mean, sd)} ({_digits(sd)})" if in_order[0] < in_order[-1] else f"{mean:,g} (0)"


def _digits(value: float, scale: float | None = None) -> str:
    """To the third significant digit of `scale`, which is by default the value itself."""
    return f"{value:z,.{max(0, 2 - math.floor(math.log10(scale or value or 100)))}f}"


def _counts(counts: list[int], layout: str = "{:,} ({:.1%})") -> list[str]:
    """Where subtraction would give the small counts, the next smallest is withheld with them."""
    cells = [
        f"<{SMALL_COUNT}" if 0 < count < SMALL_COUNT else layout.format(count, count / (sum(counts) or 1))
        for count in counts
    ]
    larger = [place for place, count in enumerate(counts) if count >= SMALL_COUNT]
    small = [count for count in counts if 0 < count < SMALL_COUNT]
    if larger and (len(small) == 1 or set(small) in ({1}, {SMALL_COUNT - 1})):
        cells[min(larger, key=counts.__getitem__)] = WITHHELD
    return cells
