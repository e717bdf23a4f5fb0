"""The terms in which the proxies enter a bridge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.stats.iv import inverse
from textpci_dist.stats.linear import centred, independent_columns, products, with_intercept

# A covariate may change the effect, or the proxies' accuracy, only if it varies in this many patients of each arm.
MIN_TO_MODIFY_EFFECT, MIN_TO_MODIFY_ACCURACY = 10, 50
# The robust t at which it is taken to change their accuracy (a 1% test), and the most covariates that may.
ACCURACY_T, MOST_ACCURACY_MODIFIERS = 2.6, 5


@dataclass(frozen=True)
class ProxyTerms:
    """W and Z, and their products with the covariates in `varying`, centred. `of_z` gives each term's Z."""

    w: np.ndarray
    z: np.ndarray
    of_z: np.ndarray
    varying: np.ndarray

    @classmethod
    def of(cls, design: ProximalDesign, *, varying_accuracy: bool) -> Self:
        varying = _accuracy_modifiers(design) if varying_accuracy else np.empty(0, dtype=int)
        factors = with_intercept(design.c[:, varying])
        w, z = (centred(products(proxies.scores, factors), design.weight) for proxies in (design.w, design.z))
        return cls(w, z, np.arange(z.shape[1]) % len(design.z.names), varying)


def varying_in_each_arm(design: ProximalDesign, patients: int) -> np.ndarray:
    """The places of the covariates that differ from their median in this many patients of each arm."""
    usable = np.ones(design.c.shape[1], dtype=bool)
    for arm in (design.a == 1, design.a == 0):
        c = design.c[arm]
        usable &= (design.weight[arm] @ (c != np.median(c, axis=0)) >= patients) & independent_columns(c)
    return np.flatnonzero(usable)


def _accuracy_modifiers(design: ProximalDesign) -> np.ndarray:
    """The covariates with which the slope of W on Z changes, by a score test on each."""
    candidates = varying_in_each_arm(design, MIN_TO_MODIFY_ACCURACY)
    if not len(candidates):
        return candidates
    x = np.hstack([design.exogenous, design.splines, design.z.scores])
    spread = inverse(x.T @ x)
    slopes = spread @ (x.T @ design.w.scores)
    signal, left = design.z.scores @ slopes[-len(design.z.names) :], design.w.scores - x @ slopes
    changes = products(signal, design.c[:, candidates])
    scores = (changes - x @ (spread @ (x.T @ changes))) * np.tile(left, len(candidates))
    t = np.abs(scores.sum(axis=0)) / np.linalg.norm(design.clusters.totals(scores), axis=0).clip(1e-6)
    t = t.reshape(len(candidates), -1).max(axis=1)
    strongest = np.argsort(-t, kind="stable")[:MOST_ACCURACY_MODIFIERS]
    return np.sort(candidates[strongest[t[strongest] > ACCURACY_T]])
