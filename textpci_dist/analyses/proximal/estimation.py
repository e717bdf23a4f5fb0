"""From a sample to the proximal estimates, their comparisons and their checks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from textpci_dist.analyses import comparability
from textpci_dist.analyses.proximal import checks, missing, sensitivity
from textpci_dist.analyses.proximal.bootstrap import Draws, bootstrap, plan_refits
from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.estimator import ProximalEstimator
from textpci_dist.analyses.proximal.fit import ProximalFit
from textpci_dist.analyses.proximal.odds_ratio import OddsRatio, odds_ratios
from textpci_dist.analyses.proximal.settings import EstimatorSettings
from textpci_dist.analyses.proximal.terms import ProxyTerms
from textpci_dist.analyses.sensitivity import sensitivity_curve
from textpci_dist.checks import Diagnostic
from textpci_dist.estimation.findings import Answer, Findings, answers_of
from textpci_dist.sample import Sample
from textpci_dist.stats.censoring import default_horizon, uncensored_risk
from textpci_dist.stats.mapping import Mapper, in_this_process
from textpci_dist.stats.resampling import percentile_interval

WITH_PROXIES = "covariates+proxies"
COMPARISONS = {"backdoor": "covariates", "backdoor_proxy": "covariates+w", "naive": "none"}


def estimate(sample: Sample, settings: EstimatorSettings, seed: int, mapper: Mapper) -> Findings:
    findings = analyse(ProximalDesign.of(sample), settings, seed, mapper)
    scores = sample.w.hstack(sample.z)
    return replace(findings, scores=scores, adjusted=sample.note_counts)


def analyse(
    everyone: ProximalDesign, settings: EstimatorSettings, seed: int, mapper: Mapper = in_this_process
) -> Findings:
    """Return the findings on one design. For survival the primary scale is the risk, unless the settings say not."""
    on_follow_up: list[Diagnostic] = []
    hazards, private = None, {}
    if everyone.event is not None and settings.survival == "risk_difference":
        hazards, (everyone, on_follow_up) = everyone, _as_risk(everyone, everyone.event)
        private["uncensored_risk"] = everyone.y
    design, on_who_left = _with_proxies(everyone)
    on_strength, identified, terms = _strength(design, settings)
    spare_z = checks.spare_z(design, terms) if terms and settings.interval == "each_z" else []
    fit = ProximalFit.of(design, settings, seed, terms, identified=identified, spare_z=spare_z)
    draws, on_validity = _test_and_resample(design, fit, settings, seed, mapper)
    on_the_design = filter(None, (check(design) for check in checks.ON_THE_DESIGN))
    diagnostics = [*on_strength, *on_validity, *on_the_design, *on_follow_up, *on_who_left]
    diagnostics.append(sensitivity.weak_proxy_interval(design, fit.regressions))

    answers, tables, scales = list(_answers(design, fit, settings, draws)), {}, [(everyone, settings)]
    if fit.without_proxies and (interval := answers[0].interval):
        curve = sensitivity_curve([fit.effects[name] for name in fit.variants], fit.without_proxies)
        diagnostics += [sensitivity.tipping_point(curve), sensitivity.dependence_band(curve, *interval)]
        tables["sensitivity"] = curve
    diagnostics += _choices(design, terms, fit)
    arms = answers_of({**fit.arms}, settings.estimator, WITH_PROXIES, design.n)
    private["weight"] = np.full(everyone.n, np.nan)
    private["weight"][everyone.w.recorded.all(axis=1)] = design.weight
    if hazards:
        plain = settings.model_copy(update={"estimator": "bridge" if terms else "two_stage"})
        design, _ = _with_proxies(hazards)
        fit = ProximalFit.of(design, plain, seed, terms, identified=identified, spare_z=spare_z)
        answers += _answers(design, fit, plain, {})
        scales.append((hazards, plain))
    return Findings(
        [*answers, *arms],
        ProximalEstimator(scales, seed),
        diagnostics,
        private=pl.DataFrame(private, nan_to_null=True)[everyone.places],
        tables=tables,
        reviewed_adjustment="covariates+review",
        has_proxies=True,
    )


def _as_risk(design: ProximalDesign, event: np.ndarray) -> tuple[ProximalDesign, list[Diagnostic]]:
    treated, time = design.a == 1, design.y
    horizon = design.horizon or default_horizon(time, event | design.competing, treated)
    predictors = np.hstack([design.c, design.w.scores, design.z.scores])
    risk = uncensored_risk(time, event, design.competing, treated, predictors, horizon)
    on_follow_up = comparability.at_the_horizon(time, event, design.competing, treated, horizon)
    return replace(design, y=risk, event=None, cases=event & (time <= horizon)), list(on_follow_up)


def _with_proxies(everyone: ProximalDesign) -> tuple[ProximalDesign, list[Diagnostic]]:
    design, found = missing.with_w(everyone)
    return missing.with_z_filled(design), [*found, *missing.missing_z(design)]


def _strength(design: ProximalDesign, settings: EstimatorSettings) -> tuple[list[Diagnostic], bool, ProxyTerms | None]:
    """The findings; whether a two-stage estimate exists; and a bridge's terms, if one is wanted and can be fitted."""
    pooled, identified = checks.proxy_strength(design)
    if not identified or settings.estimator == "two_stage":
        return [pooled], identified, None
    in_each_arm, estimable = checks.arm_strength(design)
    terms = ProxyTerms.of(design, varying_accuracy=settings.varying_accuracy) if estimable else None
    return [pooled, replace(in_each_arm, method=settings.estimator)], identified, terms


