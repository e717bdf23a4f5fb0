"""A reviewed sample: the checks on it, and the correction that it gives to any estimator."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from textpci_dist.checks import MIN_OVERLAP, OVERLAP, REVIEW_SIZE, Check, Diagnostic
from textpci_dist.results import SMALL_COUNT
from textpci_dist.review.imputation import impute
from textpci_dist.stats.balance import overlap
from textpci_dist.stats.kaplan_meier import kaplan_meier
from textpci_dist.stats.linear import independent_columns, standardised, with_intercept
from textpci_dist.stats.logistic import fit_logistic
from textpci_dist.stats.two_phase import TwoPhase
from textpci_dist.values.covariates import dummy_coded

MIN_REVIEWED = 80
# In each arm; with an event; and with other than a label's commonest value.
MIN_OF_A_KIND = 10
# For all the comparisons together. A sample that is plainly not random is far below it.
RANDOMNESS_LEVEL = 0.005

REVIEW_RANDOMNESS = Check(
    "review_randomness",
    "Randomness of the review",
    "deciding",
    "The reviewed patients must stand for everyone. They do not if they were picked, or if hard charts were skipped.",
    "Draw the sample with `textpci review`, and fill in the sheet from the top with no gaps.",
)


@dataclass(frozen=True)
class Review:
    """The labels as numbers (n, q), NaN unless a patient has every one. `columns` says from which each comes."""

    labels: np.ndarray
    columns: list[str]
    partly_labelled: int

    @classmethod
    def of(cls, reviewed: pl.DataFrame) -> Self | None:
        if not reviewed.width:
            return None
        given = reviewed.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
        whole = reviewed.select(pl.when(given == reviewed.width).then(pl.col(sorted(reviewed.columns))))
        # A category that never varies has no indicator, and must still be seen to say nothing.
        coded = [
            (name, own.to_numpy().astype(float))
            for name in whole.columns
            for own in list(dummy_coded(whole[[name]])) or [whole[name].str.len_chars() * 0]
        ]
        partly = int(given.is_between(1, reviewed.width - 1).sum())
        return cls(np.column_stack([values for _, values in coded]), [name for name, _ in coded], partly)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, labels=self.labels[rows])

    @property
    def sampled(self) -> np.ndarray:
        return ~np.isnan(self.labels[:, 0])

    def checks(
        self, treated: np.ndarray, cases: np.ndarray | None, watched: Mapping[str, np.ndarray]
    ) -> list[Diagnostic]:
        """`cases` marks the events, if there are such. The sample should be like the rest in all that is `watched`."""
        found = [size := self._size(treated, cases)]
        if size.verdict == "pass":
            labels = with_intercept(standardised(self.labels[self.sampled]))
            log_odds = fit_logistic(treated[self.sampled], labels, ridge=0.01).logit
            message = f"The share of the treatment's variance that the labels leave should be at least {MIN_OVERLAP}."
            found.append(OVERLAP(overlap(log_odds) >= MIN_OVERLAP, message, overlap(log_odds)))
        if self.sampled.any():
            found.append(self._randomness({"the treatment": treated, **watched}))
        return found

    def two_phase(self, covariates: np.ndarray, key: np.ndarray) -> TwoPhase:
        """The labels are imputed from `key` (the treatment, the outcome and any proxies) and the covariates."""
        labels = self.labels[:, independent_columns(self.labels[self.sampled])]
        return TwoPhase.of(labels, impute(labels, key, covariates))

    def _size(self, treated: np.ndarray, cases: np.ndarray | None) -> Diagnostic:
        labels, arms, count = self.labels[self.sampled], treated[self.sampled], int(self.sampled.sum())
        kinds = {"treated": arms.sum(), "controls": (~arms).sum()}
        if cases is not None:
            kinds |= {"with an event": cases[self.sampled].sum()}
        for name in dict.fromkeys(self.columns):
            own = labels[:, [column == name for column in self.columns]]
            commonest = np.unique(own, axis=0, return_counts=True)[1].max(initial=0)
            kinds[f"with other than the commonest value of {name}"] = count - commonest
        scarce = [kind for kind, patients in kinds.items() if patients < MIN_OF_A_KIND]
        message = f"At least {MIN_REVIEWED} of the cohort's patients should have every label."
        if scarce and count >= MIN_REVIEWED:
            message = f"Of the reviewed patients, fewer than {MIN_OF_A_KIND} are {scarce[0]}."
        if self.partly_labelled:
            some = f"{self.partly_labelled:,}" if self.partly_labelled >= SMALL_COUNT else "A few"
            message += f" {some} have only some of the labels, and count as not reviewed."
        return REVIEW_SIZE(count >= MIN_REVIEWED and not scarce, message, None if 0 < count < SMALL_COUNT else count)

    def _randomness(self, watched: Mapping[str, np.ndarray]) -> Diagnostic:
        if self.sampled.all():
            return REVIEW_RANDOMNESS(True, "Every patient was reviewed.")
        tests = [(p, name) for name, values in watched.items() for p in _p_values(values, self.sampled)]
        least, name = min(tests)
        p_value = min(1.0, least * len(tests))
        message = (
            f"The reviewed patients differ most from the rest in {name}. The p-value, corrected for {len(tests)} "
            f"comparisons, should be at least {RANDOMNESS_LEVEL}."
        )
        return REVIEW_RANDOMNESS(p_value >= RANDOMNESS_LEVEL, message, p_value)


def is_large_enough(found: Iterable[Diagnostic]) -> bool:
    """Whether these findings on a review allow an estimate at all."""
    return any(one.check is REVIEW_SIZE and one.verdict == "pass" for one in found)


def _p_values(values: np.ndarray, sampled: np.ndarray) -> Iterator[float]:
    """Exact tests that the sample has its share of the higher values and, for a measurement, of the extreme ones."""
    from scipy.stats import hypergeom

    recorded = ~np.isnan(values := values.astype(float))
    values, sampled = values[recorded], sampled[recorded]
    if len(np.unique(values)) > 2:
        low, middle, high = np.quantile(values, [0.2, 0.5, 0.8])
        groups = [values > middle, values > high, values <= low]
    else:
        groups = [values == values.max(initial=-np.inf)]
    for group in groups:
        count, population = (group & sampled).sum(), (len(values), group.sum(), sampled.sum())
        yield float(2 * min(hypergeom.cdf(count, *population), hypergeom.sf(count - 1, *population), 0.5))


def survival_predictors(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """The event and the cumulative hazard, through which survival bears on a label (White and Royston, 2009)."""
    return np.column_stack([event, kaplan_meier(time, event, np.ones(len(time))).cumulative_hazard])
