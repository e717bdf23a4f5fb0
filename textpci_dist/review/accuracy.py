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


def of_each_reader(scores: Mapping[str, np.ndarray], labels: np.ndarray, names: Sequence[str]) -> Iterator[Diagnostic]:
    """Yield each score's accuracy against the label that it is most like. `labels` (n, q) are NaN where not known."""
    for name, score in scores.items():
        rows, said = ~np.isnan(labels[:, 0] + score), yes_or_no(score)
        varies = np.flatnonzero([len(np.unique(column)) > 1 for column in labels[rows].T]).tolist()
        if rows.sum() < 2 * SMALL_COUNT or not len(varies):
            continue
        value, place = max((concordance(score[rows], labels[rows, place]), place) for place in varies)
        truth, against = labels[rows, place], f"against {names[place]}, in the reviewed patients"
        yield AUC(None, f"The scores {against}.", value, subject=name)
        if said is not None and np.isin(truth, (0, 1)).all():
            for check, among in ((RECALL, truth == 1), (PRECISION, said[rows] == 1)):
                hits = int(np.sum((truth == 1) & (said[rows] == 1)))
                yield check(None, f"The labels {against}.", *_proportion(hits, int(among.sum())), subject=name)


def dependence(
    w: Mapping[str, np.ndarray], z: Mapping[str, np.ndarray], labels: np.ndarray, covariates: np.ndarray
) -> Iterator[Diagnostic]:
    """Yield the correlation of each W and Z that the labels and the covariates leave."""
    for first, second in product(w, z):
        rows = ~np.isnan(labels[:, 0] + w[first] + z[second])
        given = with_intercept(labels[rows], covariates[rows, : None if 4 * covariates.shape[1] < rows.sum() else 0])
        if (df := rows.sum() - given.shape[1] - 2) < 2 * SMALL_COUNT:
            continue
        left = residuals(np.column_stack([w[first][rows], z[second][rows]]), given)
        if left.std(axis=0).min() > 1e-9:
            fisher = Coefficient(np.arctanh(np.corrcoef(left.T)[0, 1].clip(-1 + 1e-12, 1 - 1e-12)), df**-0.5)
            numbers = np.tanh([fisher.value, *fisher.interval]).tolist()
            message = "Their partial correlation, in the reviewed patients."
            yield DEPENDENCE(None, message, *numbers, subject=f"{first} and {second}")


def _proportion(hits: int, total: int) -> tuple[float, ...]:
    """With Wilson's interval. Nothing for a handful of patients."""
    from statsmodels.stats.proportion import proportion_confint

    return (hits / total, *map(float, proportion_confint(hits, total, method="wilson"))) if total >= SMALL_COUNT else ()
