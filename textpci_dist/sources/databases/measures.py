"""What was known of each patient before time zero: measures, coded history and the Charlson index."""

import re
from collections.abc import Callable, Collection

import polars as pl

from textpci_dist.privacy.labels import shown_record
from textpci_dist.results import SMALL_COUNT
from textpci_dist.sources.databases.charlson import charlson_index
from textpci_dist.sources.databases.records import HISTORY
from textpci_dist.study.events import Measure
from textpci_dist.study.source import HISTORY_PREFIX

MOST_CODES = 500


def _before(events: pl.DataFrame, event: str, rows: pl.DataFrame) -> pl.DataFrame:
    own = events.lazy().filter(event=event).select("patient", "time", "known", "value", "kind", "label")
    return (
        own.join(rows.lazy().select("patient", "time_zero"), on="patient")
        .filter(pl.col("known") < pl.col("time_zero"))
        .collect()
    )


def _for(rows: pl.DataFrame, values: pl.DataFrame) -> pl.Series:
    return rows.select("patient").join(values, on="patient", how="left", maintain_order="left").to_series(1)


def measured(events: pl.DataFrame, measure: Measure, rows: pl.DataFrame) -> pl.Series:
    own = _before(events, measure.event.lower(), rows)
    if measure.window:
        own = own.filter(pl.col("known") >= pl.col("time_zero") - measure.window)
    if measure.take in ("count", "presence"):
        counts = _for(rows, own.group_by("patient").len()).fill_null(0)
        return counts if measure.take == "count" else counts > 0
    value = pl.col("value").sort_by("known", "time", "value")
    taken = {"last": value.last(), "first": value.first(), "least": pl.min("value"), "greatest": pl.max("value")}
    return _for(rows, own.drop_nulls("value").group_by("patient").agg(taken[measure.take]))


def charlson(events: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    return _for(rows, charlson_index(_before(events, HISTORY, rows).filter(kind="diagnosis"))).fill_null(0)


def coded_history(
    events: pl.DataFrame, rows: pl.DataFrame, names: Callable[[pl.Series], pl.Series], released: Collection[str]
) -> list[pl.Series]:
    """A flag for each of the commonest codes. ICD codes are taken by their first three characters."""
    label = pl.col("label").str.replace(r"^(ICD(?:9|10) \w{3}).*", "${1}")
    held = _before(events, HISTORY, rows).select("patient", "kind", label).drop_nulls().unique()
    codes = held.group_by("kind", "label").agg("patient", patients=pl.len()).filter(pl.col("patients") >= SMALL_COUNT)
    codes = codes.sort("patients", "kind", "label", descending=[True, False, False]).head(MOST_CODES)
    flags: dict[str, pl.Series] = {}
    for kind, name, patients in zip(codes["kind"], names(codes["label"]), codes["patient"], strict=True):
        # A long number is a vocabulary's code here. A withheld word gets a number, to keep the names apart.
        safe = shown_record(name, [*released, *re.findall(r"[0-9]+", name)])
        shown = name.lower() if safe == name else f"{safe.lower()} {len(flags) + 1}"
        flags[f"{HISTORY_PREFIX}{kind} {shown}"] = rows["patient"].is_in(patients.implode())
    return [flag.alias(name) for name, flag in flags.items()]
