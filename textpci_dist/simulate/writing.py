"""Putting sentences together into notes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from textpci_dist.simulate.phrases import Style

# How often a note affirms atrial fibrillation when the patient has it, and when they do not.
TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE = 0.8, 0.05


def pick(sentences: Sequence[str] | pl.Series, n: int, rng: np.random.Generator) -> pl.Series:
    return pl.Series(sentences)[rng.integers(len(sentences), size=n)]


def noticed(condition: pl.Series, rng: np.random.Generator) -> np.ndarray:
    return rng.random(len(condition)) < np.where(condition, TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE)


def write(style: Style, affirms: np.ndarray | pl.Series, rng: np.random.Generator) -> pl.Series:
    opening, affirming, other, closing = (
        pick(sentences, len(affirms), rng)
        for sentences in (style.openings, style.affirming, style.other, style.closings)
    )
    return opening + " " + affirming.zip_with(pl.Series(affirms), other) + " " + closing
