"""The word lists in `data/`."""

from functools import cache
from importlib.resources import files


@cache
def sections(name: str) -> dict[str, list[str]]:
    """The lines under each [heading] of one file."""
    found: dict[str, list[str]] = {}
    for line in (files(__package__) / "data" / f"{name}.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            lines = found.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            lines.append(line)
    return found


def entries(name: str) -> list[list[str]]:
    """The words of each line of one file, whatever its heading."""
    return [line.split() for lines in sections(name).values() for line in lines]
