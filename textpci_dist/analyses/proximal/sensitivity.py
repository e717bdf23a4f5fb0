"""What can still be said when the proxies are weak, or may depend on each other."""

import numpy as np
import polars as pl

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.regressions import Regressions
from textpci_dist.analyses.sensitivity import SHARES, band
from textpci_dist.checks import SENSITIVITY_BAND, Check, Diagnostic
from textpci_dist.stats.anderson_rubin import anderson_rubin
from textpci_dist.stats.iv import first_stage_f
from textpci_dist.stats.wald import ChiSquare

# A share of the covariance of W and Z that is not the confounder's inflates the first stage, and so shortens the step
# from the backdoor estimate by the same share. The band spans these.
PLAUSIBLE_SHARES = -0.3, 0.4
ANDERSON_RUBIN = Check(
    "anderson_rubin",
    "Anderson–Rubin interval",
    "informing",
    "If it is far wider than the estimate's own interval, the proxies are weak: quote this one too.",
    of_proxies=True,
)
SENSITIVITY = Check(
    "sensitivity",
    "Sensitivity",
    "informing",
    "How much the proxies could share, beyond the confounder, before the conclusion changed. Judge whether that much "
    "is plausible for these notes.",
    of_proxies=True,
)


def weak_proxy_interval(design: ProximalDesign, regressions: Regressions) -> Diagnostic:
    model, equations = regressions.models.get("two_stage"), regressions.equations
    interval: tuple[float, float] | None = -np.inf, np.inf
    if model and _some_signal(design):
        tested = [0, *(place for place, column in enumerate(model.q) if column not in model.x)]
        first_stages = [equations.first_stage(column, model.q) for column in model.x if column not in model.q]
        interval = anderson_rubin(equations.fit(model.q, model.q), first_stages, tested, design.clusters)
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


def dependence_band(curve: pl.DataFrame, low: float, high: float) -> Diagnostic:
    """It holds the estimate's own interval, `low` to `high`, which may be a bootstrap's."""
    least, most = band(curve, *PLAUSIBLE_SHARES)
    message = (
        "Separate notes often miss or mistake the same things. The band allows for up to "
        f"{PLAUSIBLE_SHARES[1]:.0%} of the proxies' agreement being such shared error, and for errors that run "
        "opposite ways."
    )
    return SENSITIVITY_BAND(None, message, None, min(least, low), max(most, high))


def tipping_point(curve: pl.DataFrame) -> Diagnostic:
    """The share nearest zero at which the interval's side of zero changes."""
    side = (pl.col("ci_low") > 0).cast(pl.Int8) - (pl.col("ci_high") < 0).cast(pl.Int8)
    changed = curve.filter(side != side.filter(pl.col("share") == 0).first()).sort(pl.col("share").abs(), "share")
    if changed.is_empty():
        message = f"The conclusion stands even if {SHARES[-1]:.0%} of the proxies' association is not the confounder's."
        return SENSITIVITY(None, message)
    share = changed["share"][0]
    how = "is not the confounder's" if share > 0 else "is masked by errors that run opposite ways"
    return SENSITIVITY(
        None,
        f"The conclusion changes if {abs(share):.0%} of the proxies' association {how}.",
        share,
    )
