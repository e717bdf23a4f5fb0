"""Adding up what each shard has counted of each term."""

from collections.abc import Iterable
from itertools import islice

import polars as pl

_SHARDS_AT_ONCE = 16


def added_up(shards: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The sums by `term`, of a few shards at a time, since each holds much of the vocabulary."""
    waiting = iter(shards)
    totals: list[pl.DataFrame] = []
    while some := list(islice(waiting, _SHARDS_AT_ONCE)):
        rows = pl.concat([*totals, *(own.cast({pl.UInt32: pl.Int64}) for own in some)])
        totals = [rows.group_by("term").sum()]
    return totals[0]
