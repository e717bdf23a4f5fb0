"""How well the proxies read a true label, where some patients have one."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.checks import Check, Diagnostic
from textpci_dist.results import SMALL_COUNT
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


def concordance(score: np.ndarray, truth: np.ndarray) -> float:
    """The AUC; for a measured truth, the share of pairs that differ in it which the score puts in the same order."""
    from scipy.stats import kendalltau

    # By way of Kendall's τ, since SciPy's `somersd` takes minutes for a few hundred distinct values.
    untied_scores, untied_truths = (
        len(values) ** 2 - np.sum(np.unique(values, return_counts=True)[1] ** 2) for values in (score, truth)
    )
    somers_d = kendalltau(score, truth).statistic * np.sqrt(untied_scores / untied_truths) if untied_scores else 0
    return float((1 + somers_d) / 2)


def against_the_review(design: ProximalDesign) -> Iterator[Diagnostic]:
    """Each proxy against the reviewed label that it is most like, and then each W and Z given all the labels."""
    assert design.review
    labels, sampled = design.review.labels, design.review.sampled
    for proxies in (design.w, design.z):
        for name, score, recorded, said in zip(
            proxies.names, proxies.scores.T, proxies.recorded.T, proxies.labels, strict=True
        ):
            rows = sampled & recorded
            varies = np.flatnonzero([len(np.unique(column)) > 1 for column in labels[rows].T])
            if rows.sum() < 2 * SMALL_COUNT or not len(varies):
                continue
            value, place = max((concordance(score[rows], labels[rows, place]), place) for place in varies)
            truth, against = labels[rows, place], f"against {design.review.columns[place]}, in the reviewed patients"
            yield AUC(None, f"The scores {against}.", value, subject=name)
            if said is not None and np.isin(truth, (0, 1)).all():
                for check, among in ((RECALL, truth == 1), (PRECISION, said[rows] == 1)):
                    hits = int(np.sum((truth == 1) & (said[rows] == 1)))
                    yield check(None, f"The labels {against}.", *_proportion(hits, int(among.sum())), subject=name)
    for (i, w), (j, z) in product(enumerate(design.w.names), enumerate(design.z.names)):
        rows = sampled & design.w.recorded[:, i] & design.z.recorded[:, j]
        given = with_intercept(labels[rows], design.c[rows] if 4 * design.c.shape[1] < rows.sum() else labels[rows, :0])
        left = residuals(np.column_stack([design.w.scores[rows, i], design.z.scores[rows, j]]), given)
        if (df := rows.sum() - given.shape[1] - 2) >= 2 * SMALL_COUNT and left.std(axis=0).min() > 1e-9:
            fisher = Coefficient(np.arctanh(np.corrcoef(left.T)[0, 1].clip(-1 + 1e-12, 1 - 1e-12)), df**-0.5)
            numbers = np.tanh([fisher.value, *fisher.interval]).tolist()
            yield DEPENDENCE(
                None, "Their partial correlation, in the reviewed patients.", *numbers, subject=f"{w} and {z}"
            )


def _proportion(hits: int, total: int) -> tuple[float, ...]:
    """With Wilson's interval. Nothing for a handful of patients."""
    from statsmodels.stats.proportion import proportion_confint

    return (hits / total, *map(float, proportion_confint(hits, total, method="wilson"))) if total >= SMALL_COUNT else ()
