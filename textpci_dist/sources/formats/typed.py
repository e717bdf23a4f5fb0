"""Files whose columns keep their types: what they share, and Parquet and Feather."""

import math
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.schemas import ROW
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS, NARROW_BATCH_ROWS, Format
from textpci_dist.sources.formats.header import Header

if TYPE_CHECKING:
    import pyarrow as pa

BATCH_ROWS = 8192
# Text seldom packs twentyfold. A block that packs far better, and is this large, holds a cell past the limit.
_MAX_PACKING, _LARGE_BLOCK_BYTES = 200, 400_000_000


class Typed(Format):
    kind: ClassVar[str]

    @abstractmethod
    def _schema(self) -> "pa.Schema": ...

    @abstractmethod
    def _record_batches(self, names: list[str]) -> Iterator["pa.RecordBatch"]: ...

    def header(self, expected: Collection[str]) -> Header:
        with self._reading():
            return Header(self._schema().names, certain=True)

    def likely_headers(self) -> list[Header]:
        with self._reading():
            return [Header([field.name for field in self._schema() if _is_plain(field.type)], certain=True)]

    def batches(self, header: Header, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        names, first_row = [header.names[header.keys[name][0]] for name in columns], 1 + self.rows_before
        with self._reading():
            for batch in self._record_batches(names):
                frame = pl.DataFrame(list(map(self._series, columns, batch.select(names).columns)))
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
    def _reading(self) -> Iterator[None]:
        from pyarrow import ArrowException

        try:
            yield
        except (ArrowException, OSError, UnicodeError):
            raise InputError(
                f"{self.name} is not a whole, readable {self.kind} file. Copy or export it again."
            ) from None


@dataclass(frozen=True)
class Parquet(Typed):
    kind = "Parquet"
    row_groups: range | None = None

    def sliced(self, most: int) -> Sequence[Self]:
        from pyarrow import parquet

        with self._reading(), self.file.open() as raw:
            metadata = parquet.read_metadata(raw)
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        step = math.ceil(len(sizes) / most)
        return [
            replace(self, row_groups=range(len(sizes))[first : first + step], rows_before=sum(sizes[:first]))
            for first in range(0, len(sizes), step or 1)
        ] or [self]

    def _schema(self) -> "pa.Schema":
        from pyarrow import parquet

        with self.file.open() as raw:
            return parquet.read_schema(raw)

    def _record_batches(self, names: list[str]) -> Iterator["pa.RecordBatch"]:
        from pyarrow import parquet

        with self.file.open() as raw:
            table = parquet.ParquetFile(raw, buffer_size=1 << 22, pre_buffer=False)
            groups = list(self.row_groups or range(table.num_row_groups))
            for group in map(table.metadata.row_group, groups):
                for block in map(group.column, range(group.num_columns)):
                    limit = max(_LARGE_BLOCK_BYTES, _MAX_PACKING * block.total_compressed_size)
                    if block.path_in_schema in names and block.total_uncompressed_size > limit:
                        raise InputError(
                            f"{self.name} has a cell past the limit of {MAX_CELL_CHARACTERS:,} characters."
                        )
            yield from table.iter_batches(NARROW_BATCH_ROWS if self.is_narrow else BATCH_ROWS, groups, names)


class Feather(Typed):
    kind = "Feather"

    def _schema(self) -> "pa.Schema":
        from pyarrow import ipc

        with self.file.open() as raw:
            return ipc.open_file(raw).schema

    def _record_batches(self, names: list[str]) -> Iterator["pa.RecordBatch"]:
        from pyarrow import ipc

        with self.file.open() as raw:
            table = ipc.open_file(raw)
            yield from map(table.get_batch, range(table.num_record_batches))


def _is_plain(kind: "pa.DataType") -> bool:
    import pyarrow as pa

    is_special = isinstance(kind, pa.BaseExtensionType) or pa.types.is_duration(kind) or "binary" in str(kind)
    return not (is_special or pa.types.is_nested(kind))
