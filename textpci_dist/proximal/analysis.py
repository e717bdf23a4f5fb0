"""From a design to estimates, diagnostics and a verdict."""

from collections.abc import Sequence
from dataclasses import replace

from textpci_dist.proximal import diagnostics, sensitivity
from textpci_dist.proximal.bootstrap import bootstrap, plan_refits
from textpci_dist.proximal.design import ProximalDesign
from textpci_dist.proximal.doubly_robust import doubly_robust
from textpci_dist.proximal.effect import Effect
from textpci_dist.proximal.odds_ratio import OddsRatio, odds_ratios
from textpci_dist.proximal.regressions import Regressions
from textpci_dist.results import Diagnostic, Estimate, Results
from textpci_dist.stats.mapping import Mapper, in_this_process
from textpci_dist.stats.resampling import percentile_interval
from textpci_dist.study.proximal import Estimation

COMPARISONS = {"backdoor": "covariates", "backdoor_proxy": "covariates+w", "naive": "none"}


def analyse(
    design: ProximalDesign,
    settings: Estimation,
    seed: int,
    mapper: Mapper = in_this_process,
    about_the_text: Sequence[Diagnostic] = (),
) -> Results:
    primary = settings.estimator
    strength, identified = diagnostics.proxy_strength(design)
    checks, estimable = [strength], identified
    if identified and primary != "two_stage":
        in_each_arm, estimable = diagnostics.arm_strength(design)
        checks.append(in_each_arm)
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

    checks.append(diagnostics.overidentification(design, regressions))
    for ratio in ratios:
        if isinstance(ratio, OddsRatio):
            ratio = ratio.diagnostic(draws.get(ratio.pair), settings.odds_ratio_bounds)
        checks.append(ratio)
    proximal = dict.fromkeys([primary, "two_stage"], "covariates+proxies")
    for method in proximal:
        if method in intervals and intervals[method].failed:
            checks.append(diagnostics.bootstrap_failures(method, intervals[method].failed / settings.bootstraps))
    checks += [
        *diagnostics.support(design),
        *about_the_text,
        sensitivity.weak_proxy_interval(design, regressions),
        *map(sensitivity.tipping_point, tables.values()),
    ]
    if design.c.size and any(refit.drift is not None for refit in refits):
        message = "The resamples refitted the treatment and proxy terms, and held those of the covariates fixed."
        checks.append(Diagnostic("held_terms", "not_evaluated", message))
    if design.redundant_covariates:
        message = f"Left out, being constant or implied by others: {', '.join(design.redundant_covariates)}."
        checks.append(Diagnostic("redundant_covariates", "not_evaluated", message))

    def estimate(method: str, adjustment: str) -> Estimate:
        # The comparisons are known to be confounded, so no diagnostic can make them pass.
        verdict = diagnostics.verdict(checks, method) if method in proximal else "unverified"
        row = Estimate(method, adjustment, design.estimand, design.n, verdict, method == primary)
        if method not in effects:
            return row
        effect = effects[method].coefficient
        low, high = (intervals[method].low, intervals[method].high) if intervals else effect.interval
        return replace(row, estimate=effect.value, se=effect.se, ci_low=low, ci_high=high, p_value=effect.p_value)

    return Results.of("proximal", [estimate(*row) for row in (proximal | COMPARISONS).items()], checks, (), **tables)
