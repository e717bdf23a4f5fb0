"""The checks on a two-stage estimate."""

import numpy as np

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.regressions import Regressions
from textpci_dist.checks import OVERLAP, REDUNDANT_COVARIATES, SAMPLE_SIZE, Check, Diagnostic
from textpci_dist.stats.balance import equipoise
from textpci_dist.stats.iv import first_stage_f
from textpci_dist.stats.linear import independent_columns, residuals, with_intercept
from textpci_dist.stats.logistic import fit_logistic

MIN_FIRST_STAGE_F = 10
# What each of two equal arms has when the whole cohort just passes.
MIN_ARM_F = 5
OVERIDENTIFICATION_LEVEL = 0.05
MAX_FAILED_REPLICATES = 0.025
MIN_ARM = 20
MIN_COUNT = 10
MIN_EQUIPOISE = 0.1
# Below this the first stage is rounding error, and the second has no solution worth printing.
_NO_SIGNAL_F = 1e-10

PROXY_STRENGTH = Check(
    "proxy_strength",
    "Proxy strength",
    "deciding",
    "The method learns about the confounder from how far the two proxies, W and Z, agree. If they barely do, the "
    "estimate is unstable and biased.",
    "Read private/review.html to see whether the models found the condition. Add `synonyms`, try a larger model, or "
    "let `textpci streams` find notes that mention it more often.",
)
ARM_STRENGTH = Check(
    "arm_strength",
    "Proxy strength in each arm",
    "deciding",
    "The effect may differ between patients, so the proxies must agree among the treated and among the controls.",
    "Enlarge the smaller arm, or choose stronger proxies. Pool the arms only if you can argue that the effect is the "
    "same for everyone.",
)
OVERIDENTIFICATION = Check(
    "overidentification",
    "Agreement of proxies",
    "deciding",
    "Each Z gives its own estimate, and valid ones differ only by chance. This is the one check that can let an "
    "estimate pass. It cannot see an error that all streams share.",
    "Look for a stream that shares an author, a template or copied text with W, or that bears on the outcome "
    "directly. Replace it, and report that you did.",
    "Add another stream of notes to `z`, written by other people or at another time.",
)
BOOTSTRAP = Check(
    "bootstrap",
    "Bootstrap",
    "deciding",
    "The interval comes from resampling patients, and some resamples gave no estimate.",
    "A proxy or an arm rests on very few patients. Enlarge the cohort, or choose a commoner proxy.",
)
HELD_TERMS = Check(
    "held_terms",
    "Held terms",
    "informing",
    "A shortcut that is taken only in large arms with no influential outlier, where it barely moves the interval.",
)


def strength(w: np.ndarray, z: np.ndarray, exogenous: np.ndarray) -> np.ndarray:
    """The robust first-stage F, unless the classical one shows it to be an illusion.

    When two rare, unrelated labels happen never to coincide, the robust variance collapses and its F is huge.
    """
    robust, classical = first_stage_f(w, z, exogenous)
    return np.where(classical < MIN_FIRST_STAGE_F, np.minimum(robust, classical), robust)


def support(design: ProximalDesign) -> Diagnostic:
    """Whether the arms are large and alike enough for any comparison."""
    treated = design.a == 1
    counts = [treated.sum(), (~treated).sum()]
    if design.event is not None:
        counts.append(design.event.sum())
    elif design.estimand == "risk_difference":
        counts += [design.y.sum(), design.n - design.y.sum()]
    if min(counts) < MIN_COUNT:
        return SAMPLE_SIZE(False, f"An arm has under {MIN_COUNT} patients, or the outcome under {MIN_COUNT} events.")
    share = equipoise(treated, fit_logistic(treated, with_intercept(design.c)).logit)
    message = f"The share of patients who could well have had either arm should be at least {MIN_EQUIPOISE}."
    return OVERLAP(share >= MIN_EQUIPOISE, message, share)


def redundant_covariates(design: ProximalDesign) -> Diagnostic | None:
    message = f"Left out, being constant or implied by others: {', '.join(design.redundant_covariates)}."
    return REDUNDANT_COVARIATES(None, message) if design.redundant_covariates else None