def _test_and_resample(
    design: ProximalDesign, fit: ProximalFit, settings: EstimatorSettings, seed: int, mapper: Mapper
) -> tuple[Draws, list[Diagnostic]]:
    ratios, strong = odds_ratios(design), checks.strong_z(design)
    refits = plan_refits(fit) if settings.bootstraps else []
    draws = bootstrap(
        fit, refits, [one for one in ratios if isinstance(one, OddsRatio)], settings.bootstraps, seed, mapper
    )
    agreement = checks.overidentification(design, fit, strong)
    found = [agreement, checks.w_and_treatment(design, fit, strong)]
    for ratio in ratios:
        if isinstance(ratio, OddsRatio):
            ratio = ratio.diagnostic(draws.get(ratio.pair), settings.odds_ratio_bounds)
        # Accurate proxies exceed the heuristic's bounds too, so it gives way to a test that they agree.
        found.append(
            replace(ratio, check=replace(ratio.check, role="advisory")) if agreement.verdict == "pass" else ratio
        )
    for method in dict.fromkeys([settings.estimator, "two_stage"]):
        if method in draws and (share := float(np.isnan(draws[method]).mean())):
            found.append(checks.bootstrap_failures(method, share))
    if any(refit.held for refit in refits):
        message = "The resamples refitted the treatment and proxy terms, and held those of the covariates fixed."
        found.append(checks.HELD_TERMS(None, message))
    return draws, found


def _choices(design: ProximalDesign, terms: ProxyTerms | None, fit: ProximalFit) -> Iterator[Diagnostic]:
    if terms and len(terms.varying):
        names = ", ".join(design.covariates[place] for place in terms.varying)
        yield checks.VARYING_ACCURACY(None, f"The proxies' accuracy was allowed to vary with {names}.")
    if len(fit.variants) > 1:
        yield checks.EACH_Z(None, "The interval also spans those that leave out each Z in turn.")


def _answers(design: ProximalDesign, fit: ProximalFit, settings: EstimatorSettings, draws: Draws) -> Iterator[Answer]:
    """Yield each method's answer. The primary one's interval spans those that leave out each Z in turn."""
    proximal: Mapping[str, str] = dict.fromkeys([settings.estimator, "two_stage"], WITH_PROXIES)
    for method, adjustment in {**proximal, **COMPARISONS}.items():
        answer = Answer(method, adjustment, design.estimand, design.n, effect := fit.effects.get(method))
        if effect is None or not effect.coefficient.se > 0:
            yield answer
            continue
        names = fit.variants if method == settings.estimator else [method]
        variants = [fit.effects[name].coefficient for name in names]
        percentiles = [percentile_interval(draws[name], design.clusters) for name in names if draws]
        lows, highs = zip(
            *[(one.low, one.high) for one in percentiles] or [one.interval for one in variants], strict=True
        )
        agree_in_sign = len({one.value > 0 for one in variants}) == 1
        p_value = max(one.p_value or 0 for one in variants) if agree_in_sign else 1.0
        yield replace(answer, interval=(min(lows), max(highs)), p_value=p_value)
