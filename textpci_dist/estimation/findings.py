"""What an analysis hands over: its estimator, its effects and its checks. It builds no rows and gives no verdicts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np
import polars as pl

from textpci_dist.checks import Diagnostic
from textpci_dist.sample import Sample
from textpci_dist.stats.influence import Effect

# By estimand, with the primary one first. A ratio is on the log scale. None where the data give no estimate.
Effects = dict[str, Effect | None]


class Estimator(Protocol):
    def fit(self, rows: np.ndarray, weights: np.ndarray, labels: np.ndarray | None) -> Effects:
        """Return the effects among some copies of the sample's patients, with each copy's influence on them.

        Args:
            rows: shape (m,). The place in the sample of each copy. A patient may have several, or none.
            weights: shape (m,). How many patients each copy stands for. All are positive.
            labels: shape (m, q), or None. Further confounders to adjust for, from a chart review.
        """


@dataclass(frozen=True)
class Answer:
    """One method's effect. Its influence is in the order of the analysis's own rows.

    `interval` and `p_value` take the place of Wald's where the method has its own, such as a bootstrap's.
    """

    method: str
    adjustment: str
    estimand: str
    n: int
    effect: Effect | None
    interval: tuple[float, float] | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Findings:
    """All that an analysis found in one sample.

    Attributes:
        answers: the first is the primary one.
        estimator: what gave the primary answer. A chart review refits it with the reviewers' labels.
        diagnostics: the analysis's own checks.
        scores: what the notes say of the hidden confounder, a row for each patient of the sample.
        adjusted: the terms that the primary answer adjusts for beside the covariates, likewise.
        private: further columns of the table that was analysed, such as its weights, likewise.
        tables: the analysis's own shareable tables.
        judged: for a table with an estimate for each `adjustment`, their method and estimand. It gains a verdict.
        has_proxies: whether the checks of the proxies bear only on the answers with the primary one's adjustment.
        reviewed_adjustment: the name of the adjustment once a review has joined it, if that name changes.
    """

    answers: Sequence[Answer]
    estimator: Estimator
    diagnostics: Sequence[Diagnostic] = ()
    scores: pl.DataFrame = field(default_factory=pl.DataFrame)
    adjusted: pl.DataFrame = field(default_factory=pl.DataFrame)
    private: pl.DataFrame = field(default_factory=pl.DataFrame)
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    judged: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    has_proxies: bool = False
    reviewed_adjustment: str | None = None

    @classmethod
    def of(
        cls, estimator: Estimator, sample: Sample, method: str, adjustment: str, diagnostics: Sequence[Diagnostic] = ()
    ) -> Self:
        """Return the findings of an analysis that has one estimator and nothing else to show."""
        n = len(sample.treated)
        fitted = estimator.fit(np.arange(n), np.ones(n), None)
        effects = {name: effect and replace(effect, clusters=sample.clusters) for name, effect in fitted.items()}
        return cls(answers_of(effects, method, adjustment, n), estimator, diagnostics)


def answers_of(effects: Effects, method: str, adjustment: str, n: int) -> list[Answer]:
    return [Answer(method, adjustment, estimand, n, effect) for estimand, effect in effects.items()]


def bearing_on(method: str, adjustment: str, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Return these checks, limited to the estimates of one method and adjustment."""
    return [
        replace(check, subject=check.subject or f"{method}, {adjustment}", method=method, adjustment=adjustment)
        for check in diagnostics
    ]
