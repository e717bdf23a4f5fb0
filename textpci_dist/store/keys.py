"""Names for data and for code, from which the keys of stored work are made."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import polars as pl

_PACKAGE = Path(__file__).parents[1]
# These carry data about, or give settings whose values are in the key. They change no result.
_NEUTRAL = (*(f"{_PACKAGE.name}.{name}" for name in ("errors", "store", "engine", "study")), "pydantic")
_DISTRIBUTIONS = {"sklearn": "scikit-learn"}


def fingerprint(*parts: Any) -> str:
    """A name for exactly these settings, frames and arrays, the same in every process."""
    return hashlib.sha256(json.dumps(parts, default=_content, sort_keys=True).encode()).hexdigest()[:32]


def _content(part: Any) -> Any:
    if isinstance(part, pl.DataFrame):
        return part.get_columns()
    if isinstance(part, pl.Series):
        return part.name, part.to_numpy() if part.dtype.is_numeric() else fingerprint(part.to_frame().write_csv())
    if hasattr(part, "tobytes"):
        return part.shape, hashlib.sha256(part.ravel().view("u1")).hexdigest()
    if hasattr(part, "indptr"):
        return part.shape, part.data, part.indices, part.indptr
    return part.model_dump() if hasattr(part, "model_dump") else vars(part)


@dataclass(frozen=True)
class Code:
    """The fingerprint of some source files, and the versions of the libraries that they import."""

    source: str
    libraries: dict[str, str]


@cache
def code_of(*roots: Any) -> Code:
    """The code behind these functions or classes: their modules, and all that those import, however indirectly."""
    waiting = [Path(sys.modules[root.__module__].__file__ or "") for root in roots]
    sources: dict[Path, str] = {}
    libraries: set[str] = set()
    while waiting:
        if (file := waiting.pop()) in sources:
            continue
        sources[file] = file.read_text("utf-8")
        for name in _imports(sources[file]):
            top, *rest = name.split(".")
            if name == "importlib.resources":
                sources |= {data: data.read_text("utf-8") for data in file.parent.glob("data/*.txt")}
            elif top != _PACKAGE.name:
                libraries.add(_DISTRIBUTIONS.get(top, top))
            elif (module := _PACKAGE.joinpath(*rest).with_suffix(".py")).is_file():
                waiting.append(module)
    return Code(fingerprint(sorted(sources.values())), versions(sorted(libraries - sys.stdlib_module_names)))


@cache
def _imports(source: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    return [name for name in names if not name.startswith(_NEUTRAL)]


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """The version of each of these libraries that is installed."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in libraries}
    return {name: distribution.version for name, distribution in found.items() if distribution}
