"""Who enters a study, in which arm, and when. Each design gives a row a patient, and its steps of eligibility.

The rows have `arm`, `time_zero`, and `clock_starts`, from which outcomes count. They also have the stay in hospital at
that time, if there is one. What precedes time zero is baseline.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

import polars as pl

from textpci_dist.sources.databases.records import ANY_DRUG
from textpci_dist.study.source import ELAPSED, UNTREATED, Source

Criteria = dict[str, pl.Expr]
_ADMITTED, _DISCHARGED, _STARTED, _ZERO = (pl.col(name) for name in ("admitted", "discharged", "started", "time_zero"))
_LEAVES = pl.min_horizontal("discharged", "death")


@dataclass(frozen=True)
class History:
    """A database's `people`, `admissions` and `events`, and where it has them its `icu` stays and `observation`."""

    people: pl.DataFrame
    admissions: pl.DataFrame
    events: pl.DataFrame
    icu: pl.DataFrame | None
    observation: pl.DataFrame | None

    def with_stay_at(self, rows: pl.DataFrame, moment: str) -> pl.DataFrame:
        """With the admission on whose days the moment falls. Drugs are often ordered hours before it begins."""
        day = pl.col(moment).dt.date()
        stays = rows.select("patient", moment).join(self.admissions, on="patient")
        stays = stays.filter((_ADMITTED - timedelta(days=1) <= pl.col(moment)) & (day <= _DISCHARGED.dt.date()))
        # One that has begun, before one that is about to.
        stays = stays.sort(pl.col(moment) < _ADMITTED, (pl.col(moment) - _ADMITTED).abs(), "admission")
        return rows.join(stays.unique("patient", keep="first").drop(moment), on="patient", how="left")


def new_users(
    history: History, arms: list[str], settings: Source, washout_days: float
) -> tuple[pl.DataFrame, Criteria]:
    """Time zero is the first dose of any arm's treatment that follows a washout with none."""
    doses = history.events.filter(pl.col("event").is_in(arms))
    starts = doses.drop_nulls("time").group_by("patient", "time").agg(arm=pl.min("event"), arms=pl.n_unique("event"))
    washout, time = timedelta(days=washout_days), pl.col("time")
    starts = starts.sort("patient", "time").with_columns(is_new=(time.diff().over("patient") > washout).fill_null(True))
    if history.observation is None:
        # A hospital's records begin with the first admission.
        first = history.admissions.group_by("patient").agg(observed_from=_ADMITTED.min())
        starts = starts.join(first, on="patient", how="left")
        is_observed = (time - washout >= pl.col("observed_from")) | (not washout_days)
    else:
        starts = starts.join(history.observation, on="patient", how="left")
        is_observed = (time - washout >= pl.col("observed_from")) & (time < pl.col("observed_until"))
    chosen = starts.filter("is_new", is_observed).sort("time").unique("patient", keep="first")
    treated = doses.group_by("patient").agg(undated=time.has_nulls())
    rows = history.people.join(treated, on="patient", how="left")
    rows = rows.join(chosen.select("patient", "arm", "arms", time_zero="time"), on="patient", how="left")
    rows = history.with_stay_at(rows, "time_zero").with_columns(clock_starts=_ZERO, start=_ADMITTED)
    observed = (
        f"A first dose after {washout_days:g} observed days with none"
        if washout_days
        else "A first dose under observation"
    )
    criteria = {
        "Has a dose of a study treatment": pl.col("undated").is_not_null(),
        "No treatment record without a date": ~pl.col("undated"),
        observed: _ZERO.is_not_null(),
        "Began one treatment, and not two at once": pl.col("arms") == 1,
    }
    if history.icu is not None:
        entered = rows.join(history.icu, on="patient").filter(
            pl.col("entered").is_between(_ADMITTED - timedelta(days=1), _ZERO)
        )
        rows = rows.drop("start").join(
            entered.group_by("patient").agg(start=pl.max("entered")), on="patient", how="left"
        )
        criteria["Began it after admission to intensive care"] = pl.col("start").is_not_null()
    if settings.window_hours:
        criteria[f"Began it within {settings.window_hours:g} hours"] = (
            _hours(_ZERO - pl.col("start")) <= settings.window_hours
        )
    return rows, criteria


