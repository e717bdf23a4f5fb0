"""The `[sweep]` section: a grid of studies."""

import copy
import json
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from textpci_dist.errors import InputError
from textpci_dist.privacy.labels import shown_label
from textpci_dist.privacy.settings import shareable_setting
from textpci_dist.study.draft import fields_at, released_in
from textpci_dist.study.loading import StudyFile, validate
from textpci_dist.study.study import Study

MAX_CELLS = 10_000
Changes = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """A study of the grid, or the fault that keeps it from being one. `labels` gives its place on each axis."""

    labels: dict[str, str]
    study: Study | InputError


def cells_of(file: StudyFile) -> list[Cell]:
    base = dict(file.settings)
    axes = dict(_axes(base.pop("sweep", {}), released_in(base)))
    if (size := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise InputError(f"The sweep has {size:,} cells; the limit is {MAX_CELLS:,}.")
    cells = []
    for point in product(*(axis.items() for axis in axes.values())):
        settings = copy.deepcopy(base)
        for _, changes in point:
            for key, value in changes.items():
                _set(settings, key.split("."), copy.deepcopy(value), key)
        labels = dict(zip(axes, (label for label, _ in point), strict=True))
        try:
            cells.append(Cell(labels, validate(settings, source="the study", folder=file.folder)))
        except InputError as error:
            cells.append(Cell(labels, error))
    faults = [cell.study for cell in cells if isinstance(cell.study, InputError)]
    if len(faults) == len(cells):
        raise faults[0]
    return cells


def _axes(section: Any, released: Collection[str], prefix: str = "") -> Iterator[tuple[str, dict[str, Changes]]]:
    """Each axis, as the changes that each of its labels makes."""
    if not isinstance(section, dict) or (prefix and not section):
        raise InputError(f"`sweep.{prefix.rstrip('.')}` must be a list of values, or a table of named settings.")
    for key, values in section.items():
        name = prefix + key
        if isinstance(values, list) and values:
            labels = [_label(name, value, number, released) for number, value in enumerate(values, 1)]
            if len(set(labels)) < len(labels):
                raise InputError(f"`sweep.{name}` lists one value twice.")
            yield name, {label: {name: value} for label, value in zip(labels, values, strict=True)}
        elif isinstance(values, dict) and not prefix and key not in fields_at(()) and values:
            if not all(isinstance(changes, dict) for changes in values.values()):
                raise InputError(
                    f"`sweep.{name}` is no section of a study, so each of its entries must be a table of settings."
                )
            yield name, {_name(*entry, number, released): entry[1] for number, entry in enumerate(values.items(), 1)}
        else:
            yield from _axes(values, released, f"{name}.")


def _label(name: str, value: Any, number: int, released: Collection[str]) -> str:
    """The value itself, if outputs may show it."""
    if not _is_shareable(name, value, released):
        return f"choice {number}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _name(name: str, changes: Changes, number: int, released: Collection[str]) -> str:
    """The study's own name for some settings. If one of them may be about a person, so may that name."""
    is_harmless = all(_is_shareable(key, value, released) for key, value in changes.items())
    return name if is_harmless or shown_label(name, released) == name else f"choice {number}"


def _is_shareable(name: str, value: Any, released: Collection[str]) -> bool:
    """A condition never is: it may be on ids, whose column a cell can change."""
    key = next((part for part in reversed(name.split(".")) if not part.isdigit()), name)
    return (
        not re.search("include|subgroups", f"{name}{value}") and shareable_setting(key, value, released, str) == value
    )


def _set(settings: Any, path: list[str], value: Any, key: str) -> None:
    """Tables are merged and all else replaced. A number in the path counts a list's entries from 1."""
    step: str | int = path[0]
    if isinstance(settings, list) and path[0].isdigit() and 1 <= int(step) <= len(settings):
        step = int(step) - 1
    elif isinstance(settings, dict):
        settings.setdefault(step, {})
    else:
        raise InputError(f"The sweep sets `{key}`, but the study has no '{step}' there.")
    if path[1:]:
        _set(settings[step], path[1:], value, key)
    elif isinstance(value, dict) and isinstance(settings[step], dict | list):
        for inner, item in value.items():
            _set(settings[step], [inner], item, key)
    else:
        settings[step] = value