# The checks that need only the data. Each returns its finding, or None when it has nothing to say.
ON_THE_DESIGN = [support, redundant_covariates]


def proxy_strength(design: ProximalDesign) -> tuple[Diagnostic, bool]:
    """The finding, and whether the two-stage estimate exists at all."""
    for proxies in (design.w, design.z):
        for name, score, varies in zip(proxies.names, proxies.scores.T, design.informative(proxies), strict=True):
            if not varies:
                why = "repeats the treatment, the covariates or another proxy" if score.any() else "is constant"
                return PROXY_STRENGTH(False, f"{name} {why}, so it adds no information."), False
    statistics = strength(design.w.scores, design.z.scores, design.exogenous)
    weakest, identified = float(statistics.min()), bool(statistics.min() > _NO_SIGNAL_F)
    if np.isinf(statistics).any():
        message = "Z gives W exactly: the proxies are identical, not two separate readings."
        return PROXY_STRENGTH(False, message, np.inf), identified
    if weakest < MIN_FIRST_STAGE_F:
        message = f"The robust first-stage F is under {MIN_FIRST_STAGE_F}: Z says too little about W."
        return PROXY_STRENGTH(False, message, weakest), identified
    message = f"The robust first-stage F is at least {MIN_FIRST_STAGE_F}: Z predicts W."
    return PROXY_STRENGTH(True, message, weakest), identified


def arm_strength(design: ProximalDesign) -> tuple[Diagnostic, bool]:
    """As `proxy_strength`, within each arm, for the estimators that fit a bridge in each."""
    fix = 'If the effect can be taken as constant, `estimator = "two_stage"` pools the arms.'
    statistics = []
    for arm in (design.a == 1, design.a == 0):
        w, z, c = design.w.scores[arm], design.z.scores[arm], design.c[arm]
        enough = arm.sum() >= MIN_ARM + c.shape[1] + z.shape[1]
        if not enough or not all(independent_columns(np.hstack([c, p]))[c.shape[1] :].all() for p in (w, z)):
            return ARM_STRENGTH(False, f"One arm is too small, or a proxy does not vary in it. {fix}"), False
        statistics.append(strength(w, z, with_intercept(c)).min())
    weakest = float(min(statistics))
    if weakest < MIN_ARM_F:
        message = f"In one arm the first-stage F is under {MIN_ARM_F}. {fix}"
        return ARM_STRENGTH(False, message, weakest), weakest > _NO_SIGNAL_F
    return ARM_STRENGTH(True, f"In both arms the first-stage F is at least {MIN_ARM_F}.", weakest), True


def overidentification(design: ProximalDesign, regressions: Regressions) -> Diagnostic:
    """Hansen's J, whose p-value is the finding's value."""
    model = regressions.models.get("two_stage")
    if model is None:
        return OVERIDENTIFICATION(None, "There is no two-stage estimate to test.")
    if len(model.q) == len(model.x):
        message = "Testing whether the proxies agree needs more Z than W. Add a stream to `z`."
        return OVERIDENTIFICATION(None, message)
    test = regressions.equations.hansen_j(model.x, model.q)
    agree = test.p_value >= OVERIDENTIFICATION_LEVEL
    w, z = np.hsplit(residuals(np.hstack([design.w.scores, design.z.scores]), design.exogenous), [len(design.w.names)])
    informative = sum(
        any(strength(one[:, None], other[:, None], np.empty((design.n, 0)))[0] >= MIN_FIRST_STAGE_F for one in w.T)
        for other in z.T
    )
    if agree and informative <= len(design.w.names):
        message = "The spare Z says too little about W to disagree with anything, so its agreement shows nothing."
        return OVERIDENTIFICATION(None, message, test.p_value)
    meaning = "agree on the effect" if agree else "give different effects, so at least one is not valid"
    message = f"The Z proxies {meaning} (Hansen's J = {test.statistic:.2f} on {test.df} df; the value is its p)."
    return OVERIDENTIFICATION(agree, message, test.p_value)


def bootstrap_failures(method: str, share: float) -> Diagnostic:
    message = f"{share:.1%} of the bootstrap replicates had no estimate and are left out of the interval."
    return BOOTSTRAP(share <= MAX_FAILED_REPLICATES, message, share, subject=method, method=method)
