"""Reading a study file, with all its faults reported at once."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from textpci_dist.errors import InputError
from textpci_dist.study.draft import read_draft
from textpci_dist.study.study import Study

MAX_STUDY_BYTES = 5_000_000
MAX_DEPTH = 20
# The parser takes time with the square of a dotted key's length.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*){100}""")


@dataclass(frozen=True)
class StudyFile:
    """`folder` is that to which paths are relative, and `portable` the text with that folder stated."""

    name: str
    settings: dict[str, Any]
    folder: Path
    portable: str

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        text = _text_of(file := Path(path))
        settings = _parsed(text, file)
        if not isinstance(stated := settings.pop("folder", None), str | None):
            raise InputError(f"{file}: `folder` must be a path, in quotes.")
        folder = (file.absolute().parent / Path(stated or ".").expanduser()).absolute()
        rest = re.sub(r"(?m)^[ \t]*folder[ \t]*=.*\n?", "", text, count=1) if stated is not None else text
        return cls(str(file), settings, folder, f"folder = {json.dumps(str(folder), ensure_ascii=False)}\n{rest}")

    def study(self) -> Study:
        return validate(self.settings, source=self.name, folder=self.folder)


def load_study(path: str | os.PathLike[str]) -> Study:
    return StudyFile.read(path).study()


def _text_of(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_STUDY_BYTES:
            raise InputError(f"{file} is over {MAX_STUDY_BYTES / 1e6:g} MB, so it is no study file.")
        return file.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read the study file {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save the study file as UTF-8.") from None


def _parsed(text: str, file: Path) -> dict[str, Any]:
    too_deep = InputError(f"{file} nests tables or lists more than {MAX_DEPTH} deep, which no study needs.")
    if _LONG_KEY.search(text):
        raise too_deep
    try:
        settings = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        fix = " Write a Windows path in single quotes." if "\\" in text else ""
        raise InputError(f"{file} is not valid TOML: {error}.{fix}") from None
    level: list[Any] = [settings]
    for _ in range(MAX_DEPTH):
        nested = (value for value in level if isinstance(value, dict | list))
        level = [inner for value in nested for inner in (value.values() if isinstance(value, dict) else value)]
    if level:
        raise too_deep
    return settings


def validate(settings: Mapping[str, Any], *, source: str, folder: Path | None = None) -> Study:
    draft = read_draft(settings, folder or Path.cwd(), source)
    draft.faults.raise_any(source)
    return draft.study
