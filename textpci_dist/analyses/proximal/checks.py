"""The checks on a two-stage estimate."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from textpci_dist.analyses import comparability
from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.fit import ProximalFit
from textpci_dist.analyses.proximal.regressions import Specification
from textpci_dist.analyses.proximal.terms import ProxyTerms
from textpci_dist.checks import REDUNDANT_COVARIATES, SAMPLE_SIZE, Check, Diagnostic
from textpci_dist.stats.influence import INDEPENDENT, Clusters, Effect
from textpci_dist.stats.iv import Equations, first_stage_f
from textpci_dist.stats.linear import independent_columns, residuals, with_intercept
from textpci_dist.stats.logistic import fit_logistic
from textpci_dist.stats.moments import MeanOutcome

MIN_FIRST_STAGE_F = 10
# What each of two equal arms has when the whole cohort just passes.
MIN_ARM_F = 5
# For each of the two tests of validity, so that together they fail at most one valid study in twenty.
VALIDITY_LEVEL = 0.025
MAX_FAILED_REPLICATES = 0.025
MIN_ARM = 20
MIN_COUNT = 10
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
    of_proxies=True,
)
ARM_STRENGTH = Check(
    "arm_strength",
    "Proxy strength in each arm",
    "deciding",
    "The effect may differ between patients, so the proxies must agree among the treated and among the controls.",
    "Enlarge the smaller arm, or choose stronger proxies. Pool the arms only if you can argue that the effect is the "
    "same for everyone.",
    of_proxies=True,
)
OVERIDENTIFICATION = Check(
    "overidentification",
    "Agreement of proxies",
    "deciding",
    "Each Z gives its own estimate, and valid ones differ only by chance. It cannot see what all streams get wrong.",
    "Look for a stream that shares an author, a template or copied text with W, or that bears on the outcome "
    "directly. Replace it, and report that you did.",
    "Add another stream of notes to `z`, written by other people or at another time.",
    of_proxies=True,
)
W_AND_TREATMENT = Check(
    "w_and_treatment",
    "W and the treatment",
    "deciding",
    "Given the confounder, W must have no bearing on the treatment. It has one if the doctor acted on those notes.",
    "Move that stream from `w` to `z`, where it may bear on the treatment, and put another in `w`.",
    "It needs one W, and two Z that each predict it.",
    of_proxies=True,
)
BOOTSTRAP = Check(
    "bootstrap",
    "Bootstrap",
    "deciding",
    "The interval comes from resampling patients, and some resamples gave no estimate.",
    "A proxy or an arm rests on very few patients. Enlarge the cohort, or choose a commoner proxy.",
    of_proxies=True,
)
HELD_TERMS = Check(
    "held_terms",
    "Held terms",
    "informing",
    "A shortcut that is taken only with 120 or more covariate terms, which would take minutes to refit. The interval "
    "errs on the wide side.",
    of_proxies=True,
)
VARYING_ACCURACY = Check(
    "varying_accuracy",
    "Accuracy that varies",
    "informing",
    "Notes say more at some sites, or of some patients. One slope for all would leave bias.",
    of_proxies=True,
)
EACH_Z = Check(
    "each_z",
    "Interval without each Z",
    "informing",
    "So the interval holds even if one stream shares errors with W, which the test of agreement can miss.",
    of_proxies=True,
)


def strength(w: np.ndarray, z: np.ndarray, exogenous: np.ndarray, clusters: Clusters = INDEPENDENT) -> np.ndarray:
    """The robust first-stage F, unless the classical one shows it to be an illusion.

    When two rare, unrelated labels happen never to coincide, the robust variance collapses and its F is huge.
    """
    robust, classical = first_stage_f(w, z, exogenous, clusters)
    return np.where(classical < MIN_FIRST_STAGE_F, np.minimum(robust, classical), robust)


def support(design: ProximalDesign) -> Diagnostic:
    """Whether the arms are large and alike enough for any comparison."""
    treated = design.a == 1
    counts = [treated.sum(), (~treated).sum()]
    if design.cases is not None:
        counts += [design.cases.sum(), *([(~design.cases).sum()] if design.event is None else [])]
    if min(counts) < MIN_COUNT:
        return SAMPLE_SIZE(False, f"An arm has under {MIN_COUNT} patients, or the outcome under {MIN_COUNT} events.")
    return comparability.overlap(fit_logistic(treated, with_intercept(design.c)).logit, "the covariates")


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
    statistics = strength(design.w.scores, design.z.scores, design.exogenous, design.clusters)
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
        statistics.append(strength(w, z, with_intercept(c), design.clusters[arm]).min())
    weakest = float(min(statistics))
    if weakest < MIN_ARM_F:
        message = f"In one arm the first-stage F is under {MIN_ARM_F}. {fix}"
        return ARM_STRENGTH(False, message, weakest), weakest > _NO_SIGNAL_F
    return ARM_STRENGTH(True, f"In both arms the first-stage F is at least {MIN_ARM_F}.", weakest), True


def strong_z(design: ProximalDesign) -> list[int]:
    """The places of the Zs that on their own predict a W."""
    w, z = np.hsplit(residuals(np.hstack([design.w.scores, design.z.scores]), design.exogenous), [len(design.w.names)])
    nothing = np.empty((design.n, 0))
    return [
        place
        for place in range(z.shape[1])
        if any(strength(one[:, None], z[:, [place]], nothing, design.clusters)[0] >= MIN_FIRST_STAGE_F for one in w.T)
    ]


def spare_z(design: ProximalDesign, terms: ProxyTerms) -> list[int]:
    """The places of the Zs without which the others are still strong: overall, and for every term in each arm."""
    w, z, arms = design.w.scores, design.z.scores, (design.a == 1, design.a == 0)

    def is_spare(place: int) -> bool:
        overall = strength(w, np.delete(z, place, 1), design.exogenous, design.clusters)
        others = terms.z[:, terms.of_z != place]
        in_arms = (strength(terms.w[arm], others[arm], with_intercept(design.c[arm])) for arm in arms)
        return overall.min() >= MIN_FIRST_STAGE_F and all(one.min() >= MIN_ARM_F for one in in_arms)

    return list(filter(is_spare, range(z.shape[1]))) if z.shape[1] > w.shape[1] else []


def overidentification(design: ProximalDesign, fit: ProximalFit, strong: list[int]) -> Diagnostic:
    """Hansen's J, whose p-value is the finding's value."""
    if (model := fit.tested_model) is None:
        return OVERIDENTIFICATION(None, "There is no two-stage estimate to test.")
    if len(model.q) == len(model.x):
        message = "Testing whether the proxies agree needs more Z than W. Add a stream to `z`."
        return OVERIDENTIFICATION(None, message)
    equations, complete = fit.regressions.equations, _with_every_z(design, strong)
    if complete is not None and not complete.all():
        equations = Equations(replace(equations.outcome, weight=design.weight * complete), equations.v)
    test = equations.hansen_j(model.x, model.q, design.clusters)
    agree = test.p_value >= VALIDITY_LEVEL
    if agree and len(strong) <= len(design.w.names):
        message = "The spare Z says too little about W to disagree with anything, so its agreement shows nothing."
        return OVERIDENTIFICATION(None, message, test.p_value)
    meaning = "agree on the effect" if agree else "give different effects, so at least one is not valid"
    message = f"The Z proxies {meaning} (Hansen's J = {test.statistic:.2f} on {test.df} df; the value is its p)."
    return OVERIDENTIFICATION(agree, message, test.p_value)


def w_and_treatment(design: ProximalDesign, fit: ProximalFit, strong: list[int]) -> Diagnostic:
    """The treatment's "effect" on W, with each Z in turn as the proxy and the others as its instruments.

    The test is one-sided, in the direction of W's own association with the treatment: a doctor who reads a Z, which
    is allowed, moves it the other way.
    """
    model, complete = fit.tested_model, _with_every_z(design, strong)
    if model is None or len(design.w.names) > 1 or len(strong) < 2 or complete is None:
        return W_AND_TREATMENT(None, "The proxies do not allow this test.")
    outcome, of_z = MeanOutcome(design.w.scores[:, 0], design.weight * complete), fit.regressions.of_z
    on_w = replace(fit.regressions, equations=Equations(outcome, fit.regressions.equations.v))
    exogenous = [column for column in model.x if column in model.q and column not in model.modifiers]
    # The products of Z with the treatment come last, and have no part here.
    terms = [column for column in model.q if column in of_z]
    terms = [column for column in terms[: len(terms) // 2 if model.modifiers else None] if of_z[column] in strong]
    effects = []
    for place in strong:
        own, others = ([column for column in terms if (of_z[column] == place) == is_own] for is_own in (True, False))
        effects.append(on_w.effect(Specification(exogenous + own, exogenous + others)))
    direction = np.sign(on_w.effect(Specification(exogenous, exogenous)).value)
    value, influence = np.mean([one.value for one in effects]), np.mean([one.influence for one in effects], axis=0)
    mean = Effect(float(direction * value), influence, design.clusters).coefficient
    p_value = float(stdtr(mean.df, -mean.value / max(mean.se, 1e-12)))
    passed = p_value >= VALIDITY_LEVEL
    meaning = "no more than the confounder explains" if passed else "more than the confounder explains"
    return W_AND_TREATMENT(passed, f"{design.w.names[0]} goes with the treatment {meaning} (the value is p).", p_value)


def _with_every_z(design: ProximalDesign, places: list[int]) -> np.ndarray | None:
    """The patients to test on, if each arm has enough. A filled-in Z can fail a test that the real one passes."""
    complete = np.asarray(design.z.recorded[:, places].all(axis=1))
    fewest = min(np.sum(complete & (design.a == arm)) for arm in (0, 1))
    return complete if fewest >= MIN_ARM + design.c.shape[1] else None


def bootstrap_failures(method: str, share: float) -> Diagnostic:
    message = f"{share:.1%} of the bootstrap replicates had no estimate and are left out of the interval."
    return BOOTSTRAP(share <= MAX_FAILED_REPLICATES, message, share, subject=method, method=method)
