"""Overlap weights (Li, Morgan and Zaslavsky, 2018), and what fitting them adds to an estimate's error.

A treated patient weighs 1 − e and a control e, where e is the chance of treatment. So the weights are bounded, and
those who could have had either treatment count most. With a logistic model for e, they balance the mean of each of
its columns exactly.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from textpci_dist.stats.balance import effective_size
from textpci_dist.stats.influence import Effect
from textpci_dist.stats.iv import inverse
from textpci_dist.stats.linear import independent_columns, standardised, with_intercept
from textpci_dist.stats.logistic import LogisticFit, fit_logistic

# Past this a model has separated the arms, and the weight is as good as 0. It must stay positive for a risk set.
MAX_LOG_ODDS = 20


@dataclass(frozen=True)
class OverlapWeights:
    """`x` has an intercept and the confounders under the mask `fitted`. `counts` (n,) is the patients in each row."""

    x: np.ndarray
    fitted: np.ndarray
    treated: np.ndarray
    counts: np.ndarray
    model: LogisticFit

    @classmethod
    def fit(cls, confounders: np.ndarray, treated: np.ndarray, counts: np.ndarray) -> Self:
        fitted = independent_columns(confounders)
        x = with_intercept(standardised(confounders[:, fitted]))
        return cls(x, fitted, treated, counts, fit_logistic(treated, x, weights=counts))

    @property
    def log_odds(self) -> np.ndarray:
        return self.model.logit.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)

    @property
    def weights(self) -> np.ndarray:
        return self.counts * expit(np.where(self.treated, -self.log_odds, self.log_odds))

    def allowing_for_the_fit(self, effect: Effect, columns: int | None = None) -> Effect:
        """From an effect whose influence takes the weights as known, to one that allows for their being fitted.

        Each row moves the model's coefficients, and through them every weight. That narrows the interval, since exact
        balance removes chance differences. `columns` limits the credit for it to so many of the first confounders.
        Residuals on p columns are too small by about p / n, for n effective patients, so the variance gains that.
        """
        x, chance = self.x[:, : 1 + int(self.fitted[:columns].sum())], expit(self.model.logit)
        information = (x.T * (self.counts * chance * (1 - chance))) @ x
        slope_of_effect = (effect.influence * (~self.treated - chance)) @ x
        through_the_model = self.counts * (self.treated - chance) * (x @ (inverse(information) @ slope_of_effect))
        patients = effective_size(self.weights / self.counts, self.counts)
        inflation = patients / max(patients - x.shape[1], 1)
        return replace(effect, influence=effect.influence + through_the_model, inflation=inflation)
