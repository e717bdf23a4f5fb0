"""The authors' experiment: real proxies and a true label, with treatment and outcome simulated around them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist.errors import InputError
from textpci_dist.proximal.analysis import analyse
from textpci_dist.proximal.design import ProximalDesign
from textpci_dist.proximal.odds_ratio import OddsRatio, odds_ratios
from textpci_dist.results import Diagnostic, Results
from textpci_dist.stats.coverage import summarise_draws
from textpci_dist.stats.linear import standardised
from textpci_dist.stats.mapping import Mapper
from textpci_dist.study.proximal import Estimation, SemiSynthetic

COVARIATE_WEIGHT = 0.9


@dataclass(frozen=True)
class Experiment:
    """`design.y` holds the true label, and `drivers` the sum of the covariates that bear on treatment and outcome."""

    design: ProximalDesign
    drivers: np.ndarray
    estimation: Estimation
    settings: SemiSynthetic
    seed: int
    about_the_text: Sequence[Diagnostic]

    @classmethod
    def of(
        cls,
        truth: pl.Series,
        w: pl.DataFrame,
        z: pl.DataFrame,
        c: pl.DataFrame,
        estimation: Estimation,
        settings: SemiSynthetic,
        seed: int,
        about_the_text: Sequence[Diagnostic],
    ) -> Self:
        if set(truth) != {0, 1}:
            raise InputError(f"`semi_synthetic.truth` names '{settings.truth}', which must hold both 0 and 1.")
        order = np.lexsort([series.to_numpy() for series in (*z, *w, *c, truth)])
        c, drivers = c[order] if c.width else c, np.zeros(len(truth))
        for series in c:
            if not settings.drivers or series.name.split("=")[0] in settings.drivers:
                # As the authors do: indicators as they are, and other covariates standardised.
                x = series.to_numpy()
                drivers += x if np.isin(x, (0, 1)).all() else standardised(x)
        # Until each draw replaces it, the treatment is a stand-in that no covariate can determine.
        stand_in = pl.Series(np.random.default_rng(0).random(len(truth)) < 0.5)
        design = ProximalDesign.in_order(stand_in, truth[order], None, w[order], z[order], c)
        return cls(design, drivers, estimation, settings, seed, about_the_text)

    def __call__(self, mapper: Mapper) -> Results:
        """Each method's mean estimate and interval over the draws, its bias and coverage, and the proxies' accuracy."""
        first = self._draw(0, self.estimation)
        wald = self.estimation.model_copy(update={"bootstraps": 0})
        draws = pl.concat(self._draw(number, wald).estimates for number in range(self.settings.draws))
        # The heuristic reads neither treatment nor outcome, so it is the same in every draw.
        checks = Results.of("proximal", diagnostics=[*self._odds_ratios_given_truth(), *self._accuracies()]).diagnostics
        checks = pl.concat([first.diagnostics.filter(name="odds_ratio"), checks])
        return Results({"estimates": summarise_draws(draws, self.settings.effect), "diagnostics": checks})

    def _draw(self, number: int, estimation: Estimation) -> Results:
        rng, n = np.random.default_rng([self.seed, number]), self.design.n
        confounding = self.design.y + COVARIATE_WEIGHT * self.drivers
        a = (rng.random(n) < expit(confounding)).astype(float)
        y = self.settings.effect * a + confounding + rng.normal(size=n)
        return analyse(replace(self.design, a=a, y=y), estimation, self.seed, about_the_text=self.about_the_text)

    def _odds_ratios_given_truth(self) -> list[Diagnostic]:
        given = replace(self.design, c=np.column_stack([self.design.c, standardised(self.design.y[:, None])]))
        message = "The odds ratio of W and Z given the truth too, which is 1 for valid proxies."
        found = (
            ratio.diagnostic(None, (0, np.inf)) if isinstance(ratio, OddsRatio) else ratio
            for ratio in odds_ratios(given)
        )
        return [
            replace(ratio, name="odds_ratio_given_truth", verdict="not_evaluated", message=message) for ratio in found
        ]

    def _accuracies(self) -> list[Diagnostic]:
        from sklearn import metrics

        truth, checks = self.design.y, []
        for proxies in (self.design.w, self.design.z):
            for name, score, label in zip(proxies.names, proxies.scores.T, proxies.labels, strict=True):
                values = {"auc": metrics.roc_auc_score(truth, score)}
                if label is not None:
                    values["accuracy"] = metrics.accuracy_score(truth, label)
                    values["precision"] = metrics.precision_score(truth, label) if label.any() else None
                    values["recall"] = metrics.recall_score(truth, label)
                checks += [
                    Diagnostic(measure, "not_evaluated", "Against the true label.", value, subject=name)
                    for measure, value in values.items()
                ]
        return checks
