"""Cross-fitted models of the treatment and of some targets, and the doubly robust means that they give."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from textpci_dist.stats.linear import curvature
from textpci_dist.stats.resampling import stratified_folds

FOLDS = 5
MIN_PROPENSITY = 0.01


@dataclass(frozen=True)
class Arm:
    """Both are (rows, targets). `residuals` are 0 in the other arm, and the mean of `as_if` is that under this one."""

    residuals: np.ndarray
    as_if: np.ndarray


def cross_fit(
    x: np.ndarray,
    treated: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    patient: np.ndarray,
    learner: str,
    seed: int,
) -> tuple[Arm, Arm]:
    """The treated arm and the control arm. `x` is standardised. Rows of one `patient` share a fold."""
    x = np.column_stack([np.zeros(len(x)), x, *([curvature(x)] if learner == "splines" else [])])
    classifier, regressor = _learners(learner, seed)
    _, first, place = np.unique(patient, return_index=True, return_inverse=True)
    folds = stratified_folds(treated[first], FOLDS, np.random.default_rng(seed))[place]
    propensity, predicted = np.empty(len(x)), np.empty((2, *targets.shape))

    def fitted(model: Any, y: np.ndarray, rows: np.ndarray) -> Any:
        return model.fit(x[rows], y[rows], sample_weight=None if (weight == 1).all() else weight[rows])

    for fold in range(FOLDS):
        held_out = folds == fold
        propensity[held_out] = fitted(classifier, treated, ~held_out).predict_proba(x[held_out])[:, 1]
        for means, arm in zip(predicted, (treated, ~treated), strict=True):
            means[held_out] = (
                fitted(regressor, targets, ~held_out & arm).predict(x[held_out]).reshape(-1, targets.shape[1])
            )
    propensity = propensity.clip(MIN_PROPENSITY, 1 - MIN_PROPENSITY)

    def of(arm: np.ndarray, means: np.ndarray, chance: np.ndarray) -> Arm:
        left = arm[:, None] * (targets - means)
        return Arm(left, means + left / chance[:, None])

    return of(treated, predicted[0], propensity), of(~treated, predicted[1], 1 - propensity)


def _learners(learner: str, seed: int) -> tuple[Any, Any]:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.multioutput import MultiOutputRegressor

    if learner != "boosting":
        return LogisticRegression(solver="newton-cholesky"), Ridge()
    trees = {"max_depth": 3, "early_stopping": False, "random_state": seed % 2**32}
    regressor = MultiOutputRegressor(HistGradientBoostingRegressor(**trees))
    return HistGradientBoostingClassifier(learning_rate=0.05, **trees), regressor
