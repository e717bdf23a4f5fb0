"""How well the notes were read, by the reviewers' labels."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from textpci_dist.checks import Check, Diagnostic
from textpci_dist.results import SMALL_COUNT
from textpci_dist.stats.concordance import concordance, yes_or_no
from textpci_dist.stats.linear import residuals, with_intercept
from textpci_dist.stats.wald import Coefficient

AUC = Check(
    "proxy_auc", "AUC", "informing", "0.5 is chance, and 1 a perfect ranking. Better proxies narrow the interval."
)
RECALL = Check("proxy_sensitivity", "Sensitivity of a proxy", "informing", "The share of cases to which it says Yes.")
PRECISION = Check("proxy_predictive_value", "Predictive value", "informing", "The share of its Yeses that are cases.")
DEPENDENCE = Check(
    "dependence_given_label",
    "Dependence given the label",
    "informing",
    "It is 0 for valid proxies. Above that they share errors, and only the reviewed estimate can be trusted.",
)


def of_each_reader(
    scores: Mapping[str, np.ndarray], labels: np.ndarray, names: Sequence[str], chance: np.ndarray
) -> Iterator[Diagnostic]:
    """Yield each score's accuracy against the label that it is most like. `labels` (n, q) are NaN where not known.

    Each chart counts by the inverse of its `chance`, since the draw favours those that the scores get wrong.
    """
    for name, score in scores.items():
        ranked = [
            (_auc(score[rows], truth[rows], 1 / chance[rows]), place)
            for place, truth in enumerate(labels.T)
            if (rows := ~np.isnan(truth + score)).sum() >= 2 * SMALL_COUNT and np.ptp(truth[rows])
        ]
        if not ranked:
            continue
        (value, place), said = max(ranked), yes_or_no(score)
        rows, against = ~np.isnan(labels[:, place] + score), f"against {names[place]}, in the reviewed patients"
        truth, weights = labels[rows, place], 1 / chance[rows]
        yield AUC(None, f"The scores {against}.", value, subject=name)
        if said is not None and np.isin(truth, (0, 1)).all():
            hits = (truth == 1) & (said[rows] == 1)
            for check, among in ((RECALL, truth == 1), (PRECISION, said[rows] == 1)):
                yield check(None, f"The labels {against}.", *_proportion(hits[among], weights[among]), subject=name)


def _auc(score: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """Rows are repeated in step with their weights, since SciPy's fast rank statistics take none."""
    copies = np.round(20 * weights / weights.mean()).astype(int)
    return concordance(score.repeat(copies), truth.repeat(copies))


def dependence(
    w: Mapping[str, np.ndarray], z: Mapping[str, np.ndarray], labels: np.ndarray, covariates: np.ndarray
) -> Iterator[Diagnostic]:
    """Yield the correlation of each W and Z that the labels and the covariates leave."""
    for first, second in product(w, z):
        rows = ~np.isnan(labels.sum(axis=1) + w[first] + z[second])
        given = with_intercept(labels[rows], covariates[rows, : None if 4 * covariates.shape[1] < rows.sum() else 0])
        if (df := rows.sum() - given.shape[1] - 2) < 2 * SMALL_COUNT:
            continue
        left = residuals(np.column_stack([w[first][rows], z[second][rows]]), given)
        if left.std(axis=0).min() > 1e-9:
            fisher = Coefficient(np.arctanh(np.corrcoef(left.T)[0, 1].clip(-1 + 1e-12, 1 - 1e-12)), df**-0.5)
            numbers = np.tanh([fisher.value, *fisher.interval]).tolist()
            message = "Their partial correlation, in the reviewed patients."
            yield DEPENDENCE(None, message, *numbers, subject=f"{first} and {second}")


def _proportion(hits: np.ndarray, weights: np.ndarray) -> tuple[float, ...]:
    """Return the share of hits, with Wilson's interval. Nothing for a handful of patients."""
    from statsmodels.stats.proportion import proportion_confint

    if len(hits) < SMALL_COUNT:
        return ()
    share, patients = float(np.average(hits, weights=weights)), weights.sum() ** 2 / (weights @ weights)
    return share, *map(float, proportion_confint(share * patients, patients, method="wilson"))