def first_stays(history: History, arm: str | None, washout_days: float) -> tuple[pl.DataFrame, Criteria]:
    """Each first admission, or that of the first ICU stay, with its `start` and when treatment `started`."""
    if history.icu is None:
        first = history.admissions.sort("admitted", "admission", nulls_last=True).unique("patient", keep="first")
        rows = history.people.join(first, on="patient", how="left").with_columns(start=_ADMITTED)
        criteria = {"Has a hospital admission": _ADMITTED.is_not_null() & _DISCHARGED.is_not_null()}
    else:
        entered = history.icu.group_by("patient").agg(start=pl.min("entered"))
        rows = history.with_stay_at(history.people.join(entered, on="patient", how="left"), "start")
        criteria = {"Has an admission to intensive care": _DISCHARGED.is_not_null()}
    records = history.events.filter(pl.col("event").is_in([arm, ANY_DRUG])).join(rows, on="patient", suffix="_first")
    time, is_dose = pl.col("time"), pl.col("event") == arm
    # OMOP may file a dose under the emergency visit that led to the stay, or under none.
    in_the_stay = (
        (pl.col("admission") == pl.col("admission_first"))
        | time.dt.date().is_between(_ADMITTED.dt.date(), _DISCHARGED.dt.date())
        | (time.is_null() & (pl.col("admission").fill_null("0") == "0"))
    ).fill_null(False)
    in_washout = time.is_between(pl.col("start") - timedelta(days=washout_days), "start", closed="left")
    summary = records.group_by("patient").agg(
        started=time.filter(is_dose & in_the_stay).min(),
        undated=(is_dose & in_the_stay & time.is_null()).any(),
        doses=(is_dose & in_the_stay).any(),
        used_before=(is_dose & in_washout).any(),
        has_drugs=(~is_dose & in_the_stay).any(),
    )
    if (records.filter(is_dose)["kind"] == "drug").any():
        # Without any, the lack of this one says nothing.
        criteria["Has drug records in this admission"] = pl.col("has_drugs") | pl.col("doses")
    if washout_days:
        criteria[f"No dose in the {washout_days:g} days before"] = ~pl.col("used_before").fill_null(False)
    return rows.join(summary, on="patient", how="left"), criteria


def _eligible_from(settings: Source, *, midnights: int | None) -> pl.Expr:
    midnights = settings.baseline_days if settings.baseline_days is not None or settings.baseline_hours else midnights
    if midnights is None:
        return pl.col("start") + timedelta(hours=settings.baseline_hours)
    return pl.col("start").dt.truncate("1d") + timedelta(days=midnights)


def _untreated_until(moment: pl.Expr, name: str) -> Criteria:
    return {
        "No treatment record without a date": pl.col("undated").not_().fill_null(True),
        f"Not treated before {name}": (moment <= _STARTED).fill_null(True),
    }


