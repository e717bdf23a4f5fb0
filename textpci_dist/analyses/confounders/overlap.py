"""Discovery's estimator: the two arms compared on every scale, under one set of overlap weights."""

from dataclasses import dataclass

import numpy as np

from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.estimation.findings import Effects
from textpci_dist.stats.cox import CoxFit, fit_cox
from textpci_dist.stats.influence import INDEPENDENT, Clusters, Effect
from textpci_dist.stats.kaplan_meier import Incidence
from textpci_dist.stats.overlap import OverlapWeights

METHOD = "overlap"


@dataclass(frozen=True)
class WeightedArms:
    """Some `rows` of the design, with the weights that balance their arms.

    `credited` is the number of confounders whose exact balance narrows the intervals; None for all.
    """

    design: DiscoveryDesign
    rows: np.ndarray
    overlap: OverlapWeights
    clusters: Clusters
    credited: int | None = None

    @property
    def cox(self) -> CoxFit:
        """The weighted Cox model of the arm alone."""
        time, event, treated = self.design.time[self.rows], self.design.event[self.rows], self.overlap.treated
        return fit_cox(time, event, treated[:, None], self.overlap.weights, self.clusters)

    @property
    def incidence(self) -> list[Incidence]:
        """The curve of the treated, and that of the controls."""
        outcomes = [values[self.rows] for values in (self.design.time, self.design.event, self.design.competing)]
        return [Incidence.of(*(values[arm] for values in (*outcomes, self.overlap.weights))) for arm in self._arms]

    def effects(self, horizon: float) -> Effects:
        if self.design.amount is None:
            curves = self.incidence
            treated, control = self._among_all([curve.risk(horizon) for curve in curves])
            time_treated, time_control = self._among_all([curve.restricted_mean(horizon) for curve in curves])
            effects = {
                "hazard_ratio": self.cox.effect(0),
                "risk_difference": treated - control,
                "rmst_difference": time_treated - time_control,
            }
        else:
            y, weights = self.design.amount[self.rows], self.overlap.weights
            treated, control = self._among_all([Effect.mean_of(y[arm], weights[arm]) for arm in self._arms])
            effects = {f"{self.design.scale}_difference": treated - control}
        effects |= {f"{self.design.scale}_treated": treated, f"{self.design.scale}_control": control}
        return {
            name: effect and self.overlap.allowing_for_the_fit(effect, self.credited)
            for name, effect in effects.items()
        }

    @property
    def _arms(self) -> list[np.ndarray]:
        return [self.overlap.treated, ~self.overlap.treated]

    def _among_all(self, within_arms: list[Effect]) -> list[Effect]:
        """Give each arm's estimate an influence of 0 in the other arm."""
        return [
            Effect(effect.value, np.bincount(np.flatnonzero(arm), effect.influence, len(arm)), self.clusters)
            for effect, arm in zip(within_arms, self._arms, strict=True)
        ]


@dataclass(frozen=True)
class OverlapEstimator:
    """It adjusts for the design's columns under the mask `columns`, and takes risks at `horizon`."""

    design: DiscoveryDesign
    columns: np.ndarray
    horizon: float

    def everyone(self) -> WeightedArms:
        """Only the covariates, which come first, narrow these intervals.

        The terms were chosen on the same patients, and what a Lasso misses leaves an error that no variance holds.
        Giving no credit for their balance leaves some room for it.
        """
        design = self.design
        overlap = OverlapWeights.fit(design.dense(self.columns), design.treated, np.ones(design.n))
        return WeightedArms(
            design, np.arange(design.n), overlap, design.clusters, int((self.columns & design.structured).sum())
        )

    def fit(self, rows: np.ndarray, weights: np.ndarray, labels: np.ndarray | None) -> Effects:
        places = self.design.places[rows]
        x = self.design.dense(self.columns)[places]
        overlap = OverlapWeights.fit(
            x if labels is None else np.hstack([x, labels]), self.design.treated[places], weights
        )
        return WeightedArms(self.design, places, overlap, INDEPENDENT).effects(self.horizon)
