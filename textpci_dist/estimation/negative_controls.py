"""Testing an estimate by outcomes on which the treatment has no effect, and calibrating it by them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from textpci_dist.checks import CALIBRATION, REVIEWED, SAMPLE_SIZE, Check, Diagnostic, verdict
from textpci_dist.results import Results, from_log
from textpci_dist.stats.calibration import SystematicError
from textpci_dist.stats.wald import Z_95

LEVEL = 0.05
MIN_TO_CALIBRATE = 10
# OHDSI's limit for a log ratio. For a difference it is in SDs of the outcome, by the logistic distribution's π/√3.
MAX_ERROR_OF_A_RATIO, MAX_ERROR_OF_A_DIFFERENCE = 0.25, 0.14
UNCALIBRATED = "uncalibrated"
_BEFORE = "This is the test from before the chart review, which does not lift it."

NEGATIVE_CONTROLS = Check(
    "negative_controls",
    "Negative controls",
    "deciding",
    "The treatment cannot affect these outcomes, so an effect on them is bias that the analysis left. Finding none "
    "does not verify an estimate.",
    "Look for a confounder of the controls that show an effect, and add it to the covariates or the conditions.",
)
USABLE_CONTROLS = Check(
    "usable_controls",
    "Controls with an estimate",
    "verifying",
    "A test that could not be made is no test passed.",
    "Choose commoner outcomes as controls.",
)
Row = Mapping[str, Any]


def tested_by(tested: Results, controls: Sequence[Results]) -> tuple[Results, list[Results]]:
    """Return one task's results as its controls leave them; and the controls' own, in which no row is primary.

    A chart review never lifts their failure. So with one, the controls are tested both as the notes alone give them
    and as the review corrects them, and either test can fail the estimate.
    """
    primary, estimates = _primary(tested), tested.estimates
    usable = [(control, rows) for control in controls if (rows := _usable_rows(control))]
    if not usable:
        message = "No control has an estimate."
        diagnostics = [NEGATIVE_CONTROLS(None, message), USABLE_CONTROLS(False, message)]
    else:
        # A control that is too rare for the review to correct keeps its estimate from before.
        finding, model = _test([(control, rows[0]) for control, rows in usable])
        if primary["method"] == REVIEWED and finding.verdict == "pass":
            before, _ = _test([(control, rows[-1]) for control, rows in usable])
            finding = replace(before, message=f"{before.message} {_BEFORE}") if before.verdict == "fail" else finding
        diagnostics = [finding]
        if model and primary["estimate"] is not None:
            estimates, calibration = _with_calibration(tested, model, len(usable))
            diagnostics.append(calibration)
    at_best = verdict(diagnostics, reviewed=True)
    lowered = pl.when((pl.col("verdict") == "pass") | (at_best == "fail")).then(pl.lit(at_best)).otherwise("verdict")
    shown = pl.DataFrame([next(iter(_usable_rows(one)), _primary(one)) for one in controls], estimates.schema).select(
        pl.col("outcome").alias("control"), "estimand", "estimate", "se", "ci_low", "ci_high", "p_value"
    )
    tables = {"estimates": estimates.with_columns(verdict=lowered), "negative_controls": shown}
    demoted = [Results({**one.tables, "estimates": one.estimates.with_columns(primary=False)}) for one in controls]
    return Results.combine([replace(tested, tables={**tested.tables, **tables}), Results.of((), diagnostics)]), demoted


def _primary(results: Results) -> Row:
    return results.estimates.filter("primary").row(0, named=True)


def _usable_rows(control: Results) -> list[Row]:
    """Return the control's corrected estimate and then that from before the review, or whichever of them it has.

    Only too small a sample bars a control. Other failed checks may come from the very bias that it should show.
    """
    primary = _primary(control)
    if control.checks_on(primary).filter(name=SAMPLE_SIZE.name, verdict="fail").height:
        return []
    rows = [primary, *filter(None, [control.before_review])]
    return [row for row in rows if row["estimate"] is not None]


def _test(controls: Sequence[tuple[Results, Row]]) -> tuple[Diagnostic, SystematicError | None]:
    """Return the finding on these controls' estimates and, if there are enough of them, the model of their bias."""
    if len(controls) < MIN_TO_CALIBRATE:
        return _any_effect([row for _, row in controls]), None
    errors, ses = np.transpose([_in_common_units(control, row) for control, row in controls])
    model = SystematicError.fit(errors, ses, np.zeros(len(errors))).allowing_for_the_fit(ses)
    return _systematic_error(model, is_ratio=_is_ratio(controls[0][1])), model


def _with_calibration(tested: Results, model: SystematicError, controls: int) -> tuple[pl.DataFrame, Diagnostic]:
    primary = _primary(tested)
    calibrated = _calibrated(primary, model, _unit(tested))
    rows = [calibrated if row["primary"] else row for row in tested.estimates.rows(named=True)]
    before = {**primary, "method": UNCALIBRATED, "primary": False}
    message = (
        f"The estimate and its interval were calibrated by {controls} negative controls (Schuemie et al., 2014 and "
        "2018), allowing for the error in their fitted bias."
    )
    numbers = calibrated["estimate"], calibrated["ci_low"], calibrated["ci_high"]
    return pl.DataFrame([*rows, before], tested.estimates.schema), CALIBRATION(None, message, *numbers)


def _is_ratio(row: Row) -> bool:
    return row["estimand"] == "hazard_ratio"


def _unit(results: Results) -> float:
    """What makes the biases of unlike outcomes comparable: 1 for a log ratio, and otherwise the outcome's SD."""
    if _is_ratio(row := _primary(results)):
        return 1.0
    # That of a trial with equal arms would be 2 SD / √n. The rest depends on the arms alone, which all share.
    unadjusted = results.estimates.filter(adjustment="none", estimand=row["estimand"]).drop_nulls("se")
    crude = next(unadjusted.iter_rows(named=True), results.before_review or row)
    return crude["se"] * crude["n"] ** 0.5 / 2


def _in_common_units(control: Results, row: Row) -> tuple[float, float]:
    unit = _unit(control)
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
    se = unit * model.total_se(errors[0])
    return {**row, "estimate": estimate, "se": se, "ci_low": ci_low, "ci_high": ci_high, "p_value": p_value}
