"""Parquet, whose columns keep their types."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.schemas import ROW
from textpci_dist.sources.formats.format import Format
from textpci_dist.sources.formats.header import Header

if TYPE_CHECKING:
    import pyarrow as pa

BATCH_ROWS = 8192


class Parquet(Format):
    def header(self, expected: Collection[str]) -> Header:
        with self._open() as table:
            return Header(table.schema_arrow.names, certain=True)

    def likely_headers(self) -> list[Header]:
        with self._open() as table:
            return [Header([field.name for field in table.schema_arrow if _is_plain(field.type)], certain=True)]

    def batches(self, header: Header, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        names, first_row = [header.names[header.keys[name][0]] for name in columns], 1
        with self._open() as table:
            for batch in table.iter_batches(BATCH_ROWS, columns=names):
                frame = pl.DataFrame(list(map(self._series, columns, batch.columns)))
                frame = frame.with_row_index(ROW, first_row).cast({ROW: pl.Int64})
                yield frame.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
                first_row += len(batch)

    def _series(self, name: str, cells: "pa.Array") -> pl.Series:
        import pyarrow as pa

        kind = cells.type
        # Polars knows only time zones that have names.
        has_offset = pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-"))
        with suppress(pa.ArrowInvalid):
            if has_offset or "binary" in str(kind):
                return pl.Series(name, cells.cast(pa.large_string()))
            if _is_plain(kind):
                return pl.Series(name, cells)
        raise InputError(
            f"{self.name}: column '{name}' holds {kind}. Export it as text, dates or numbers, such as days."
        )

    @contextmanager
    def _open(self) -> Iterator[Any]:
        from pyarrow import ArrowInvalid, parquet

        try:
            with self.file.open() as raw:
                yield parquet.ParquetFile(raw, buffer_size=1 << 22, pre_buffer=False)
        except (ArrowInvalid, OSError):
            raise InputError(f"{self.name} is not a whole, readable Parquet file. Copy or export it again.") from None


def _is_plain(kind: "pa.DataType") -> bool:
    import pyarrow as pa

    is_special = isinstance(kind, pa.BaseExtensionType) or pa.types.is_duration(kind) or "binary" in str(kind)
    return not (is_special or pa.types.is_nested(kind))
