"""A folder of `.txt` files, each of them one note, read as a table whose other columns come from the files' names."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.sources.files import find_files
from textpci_dist.sources.formats.delimited import Delimited
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS, Format, in_batches
from textpci_dist.sources.formats.header import Header
from textpci_dist.store.location import Location
from textpci_dist.study.tables import Notes

# The first folder; or the name, up to any space or underscore that follows a digit.
_PATIENT = re.compile(r"([^/]+(?=/)|\D*\d[^_ ]*|.*)")


@dataclass(frozen=True)
class TextFiles(Format):
    settings: Notes
    notes: tuple[Location, ...] = ()

    @classmethod
    def at(cls, settings: Notes, columns: Collection[str]) -> Self | None:
        """None unless the path means several text files, which are not tables with these columns."""
        files, place = find_files(settings.path), Location.of(settings.path)
        if files == [place] or not all(file.name.lower().endswith(".txt") for file in files):
            return None
        if files[0].size and Delimited(files[0], settings, 1).header(columns).matches(columns) >= 2:
            return None
        folder = place if place.is_folder() else replace(place, path=re.sub(r"/[^/]*[*?[].*", "", place.path))
        return cls(folder, settings, notes=tuple(files))

    @property
    def members(self) -> Sequence[Location]:
        return self.notes

    @property
    def naming(self) -> Any:
        return [list(self._named(number, file).items()) for number, file in enumerate(self.notes, 1)]

    def header(self, expected: Collection[str]) -> Header:
        return Header([*self._named(1, self.notes[0]), self.settings.text], certain=True)

    def batches(self, header: Header, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return in_batches(self._rows(columns), columns)

    def _rows(self, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        for number, file in enumerate(self.notes, 1):
            with Delimited(file, self.settings, number).text() as text:
                cells = self._named(number, file) | {self.settings.text.lower(): text.read(MAX_CELL_CHARACTERS + 1)}
            yield number, [cells[name] for name in columns]

    def _named(self, number: int, file: Location) -> dict[str, str]:
        """The cells that a file's place in the folder gives."""
        name, layout = file.path.removeprefix(f"{self.file.path}/")[: -len(".txt")], self.settings.file_names
        if layout is None:
            return {self.settings.patient.lower(): _PATIENT.findall(name)[0]}
        parts = re.split(r"\{([^{}]+)\}", layout.removesuffix(".txt"))
        pattern = "([^/]+?)".join(re.escape(part).replace(r"\*", ".*") for part in parts[::2])
        if not (match := re.fullmatch(pattern, name)):
            raise InputError(f"{self.settings.path}, file {number} by name: its name does not fit `notes.file_names`.")
        return dict(zip(map(str.lower, parts[1::2]), match.groups(), strict=True))
