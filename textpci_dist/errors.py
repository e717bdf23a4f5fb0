"""The package's errors. No message holds a note's text or a patient's id."""

import difflib
import textwrap
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class TextPCIError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(TextPCIError):
    """A fault in the study file, the data or the flags, which the user can fix. `faults` has each of several.

    `private` adds counts or labels that are too rare for a shareable file, and `shareable` is the message without
    them. `setting` is the key of the study that would fix the fault, where there is one.
    """

    def __init__(self, message: str, *, private: str = "", setting: str | None = None) -> None:
        super().__init__(f"{message}\n{textwrap.indent(private, '  ')}" if private else message)
        self.shareable, self.setting = " ".join(message.split()), setting
        self.parts: list[InputError] = []

    @property
    def faults(self) -> tuple[str, ...]:
        return tuple(map(str, self.parts or [self]))


class FollowOnError(InputError):
    """A fault that an earlier one would explain. It is reported only if there was none."""


class RunError(TextPCIError):
    """A run stopped for a reason other than its input. Finished work is kept."""


class Faults:
    """Faults in the input, gathered so that the user can fix them all at once."""

    def __init__(self, faults: Iterable[str | InputError] = ()) -> None:
        self.found: dict[str, InputError] = {}
        self.add(*faults)

    def add(self, *faults: str | InputError) -> None:
        for fault in faults:
            self.found.setdefault(str(fault), InputError(fault) if isinstance(fault, str) else fault)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """End the block at its first fault, and carry on after it."""
        try:
            yield
        except InputError as error:
            if not (isinstance(error, FollowOnError) and self.found):
                self.add(*error.parts or [error])

    def raise_any(self, source: str | None = None) -> None:
        if self.found:
            raise self.error(source)

    def error(self, source: str | None = None) -> InputError:
        count = "A fault" if len(self.found) == 1 else f"{len(self.found)} faults"
        listed = [message.replace("\n", "\n    ") for message in self.found]
        error = InputError("\n  - ".join([f"{count} in {source}:", *listed]) if source else "\n".join(self.found))
        error.parts = list(self.found.values())
        error.shareable = " ".join(part.shareable for part in error.parts)
        return error


def closest(name: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[close[0]] if close else None


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or nothing when none is close."""
    return f" Did you mean '{close}'?" if (close := closest(name, choices)) else ""


def describe_without_data(error: BaseException) -> str:
    """Name an unexpected error and its place, but not its message: libraries quote cell values there."""
    if isinstance(error, OSError) and (error.strerror or str(error).startswith(("When ", "AWS "))):
        # The system's and S3's own words name files, but never their content.
        return f"{type(error).__name__}: {error.strerror or error}"
    places = traceback.extract_tb(error.__traceback__)
    where = f" in {places[-1].name} ({places[-1].filename}, line {places[-1].lineno})" if places else ""
    return f"{type(error).__name__}{where}"
