"""Reading a study file, with all its faults reported at once."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.study.section import Section
from textpci_dist.study.study import Study

S = TypeVar("S", bound=Section)


def load_study(path: str | os.PathLike[str]) -> Study:
    file = Path(path)
    return validate(Study, read_toml(file), source=str(file), folder=file.absolute().parent)


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the study file {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save the study file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None


def validate(kind: type[S], settings: Mapping[str, Any], *, source: str, folder: Path | None = None) -> S:
    try:
        return kind.model_validate(settings, context={"folder": folder or Path.cwd()})
    except ValidationError as error:
        faults = [_explain(kind, fault) for fault in error.errors()]
        raise InputError("\n  - ".join([f"Faults in {source}:", *faults])) from None


def _explain(kind: type[Section], fault: Mapping[str, Any]) -> str:
    place = fault["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    match fault["type"]:
        case "extra_forbidden":
            return f"unknown key `{key}`.{did_you_mean(place[-1], _keys_at(kind, place[:-1]))}"
        case "missing":
            return f"`{key}` is missing."
        case "tuple_type":
            return f"`{key}` must be a list, in square brackets."
        case "model_type":
            return f"`{key}` must be a table of keys."
    message = fault["msg"].removeprefix("Value error, ").replace("Tuple", "the list")
    return f"`{key}`: {message}." if key else f"{message}."


def _keys_at(kind: type[Section], place: tuple[str | int, ...]) -> list[str]:
    for part in place:
        if isinstance(part, str) and part in kind.model_fields:
            kind = next(_sections_in(kind.model_fields[part].annotation))
    return list(kind.model_fields)


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    for argument in get_args(annotation):
        yield from _sections_in(argument)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
