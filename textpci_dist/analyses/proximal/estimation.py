"""From a design to estimates, diagnostics and a verdict."""

from collections.abc import Sequence
from dataclasses import replace

from textpci_dist.analyses.proximal import checks, sensitivity
from textpci_dist.analyses.proximal.bootstrap import bootstrap, plan_refits
from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.doubly_robust import doubly_robust
from textpci_dist.analyses.proximal.effect import Effect
from textpci_dist.analyses.proximal.odds_ratio import OddsRatio, odds_ratios
from textpci_dist.analyses.proximal.regressions import Regressions
from textpci_dist.analyses.proximal.settings import EstimatorSettings
from textpci_dist.checks import Diagnostic, verdict
from textpci_dist.results import Estimate, Results
from textpci_dist.sample import Sample
from textpci_dist.stats.mapping import Mapper, in_this_process
from textpci_dist.stats.resampling import percentile_interval

COMPARISONS = {"backdoor": "covariates", "backdoor_proxy": "covariates+w", "naive": "none"}


def estimate(sample: Sample, settings: EstimatorSettings, seed: int, mapper: Mapper) -> Results:
    return analyse(ProximalDesign.of(sample), settings, seed, mapper, sample.checks)


def analyse(
    design: ProximalDesign,
    settings: EstimatorSettings,
    seed: int,
    mapper: Mapper = in_this_process,
    about_the_text: Sequence[Diagnostic] = (),
) -> Results:
    primary = settings.estimator
    strength, identified = checks.proxy_strength(design)
    found, estimable = [strength], identified
    if identified and primary != "two_stage":
        in_each_arm, estimable = checks.arm_strength(design)
        found.append(replace(in_each_arm, method=primary))
    regressions = Regressions.of(design, identified=identified, bridge=estimable and primary == "bridge")
    effects = {method: regressions.effect(model) for method, model in regressions.models.items()}
    cross_fitted: dict[str, Effect] = {}
    tables = {}
    if estimable:
        if primary == "doubly_robust":
            effects[primary], without_proxies = doubly_robust(design, settings.learner, seed)
            cross_fitted[primary] = effects[primary]
        else:
            without_proxies = regressions.effect(regressions.models[primary].without_proxies())
        tables["sensitivity"] = sensitivity.sensitivity_curve(effects[primary], without_proxies)

    ratios = odds_ratios(design)
    fitted_ratios = [ratio for ratio in ratios if isinstance(ratio, OddsRatio)]
    refits = plan_refits(regressions) if settings.bootstraps else []
    draws = bootstrap(refits, cross_fitted, fitted_ratios, settings.bootstraps, seed, mapper)
    intervals = {method: percentile_interval(draws[method]) for method in effects if method in draws}

    found.append(agreement := checks.overidentification(design, regressions))
    for ratio in ratios:
        if isinstance(ratio, OddsRatio):
            ratio = ratio.diagnostic(draws.get(ratio.pair), settings.odds_ratio_bounds)
        # Accurate proxies exceed the heuristic's bounds too, so it gives way to a test that they agree.
        found.append(
            replace(ratio, check=replace(ratio.check, role="advisory")) if agreement.verdict == "pass" else ratio
        )
    proximal = dict.fromkeys([primary, "two_stage"], "covariates+proxies")
    for method in proximal:
        if method in intervals and intervals[method].failed:
            found.append(checks.bootstrap_failures(method, intervals[method].failed / settings.bootstraps))
    found += [
        *filter(None, (check(design) for check in checks.ON_THE_DESIGN)),
        *about_the_text,
        sensitivity.weak_proxy_interval(design, regressions),
        *map(sensitivity.tipping_point, tables.values()),
    ]
    if design.c.size and any(refit.drift is not None for refit in refits):
        message = "The resamples refitted the treatment and proxy terms, and held those of the covariates fixed."
        found.append(checks.HELD_TERMS(None, message))

    def row_of(method: str, adjustment: str) -> Estimate:
        # The comparisons are known to be confounded, so no check can make them pass.
        own = [check for check in found if check.method in (None, method) and method in proximal]
        row = Estimate(method, adjustment, design.estimand, design.n, verdict(own), method == primary)
        if method not in effects:
            return row
        effect = effects[method].coefficient
        low, high = (intervals[method].low, intervals[method].high) if intervals else effect.interval
        return replace(row, estimate=effect.value, se=effect.se, ci_low=low, ci_high=high, p_value=effect.p_value)

    return Results.of([row_of(*names) for names in (proximal | COMPARISONS).items()], found, (), **tables)
