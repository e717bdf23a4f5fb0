"""Discovery for an outcome that is a yes or no, or an amount: a doubly robust difference under each adjustment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from textpci_dist.analyses.confounders import checks, propensity, tables
from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.primary import ADJUSTMENT, MARGINAL_METHOD, marginal_effects
from textpci_dist.analyses.confounders.selection import Selection
from textpci_dist.analyses.review import is_large_enough
from textpci_dist.checks import REVIEWED, Diagnostic, verdict
from textpci_dist.results import Estimate, Results
from textpci_dist.stats.influence import INDEPENDENT


def differences_in_means(
    design: DiscoveryDesign,
    selection: Selection,
    sets: Mapping[str, np.ndarray],
    shared: Sequence[Diagnostic],
    seed: int,
) -> Results:
    assert design.amount is not None
    y, is_flag = design.amount[:, None], np.isin(design.amount, (0, 1)).all()
    estimand, everyone = "risk_difference" if is_flag else "mean_difference", (np.arange(design.n), np.ones(design.n))
    estimates, found, effects, on_the_set = [], [], {}, {}
    for adjustment, columns in {**sets, "none": np.zeros(len(design.names), dtype=bool)}.items():
        x, names = design.dense(columns), np.array(design.named(columns))
        score = propensity.fit_propensity("logistic", x, design.treated, "stabilised", seed)
        flagged = checks.giveaways(x, design.treated) & ~design.structured[columns]
        own = on_the_set[adjustment] = [
            checks.overlap(score, adjusted=bool(len(names))),
            checks.treatment_giveaway(list(names[flagged])),
        ]
        (effects[adjustment],) = marginal_effects(x, design.treated, y, *everyone, design.clusters, seed)
        is_primary = adjustment == ADJUSTMENT and not design.review
        row = Estimate(MARGINAL_METHOD, adjustment, estimand, design.n, verdict([*own, *shared]), is_primary)
        estimates.append(row.with_effect(effects[adjustment].coefficient))
        found += _of(row, own)
    band = checks.incomplete_terms_band(effects[ADJUSTMENT], effects["structured"], float)
    found.append(replace(band, method=MARGINAL_METHOD, adjustment=ADJUSTMENT))

    if review := design.review:
        x = design.dense(sets[ADJUSTMENT])
        watched = {"the outcome": design.amount, **dict(zip(design.named(sets[ADJUSTMENT]), x.T, strict=True))}
        own = [*review.checks(design.treated, design.event if is_flag else None, watched), *on_the_set[ADJUSTMENT]]
        row, effect = (
            Estimate(REVIEWED, ADJUSTMENT, estimand, design.n, verdict([*own, *shared], reviewed=True), True),
            None,
        )
        if is_large_enough(own):
            rows = review.two_phase(x, np.column_stack([design.treated, y]))
            with_labels = np.hstack([x[rows.patient], rows.labels])
            (on_rows,) = marginal_effects(with_labels, design.treated, y, rows.patient, rows.weight, INDEPENDENT, seed)
            effect = rows.corrected(on_rows, design.clusters).coefficient
        estimates, found = [row.with_effect(effect), *estimates], [*_of(row, own), *found]
    # The ranks of an amount give its terms a direction, but no hazard ratio.
    terms = tables.terms(design, selection).with_columns(
        pl.when(False).then(pl.col("^(.*variate_.*|hazard_ratio_shift)$"))
    )
    return Results.of(estimates, [*found, *shared], (), terms=terms)


def _of(row: Estimate, found: Sequence[Diagnostic]) -> list[Diagnostic]:
    labels = {"subject": f"{row.method}, {row.adjustment}", "method": row.method, "adjustment": row.adjustment}
    return [replace(one, **labels) for one in found]  # type: ignore[arg-type]
