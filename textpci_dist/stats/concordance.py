"""How well a score ranks patients."""

import numpy as np

# A model that says Yes or No to fewer patients than this has its scores cut within the cohort.
_MIN_WITH_A_LABEL = 10


def concordance(score: np.ndarray, truth: np.ndarray) -> float:
    """The AUC; for a measured truth, the share of pairs that differ in it which the score puts in the same order."""
    from scipy.stats import kendalltau

    # By way of Kendall's τ, since SciPy's `somersd` takes minutes for a few hundred distinct values.
    untied_scores, untied_truths = (
        len(values) ** 2 - np.sum(np.unique(values, return_counts=True)[1] ** 2) for values in (score, truth)
    )
    somers_d = kendalltau(score, truth).statistic * np.sqrt(untied_scores / untied_truths) if untied_scores else 0
    return float((1 + somers_d) / 2)


def yes_or_no(score: np.ndarray) -> np.ndarray | None:
    """Return the label that each score amounts to, NaN where it is missing; None for a measurement, which has none."""
    known = score[~np.isnan(score)]
    if len(known) and known.min() >= 0 and known.max() <= 1:
        yes = np.sum(known > 0.5)
        cut = 0.5 if min(yes, len(known) - yes) >= _MIN_WITH_A_LABEL else known.mean()
    elif len(np.unique(known)) == 2:
        cut = known.mean()
    else:
        return None
    return np.where(np.isnan(score), np.nan, score > cut)
