"""Which proxy each note feeds."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import InputError
from textpci_dist.study.proximal import Proxy
from textpci_dist.values.column import fold
from textpci_dist.values.labels import list_labels


def check_categories(index: pl.DataFrame, proxies: Mapping[str, Proxy], source: str) -> None:
    found = set(fold(index["category"].unique()))
    wanted = pl.Series([name for proxy in proxies.values() for name in proxy.categories or ()], dtype=pl.String)
    if unknown := [repr(name) for name, key in zip(wanted, fold(wanted), strict=True) if key not in found]:
        raise InputError(
            f"Unknown category {', '.join(unknown)}: no note in {source} has it. "
            f"The categories found are {list_labels(index['category'], index['patient'])}."
        )


def assign_streams(cohort: Cohort, proxies: Mapping[str, Proxy]) -> Cohort:
    """Name each note's proxy in `stream`, and keep the patients who have a note in every stream."""
    notes = cohort.note_index
    category = fold(notes["category"])

    def feeds(proxy: Proxy) -> pl.Expr:
        if proxy.categories is None:
            return pl.lit(True)
        return pl.lit(category.is_in(fold(pl.Series(proxy.categories)).implode()))

    stream = pl.coalesce(pl.when(feeds(proxy)).then(pl.lit(name)) for name, proxy in proxies.items())
    cohort = replace(cohort, notes=notes.with_columns(stream=stream))
    cohort = cohort.keep_notes(pl.col("stream").is_not_null(), "Notes in a proxy's stream")
    for name in proxies:
        in_stream = cohort.note_index.filter(stream=name)
        cohort = cohort.keep_patients_with(in_stream, f"Has a pre-treatment note for {name}")
    return cohort
