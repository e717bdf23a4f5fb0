"""From a design to estimates, diagnostics and a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from textpci_dist.analyses import comparability
from textpci_dist.analyses.proximal import checks, missing, sensitivity
from textpci_dist.analyses.proximal.accuracy import against_the_review
from textpci_dist.analyses.proximal.bootstrap import Draws, bootstrap, plan_refits
from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.fit import ProximalFit
from textpci_dist.analyses.proximal.odds_ratio import OddsRatio, odds_ratios
from textpci_dist.analyses.proximal.reviewed import review_checks, reviewed_effect
from textpci_dist.analyses.proximal.settings import EstimatorSettings
from textpci_dist.analyses.proximal.terms import ProxyTerms
from textpci_dist.analyses.review import is_large_enough
from textpci_dist.analyses.sensitivity import sensitivity_curve
from textpci_dist.checks import REVIEWED, Diagnostic, verdict
from textpci_dist.results import Estimate, Results
from textpci_dist.sample import Sample
from textpci_dist.stats.censoring import default_horizon, uncensor
from textpci_dist.stats.mapping import Mapper, in_this_process
from textpci_dist.stats.resampling import percentile_interval

COMPARISONS = {"backdoor": "covariates", "backdoor_proxy": "covariates+w", "naive": "none"}


def estimate(sample: Sample, settings: EstimatorSettings, seed: int, mapper: Mapper) -> Results:
    return analyse(ProximalDesign.of(sample), settings, seed, mapper, sample.checks)


def analyse(
    everyone: ProximalDesign,
    settings: EstimatorSettings,
    seed: int,
    mapper: Mapper = in_this_process,
    about_the_text: Sequence[Diagnostic] = (),
) -> Results:
    """The primary scale is the risk for survival, unless the settings ask for the hazard."""
    found, hazards = [*comparability.enough_clusters(everyone.clusters), *about_the_text], None
    # On the outcome as observed, which is what someone who picked the charts would have seen.
    on_the_review = review_checks(everyone, everyone.review) if everyone.review else []
    if everyone.event is not None and settings.survival == "risk_difference":
        hazards, (everyone, follow_up) = everyone, _as_risk(everyone, everyone.event)
        found.append(follow_up)
    design, on_who_left = _with_proxies(everyone)
    on_strength, identified, terms = _strength(design, settings)
    spare_z = checks.spare_z(design, terms) if terms and settings.interval == "each_z" else []
    fit = ProximalFit.of(design, settings, seed, terms, identified=identified, spare_z=spare_z)
    draws, on_validity = _test_and_resample(design, fit, settings, seed, mapper)
    on_the_design = filter(None, (check(design) for check in checks.ON_THE_DESIGN))
    found = [*on_the_review, *on_strength, *on_validity, *on_the_design, *found, *on_who_left]

    estimates = [*_reviewed(everyone, settings, seed, found), *_rows(design, fit, settings, draws, found)]
    tables, uncorrected = {}, estimates[bool(everyone.review)]
    found.append(sensitivity.weak_proxy_interval(design, fit.regressions))
    if fit.without_proxies and uncorrected.ci_low is not None and uncorrected.ci_high is not None:
        tables["sensitivity"] = curve = sensitivity_curve(
            [fit.effects[name] for name in fit.variants], fit.without_proxies
        )
        found += [
            sensitivity.tipping_point(curve),
            sensitivity.dependence_band(curve, uncorrected.ci_low, uncorrected.ci_high),
        ]
    found += [*_choices(design, terms, fit), *(against_the_review(everyone) if everyone.review else ())]
    if hazards:
        plain = settings.model_copy(update={"estimator": "bridge" if terms else "two_stage"})
        design, _ = _with_proxies(hazards)
        fit = ProximalFit.of(design, plain, seed, terms, identified=identified, spare_z=spare_z)
        found_for_all = [one for one in found if one.estimand is None]
        estimates += [*_reviewed(hazards, plain, seed, found_for_all), *_rows(design, fit, plain, {}, found_for_all)]
    return Results.of([replace(estimates[0], primary=True), *estimates[1:]], found, (), **tables)


def _as_risk(design: ProximalDesign, event: np.ndarray) -> tuple[ProximalDesign, Diagnostic]:
    treated = design.a == 1
    horizon = design.horizon or default_horizon(design.y, treated)
    outcomes = uncensor(
        design.y, event, design.competing, treated, np.hstack([design.c, design.w.scores, design.z.scores]), horizon
    )
    follow_up = replace(comparability.follow_up(outcomes, horizon), estimand="risk_difference")
    return replace(design, y=outcomes.risk, event=None, cases=event & (design.y <= horizon)), follow_up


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
    if design.c.size and any(refit.held for refit in refits):
        message = "The resamples refitted the treatment and proxy terms, and held those of the covariates fixed."
        found.append(checks.HELD_TERMS(None, message))
    return draws, found


def _choices(design: ProximalDesign, terms: ProxyTerms | None, fit: ProximalFit) -> Iterator[Diagnostic]:
    if terms and len(terms.varying):
        names = ", ".join(design.covariates[place] for place in terms.varying)
        yield checks.VARYING_ACCURACY(None, f"The proxies' accuracy was allowed to vary with {names}.")
    if len(fit.variants) > 1:
        yield checks.EACH_Z(None, "The interval also spans those that leave out each Z in turn.")


def _reviewed(
    everyone: ProximalDesign, settings: EstimatorSettings, seed: int, found: Sequence[Diagnostic]
) -> Iterator[Estimate]:
    if everyone.review:
        own = [one for one in found if one.method in (None, REVIEWED)]
        row = Estimate(REVIEWED, "covariates+review", everyone.estimand, everyone.n, verdict(own, reviewed=True))
        effect = reviewed_effect(everyone, everyone.review, settings, seed) if is_large_enough(own) else None
        yield row.with_effect(effect.coefficient if effect else None)


def _rows(
    design: ProximalDesign, fit: ProximalFit, settings: EstimatorSettings, draws: Draws, found: Sequence[Diagnostic]
) -> Iterator[Estimate]:
    proximal: Mapping[str, str] = dict.fromkeys([settings.estimator, "two_stage"], "covariates+proxies")
    for method, adjustment in {**proximal, **COMPARISONS}.items():
        own = [one for one in found if one.method in (None, method) and method in proximal]
        row = Estimate(method, adjustment, design.estimand, design.n, verdict(own))
        effect = fit.effects.get(method)
        row = row.with_effect(effect.coefficient if effect else None)
        if row.estimate is None:
            yield row
            continue
        names = fit.variants if method == settings.estimator else [method]
        variants = [fit.effects[name].coefficient for name in names]
        percentiles = [percentile_interval(draws[name], design.clusters) for name in names if draws]
        lows, highs = zip(
            *[(one.low, one.high) for one in percentiles] or [one.interval for one in variants], strict=True
        )
        agree_in_sign = len({one.value > 0 for one in variants}) == 1
        p_value = max(one.p_value or 0 for one in variants) if agree_in_sign else 1.0
        yield replace(row, ci_low=min(lows), ci_high=max(highs), p_value=p_value)
