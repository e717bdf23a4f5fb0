"""Parquet, whose columns keep their types."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
import pyarrow as pa

from textpci_dist.errors import InputError
from textpci_dist.schemas import ROW
from textpci_dist.sources.formats.format import Format
from textpci_dist.sources.formats.header import Header

BATCH_ROWS = 8192


class Parquet(Format):
    def header(self, expected: Collection[str]) -> Header:
        with self._open() as table:
            return Header(table.schema_arrow.names, certain=True)

    def likely_headers(self) -> list[Header]:
        with self._open() as table:
            return [Header([field.name for field in table.schema_arrow if not field.type.num_fields], certain=True)]

    def batches(self, header: Header, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        names, first_row = [header.names[header.keys.index(name)] for name in columns], 1
        with self._open() as table:
            for batch in table.iter_batches(BATCH_ROWS, columns=names):
                frame = pl.DataFrame(batch.rename_columns(columns))
                if nested := [name for name, kind in frame.schema.items() if kind.is_nested()]:
                    raise InputError(f"{self.file}: column '{nested[0]}' holds lists or records, not values.")
                frame = frame.with_row_index(ROW, first_row).cast({ROW: pl.Int64})
                yield frame.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
                first_row += len(batch)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        from pyarrow import parquet

        try:
            with self.file.open() as raw:
                yield parquet.ParquetFile(raw, buffer_size=1 << 22, pre_buffer=False)
        except (pa.ArrowInvalid, OSError):
            raise InputError(f"{self.file} is not a whole, readable Parquet file. Copy or export it again.") from None
