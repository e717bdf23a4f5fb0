"""The checks on a two-stage estimate, and the verdict that they add up to."""

from collections.abc import Sequence

import numpy as np

from textpci_dist.proximal.design import ProximalDesign
from textpci_dist.proximal.regressions import Regressions
from textpci_dist.results import SMALL_COUNT, Diagnostic, Verdict, finding
from textpci_dist.stats.balance import equipoise
from textpci_dist.stats.iv import first_stage_f
from textpci_dist.stats.linear import independent_columns, residuals, with_intercept
from textpci_dist.stats.logistic import fit_logistic

MIN_FIRST_STAGE_F = 10
# What each of two equal arms has when the whole cohort just passes.
MIN_ARM_F = 5
OVERIDENTIFICATION_LEVEL = 0.05
MAX_FAILED_REPLICATES = 0.025
MAX_COPIED_SHARE = 0.01
MIN_ARM = 20
MIN_COUNT = 10
MIN_EQUIPOISE = 0.1
# Below this the first stage is rounding error, and the second has no solution worth printing.
_NO_SIGNAL_F = 1e-10


def strength(w: np.ndarray, z: np.ndarray, exogenous: np.ndarray) -> np.ndarray:
    """The robust first-stage F, unless the classical one shows it to be an illusion.

    When two rare, unrelated labels happen never to coincide, the robust variance collapses and its F is huge.
    """
    robust, classical = first_stage_f(w, z, exogenous)
    return np.where(classical < MIN_FIRST_STAGE_F, np.minimum(robust, classical), robust)


def support(design: ProximalDesign) -> list[Diagnostic]:
    """Whether the arms are large and alike enough for any comparison."""
    treated = design.a == 1
    counts = [treated.sum(), (~treated).sum()]
    if design.event is not None:
        counts.append(design.event.sum())
    elif design.estimand == "risk_difference":
        counts += [design.y.sum(), design.n - design.y.sum()]
    if min(counts) < MIN_COUNT:
        return [
            Diagnostic(
                "sample_size",
                "fail",
                f"An arm has under {MIN_COUNT} patients, or the outcome under {MIN_COUNT} events.",
            )
        ]
    share = equipoise(treated, fit_logistic(treated, with_intercept(design.c)).logit)
    message = f"The share of patients who could well have had either arm should be at least {MIN_EQUIPOISE}."
    return [Diagnostic("overlap", finding(share >= MIN_EQUIPOISE), message, share)]


def proxy_strength(design: ProximalDesign) -> tuple[Diagnostic, bool]:
    """The finding, and whether the two-stage estimate exists at all."""
    for proxies in (design.w, design.z):
        for name, score, varies in zip(proxies.names, proxies.scores.T, design.informative(proxies), strict=True):
            if not varies:
                why = "repeats the treatment, the covariates or another proxy" if score.any() else "is constant"
                return Diagnostic("proxy_strength", "fail", f"{name} {why}, so it adds no information."), False
    statistics = strength(design.w.scores, design.z.scores, design.exogenous)
    weakest, identified = float(statistics.min()), bool(statistics.min() > _NO_SIGNAL_F)
    if np.isinf(statistics).any():
        message = "Z gives W exactly: the proxies are identical, not two separate readings."
        return Diagnostic("proxy_strength", "fail", message, np.inf), identified
    if weakest < MIN_FIRST_STAGE_F:
        message = f"The robust first-stage F is under {MIN_FIRST_STAGE_F}: Z says too little about W."
        return Diagnostic("proxy_strength", "fail", message, weakest), identified
    message = f"The robust first-stage F is at least {MIN_FIRST_STAGE_F}: Z predicts W."
    return Diagnostic("proxy_strength", "pass", message, weakest), identified


