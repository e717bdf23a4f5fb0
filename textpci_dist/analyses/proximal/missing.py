"""Patients who lack a proxy. Having a kind of note is itself a sign of illness, so they cannot simply be dropped."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.checks import POPULATION, Check, Diagnostic
from textpci_dist.results import SMALL_COUNT
from textpci_dist.stats.iv import inverse
from textpci_dist.stats.linear import standardised, with_intercept
from textpci_dist.stats.logistic import fit_logistic
from textpci_dist.stats.wald import ChiSquare

LEVEL = 0.05
# Weights can stand in for those who left only if nearly all patients had this chance of staying.
MIN_CHANCE_OF_W, MAX_SHARE_BELOW_IT = 0.1, 0.01

WEIGHTED_BACK = Check(
    "weighted_back",
    "Patients who lack W",
    "informing",
    "It assumes that having W depends only on the treatment, the covariates and Z.",
    of_proxies=True,
)
MISSING_Z = Check(
    "missing_z",
    "Patients who lack a Z",
    "informing",
    "They add less to the estimate, but dropping them would bias it.",
    of_proxies=True,
)


def with_w(design: ProximalDesign) -> tuple[ProximalDesign, list[Diagnostic]]:
    """The patients who have every W, weighted to stand for everyone where that can work, and a finding on which."""
    has_w = np.asarray(design.w.recorded.all(axis=1))
    if has_w.all():
        return design, []
    # Any function of these leaves the estimator's equations true. The outcome would not.
    fit = fit_logistic(has_w, np.hstack([design.exogenous, with_z_filled(design).z.scores]), ridge=1)
    chance, of_z, stayed = expit(fit.logit), slice(-len(design.z.names), None), design[has_w]
    test = ChiSquare(float(fit.beta[of_z] @ inverse(fit.covariance[of_z, of_z]) @ fit.beta[of_z]), len(design.z.names))
    share = _shareable_share(~has_w)
    if test.p_value < LEVEL:
        why = "having W goes with Z, and so with the hidden confounder itself"
    elif np.mean(chance < MIN_CHANCE_OF_W) > MAX_SHARE_BELOW_IT:
        why = "some kinds of patient hardly ever have it"
    else:
        weight = 1 / chance[has_w]
        message = "Patients who lacked W left, and the rest were weighted to stand for them."
        return replace(stayed, weight=weight / weight.mean()), [WEIGHTED_BACK(None, message, share)]
    message = f"The estimate is only for the patients who had W. Weights could not stand in for the rest, since {why}."
    return stayed, [POPULATION(None, message, share, subject=f"who have {' and '.join(design.w.names)}")]


def with_z_filled(design: ProximalDesign) -> ProximalDesign:
    """Each missing Z as predicted from the treatment, the covariates and the Zs that the patient has.

    There is no indicator of what was missing: tests are ordered before treatment and for other illness, so it is a
    collider.
    """
    z = design.z
    if z.recorded.all():
        return design
    scores = z.scores.copy()
    for pattern in np.unique(z.recorded[~z.recorded.all(axis=1)], axis=0):
        rows, x = (z.recorded == pattern).all(axis=1), with_intercept(design.a, design.c, z.scores[:, pattern])
        for column in np.flatnonzero(~pattern):
            known = z.recorded[:, pattern].all(axis=1) & z.recorded[:, column]
            # The ridge matters only where a handful of patients have them all.
            slopes = np.linalg.solve(x[known].T @ x[known] + np.eye(x.shape[1]), x[known].T @ z.scores[known, column])
            scores[rows, column] = x[rows] @ slopes
    return replace(design, z=replace(z, scores=standardised(scores)))


def missing_z(design: ProximalDesign) -> Iterator[Diagnostic]:
    for name, recorded in zip(design.z.names, design.z.recorded.T, strict=True):
        if not recorded.all():
            message = (
                f"Patients who lacked {name} stayed, with its value predicted from the arm, covariates and other Z."
            )
            yield MISSING_Z(None, message, _shareable_share(~recorded), subject=name)


def _shareable_share(members: np.ndarray) -> float | None:
    return float(members.mean()) if members.sum() >= SMALL_COUNT else None
