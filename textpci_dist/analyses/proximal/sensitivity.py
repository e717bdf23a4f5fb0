"""What can still be said when the proxies are weak, or may depend on each other."""

import numpy as np
import polars as pl

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.effect import Effect
from textpci_dist.analyses.proximal.regressions import Regressions
from textpci_dist.checks import Check, Diagnostic
from textpci_dist.stats.anderson_rubin import anderson_rubin
from textpci_dist.stats.iv import first_stage_f
from textpci_dist.stats.wald import Z_95, ChiSquare

_SHARES = np.arange(-50, 91) / 100
ANDERSON_RUBIN = Check(
    "anderson_rubin",
    "Anderson–Rubin interval",
    "informing",
    "If it is far wider than the estimate's own interval, the proxies are weak: quote this one too.",
)
SENSITIVITY = Check(
    "sensitivity",
    "Sensitivity",
    "informing",
    "How much the proxies could share, beyond the confounder, before the conclusion changed. Judge whether that much "
    "is plausible for these notes.",
)


def weak_proxy_interval(design: ProximalDesign, regressions: Regressions) -> Diagnostic:
    model, equations = regressions.models.get("two_stage"), regressions.equations
    interval: tuple[float, float] | None = -np.inf, np.inf
    if model and _some_signal(design):
        tested = [0, *(place for place, column in enumerate(model.q) if column not in model.x)]
        first_stages = [equations.first_stage(column, model.q) for column in model.x if column not in model.q]
        interval = anderson_rubin(equations.fit(model.q, model.q), first_stages, tested)
    if interval is None:
        return ANDERSON_RUBIN(None, "No effect fits all the proxies at once.")
    if np.isinf(interval[0]):
        message = "The proxies are too weak to rule out any effect."
    else:
        message = "A conservative 95% interval for the linear two-stage model, however weak the proxies are."
    return ANDERSON_RUBIN(None, message, None, *interval)


def _some_signal(design: ProximalDesign) -> bool:
    """By the classical test too, since the robust one is fooled by rare labels that never coincide."""
    spare = len(design.z.names) - len(design.w.names) + 1
    classical = first_stage_f(design.w.scores, design.z.scores, design.exogenous).classical
    return ChiSquare(spare * float(classical.min()), spare).p_value < 0.05


def sensitivity_curve(proximal: Effect, backdoor: Effect) -> pl.DataFrame:
    """The effect if some `share` of the covariance of W and Z is not due to the confounder.

    That share inflates the first stage, and so shrinks the step from the backdoor estimate by the same share.
    """
    stretch = 1 / (1 - _SHARES)
    weights, influence = np.column_stack([stretch, 1 - stretch]), np.array([proximal.influence, backdoor.influence])
    estimate = weights @ [proximal.value, backdoor.value]
    margin = Z_95 * np.sqrt(np.sum(weights @ (influence @ influence.T) * weights, axis=1).clip(0))
    return pl.DataFrame(
        {"share": _SHARES, "estimate": estimate, "ci_low": estimate - margin, "ci_high": estimate + margin}
    )


def tipping_point(curve: pl.DataFrame) -> Diagnostic:
    """The share nearest zero at which the interval's side of zero changes."""
    side = (pl.col("ci_low") > 0).cast(pl.Int8) - (pl.col("ci_high") < 0).cast(pl.Int8)
    changed = curve.filter(side != side.filter(pl.col("share") == 0).first()).sort(pl.col("share").abs(), "share")
    if changed.is_empty():
        message = (
            f"The conclusion stands even if {_SHARES[-1]:.0%} of the proxies' association is not the confounder's."
        )
        return SENSITIVITY(None, message)
    share = changed["share"][0]
    how = "is not the confounder's" if share > 0 else "is masked by errors that run opposite ways"
    return SENSITIVITY(
        None,
        f"The conclusion changes if {abs(share):.0%} of the proxies' association {how}.",
        share,
    )
