"""The proximal analysis in the report."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import polars as pl
from matplotlib.figure import Figure

from textpci_dist.analyses.proximal import checks, figures, missing
from textpci_dist.analyses.proximal.analysis import ProximalAnalysis
from textpci_dist.analyses.proximal.odds_ratio import ODDS_RATIO
from textpci_dist.analyses.reading_methods import how_it_read, reader
from textpci_dist.checks import HORIZON, POPULATION, REVIEWED
from textpci_dist.labelling.reading import Reading
from textpci_dist.report import wording
from textpci_dist.report.section import ReportSection
from textpci_dist.report.wording import series
from textpci_dist.stats.cross_fitting import FOLDS
from textpci_dist.study.study import Study

_ESTIMATORS = {
    "bridge": "by {model} with Z as the instrument for W, cubic splines for continuous covariates, and an effect that "
    "could vary with W and the covariates, averaged over the cohort",
    "two_stage": "by {linear_model} with Z as the instrument for W",
    "doubly_robust": "by a doubly robust proximal estimator, whose nuisance models ({learner}) were cross-fitted over "
    f"{FOLDS} folds",
}


class ProximalSection(ReportSection[ProximalAnalysis]):
    template = "analyses/proximal/section.html"
    method_names: ClassVar = {
        "bridge": "Proximal, bridge in each arm",
        "doubly_robust": "Proximal, doubly robust",
        "two_stage": "Proximal two-stage",
        "backdoor": "Backdoor: covariates only",
        "backdoor_proxy": "Backdoor: covariates and W",
    }
    assumption = (
        "The proxies W and Z share nothing but the confounder. W does not sway the treatment, nor Z the outcome."
    )
    contrasts: ClassVar = {"backdoor_proxy": "Adjusting for W"}
    simulation_measures: ClassVar = {
        **ReportSection.simulation_measures,
        "odds_ratio": "Odds ratio",
        "odds_ratio_given_truth": "Given the truth",
    }

    def adjusted_for(self) -> list[str]:
        if self.primary["method"] == REVIEWED:
            return []
        return [f"{series(self.task.analysis.conditions or ['a hidden confounder'])} (through its proxies)"]

    def note_windows(self) -> dict[str, tuple[float, float]]:
        return {name: own.days_before or (0, math.inf) for name, own in self.task.analysis.streams.items()}

    def figures(self) -> dict[str, Callable[[], Figure]]:
        curve = self.results.tables.get("sensitivity", pl.DataFrame())
        is_offered = len(curve) and self.primary["verdict"] == "unverified"
        return super().figures() | ({"sensitivity": partial(figures.sensitivity, curve)} if is_offered else {})

    def sweep_columns(self) -> dict[str, float | str | None]:
        # In the alphabet, as in rank, "fail" comes before "not_evaluated" and that before "pass".
        heuristic = min(self.results.diagnostics.filter(name=ODDS_RATIO.name)["verdict"], default=None)
        return super().sweep_columns() | ({"heuristic": heuristic} if heuristic else {})

    def methods(self, study: Study, models: Mapping[str, Any]) -> Iterator[str]:
        settings, conditions = self.task.analysis, self.task.analysis.asked_conditions(study)
        hidden = series(one.name for one in conditions) if conditions else "a hidden confounder"
        yield f"We adjusted for {hidden} by proximal causal inference (Chen, Bhattacharya and Keith, arXiv 2401.06687)."
        for role, proxies in settings.by_role.items():
            readings = [
                f"the column {proxy.column}"
                if proxy.column
                else f"notes ({proxy.source}) {reader(study, proxy, models.get(name))}"
                for name, proxy in proxies.items()
            ]
            yield f"Proxy {role.upper()} came from {series(readings)}."
        if settings.streams:
            yield from self._reading(study)
        for check in (missing.MISSING_Z, missing.WEIGHTED_BACK, POPULATION, checks.VARYING_ACCURACY):
            yield from self.messages(check)
        estimand = wording.estimand(self.results, self.primary, self.task.outcome)
        if self.primary["estimate"] is None:
            yield f"The data did not allow the {estimand} to be estimated."
            return
        model, linear_model = "two-stage least squares", "linear two-stage least squares"
        if self.primary["estimand"] == "hazard_difference":
            model = linear_model = "an instrumented additive hazards model"
        how = _ESTIMATORS[settings.estimator].format(model=model, linear_model=linear_model, learner=settings.learner)
        yield f"From the proxies, we estimated the {estimand} {how}."
        if wording.finding(self.results, self.primary, HORIZON):
            yield "Censoring was allowed for by augmented inverse-probability weights."
        if settings.bootstraps:
            held = " (of its influence function, with no model refitted)" * (settings.estimator == "doubly_robust")
            yield f"Its 95% interval is from the percentiles of {settings.bootstraps:,} bootstrap resamples{held}."
            yield from self.messages(checks.HELD_TERMS)
        else:
            yield "Its 95% interval is a Wald interval, from the robust (HC0) standard error."
        yield from self.messages(checks.EACH_Z)

    def _reading(self, study: Study) -> Iterator[str]:
        settings = self.task.analysis
        readings = (
            Reading.of(condition, stream, settings)
            for condition in settings.asked_conditions(study)
            for stream in settings.streams.values()
        )
        yield from dict.fromkeys(sentence for reading in readings for sentence in how_it_read(study, reading))
        if settings.note_counts:
            yield "The log of each stream's count of notes was a covariate, where it varied."
        yield f"Text copied between streams was {'removed' if settings.copied_text == 'remove' else 'kept'}."
