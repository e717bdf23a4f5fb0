"""The falsification heuristic of Chen, Bhattacharya and Keith: the odds ratio of W and Z given covariates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.checks import Check, Diagnostic
from textpci_dist.stats.influence import Clusters, Effect
from textpci_dist.stats.linear import independent_columns, with_intercept
from textpci_dist.stats.logistic import LogisticFit, fit_logistic, refit_logistic
from textpci_dist.stats.resampling import percentile_interval
from textpci_dist.stats.wald import Coefficient

# No finite odds ratio in a cohort of a million is this far from 1; a fit beyond it is running off.
_SEPARATED_LOG_ODDS = 12
_SEPARATED_SE = 50
_Z = 1
ODDS_RATIO = Check(
    "odds_ratio",
    "Odds ratio of W and Z",
    "deciding",
    "A rule of thumb: labels that agree too well may share more than the confounder. Accurate proxies exceed it too, "
    "so it counts only where the agreement of proxies cannot be tested.",
    "If the agreement of proxies passed, nothing. Otherwise add another stream to `z`, so that it can be tested, "
    "or review a sample of charts.",
    of_proxies=True,
)


@dataclass(frozen=True)
class OddsRatio:
    """The logistic fit of one W's label on one Z's label and the covariates, in the `rows` that have both."""

    pair: str
    rows: np.ndarray
    clusters: Clusters
    w: np.ndarray
    x: np.ndarray
    fit: LogisticFit

    def refit(self, counts: np.ndarray) -> np.ndarray:
        log_odds = refit_logistic(self.w, self.x, counts if self.rows.all() else counts[:, self.rows], self.fit)[:, _Z]
        return np.where(np.abs(log_odds) > _SEPARATED_LOG_ODDS, np.copysign(np.inf, log_odds), log_odds)

    @property
    def _coefficient(self) -> Coefficient:
        if self.clusters.ids is None:
            return self.fit[_Z]
        influence = (self.w - expit(self.fit.logit)) * (self.x @ self.fit.covariance[_Z])
        return Effect(self.fit[_Z].value, influence, self.clusters).coefficient

    def diagnostic(self, draws: np.ndarray | None, bounds: tuple[float, float]) -> Diagnostic:
        if draws is None:
            low, high = np.exp(self._coefficient.interval)
        else:
            interval = percentile_interval(draws, self.clusters)
            low, high = np.exp([interval.low, interval.high])
        passed = bounds[0] < low and high < bounds[1]
        if passed:
            meaning = "lies within"
        elif high >= bounds[1]:
            meaning = "reaches above"
        else:
            meaning = "reaches below"
        message = f"The interval {meaning} the bounds {bounds[0]:g} and {bounds[1]:g}."
        if high >= bounds[1]:
            message += " The proxies are either very accurate or share more than the confounder."
        elif not passed:
            message += " The labels may say little about the confounder."
        value = float(np.exp(self.fit[_Z].value))
        return ODDS_RATIO(passed, message, value, float(low), float(high), subject=self.pair)


def odds_ratios(design: ProximalDesign) -> list[OddsRatio | Diagnostic]:
    """For each Z and the W that it is most like, their fit, or the finding that there can be none."""
    # On a scale of 0 to 1, no covariate turns a bounded Newton step into a huge change in the odds.
    covariates, w, z = design.c / np.ptp(design.c, axis=0), design.w, design.z
    partners = np.abs(z.scores.T @ w.scores).argmax(axis=1)
    return [
        _fit(f"{w.names[partner]} and {name}", w.labels[partner], label, covariates, design.clusters)
        for name, label, partner in zip(z.names, z.labels, partners, strict=True)
    ]


def _fit(
    pair: str, w: np.ndarray | None, z: np.ndarray | None, c: np.ndarray, clusters: Clusters
) -> OddsRatio | Diagnostic:
    if w is None or z is None:
        return ODDS_RATIO(None, "The heuristic needs labels or probabilities, not measurements.", subject=pair)
    rows = ~np.isnan(w + z)
    w, z, c = w[rows], z[rows], c[rows]
    if len(np.unique(w)) < 2 or not independent_columns(np.column_stack([c, z]))[-1]:
        return ODDS_RATIO(None, "One proxy's yes-or-no label does not vary, given the covariates.", subject=pair)
    x = with_intercept(z, c)
    fit = fit_logistic(w, x)
    if abs(fit[_Z].value) > _SEPARATED_LOG_ODDS or fit[_Z].se > _SEPARATED_SE:
        how = "identical" if (w == z).all() else "separated: one, with the covariates, settles the other"
        value = np.inf if fit[_Z].value > 0 else 0.0
        return ODDS_RATIO(False, f"The two labels are {how}.", value, subject=pair)
    return OddsRatio(pair, rows, clusters[rows], w, x, fit)
