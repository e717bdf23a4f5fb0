"""From a design to estimates, diagnostics and a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textpci_dist.proximal import diagnostics
from textpci_dist.proximal.design import Design
from textpci_dist.proximal.odds_ratio import OddsRatio, odds_ratios
from textpci_dist.proximal.regressions import ADJUSTMENTS, Regressions
from textpci_dist.results import Diagnostic, Estimate, Results
from textpci_dist.stats.mapping import Mapper, in_this_process
from textpci_dist.stats.resampling import draw_counts, percentile_interval, replicate_blocks
from textpci_dist.study.proximal import Estimation

PRIMARY = "two_stage"


@dataclass(frozen=True)
class Bootstrap:
    """Refits everything on one block of resamples of the patients."""

    regressions: Regressions
    ratios: Sequence[OddsRatio]
    seed: int

    def __call__(self, replicates: range) -> dict[str, np.ndarray]:
        counts = draw_counts(len(self.regressions.matrix), self.seed, replicates)
        return self.regressions.refit(counts) | {ratio.pair: ratio.refit(counts) for ratio in self.ratios}

    def draws(self, replicates: int, mapper: Mapper) -> dict[str, np.ndarray]:
        if not replicates:
            return {}
        blocks = mapper("Bootstrap", self, replicate_blocks(replicates))
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def analyse(design: Design, settings: Estimation, seed: int, mapper: Mapper = in_this_process) -> Results:
    strength, identified = diagnostics.proxy_strength(design)
    regressions = Regressions.of(design, identified=identified)
    fits = {method: regressions.fit(method) for method in regressions.methods}
    ratios = odds_ratios(design)
    fitted_ratios = [ratio for ratio in ratios if isinstance(ratio, OddsRatio)]
    draws = Bootstrap(regressions, fitted_ratios, seed).draws(settings.bootstraps, mapper)
    intervals = {method: percentile_interval(draws[method]) for method in fits if method in draws}

    checks = [
        ratio.diagnostic(draws.get(ratio.pair), settings.odds_ratio_bounds) if isinstance(ratio, OddsRatio) else ratio
        for ratio in ratios
    ]
    checks += [strength, diagnostics.overidentification(design, fits.get(PRIMARY))]
    if PRIMARY in intervals and intervals[PRIMARY].failed:
        checks.append(diagnostics.bootstrap_failures(intervals[PRIMARY].failed, settings.bootstraps))
    if design.redundant_covariates:
        message = f"Left out, being constant or implied by others: {', '.join(design.redundant_covariates)}."
        checks.append(Diagnostic("redundant_covariates", "not_evaluated", message))

    def estimate(method: str) -> Estimate:
        # The comparisons are known to be confounded, so no diagnostic can make them pass.
        verdict = diagnostics.verdict(checks) if method == PRIMARY else "unverified"
        row = Estimate(method, ADJUSTMENTS[method], design.estimand, design.n, verdict, method == PRIMARY)
        if method not in fits:
            return row
        effect = fits[method][0]
        low, high = (intervals[method].low, intervals[method].high) if intervals else effect.interval
        return replace(row, estimate=effect.value, se=effect.se, ci_low=low, ci_high=high, p_value=effect.p_value)

    return Results.of("proximal", map(estimate, ADJUSTMENTS), checks)
