"""The checks on a two-stage estimate, and the verdict that they add up to."""

from collections.abc import Sequence

import numpy as np

from textpci_dist.proximal.design import Design
from textpci_dist.results import Diagnostic, Verdict, finding
from textpci_dist.stats.iv import LinearFit, first_stage_f, hansen_j

MIN_FIRST_STAGE_F = 10
OVERIDENTIFICATION_LEVEL = 0.05
MAX_FAILED_REPLICATES = 0.025
# Below this the first stage is rounding error, and the second has no solution worth printing.
_NO_SIGNAL_F = 1e-10


def proxy_strength(design: Design) -> tuple[Diagnostic, bool]:
    """The finding, and whether the two-stage estimate exists at all."""
    for proxies in (design.w, design.z):
        for name, score, varies in zip(proxies.names, proxies.scores.T, design.informative(proxies), strict=True):
            if not varies:
                why = "repeats the treatment, the covariates or another proxy" if score.any() else "is constant"
                return Diagnostic("proxy_strength", "fail", f"{name} {why}, so it adds no information."), False
    statistics = first_stage_f(design.w.scores, design.z.scores, design.exogenous)
    weakest, identified = float(statistics.min()), bool(statistics.min() > _NO_SIGNAL_F)
    if np.isinf(statistics).any():
        message = "Z gives W exactly: the proxies are identical, not two separate readings."
        return Diagnostic("proxy_strength", "fail", message, np.inf), identified
    if weakest < MIN_FIRST_STAGE_F:
        message = f"The robust first-stage F is under {MIN_FIRST_STAGE_F}: Z says too little about W."
        return Diagnostic("proxy_strength", "fail", message, weakest), identified
    message = f"The robust first-stage F is at least {MIN_FIRST_STAGE_F}: Z predicts W."
    return Diagnostic("proxy_strength", "pass", message, weakest), identified


def overidentification(design: Design, fit: LinearFit | None) -> Diagnostic:
    """Hansen's J, whose p-value is the finding's value."""
    if fit is None:
        return Diagnostic("overidentification", "not_evaluated", "There is no two-stage estimate to test.")
    if len(design.z.names) == len(design.w.names):
        message = "Testing whether the proxies agree needs more Z than W. Add a stream to `z`."
        return Diagnostic("overidentification", "not_evaluated", message)
    test = hansen_j(fit, design.w.scores, design.z.scores, design.exogenous)
    agree = test.p_value >= OVERIDENTIFICATION_LEVEL
    meaning = "agree on the effect" if agree else "give different effects, so at least one is not valid"
    message = f"The Z proxies {meaning} (Hansen's J = {test.statistic:.2f} on {test.df} df; the value is its p)."
    return Diagnostic("overidentification", finding(agree), message, test.p_value)


def bootstrap_failures(failed: int, replicates: int) -> Diagnostic:
    share = failed / replicates
    message = f"{share:.1%} of the bootstrap replicates had no estimate and are left out of the interval."
    return Diagnostic("bootstrap", finding(share <= MAX_FAILED_REPLICATES), message, share)


def verdict(diagnostics: Sequence[Diagnostic]) -> Verdict:
    """Weak proxies fail. Otherwise a spare proxy decides, and without one the heuristic can only fail."""
    failed = {check.name for check in diagnostics if check.verdict == "fail"}
    if failed & {"proxy_strength", "overidentification", "bootstrap"}:
        return "fail"
    if any(check.name == "overidentification" and check.verdict == "pass" for check in diagnostics):
        return "pass"
    return "fail" if "odds_ratio" in failed else "unverified"
