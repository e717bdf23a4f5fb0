"""Propensity scores by four models, and the choice among them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from textpci_dist.stats.balance import overlap, propensity_weights, standardised_differences
from textpci_dist.stats.lasso import Lasso
from textpci_dist.stats.linear import independent_columns, standardised, with_intercept
from textpci_dist.stats.logistic import fit_logistic
from textpci_dist.stats.resampling import stratified_folds

MODELS = ("logistic", "lasso", "boosting", "forest")
FOLDS = 5
# Trees can say exactly 0 or 1, which has no log odds. A separated logistic fit says nearly that.
_TREE_FLOOR = 1e-3
_MAX_LOG_ODDS = 20
_MAX_ROWS_A_TREE = 4000


@dataclass(frozen=True)
class Propensity:
    model: str
    log_odds: np.ndarray
    weights: np.ndarray
    differences: np.ndarray

    @property
    def imbalance(self) -> float:
        return float(np.abs(self.differences).max(initial=0))


def fit_propensity(model: str, x: np.ndarray, treated: np.ndarray, weights: str, seed: int) -> Propensity:
    folds = stratified_folds(treated, FOLDS, np.random.default_rng(seed))
    if not x.shape[1]:
        log_odds = np.full(len(treated), logit(treated.mean()))
    elif model == "logistic":
        log_odds = fit_logistic(treated, with_intercept(standardised(x[:, independent_columns(x)]))).logit
    elif model == "lasso":
        lasso = Lasso.of(x, treated)
        log_odds = lasso.steps(lasso.cross_validate(folds).choice("lambda.min") + 1)[-1].eta
    else:
        log_odds = logit(_cross_fitted(model, x, treated, folds, seed).clip(_TREE_FLOOR, 1 - _TREE_FLOOR))
    log_odds = log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    weight = propensity_weights(treated, log_odds, weights)
    return Propensity(model, log_odds, weight, standardised_differences(x, treated, weight))


def _cross_fitted(model: str, x: np.ndarray, treated: np.ndarray, folds: np.ndarray, seed: int) -> np.ndarray:
    """Each patient's score from trees that never saw them: trees that did would recall their treatment."""
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    if model == "boosting":
        trees = HistGradientBoostingClassifier(
            learning_rate=0.05, max_depth=3, max_bins=63, early_stopping=False, random_state=seed % 2**32
        )
    else:
        share = min(1.0, _MAX_ROWS_A_TREE / len(x))
        trees = RandomForestClassifier(min_samples_leaf=10, max_samples=share, random_state=seed % 2**32)
    return cross_val_predict(trees, x, treated, cv=PredefinedSplit(folds), method="predict_proba")[:, 1]


def best(candidates: Iterable[Propensity]) -> Propensity:
    """The best balance, to two decimals, and among equals the best overlap.

    Overlap comes second because a model that has learnt nothing has a perfect one.
    """
    return min(candidates, key=lambda fit: (round(fit.imbalance, 2), -round(overlap(fit.log_odds), 2)))
