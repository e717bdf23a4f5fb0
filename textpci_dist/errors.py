"""The package's errors. No message holds a note's text or a patient's id."""

import difflib
import traceback
from collections.abc import Iterable


class TextPCIError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(TextPCIError):
    """A fault in the study file, the data or the flags, which the user can mend."""


class RunError(TextPCIError):
    """A run stopped for a reason other than its input. Finished work is kept."""


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or nothing when none is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[close[0]]}'?" if close else ""


def describe_without_data(error: BaseException) -> str:
    """Name an unexpected error and its place, but not its message: libraries quote cell values there."""
    if isinstance(error, OSError) and (error.strerror or str(error).startswith(("When ", "AWS "))):
        # The system's and S3's own words name files, but never their content.
        return f"{type(error).__name__}: {error.strerror or error}"
    places = traceback.extract_tb(error.__traceback__)
    where = f" in {places[-1].name} ({places[-1].filename}, line {places[-1].lineno})" if places else ""
    return f"{type(error).__name__}{where}"
