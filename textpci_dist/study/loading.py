"""Reading a study file, with all its faults reported at once."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from textpci_dist.errors import InputError
from textpci_dist.study.draft import read_draft
from textpci_dist.study.study import Study


def load_study(path: str | os.PathLike[str]) -> Study:
    file = Path(path)
    return validate(read_toml(file), source=str(file), folder=file.absolute().parent)


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text := file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the study file {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save the study file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        fix = " Write a Windows path in single quotes." if "\\" in text else ""
        raise InputError(f"{file} is not valid TOML: {error}.{fix}") from None


def validate(settings: Mapping[str, Any], *, source: str, folder: Path | None = None) -> Study:
    draft = read_draft(settings, folder or Path.cwd(), source)
    draft.faults.raise_any(source)
    return draft.study
