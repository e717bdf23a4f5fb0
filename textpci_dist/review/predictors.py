"""What is known of every patient, and so can predict the labels of those whose charts were not read."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from textpci_dist.sample import Sample
from textpci_dist.stats.kaplan_meier import kaplan_meier
from textpci_dist.stats.linear import standardised
from textpci_dist.values.covariates import dummy_coded


@dataclass(frozen=True)
class Predictors:
    """Columns with a row for each patient.

    Attributes:
        outcome: shape (n, 1); for survival, `survival_predictors`.
        covariates: those of the study, by name.
        terms: what else the estimate adjusts for, by name.
        scores: what readers made of the notes, by name. NaN where a patient has none.
        rank: each patient's place when all are sorted by their values.
    """

    treated: np.ndarray
    outcome: np.ndarray
    covariates: dict[str, np.ndarray]
    terms: dict[str, np.ndarray]
    scores: dict[str, np.ndarray]
    rank: np.ndarray

    @classmethod
    def of(cls, sample: Sample, scores: pl.DataFrame, terms: pl.DataFrame) -> Self:
        y = sample.outcome.to_numpy()
        outcome = y[:, None] if sample.event is None else survival_predictors(y, sample.event.to_numpy())
        frames = [dummy_coded(sample.covariates), terms, dummy_coded(scores)]
        keys = [sample.outcome, sample.treated, sample.has_competed, *([] if sample.event is None else [sample.event])]
        for frame in (*frames, sample.reviewed, sample.reread, sample.draw, sample.cluster):
            keys += [frame[name] for name in sorted(frame.columns)]
        table = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
        rank = np.argsort(table.select(pl.arg_sort_by(table.columns)).to_series().to_numpy())
        covariates, of_terms, of_scores = ({one.name: one.to_numpy().astype(float) for one in own} for own in frames)
        return cls(sample.treated.to_numpy(), outcome, covariates, of_terms, of_scores, rank)

    def matrix(self, *groups: dict[str, np.ndarray]) -> np.ndarray:
        """Return these columns side by side, each with its mean in the place of a missing value."""
        filled = (np.where(np.isnan(one), np.nanmean(one), one) for group in groups for one in group.values())
        return np.column_stack([np.empty((len(self.treated), 0)), *filled])

    @property
    def gaps(self) -> dict[str, np.ndarray]:
        return {f"having {name}": ~np.isnan(score) for name, score in self.scores.items() if np.isnan(score).any()}

    @property
    def key(self) -> np.ndarray:
        """The few predictors that an imputation must never shrink away."""
        return np.column_stack([self.treated, self.outcome, self.matrix(self.scores, self.gaps)])

    @property
    def arm_and_outcome(self) -> np.ndarray:
        """For survival the outcome is the martingale residual: the event, less its expected count."""
        outcome = self.outcome[:, 0] - self.outcome[:, 1:].sum(axis=1)
        return np.column_stack([self.treated, outcome])

    @property
    def joint_score(self) -> np.ndarray:
        """The scores' first principal component, so that one which runs the other way does not cancel the rest."""
        scores = standardised(self.matrix(self.scores))
        return scores @ np.linalg.eigh(scores.T @ scores)[1][:, -1] if scores.size else np.zeros(len(scores))


def survival_predictors(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Return the event and the cumulative hazard, through which survival bears on a label (White and Royston, 2009)."""
    return np.column_stack([event, kaplan_meier(time, event, np.ones(len(time))).cumulative_hazard])
