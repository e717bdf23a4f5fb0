"""The patient-by-term TF-IDF matrix, built from one shard of counts at a time."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.analyses.confounders.term_totals import added_up
from textpci_dist.sample import SparseColumns
from textpci_dist.study.reading import TERM_PREFIX

_TAIL = 0.025


def term_matrix(
    each_shard: Callable[[Callable[[pl.DataFrame], Any]], Iterable[Any]],
    patients: pl.Series,
    settings: Confounders,
    forced: Collection[str],
    banned: Collection[str],
) -> SparseColumns:
    """The commonest terms of these patients. Words are weighted as scikit-learn's TfidfVectorizer does by default.

    A stated number is its distance from the mean of those who state one, and so 0 for the rest.
    `each_shard` applies a function to each shard's rows of `count_terms`. A patient's rows are in one shard.
    """
    rows = patients.alias("patient").to_frame().with_row_index("row")
    totals = added_up(each_shard(partial(_totals, rows)))

    term = pl.col("term")
    allowed = totals.filter(
        pl.col("patients_with_term") >= settings.min_patients,
        ~term.is_in(list(banned)),
        # Banning a word bans the pairs, compounds and numbers that hold it.
        ~term.str.extract_all(r"\w+").list.eval(pl.element().is_in(list(banned))).list.any(),
    )
    commonest = (
        allowed.filter(pl.col("patients_with_term") <= settings.max_document_frequency * len(patients))
        .sort("count", "term", descending=[True, False])
        .head(settings.max_terms)
    )
    vocabulary = pl.concat([commonest, allowed.filter(term.is_in(list(forced)))]).unique().sort("term")
    idf = ((1 + len(patients)) / (1 + pl.col("patients_with_term"))).log() + 1
    columns = vocabulary.select("term", idf=idf).with_row_index("column")

    filled, blocks, stated = zip(*each_shard(partial(_weighted, rows, columns)), strict=True)
    empty = np.setdiff1d(np.arange(len(patients)), np.concatenate(filled))
    x = sparse.vstack([*blocks, sparse.csr_array((len(empty), len(columns)))], format="csr")
    del blocks
    x = x[np.argsort(np.concatenate([*filled, empty]))]
    # A misread or mistyped number must not outweigh all the others.
    value = pl.col("value").clip(*(pl.col("value").quantile(share) for share in (_TAIL, 1 - _TAIL)))
    x += _sparse(pl.concat(stated).sort("column", "value"), (value - value.mean()).round(9).over("column"), x.shape)
    return SparseColumns([TERM_PREFIX + name for name in columns["term"]], x)


def _totals(rows: pl.DataFrame, counts: pl.DataFrame) -> pl.DataFrame:
    by_term = _with_rows(rows, counts.select("patient", "term", "count")).group_by("term")
    return by_term.agg(pl.sum("count"), patients_with_term=pl.len())


def _weighted(
    rows: pl.DataFrame, columns: pl.DataFrame, counts: pl.DataFrame
) -> tuple[np.ndarray, sparse.csr_array, pl.DataFrame]:
    """The rows of the matrix that one shard fills, their weights, and the shard's stated numbers."""
    cells = _with_rows(rows, counts.select("patient", "term", "count", "value")).join(columns, on="term")
    x = _sparse(cells.filter(pl.col("value").is_null()), pl.col("count") * pl.col("idf"), (len(rows), len(columns)))
    x.sort_indices()
    x.data /= np.repeat(np.sqrt(x.power(2).sum(axis=1)), np.diff(x.indptr))
    filled = np.flatnonzero(np.diff(x.indptr))
    return filled, x[filled], cells.drop_nulls("value").select("row", "column", "value")


def _with_rows(rows: pl.DataFrame, counts: pl.DataFrame) -> pl.DataFrame:
    """Each patient's counts lie together, so their row is looked up once."""
    runs = counts["patient"].rle().struct.unnest()
    found = runs.join(rows, left_on="value", right_on="patient", how="left", maintain_order="left")["row"]
    row = found.gather(np.repeat(np.arange(len(runs)), runs["len"]))
    return counts.drop("patient").with_columns(row).drop_nulls("row")


def _sparse(cells: pl.DataFrame, value: pl.Expr, shape: tuple[int, int]) -> sparse.csr_array:
    places = cells["row"].cast(pl.Int32).to_numpy(), cells["column"].cast(pl.Int32).to_numpy()
    return sparse.csr_array((cells.select(value).to_series().to_numpy(), places), shape=shape)


def column_matrix(columns: pl.DataFrame) -> SparseColumns:
    """Columns of numbers as a sparse matrix, without a dense copy on the way."""
    values = [series.to_numpy() for series in columns]
    rows = [np.flatnonzero(column).astype(np.int32) for column in values]
    data = np.concatenate([np.empty(0), *(column[held] for column, held in zip(values, rows, strict=True))])
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    indices = np.concatenate([np.empty(0, np.int32), *rows])
    return SparseColumns(columns.columns, sparse.csc_array((data, indices, starts), shape=columns.shape).tocsr())
