"""What happened after time zero. All times are in days from `clock_starts`."""

from datetime import timedelta

import polars as pl

from textpci_dist.sources.databases.time_zero import History
from textpci_dist.study.source import Source

_STARTS, _DEATH, _UNTIL = (pl.col(name) for name in ("clock_starts", "death", "observed_until"))


def _days(until: pl.Expr, since: pl.Expr = _STARTS) -> pl.Expr:
    return (until - since).dt.total_milliseconds().truediv(1000).round() / 86_400


def with_end_of_observation(rows: pl.DataFrame, history: History, settings: Source) -> pl.DataFrame:
    """`observed_until` is when the source could no longer be sure to learn of an outcome."""
    if history.observation is not None:
        covers = pl.any_horizontal(pl.col("time_zero", "admitted").is_between("observed_from", _UNTIL, "left"))
        covering = rows.join(history.observation, on="patient").filter(covers)
        return rows.join(covering.group_by("patient").agg(_UNTIL.max()), on="patient", how="left")
    days = settings.days_of_death_records or 0
    return rows.with_columns(observed_until=_STARTS + timedelta(days=days) if days else pl.lit(None, pl.Datetime))


def survival_and_stay(stay_starts: pl.Expr, *, until_discharge: bool) -> dict[str, pl.Expr]:
    discharged = pl.col("discharged")
    died_in_hospital = (_DEATH.dt.date() <= discharged.dt.date()).fill_null(False)
    columns = {
        "survival_days": pl.when(_UNTIL.is_not_null()).then(_days(pl.min_horizontal(_DEATH, _UNTIL))),
        "died": (_DEATH <= _UNTIL).fill_null(False),
        "stay_days": _days(discharged, stay_starts),
        "died_in_hospital": pl.when(discharged.is_not_null()).then(died_in_hospital),
    }
    if until_discharge:
        columns["survival_days"] = _days(pl.when(died_in_hospital).then(_DEATH).otherwise(discharged))
        columns |= {"died": columns["died_in_hospital"], "discharge": ~columns["died_in_hospital"]}
    return columns


def time_to_event(rows: pl.DataFrame, events: pl.DataFrame, name: str, *, until_discharge: bool) -> pl.DataFrame:
    """The columns `name`, `name_days` and `name_competing`, row for row. An event with only a date ends that day."""
    time = pl.col("time")
    moment = (
        pl.when(time == time.dt.truncate("1d")).then(time + timedelta(days=1)).otherwise(pl.coalesce(time, "known"))
    )
    later = (
        events.filter(event=name).select("patient", at=moment).join(rows, on="patient").filter(pl.col("at") > _STARTS)
    )
    rows = rows.join(later.group_by("patient").agg(pl.min("at")), on="patient", how="left", maintain_order="left")
    ends = pl.min_horizontal(_DEATH, *(["discharged"] if until_discharge else []))
    # On the day of a death, or as its discharge code, the event came first.
    is_in_time = (pl.col("at") <= ends.dt.truncate("1d") + timedelta(days=1)).fill_null(True)
    happened = (is_in_time & (pl.col("at") <= _UNTIL)).fill_null(False)
    until = pl.min_horizontal(pl.when(happened).then("at"), ends, _UNTIL)
    competing = ~happened & (ends <= _UNTIL).fill_null(False)
    days = pl.when(_UNTIL.is_not_null()).then(_days(until))
    return rows.select(happened.alias(name), days.alias(f"{name}_days"), competing.alias(f"{name}_competing"))


def days_at_home(rows: pl.DataFrame, admissions: pl.DataFrame, horizon: float) -> pl.Series:
    """Days alive and out of hospital up to the horizon; null for a patient who was lost before then."""
    window = rows.select(
        "patient", _STARTS, _DEATH, _UNTIL, ends=pl.min_horizontal(_STARTS + timedelta(days=horizon), _DEATH)
    )
    stays = admissions.drop_nulls(["admitted", "discharged"]).join(window, on="patient").sort("patient", "admitted")
    # Stays may overlap, and no day counts twice.
    since = pl.max_horizontal("admitted", _STARTS, pl.col("discharged").cum_max().shift().over("patient"))
    stays = stays.select("patient", inside=_days(pl.min_horizontal("discharged", "ends"), since).clip(0))
    window = window.join(stays.group_by("patient").sum(), on="patient", how="left", maintain_order="left")
    at_home = (_days(pl.col("ends")) - pl.col("inside").fill_null(0)).clip(0)
    return window.select(pl.when(pl.col("ends") <= _UNTIL).then(at_home.round(9))).to_series()
