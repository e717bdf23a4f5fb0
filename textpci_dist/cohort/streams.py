"""Which proxy each note feeds."""

from collections.abc import Mapping, Sequence

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults, FollowOnError
from textpci_dist.study.reading import Stream
from textpci_dist.study.section import UNDECIDED
from textpci_dist.study.tables import Notes
from textpci_dist.values.column import fold
from textpci_dist.values.labels import label_fault


def check_categories(index: pl.DataFrame, categories: Sequence[str], settings: Notes) -> None:
    source, found = settings.path, set(fold(index["category"].unique()))
    wanted = pl.Series([name for name in categories if name != UNDECIDED], dtype=pl.String)
    if len(wanted) and not index["category"].count():
        raise FollowOnError(f"The study names categories, but no note in {source} has one.")
    problem = "Unknown category '{}': no note in {} has it. The categories found are"
    Faults(
        label_fault(problem.format(settings.shown(name), source), index["category"], index["patient"], name)
        for name, key in zip(wanted, fold(wanted), strict=True)
        if key not in found
    ).raise_any()


def keep_categories(cohort: Cohort, categories: Sequence[str] | None) -> Cohort:
    if categories is None:
        return cohort
    return cohort.keep_notes(_among(cohort.note_index["category"], categories), "Notes of the chosen categories")


def _among(cells: pl.Series, wanted: Sequence[str] | None) -> pl.Expr:
    return pl.lit(True if wanted is None else fold(cells).is_in(fold(pl.Series(wanted)).implode()))


def _feeds(notes: pl.DataFrame, proxy: Stream) -> pl.Expr:
    feeds = _among(notes["category"], proxy.categories) & _among(notes["author"], proxy.authors)
    if proxy.days_before is None:
        return feeds
    days = (pl.col("time_zero") - pl.col("written")).dt.total_seconds() / 86_400
    return feeds & days.is_between(*proxy.days_before, closed="left")


def keep_streams(cohort: Cohort, proxies: Mapping[str, Stream]) -> Cohort:
    feeds_one = pl.any_horizontal(_feeds(cohort.note_index, proxy) for proxy in proxies.values())
    return cohort.keep_notes(feeds_one, "Notes in a proxy's stream")


def by_stream(notes: pl.DataFrame, streams: Mapping[str, Stream]) -> pl.DataFrame:
    """A row for each note and `stream`. A note has several only where streams take different sections of it."""
    return pl.concat(
        notes.filter(_feeds(notes, own)).with_columns(stream=pl.lit(name)) for name, own in streams.items()
    )
