"""A review's labels as columns of numbers, and the patients whom each chart stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from textpci_dist.results import SMALL_COUNT
from textpci_dist.review.labels import NOT_STATED, UNSURE
from textpci_dist.sample import Sample

_RARE = "(rare answers)"


@dataclass(frozen=True)
class Label:
    """One question's answers. Each reading has shape (n, columns), and is NaN where there is no answer.

    A yes or no, or a category, `is_discrete`: it has an indicator of each answer but one. A number has one column.
    """

    name: str
    columns: list[str]
    first: np.ndarray
    second: np.ndarray
    is_discrete: bool

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.first[:, 0])


@dataclass(frozen=True)
class Review:
    """The labels that vary, and for each patient whether their chart was `read`, its `chance` and its `place`.

    `place` is in the order of drawing, and `row` in that of the sheet. Each is NaN where it is not known. `constant`
    names the labels that have a single answer.
    """

    labels: list[Label]
    constant: list[str]
    read: np.ndarray
    chance: np.ndarray
    place: np.ndarray
    row: np.ndarray

    @classmethod
    def of(cls, sample: Sample, *, unsure_is_an_answer: bool = False) -> Self:
        chance = sample.draw["chance"].to_numpy()
        # A chart that could not have been drawn stands for nobody.
        read = sample.draw["read"] & (sample.draw["chance"] > 0)
        labels, constant = [], []
        for name in sorted(sample.reviewed.columns):
            first, second = (frame[name].set(~read, None) for frame in (sample.reviewed, sample.reread))
            unsure = read & first.is_null() & unsure_is_an_answer
            coded = list(_coded(first, second, unsure))
            labels += coded
            constant += [] if coded else [name]
        place, row = sample.draw.select("place", "row").cast(pl.Float64).to_numpy().T
        return cls(labels, constant, read.to_numpy(), chance, place, row)

    @cached_property
    def first(self) -> np.ndarray:
        """All the labels' columns side by side, with shape (n, q)."""
        return np.column_stack([np.empty((len(self.read), 0)), *(label.first for label in self.labels)])

    @cached_property
    def second(self) -> np.ndarray:
        return np.column_stack([np.empty((len(self.read), 0)), *(label.second for label in self.labels)])

    @property
    def columns(self) -> list[str]:
        return [column for label in self.labels for column in label.columns]

    @cached_property
    def labelled(self) -> np.ndarray:
        """Who has at least one label."""
        return ~np.isnan(self.first).all(axis=1)

    @cached_property
    def stands_for(self) -> np.ndarray:
        """1/π for a labelled patient, scaled so that together they stand for everyone; 0 for the rest."""
        inverse = np.divide(1, self.chance, out=np.zeros(len(self.chance)), where=self.labelled)
        return inverse * len(inverse) / inverse.sum()


def _coded(first: pl.Series, second: pl.Series, unsure: pl.Series) -> Iterator[Label]:
    """Yield a question's label, unless it never varies. A number that some charts lack has a second, which says so."""
    name, is_flag = first.name, first.dtype != pl.String and first.drop_nulls().is_in([0.0, 1.0]).all()
    if is_flag and unsure.any():
        first, second = (one.replace_strict({0: "no", 1: "yes"}, default=None) for one in (first, second))
    if first.dtype == pl.String:
        yield from _indicators(first.set(unsure, UNSURE), second)
        return
    first = first.set(unsure, float("nan"))
    yield from _indicators(
        *(one.is_nan().replace_strict({True: NOT_STATED, False: "stated"}) for one in (first, second))
    )
    if (stated := first.drop_nulls().drop_nans().sort().to_numpy()).size and stated[0] < stated[-1]:
        # A number is put in SDs, so that its unit cannot upset the linear algebra.
        centre, unit = (0, 1) if is_flag else (stated.mean(), stated.std())
        readings = (((one - centre) / unit).fill_nan(0).to_numpy()[:, None] for one in (first, second))
        yield Label(name, [name], next(readings), next(readings), is_discrete=is_flag)


def _indicators(first: pl.Series, second: pl.Series) -> Iterator[Label]:
    """Answers that a handful of charts have are pooled, since no model could learn their effect.

    If even together they are a handful, each joins the answer that sorts before it, as stage IV joins III.
    """
    counts = first.alias("level").drop_nulls().value_counts().sort("count", "level", descending=[True, False])
    common = counts.filter(pl.col("count") >= SMALL_COUNT)["level"].to_list()
    groups = {level: [level] for level in sorted(common)}
    if (rare := counts.filter(pl.col("count") < SMALL_COUNT))["count"].sum() >= SMALL_COUNT:
        groups[_RARE] = rare["level"].to_list()
    elif common:
        for level in rare["level"]:
            groups[max((other for other in common if other < level), default=min(common))].append(level)
    if common and len(groups) > 1:
        del groups[common[0]]
        readings = (
            np.column_stack([reading.is_in(levels).cast(pl.Float64).to_numpy() for levels in groups.values()])
            for reading in (first, second)
        )
        columns = [f"{first.name}={level}" for level in groups]
        yield Label(first.name, columns, next(readings), next(readings), is_discrete=True)
