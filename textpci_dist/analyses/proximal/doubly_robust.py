"""The cross-fitted doubly robust estimator.

In each arm the bridge is linear in W and flexible in the covariates. Its mean is then the augmented
inverse-probability estimate for Y, less γ times the same estimate's error for W, on which the treatment has no
effect. γ comes from two-stage least squares on residuals. The result is consistent if either the model of the
treatment or the models of Y and W are right, and first-order errors in all of them cancel.
"""

from typing import Any

import numpy as np

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.effect import Effect
from textpci_dist.stats.iv import inverse
from textpci_dist.stats.linear import curvature
from textpci_dist.stats.resampling import stratified_folds

FOLDS = 5
MIN_PROPENSITY = 0.01


def doubly_robust(design: ProximalDesign, learner: str, seed: int) -> tuple[Effect, Effect]:
    """The effect, and what the same models give with no proxies."""
    targets = np.column_stack([design.y, design.w.scores, design.z.scores])
    propensity, predicted = _cross_fitted(design, targets, learner, seed)
    n, edges = design.n, [1, 1 + design.w.scores.shape[1]]
    proximal, backdoor = np.zeros((2, n))
    for arm, sign, chance in ((1, 1, propensity), (0, -1, 1 - propensity)):
        left = (design.a == arm)[:, None] * (targets - predicted[arm])
        y, w, z = np.hsplit(left, edges)
        y_as_if, w_as_if, _ = np.hsplit(predicted[arm] + left / chance[:, None], edges)
        w_error = w_as_if - design.w.scores

        instruments = z @ inverse(z.T @ z) @ (z.T @ w)
        loadings = inverse(instruments.T @ w)
        gamma = loadings @ (instruments.T @ y)
        gamma_influence = instruments * (y - w @ gamma) @ loadings
        proximal += sign * ((y_as_if - w_error @ gamma)[:, 0] - gamma_influence @ w_error.sum(axis=0))
        backdoor += sign * y_as_if[:, 0]
    return _mean_of(proximal), _mean_of(backdoor)


def _mean_of(terms: np.ndarray) -> Effect:
    return Effect(float(terms.mean()), (terms - terms.mean()) / len(terms))


def _cross_fitted(
    design: ProximalDesign, targets: np.ndarray, learner: str, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """From the other folds: each patient's chance of treatment, and the targets' means in each arm."""
    x = np.column_stack([np.zeros(design.n), design.c, *([curvature(design.c)] if learner == "splines" else [])])
    classifier, regressor = _learners(learner, seed)
    folds = stratified_folds(design.a, FOLDS, np.random.default_rng(seed))
    propensity, predicted = np.empty(design.n), np.empty((2, *targets.shape))
    for fold in range(FOLDS):
        held_out = folds == fold
        propensity[held_out] = classifier.fit(x[~held_out], design.a[~held_out]).predict_proba(x[held_out])[:, 1]
        for arm in (0, 1):
            training = ~held_out & (design.a == arm)
            predicted[arm, held_out] = regressor.fit(x[training], targets[training]).predict(x[held_out])
    return propensity.clip(MIN_PROPENSITY, 1 - MIN_PROPENSITY), predicted


def _learners(learner: str, seed: int) -> tuple[Any, Any]:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.multioutput import MultiOutputRegressor

    if learner == "splines":
        return LogisticRegression(solver="newton-cholesky"), Ridge()
    trees = {"max_depth": 3, "early_stopping": False, "random_state": seed % 2**32}
    return HistGradientBoostingClassifier(learning_rate=0.05, **trees), MultiOutputRegressor(
        HistGradientBoostingRegressor(**trees)
    )