def arm_strength(design: ProximalDesign) -> tuple[Diagnostic, bool]:
    """As `proxy_strength`, within each arm, for the estimators that fit a bridge in each."""
    fix = 'If the effect can be taken as constant, `estimator = "two_stage"` pools the arms.'
    statistics = []
    for arm in (design.a == 1, design.a == 0):
        w, z, c = design.w.scores[arm], design.z.scores[arm], design.c[arm]
        enough = arm.sum() >= MIN_ARM + c.shape[1] + z.shape[1]
        if not enough or not all(independent_columns(np.hstack([c, p]))[c.shape[1] :].all() for p in (w, z)):
            return Diagnostic(
                "arm_strength", "fail", f"One arm is too small, or a proxy does not vary in it. {fix}"
            ), False
        statistics.append(strength(w, z, with_intercept(c)).min())
    weakest = float(min(statistics))
    if weakest < MIN_ARM_F:
        message = f"In one arm the first-stage F is under {MIN_ARM_F}. {fix}"
        return Diagnostic("arm_strength", "fail", message, weakest), weakest > _NO_SIGNAL_F
    return Diagnostic("arm_strength", "pass", f"In both arms the first-stage F is at least {MIN_ARM_F}.", weakest), True


def overidentification(design: ProximalDesign, regressions: Regressions) -> Diagnostic:
    """Hansen's J, whose p-value is the finding's value."""
    model = regressions.models.get("two_stage")
    if model is None:
        return Diagnostic("overidentification", "not_evaluated", "There is no two-stage estimate to test.")
    if len(model.q) == len(model.x):
        message = "Testing whether the proxies agree needs more Z than W. Add a stream to `z`."
        return Diagnostic("overidentification", "not_evaluated", message)
    test = regressions.equations.hansen_j(model.x, model.q)
    agree = test.p_value >= OVERIDENTIFICATION_LEVEL
    w, z = np.hsplit(residuals(np.hstack([design.w.scores, design.z.scores]), design.exogenous), [len(design.w.names)])
    informative = sum(
        any(strength(one[:, None], other[:, None], np.empty((design.n, 0)))[0] >= MIN_FIRST_STAGE_F for one in w.T)
        for other in z.T
    )
    if agree and informative <= len(design.w.names):
        message = "The spare Z says too little about W to disagree with anything, so its agreement shows nothing."
        return Diagnostic("overidentification", "not_evaluated", message, test.p_value)
    meaning = "agree on the effect" if agree else "give different effects, so at least one is not valid"
    message = f"The Z proxies {meaning} (Hansen's J = {test.statistic:.2f} on {test.df} df; the value is its p)."
    return Diagnostic("overidentification", finding(agree), message, test.p_value)


def bootstrap_failures(method: str, share: float) -> Diagnostic:
    message = f"{share:.1%} of the bootstrap replicates had no estimate and are left out of the interval."
    return Diagnostic("bootstrap", finding(share <= MAX_FAILED_REPLICATES), message, share, subject=method)


def copied_text(with_copies: int, patients: int, *, removed: bool) -> Diagnostic:
    # A share would give a small count away.
    share = None if 0 < with_copies < SMALL_COUNT else with_copies / patients
    message = "The share of patients with text copied from one stream into another. "
    message += "The later copies were removed." if removed else "The copies were kept, and tie the proxies together."
    return Diagnostic("copied_text", finding(removed or with_copies <= MAX_COPIED_SHARE * patients), message, share)


def distinct_models(shared: Sequence[str]) -> Diagnostic:
    if not shared:
        return Diagnostic("distinct_models", "pass", "W and Z are read by different models.")
    message = (
        f"W and Z are read by the same model, {', '.join(shared)}. Its mistakes on two notes of one patient may be "
        "alike, which would bias the estimate. Two models are safer. This does not set the verdict."
    )
    return Diagnostic("distinct_models", "fail", message)


def verdict(diagnostics: Sequence[Diagnostic], method: str) -> Verdict:
    """Weak proxies fail. Otherwise a spare proxy decides, and without one the heuristic can only fail."""
    others = {"arm_strength"} if method == "two_stage" else set()
    own = (check for check in diagnostics if check.name != "bootstrap" or check.subject == method)
    failed = {check.name for check in own if check.verdict == "fail"} - others
    if failed & {
        "proxy_strength",
        "arm_strength",
        "overidentification",
        "bootstrap",
        "copied_text",
        "overlap",
        "sample_size",
    }:
        return "fail"
    if any(check.name == "overidentification" and check.verdict == "pass" for check in diagnostics):
        return "pass"
    return "fail" if "odds_ratio" in failed else "unverified"
