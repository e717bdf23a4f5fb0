"""Finding every fault in a study's settings, though one may hide another."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from textpci_dist.errors import Faults, closest, did_you_mean
from textpci_dist.study.analyses import registered
from textpci_dist.study.reading import TERM_PREFIX
from textpci_dist.study.section import UNDECIDED, Section
from textpci_dist.study.study import Study, study_type

Place = tuple[str | int, ...]


@dataclass
class Draft:
    """A study's faults, and the study that is left without its faulty keys. `lost` has their places."""

    study: Study
    faults: Faults = field(default_factory=Faults)
    lost: set[Place] = field(default_factory=set)

    def is_whole(self, *place: str | int) -> bool:
        return _is_whole(place, self.lost)


def _is_whole(place: Place, lost: set[Place]) -> bool:
    return not any(other[: len(place)] == place or place[: len(other)] == other for other in lost)


def read_draft(settings: Mapping[str, Any], folder: Path, source: str) -> Draft:
    """Note each faulty key, put it right or take it out, and look again for what it hid.

    If no study is left, the faults are raised, as those of `source`.
    """
    settings, lost = copy.deepcopy(dict(settings)), set(_undecided(settings))
    faults = Faults(f"`{_key(place)}` is still {UNDECIDED}: fill it in." for place in _undecided(settings))
    while True:
        try:
            context = {"folder": folder, "released": released_in(settings)}
            draft = Draft(study_type(*registered()).model_validate(settings, context=context), faults, lost)
            break
        except ValidationError as error:
            # A list whose one entry is faulty is also said to be too short.
            outer = {fault["loc"][:depth] for fault in error.errors() for depth in range(len(fault["loc"]))}
            errors = [fault for fault in error.errors() if fault["loc"] not in outer]
            faults.add(*(_explain(fault) for fault in errors if _is_whole(fault["loc"], lost) or not fault["loc"]))
            # A misspelt key may be the one that is missing, so those come first.
            ordered = sorted(errors, key=lambda fault: fault["type"] != "extra_forbidden")
            if not sum(_repair(settings, fault, lost) for fault in ordered):
                raise faults.error(source) from None
    broken: dict[str, Place] = {}
    for place, section in _sections(draft.study):
        if draft.is_whole(*place):
            broken |= {_about(place, fault): place for fault in section.faults()}
    draft.faults.add(*broken)
    draft.lost |= set(broken.values()) - {()}
    return draft


def released_in(settings: Mapping[str, Any]) -> frozenset[str]:
    """Return what a study's raw settings vouch for: its `release`, and the names that it gives its own events."""
    release, events = settings.get("release"), settings.get("events")
    entries = [*(release if isinstance(release, list | tuple) else ()), *(events if isinstance(events, dict) else ())]
    return frozenset(" ".join(str(entry).lower().split()).removeprefix(TERM_PREFIX) for entry in entries)


def _undecided(value: Any, place: Place = ()) -> Iterator[Place]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _undecided(inner, (*place, key))
    elif isinstance(value, str) and value == UNDECIDED:
        yield place


def _sections(value: Any, place: Place = ()) -> Iterator[tuple[Place, Section]]:
    if isinstance(value, Section | tuple):
        for key, inner in value if isinstance(value, Section) else enumerate(value):
            yield from _sections(inner, (*place, key))
    if isinstance(value, Section):
        yield place, value


def _repair(settings: dict[str, Any], fault: Mapping[str, Any], lost: set[Place]) -> bool:
    place, kind = fault["loc"], fault["type"]
    table = _table_at(settings, place[:-1])
    if place and isinstance(table, dict) and (key := place[-1]) in table:
        if kind == "extra_forbidden":
            value = table.pop(key)
            if meant := closest(key, fields_at(place[:-1])):
                table.setdefault(meant, value)
            return True
        if kind == "missing":
            return True
        if kind == "string_type" and len(place) == 2 and fields_at(place[:-1])[key].annotation is str:
            # Not its default, which the user did not write.
            table[key] = UNDECIDED
            lost.add(place)
            return True
        if kind == "literal_error" and (meant := closest(str(table[key]), _choices(place))):
            table[key] = meant
            return True
        if kind.startswith(("greater", "less")) and not fields_at(place[:-1])[key].is_required():
            # No rule turns on how large a number is, so its default can stand in.
            del table[key]
            return True
    elif kind == "missing" and isinstance(table, dict) and place[0] in ("patients", "treatment", "outcome"):
        # Every study needs these, so with a stand-in the rest can still be checked.
        table[place[-1]] = {} if len(place) == 1 else UNDECIDED
        lost.add(place)
        return True
    return _take_out(settings, place, lost)


def _choices(place: Place) -> list[str]:
    key = fields_at(place[:-1]).get(str(place[-1]))
    return [choice for choice in _leaves(key.annotation if key else None) if isinstance(choice, str)]


def _take_out(settings: dict[str, Any], place: Place, lost: set[Place]) -> bool:
    """Remove the innermost key on the way to this place."""
    for depth in range(len(place), 0, -1):
        table = _table_at(settings, place[: depth - 1])
        if isinstance(table, dict) and place[depth - 1] in table:
            del table[place[depth - 1]]
            lost.add(place[:depth])
            return True
    return False


def _table_at(settings: Any, place: Place) -> Any:
    try:
        for key in place:
            settings = settings[key]
    except (LookupError, TypeError):
        return None
    return settings


def _key(place: Place) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")


def _about(place: Place, message: str) -> str:
    return f"`{_key(place)}`: {message}." if place else f"{message}."


def _explain(fault: Mapping[str, Any]) -> str:
    place = fault["loc"]
    match fault["type"]:
        case "extra_forbidden":
            return f"unknown key `{_key(place)}`.{did_you_mean(place[-1], fields_at(place[:-1]))}"
        case "missing":
            return f"`{_key(place)}` is missing."
        case "tuple_type":
            return f"`{_key(place)}` must be a list, in square brackets."
        case "model_type":
            return f"`{_key(place)}` must be a table of keys."
        case "literal_error":
            return _about(place, fault["msg"]) + did_you_mean(str(fault["input"]), _choices(place))
        case "value_error":
            return _about(place, str(fault["ctx"]["error"]))
        case "too_short" | "too_long":
            (limit,) = (value for name, value in fault["ctx"].items() if name in ("min_length", "max_length"))
            return _about(place, f"the list takes at {'least' if fault['type'] == 'too_short' else 'most'} {limit:,}")
    return _about(place, fault["msg"])


def fields_at(place: Place) -> dict[str, FieldInfo]:
    """The keys of the section at this place; none where there is no section."""
    fields = study_type(*registered()).model_fields
    for part in place:
        if isinstance(part, str) and part in fields:
            kinds = (kind for kind in _leaves(fields[part].annotation) if hasattr(kind, "model_fields"))
            fields = next(kinds, Section).model_fields
    return fields


def _leaves(annotation: Any) -> list[Any]:
    """The types and literal values that an annotation is made of."""
    return [leaf for argument in get_args(annotation) for leaf in _leaves(argument)] or [annotation]
