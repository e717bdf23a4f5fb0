"""The proximal analysis's estimate, with a reviewed sample's labels in place of the proxies."""

from dataclasses import replace

import numpy as np

from textpci_dist.analyses.proximal.design import Proxies, ProximalDesign
from textpci_dist.analyses.proximal.fit import ProximalFit
from textpci_dist.analyses.proximal.settings import EstimatorSettings
from textpci_dist.analyses.proximal.terms import ProxyTerms
from textpci_dist.analyses.review import Review, survival_predictors
from textpci_dist.checks import Diagnostic
from textpci_dist.stats.influence import INDEPENDENT, Effect


def review_checks(design: ProximalDesign, review: Review) -> list[Diagnostic]:
    watched = {"the outcome": design.y, **({} if design.event is None else {"the event": design.event})}
    for proxies in (design.w, design.z):
        watched |= dict(zip(proxies.names, np.where(proxies.recorded, proxies.scores, np.nan).T, strict=True))
        watched |= {
            f"having {name}": own for name, own in zip(proxies.names, proxies.recorded.T, strict=True) if not own.all()
        }
    return review.checks(design.a == 1, design.cases, watched | dict(zip(design.covariates, design.c.T, strict=True)))


def reviewed_effect(design: ProximalDesign, review: Review, settings: EstimatorSettings, seed: int) -> Effect:
    """A label is its own instrument. The proxies only help to impute it, so they need not be valid, or there."""
    outcome = design.y if design.event is None else survival_predictors(design.y, design.event)
    gaps = [~proxies.recorded[:, ~proxies.recorded.all(axis=0)] for proxies in (design.w, design.z)]
    rows = review.two_phase(design.c, np.column_stack([design.a, outcome, design.w.scores, design.z.scores, *gaps]))
    labels = Proxies.of([f"label {place}" for place in range(rows.labels.shape[1])], rows.labels)
    expanded = replace(design[rows.patient], w=labels, z=labels, weight=rows.weight, clusters=INDEPENDENT)
    terms = None if settings.estimator == "two_stage" else ProxyTerms.of(expanded, varying_accuracy=False)
    fit = ProximalFit.of(expanded, settings, seed, terms, patient=rows.patient)
    return rows.corrected(fit.effects[settings.estimator], design.clusters)
