"""The tables behind the paper's figures: terms, balance, scores and survival."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist.analyses.confounders import checks
from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.overlap import WeightedArms
from textpci_dist.analyses.confounders.selection import Selection
from textpci_dist.errors import InputError
from textpci_dist.results import SMALL_COUNT, from_log
from textpci_dist.stats.balance import standardised_differences
from textpci_dist.stats.censoring import default_horizon
from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.influence import Effect
from textpci_dist.stats.linear import independent_columns, standardised, with_intercept
from textpci_dist.stats.logistic import fit_logistic
from textpci_dist.stats.wald import Coefficient

_MODELS = ("univariate", "multivariate", "primary")
_RATIO_COLUMNS = [f"{model}_{part}" for model in _MODELS for part in ("hr", "low", "high", "p")]
_SEPARATED_SE = 10
CURVE_POINTS, AT_RISK_EVERY = 50, 10
SCORE_BINS = 20


def terms(design: DiscoveryDesign, selection: Selection) -> pl.DataFrame:
    """Every column's frequencies; and per SD, the coefficients and hazard ratios of those that were chosen."""
    chosen = design.structured | selection.intersection | selection.union
    reported = (design.structured | selection.intersection)[chosen]
    x, names = standardised(design.dense(chosen)), design.named(chosen)
    independent = independent_columns(x)
    treatment = fit_logistic(design.treated, with_intercept(x[:, independent]))
    cox = partial(fit_cox, design.time, design.event, clusters=design.clusters)
    outcome = cox(x) if names else None
    multivariate = cox(np.column_stack([x[:, reported], design.treated]))
    primary = cox(np.column_stack([x, design.treated]))

    def details(column: int) -> dict[str, Any]:
        on_treatment = treatment[independent[: column + 1].sum()] if independent[column] else None
        on_outcome = outcome[column] if outcome else None
        ratios = _ratio(cox(x[:, [column]])[0])
        ratios += _ratio(multivariate[reported[:column].sum()] if reported[column] else None)
        ratios += _ratio(primary[column])
        shift = primary.shift(-1, by=column)
        return {
            "term": names[column],
            "hazard_ratio_shift": None if shift is None else from_log(shift),
            "treatment_coefficient": on_treatment.value if on_treatment and on_treatment.se < _SEPARATED_SE else None,
            "outcome_coefficient": on_outcome.value if on_outcome else None,
            **dict(zip(_RATIO_COLUMNS, ratios, strict=True)),
        }

    numbers = dict.fromkeys(
        ["treatment_coefficient", "outcome_coefficient", *_RATIO_COLUMNS, "hazard_ratio_shift"], pl.Float64
    )
    detail = pl.DataFrame(list(map(details, range(len(names)))), {"term": pl.String, **numbers})
    flags = checks.giveaways(design.dense(chosen), design.treated) & ~design.structured[chosen]
    overview = pl.DataFrame(
        {
            "term": pl.Series(design.names, dtype=pl.String),
            **{f"{model}_frequency": share for model, share in selection.frequency.items()},
            "in_intersection": selection.intersection,
        }
    )
    if design.amount is not None:
        # The ranks of an amount give its terms a direction, but no hazard ratio.
        detail = detail.with_columns(pl.when(False).then(pl.col(*_RATIO_COLUMNS, "hazard_ratio_shift")))
    return (
        overview.join(detail.with_columns(gives_away_treatment=flags), on="term", how="left", maintain_order="left")
        .with_columns(
            **{f"{model}_frequency_for_union": share for model, share in selection.union_frequency.items()},
            in_union=selection.union,
            forced=selection.forced,
            structured=design.structured,
            patients=np.diff(design.x.indptr),
        )
        # By label, since a withheld term's place among the others would hint at its spelling.
        .sort("in_intersection", "in_union", "structured", "term", descending=[True, True, True, False])
    )


def _ratio(coefficient: Coefficient | None) -> list[float | None]:
    if coefficient is None:
        return [None] * 4
    return [*np.exp([coefficient.value, *coefficient.interval]).tolist(), coefficient.p_value]


def balance(
    design: DiscoveryDesign, columns: np.ndarray, weights: np.ndarray, matched: np.ndarray | None
) -> pl.DataFrame:
    """Return the standardised differences before, under the overlap weights, and in the `matched` pairs."""
    x = design.dense(columns)
    before, weighted = (standardised_differences(x, design.treated, own) for own in (np.ones(design.n), weights))
    names = pl.Series(design.named(columns), dtype=pl.String)
    table = pl.DataFrame({"term": names, "before": before, "weighted": weighted.round(6) + 0.0})
    table = table.with_columns(matched=pl.lit(None, pl.Float64) if matched is None else pl.Series(matched))
    return table.sort(pl.Series(~design.structured[columns]), "term")


def score_histogram(design: DiscoveryDesign, log_odds: np.ndarray) -> pl.DataFrame:
    """Patients by arm and propensity score. A count too small to share is null."""
    edges = np.linspace(0, 1, SCORE_BINS + 1)
    counts = {name: np.histogram(expit(log_odds[arm]), edges)[0] for name, arm in _arms(design).items()}
    shareable = pl.when(~pl.col(*counts).is_between(1, SMALL_COUNT - 1)).then(pl.col(*counts))
    return pl.DataFrame({"low": edges[:-1], "high": edges[1:], **counts}).with_columns(shareable)


def horizon(design: DiscoveryDesign, chosen: float | None) -> float:
    """The analysis's own if one was `chosen`, else the outcome's, else the default."""
    if chosen is None:
        return design.horizon or default_horizon(design.time, design.event | design.competing, design.treated)
    if chosen > min(design.time[arm].max() for arm in _arms(design).values()):
        raise InputError("`confounders.horizon` lies beyond the follow-up of one arm. Lower it, or leave it out.")
    return chosen


def curves(arms: WeightedArms, until: float) -> pl.DataFrame:
    """Return one less each arm's weighted cumulative incidence, on a grid that hides patients' times."""
    grid, members = np.linspace(0, until, CURVE_POINTS + 1), _arms(arms.design)
    free = {name: 1 - curve.at(grid) for name, curve in zip(members, arms.incidence, strict=True)}
    at_risk = {f"{name}_at_risk": _at_risk(arms.design.time[arm], grid) for name, arm in members.items()}
    return pl.DataFrame({"time": grid, **free, **at_risk})


def restricted_means(arms: WeightedArms, difference: Effect | None, until: float) -> pl.DataFrame:
    assert difference
    treated, control = (curve.restricted_mean(until).value for curve in arms.incidence)
    wald = difference.coefficient
    means = {"horizon": float(until), "treated": treated, "control": control, "difference": wald.value, "se": wald.se}
    return pl.DataFrame(
        means | dict(zip(("ci_low", "ci_high"), wald.interval, strict=True)) | {"propensity": "logistic"}
    )


def _at_risk(time: np.ndarray, grid: np.ndarray) -> pl.Series:
    """At every tenth point, so that few steps are of one patient. A count too small to share is null."""
    counts = [int(np.sum(time >= moment)) if place % AT_RISK_EVERY == 0 else None for place, moment in enumerate(grid)]
    return pl.Series([None if count and count < SMALL_COUNT else count for count in counts], dtype=pl.Int64)


def _arms(design: DiscoveryDesign) -> dict[str, np.ndarray]:
    return {"treated": design.treated, "control": ~design.treated}
