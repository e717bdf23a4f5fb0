"""The tables of SAS, Stata and SPSS."""

import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.sources.formats.display_formats import as_displayed
from textpci_dist.sources.formats.format import EncodingError
from textpci_dist.sources.formats.header import Header, key_of
from textpci_dist.sources.formats.typed import BATCH_ROWS, Typed

if TYPE_CHECKING:
    import pyarrow as pa

_PERIODS = re.compile(r"%-?t[wmqhb].*")
_ABOUT_PERIODS = (
    "Stata holds this column as a count of weeks, months or other periods. For a date, convert it with dofm() or "
    "the like, and give it the format %td."
)
_ABOUT_LABELS = (
    "The file puts labels on this column's numbers, and a number with a label reads as that text. Where only some "
    'have one, list a code such as 99 for "unknown" in `missing`. If the labelled numbers are true amounts, list '
    "the column in `ignore_labels`."
)
_XPORT_RECORD = 80
_XPORT_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8| {2}) {3}HEADER RECORD!{7}(?P<count>.{15}).{17}", re.DOTALL)
_XPORT_TABLE = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8) {2}HEADER RECORD!{7}")


class Statistical(Typed):
    """A labelled value reads as its label, so that codes for categories are never taken for amounts."""

    kind = "SAS, Stata or SPSS"

    def header(self, expected: Collection[str]) -> Header:
        with self._reading():
            _, about = self._read(self.file.read_bytes(), metadataonly=True)
        shown_as = about.original_variable_types
        remarks = {name: _ABOUT_PERIODS for name in shown_as if _PERIODS.fullmatch(shown_as[name] or "")}
        remarks |= dict.fromkeys(self._labels(about), _ABOUT_LABELS)
        return Header(about.column_names, certain=True, remarks={key_of(name): remarks[name] for name in remarks})

    def _schema(self) -> "pa.Schema":
        return self._table(row_limit=1).schema

    def _record_batches(self, names: list[str]) -> Iterator["pa.RecordBatch"]:
        yield from self._table(usecols=names).to_batches(BATCH_ROWS)

    def _table(self, **options: Any) -> "pa.Table":
        _, about = self._read(content := self.file.read_bytes(), metadataonly=True)
        if self._is_cut_off(content, about):
            raise InputError(f"{self.name} is cut off, so it is not a whole, readable file. Copy or export it again.")
        frame, about = self._read(content, **options)
        labels, columns = self._labels(about), []
        for cells in frame:
            shown = as_displayed(cells, about.original_variable_types[cells.name] or "", self._ending)
            columns.append(self._labelled(cells, shown, labels[cells.name]) if cells.name in labels else shown)
        return pl.DataFrame(columns).to_arrow()

    def _labels(self, about: Any) -> dict[str, Mapping[Any, str]]:
        ignored = {key_of(name) for name in self.settings.ignore_labels}
        return {name: own for name, own in about.variable_value_labels.items() if key_of(name) not in ignored}

    def _labelled(self, cells: pl.Series, shown: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
        def plain(value: Any) -> str:
            return self.written(str(value).removesuffix(".0")) if isinstance(value, float) else str(value)

        values = dict(zip(cells.drop_nulls(), shown.drop_nulls(), strict=True))
        # Among amounts, `missing` may name a code by its number. Among categories, that number is nowhere to be seen.
        codes = {mark.removesuffix(".0") for mark in self.settings.missing} if values.keys() - labels.keys() else set()
        text = {value: labels.get(value, plain(own)) for value, own in values.items() if plain(value) not in codes}
        return pl.Series(cells.name, [text.get(value) for value in cells], pl.String)

    def _is_cut_off(self, content: bytes, about: Any) -> bool:
        """In the ways that ReadStat passes over: it loses the last rows of an xpt file, and the labels of a dta."""
        if self._ending == "xpt":
            if len(_XPORT_TABLE.findall(content)) > 1:
                raise InputError(f"{self.name} holds several tables. Export each to a file of its own.")
            return _lacks_rows(content, sum(about.variable_storage_width.values()))
        if self._ending != "dta":
            return False
        if content.startswith(b"<stata_dta>"):
            return not content.rstrip().endswith(b"</stata_dta>")
        return set(about.variable_to_label.values()) > about.value_labels.keys() and self._ends_in_a_label(content)

    def _ends_in_a_label(self, content: bytes) -> bool:
        """Before Stata 13 a file had no end mark. If it is whole, a byte less loses a row or a set of labels."""
        with suppress(OSError):
            whole, shorter = (self._read(own)[1].value_labels for own in (content, content[:-1]))
            return whole.keys() == shorter.keys()
        return False

    @property
    def _ending(self) -> str:
        return self.file.name.lower().rpartition(".")[2]

    def _read(self, content: bytes, **options: Any) -> tuple[pl.DataFrame, Any]:
        import pyreadstat

        read = getattr(pyreadstat, f"read_{self._ending.replace('xpt', 'xport')}")
        encoding = None if self.settings.encoding == "utf-8-sig" else self.settings.encoding
        # pyreadstat knows only the plainest formats of dates, and takes DTDATE's seconds for days.
        try:
            return read(
                io.BytesIO(content),
                output_format="polars",
                encoding=encoding,
                disable_datetime_conversion=True,
                **options,
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
                problem = f"{self.name} has a label or a cell that cannot be read as {encoding or 'utf-8'} text."
                raise EncodingError(problem, usual='SAS, Stata and SPSS on Windows write "cp1252"') from None
            raise OSError from error


def _lacks_rows(xport: bytes, row_bytes: int) -> bool:
    """The rows of a whole file are padded with spaces to fill a record. Only from version 8 are they counted."""
    if len(xport) % _XPORT_RECORD or not (header := _XPORT_ROWS.search(xport)):
        return True
    rows, spare = divmod(len(xport) - header.end(), row_bytes)
    stated = int(header["count"]) if header["count"].strip().isdigit() else 0
    return rows < stated or spare > _XPORT_RECORD or bool(xport[len(xport) - spare :].strip(b" "))
