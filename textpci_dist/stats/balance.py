"""Propensity weights, and measures of how alike they make two arms."""

import numpy as np
from scipy.special import expit


def propensity_weights(treated: np.ndarray, log_odds: np.ndarray, kind: str) -> np.ndarray:
    """Weights for the effect on the treated (`att`), on everyone (`stabilised`) or where the arms `overlap`."""
    own_arm = expit(np.where(treated, log_odds, -log_odds))
    match kind:
        case "att":
            return np.where(treated, 1, np.exp(log_odds))
        case "stabilised":
            return np.where(treated, treated.mean(), 1 - treated.mean()) / own_arm
        case "overlap":
            return expit(np.where(treated, -log_odds, log_odds))
    raise ValueError(kind)


def standardised_differences(x: np.ndarray, treated: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted differences in means over the unweighted pooled SD, as R's cobalt gives them."""
    two_valued = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0)
    means, variances = [], []
    for arm in (treated, ~treated):
        means.append(weight[arm] @ x[arm] / weight[arm].sum())
        variances.append(x[arm].var(axis=0) * np.where(two_valued, 1, arm.sum() / max(arm.sum() - 1, 1)))
    with np.errstate(divide="ignore"):
        return (means[0] - means[1]) / np.sqrt((variances[0] + variances[1]) / 2)


def effective_size(weight: np.ndarray, counts: np.ndarray | float = 1) -> float:
    """Kish's effective number of patients, where each row stands for `counts` patients of its weight."""
    return float(np.sum(counts * weight) ** 2 / np.sum(counts * weight**2))


def overlap(log_odds: np.ndarray) -> float:
    """The share of the treatment's variance that the score leaves unexplained.

    It is also the precision that the comparison keeps, against a trial of the same patients.
    """
    chance = expit(log_odds)
    return float(np.mean(chance * (1 - chance)) / (chance.mean() * (1 - chance.mean())))


def e_value(hazard_ratio: float, *, rare_outcome: bool) -> float:
    """The risk ratio with both treatment and outcome that a hidden confounder needs to explain the ratio away.

    After VanderWeele and Ding (2017), with their conversion of a hazard ratio for a common outcome.
    """
    ratio = max(hazard_ratio, 1 / hazard_ratio)
    if not rare_outcome:
        ratio = (1 - 0.5 ** np.sqrt(ratio)) / (1 - 0.5 ** np.sqrt(1 / ratio))
    return float(ratio + np.sqrt(ratio * (ratio - 1)))