def risk_sets(
    rows: pl.DataFrame, criteria: Criteria, arm: str, settings: Source, seed: int
) -> tuple[pl.DataFrame, Criteria]:
    """Time zero is the moment of treatment, and for its controls the same moment of their own stays.

    Controls are drawn at random from those who are then in hospital and not yet treated, whatever happens to them
    later. Once drawn they leave the pool, which biases nothing since the draw is random. So each patient enters once.
    """
    # Where doses have only dates, every time zero is a midnight, and the day's notes follow it.
    has_times = rows.select((_STARTED.dt.truncate("1d") != _STARTED).any()).item()
    origin = _eligible_from(settings, midnights=None if has_times else 0)
    rows = rows.with_columns(
        origin=origin if has_times else (origin - timedelta(microseconds=1)).dt.truncate("1d") + timedelta(days=1)
    )
    origin = pl.col("origin")
    criteria = criteria | _untreated_until(origin, "enrolment opens")
    criteria["Alive and in hospital when enrolment opens"] = origin < _LEAVES
    pool = rows.filter(*(step.fill_null(False) for step in criteria.values()))
    pool = pool.sort(
        pl.Series(
            [hashlib.sha256(f"control {seed} {one}".encode()).digest() for one in pool["patient"]], dtype=pl.Binary
        )
    )
    closes = pl.lit(timedelta(hours=settings.window_hours) if settings.window_hours else None, pl.Duration)
    dosed, leaves = pool.select(
        (_STARTED - origin).alias("dosed"), pl.min_horizontal(_LEAVES - origin, closes).alias("leaves")
    )
    entered = _sample_risk_sets(dosed.to_list(), leaves.to_list(), settings.controls_each)
    drawn = pl.DataFrame(
        [(pool["patient"][place], arm if is_treated else UNTREATED, at) for place, (at, is_treated) in entered.items()],
        {"patient": pl.String, "arm": pl.String, "after": pl.Duration},
        orient="row",
    )
    rows = rows.join(drawn, on="patient", how="left").with_columns(time_zero=origin + pl.col("after"))
    criteria["Treated, or drawn as a control when another patient was"] = _ZERO.is_not_null()
    return rows.with_columns(clock_starts=_ZERO, **{ELAPSED: _hours(pl.col("after"))}), criteria


def _sample_risk_sets(
    dosed: list[timedelta | None], leaves: list[timedelta], controls_each: int
) -> dict[int, tuple[timedelta, bool]]:
    """When each patient enters, and whether as treated. They are given in random order, which is that of the draw."""
    by_moment: dict[timedelta, list[int]] = defaultdict(list)
    for place, at in enumerate(dosed):
        if at is not None and at < leaves[place]:
            by_moment[at].append(place)
    entered: dict[int, tuple[timedelta, bool]] = {}
    # Whoever is passed over has been treated or has left, and so can be no later control either.
    queue = iter(range(len(dosed)))
    for at in sorted(by_moment):
        cases = [place for place in by_moment[at] if place not in entered]
        at_risk = (place for place in queue if at < leaves[place] and ((own := dosed[place]) is None or own > at))
        if controls := list(islice(at_risk, controls_each * len(cases))):
            entered |= dict.fromkeys(cases, (at, True)) | dict.fromkeys(controls, (at, False))
    return entered


def grace_period(rows: pl.DataFrame, criteria: Criteria, arm: str, settings: Source) -> tuple[pl.DataFrame, Criteria]:
    """Treatment must start in a grace period after time zero, and outcomes count from that period's end."""
    rows = rows.with_columns(time_zero=_eligible_from(settings, midnights=1))
    ends = _ZERO + timedelta(days=settings.grace_days or 0)
    criteria = criteria | _untreated_until(_ZERO, "time zero")
    criteria["Alive and in hospital when the grace period ends"] = ends <= _LEAVES
    return rows.with_columns(clock_starts=ends, arm=_arm(ends > _STARTED, arm)), criteria


def undated(rows: pl.DataFrame, arm: str) -> pl.DataFrame:
    """The treatment fell somewhere in the stay, so baseline ends before the stay and survival counts from its end."""
    return rows.with_columns(
        time_zero=_ADMITTED.dt.truncate("1d"), clock_starts=_DISCHARGED, arm=_arm(pl.col("doses"), arm)
    )


def simulated(rows: pl.DataFrame) -> pl.DataFrame:
    """The treatment will be simulated, so the whole stay precedes it."""
    after = _DISCHARGED.dt.truncate("1d") + timedelta(days=1)
    return rows.with_columns(time_zero=after, clock_starts=after, arm=pl.lit(UNTREATED))


def _arm(is_treated: pl.Expr, arm: str) -> pl.Expr:
    return pl.when(is_treated).then(pl.lit(arm)).otherwise(pl.lit(UNTREATED))


def _hours(span: pl.Expr) -> pl.Expr:
    return span.dt.total_seconds() / 3600
