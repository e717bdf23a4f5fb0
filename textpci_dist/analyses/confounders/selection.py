"""Choosing the terms that predict the treatment, and those that predict survival."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.stats.lasso import CrossValidation, Lasso
from textpci_dist.stats.mapping import Mapper
from textpci_dist.stats.resampling import stratified_folds

TREATMENT_FOLDS, OUTCOME_FOLDS = 5, 10
# The intersection names terms, so it asks for more than a bare majority, which lets noise in on some seeds.
STABLE_SHARE, MAJORITY = 0.75, 0.5
MODELS = ("treatment", "outcome")


@dataclass(frozen=True)
class Selection:
    """For each model, the share of repeats that chose each column: under the intersection's rule and the union's."""

    frequency: dict[str, np.ndarray]
    union_frequency: dict[str, np.ndarray]
    forced: np.ndarray

    @property
    def intersection(self) -> np.ndarray:
        return (np.minimum(self.frequency["treatment"], self.frequency["outcome"]) >= STABLE_SHARE) | self.forced

    @property
    def union(self) -> np.ndarray:
        """The intersection has its own lambda, so it may hold a term that neither model chose at the union's."""
        return (np.maximum(*self.union_frequency.values()) > MAJORITY) | self.intersection


@dataclass(frozen=True)
class Repeats:
    """The two Lassos of one design, as work that tasks can share out."""

    design: DiscoveryDesign
    seed: int

    def lasso(self, model: str) -> Lasso:
        design = self.design
        return (
            Lasso.of(design.x, design.treated)
            if model == "treatment"
            else Lasso.of(design.x, design.event, design.time)
        )

    def cross_validate(self, task: tuple[str, int]) -> CrossValidation:
        model, repeat = task
        rng = np.random.default_rng([self.seed, MODELS.index(model), repeat])
        if model == "treatment":
            return self.lasso(model).cross_validate(stratified_folds(self.design.treated, TREATMENT_FOLDS, rng))
        return self.lasso(model).cross_validate(stratified_folds(self.design.event, OUTCOME_FOLDS, rng))

    def chosen(self, task: tuple[str, int]) -> np.ndarray:
        """Which columns the fit to all patients holds at each of its first lambdas."""
        model, lambdas = task
        return np.array([step.beta != 0 for step in self.lasso(model).steps(lambdas)])


def select(
    design: DiscoveryDesign, settings: Confounders, forced: Collection[str], seed: int, mapper: Mapper
) -> Selection:
    is_forced = np.array([name in forced for name in design.names], dtype=bool)
    if not design.names:
        nothing = dict.fromkeys(MODELS, np.empty(0))
        return Selection(nothing, nothing, is_forced)
    work = Repeats(design, seed)
    # The slower model first, so that no worker is left with a long task at the end.
    tasks = [(model, repeat) for model in reversed(MODELS) for repeat in range(settings.repeats)]
    validations = dict(zip(tasks, mapper("Cross-validating Lassos", work.cross_validate, tasks), strict=True))

    def choices(model: str, rule: str) -> list[int]:
        return [validations[model, repeat].choice(rule) for repeat in range(settings.repeats)]

    needed = [(model, 1 + max(choices(model, "lambda.min"))) for model in MODELS]
    paths = dict(zip(MODELS, mapper("Fitting Lassos", work.chosen, needed), strict=True))

    def frequency(rule: str) -> dict[str, np.ndarray]:
        return {model: paths[model][choices(model, rule)].mean(axis=0) for model in MODELS}

    return Selection(frequency(settings.intersection_lambda), frequency(settings.union_lambda), is_forced)
