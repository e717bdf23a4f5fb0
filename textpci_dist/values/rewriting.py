"""Rewriting a column of notes by a list of regular expressions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl


@dataclass(frozen=True)
class Given:
    """Rules that can match only where the `clue` does. A plain word is found several times faster than a pattern."""

    clue: str
    rules: "Rules"


# A pattern with its replacement, or a group of them.
Rules = Sequence[tuple[str, str] | Given]


def rewritten(text: pl.Series, rules: Rules) -> pl.Series:
    for rule in rules:
        if isinstance(rule, Given):
            text = only_where(text.str.contains(rule.clue), text, partial(rewritten, rules=rule.rules))
        else:
            text = text.str.replace_all(*rule)
    return text


def only_where(wanted: pl.Series, text: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    places = wanted.fill_null(False).arg_true()
    return text.clone().scatter(places, change(text.gather(places))) if len(places) else text
