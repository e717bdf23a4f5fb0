"""Testing an estimate by outcomes on which the treatment has no effect, and calibrating it by them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from textpci_dist.checks import CALIBRATION, SAMPLE_SIZE, Check, Diagnostic
from textpci_dist.results import Results, from_log
from textpci_dist.stats.calibration import SystematicError
from textpci_dist.stats.wald import Z_95

LEVEL = 0.05
MIN_TO_CALIBRATE = 10
# OHDSI's limit for a log ratio. For a difference it is in SDs of the outcome, by the logistic distribution's π/√3.
MAX_ERROR_OF_A_RATIO, MAX_ERROR_OF_A_DIFFERENCE = 0.25, 0.14
UNCALIBRATED = "uncalibrated"

NEGATIVE_CONTROLS = Check(
    "negative_controls",
    "Negative controls",
    "deciding",
    "The treatment cannot affect these outcomes, so an effect on them is bias that the analysis left. Finding none "
    "does not verify an estimate.",
    "Look for a confounder of the controls that show an effect, and add it to the covariates or the review.",
    "Choose commoner outcomes as controls.",
)
Row = Mapping[str, Any]


def tested_by(own: Results, controls: Sequence[Results]) -> tuple[Results, list[Results]]:
    """One task's results as its controls leave them; and the controls' own, in which no row is primary any more."""
    primary, table = _primary(own), pl.concat(one.estimates.filter("primary") for one in controls)
    errors = np.array([_in_common_units(one) for one in controls if _is_usable(one)]).reshape(-1, 2)
    estimates, found = own.estimates, []
    if not len(errors) or primary["estimate"] is None:
        found.append(NEGATIVE_CONTROLS(None, "No control has an estimate, or the outcome itself has none."))
    elif len(errors) < MIN_TO_CALIBRATE:
        found.append(_any_effect([_primary(one) for one in controls if _is_usable(one)]))
    else:
        model = SystematicError.fit(errors[:, 0], errors[:, 1], np.zeros(len(errors)))
        row = _calibrated(primary, model, _unit(own))
        message = (
            f"The estimate and its interval were calibrated by {len(errors)} negative controls (Schuemie et al., "
            "2014 and 2018)."
        )
        found += [
            _systematic_error(model, is_ratio=_is_ratio(primary)),
            CALIBRATION(None, message, row["estimate"], row["ci_low"], row["ci_high"]),
        ]
        before = {**primary, "method": UNCALIBRATED, "primary": False}
        rows = [row if one["primary"] else one for one in estimates.rows(named=True)]
        estimates = pl.DataFrame([*rows, before], estimates.schema)
    if found[0].verdict == "fail":
        estimates = estimates.with_columns(verdict=pl.lit("fail"))
    shown = table.select(
        pl.col("outcome").alias("control"), "estimand", "estimate", "se", "ci_low", "ci_high", "p_value"
    )
    own = Results({**own.tables, "estimates": estimates, "negative_controls": shown})
    demoted = [Results({**one.tables, "estimates": one.estimates.with_columns(primary=False)}) for one in controls]
    return Results.combine([own, Results.of(diagnostics=found)]), demoted


def _primary(results: Results) -> Row:
    return results.estimates.filter("primary").row(0, named=True)


def _is_ratio(row: Row) -> bool:
    return row["estimand"] == "hazard_ratio"


def _is_usable(control: Results) -> bool:
    """Other failed checks do not bar a control: they may come from the very bias that it should show."""
    too_small = control.diagnostics.filter(name=SAMPLE_SIZE.name, verdict="fail").height
    return _primary(control)["estimate"] is not None and not too_small


def _unit(results: Results) -> float:
    """What makes the biases of unlike outcomes comparable: 1 for a log ratio, and otherwise the outcome's SD."""
    if _is_ratio(row := _primary(results)):
        return 1.0
    # That of a trial with equal arms would be 2 SD / √n. The rest depends on the arms alone, which all share.
    crude = results.estimates.filter(adjustment="none", estimand=row["estimand"]).row(0, named=True)
    return crude["se"] * crude["n"] ** 0.5 / 2


def _in_common_units(control: Results) -> tuple[float, float]:
    row, unit = _primary(control), _unit(control)
    return (np.log(row["estimate"]) if _is_ratio(row) else row["estimate"]) / unit, row["se"] / unit


def _any_effect(controls: Sequence[Row]) -> Diagnostic:
    worst = min(controls, key=lambda row: row["p_value"])
    p_value = min(1.0, worst["p_value"] * len(controls))
    message = (
        f"The least p-value, that of {worst['outcome']}, times the number of controls ({len(controls)}), should be "
        f"at least {LEVEL}. Calibration needs {MIN_TO_CALIBRATE} controls."
    )
    return NEGATIVE_CONTROLS(p_value >= LEVEL, message, p_value)


def _systematic_error(model: SystematicError, *, is_ratio: bool) -> Diagnostic:
    limit, scale = (MAX_ERROR_OF_A_RATIO, "on the log scale") if is_ratio else (MAX_ERROR_OF_A_DIFFERENCE, "in SDs")
    message = f"The expected absolute systematic error, {scale}, should be at most {limit}."
    return NEGATIVE_CONTROLS(model.expected_size <= limit, message, model.expected_size)


def _calibrated(row: Row, model: SystematicError, unit: float) -> Row:
    """Each side of the interval is calibrated apart, since a bootstrap's are unequal."""
    numbers = np.array([row["estimate"], row["ci_low"], row["ci_high"]])
    value, low, high = (np.log(numbers) if _is_ratio(row) else numbers) / unit
    errors = {0: row["se"] / unit, -1: abs(value - low) / Z_95, 1: abs(high - value) / Z_95}
    back = from_log if _is_ratio(row) else float
    estimate, ci_low, ci_high = (back(unit * model.effect(value, se, side)) for side, se in errors.items())
    p_value = model.p_value(value, errors[-1 if value > model.mean else 1])
    se = unit * float(np.hypot(errors[0], model.sd))
    return {**row, "estimate": estimate, "se": se, "ci_low": ci_low, "ci_high": ci_high, "p_value": p_value}
