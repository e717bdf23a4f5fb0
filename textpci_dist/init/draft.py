"""Telling what the paths hold, and writing the study file."""

import json
import os
import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2

from textpci_dist.errors import InputError
from textpci_dist.init.database import database_facts
from textpci_dist.init.tables import table_facts
from textpci_dist.sources.databases.layouts import kind_in
from textpci_dist.sources.files import tables_in
from textpci_dist.sources.formats.format import EncodingError
from textpci_dist.sources.survey import ColumnSummary
from textpci_dist.store.location import Location
from textpci_dist.study.section import UNDECIDED
from textpci_dist.study.tables import known_encoding

_WIDTH = 110


def init(paths: Sequence[str], out: str = "study.toml", encoding: str = "utf-8") -> int:
    """Write the study of a patients table and a notes table, or of a database. Return how many choices are open."""
    study = Path(out)
    if study.exists():
        raise InputError(f"{study} is there already, and is left as it is. Name another file with --out.")
    try:
        encoding = known_encoding(encoding)
    except ValueError as error:
        raise InputError(f"--encoding: {error}.") from None
    try:
        template, facts = _template_and_facts(paths, encoding)
    except EncodingError as error:
        raise EncodingError(error.problem, "Give --encoding") from None

    def path(address: str) -> str:
        """Relative where the data lie under the study's folder, so that the two can move together."""
        if "://" in address:
            return _quoted(address)
        whole, folder = (Path(os.path.normpath(Path(place).absolute())) for place in (address, study.parent))
        return _quoted((whole.relative_to(folder) if whole.is_relative_to(folder) else whole).as_posix())

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"quoted": _quoted, "listed": _listed, "comment": _comment, "path": path}
    text = environment.get_template(template).render(facts)
    try:
        study.parent.mkdir(parents=True, exist_ok=True)
        with study.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {study}: {error.strerror}.") from None
    return sum(line.count(UNDECIDED) for line in text.split("\n") if not line.startswith("#"))


def _template_and_facts(paths: Sequence[str], encoding: str) -> tuple[str, dict[str, Any]]:
    first = Location.of(paths[0])
    if first.is_folder() and (kind := kind_in(first, encoding)):
        return "database.toml", database_facts(kind, encoding, *paths)
    if first.is_folder() and len(paths) == 1:
        paths = [str(file) for file in tables_in(first)] or paths
    return "tables.toml", table_facts(paths, encoding)


def _quoted(value: ColumnSummary | str | None) -> str:
    """A TOML string, on one line whatever it holds."""
    text = value.name if isinstance(value, ColumnSummary) else UNDECIDED if value is None else value
    return json.dumps(text, ensure_ascii=not text.isprintable()).replace("\x7f", "\\u007f")


def _listed(values: Collection[ColumnSummary | str], most: int | None = None, *, counts: bool = True) -> str:
    items = [
        _quoted(value) + (f" ({values[value]:,})" if counts and isinstance(values, Mapping) else "")
        for value in islice(values, most)
    ]
    return ", ".join(items + ["…"] * (len(items) < len(values))) or "none found"


def _comment(text: str) -> str:
    indent = "# " + " " * (len(text) - len(text.lstrip()))
    lines = textwrap.wrap(text, _WIDTH, initial_indent="# ", subsequent_indent=indent + "  ", break_on_hyphens=False)
    return "\n".join(lines)
