"""Confounder discovery in the report."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import polars as pl
from matplotlib.figure import Figure

from textpci_dist.analyses.confounders import checks, figures
from textpci_dist.analyses.confounders.analysis import DiscoveryAnalysis
from textpci_dist.analyses.confounders.note_terms import UNUSED_BANS
from textpci_dist.analyses.confounders.selection import OUTCOME_FOLDS, STABLE_SHARE, TREATMENT_FOLDS
from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.analyses.reading_methods import how_it_read, reader
from textpci_dist.labelling.reading import Reading
from textpci_dist.report import wording
from textpci_dist.report.digits import p_value, rounded
from textpci_dist.report.section import ReportSection
from textpci_dist.report.tables import FormattedTable
from textpci_dist.report.wording import series, some
from textpci_dist.study.reading import PassageSettings
from textpci_dist.study.study import Study
from textpci_dist.text.negation import PAPER_CUES, PAPER_WORDS

_CUES = series((f"“{cue}”" for cue in PAPER_CUES), "or")
_NEGATION = {
    "scope": "Negated findings, family history and hypothetical statements were removed by cue and scope, and "
    "hedged findings were counted apart.",
    "paper": f"Sentences of under {PAPER_WORDS} words that held {_CUES} were removed.",
    "none": "Negated findings were kept.",
}
_WEIGHTS = {
    "att": "weights for the effect on the treated",
    "stabilised": "stabilised weights",
    "overlap": "overlap weights",
}
_NAMED_COLUMNS = 20


class DiscoverySection(ReportSection[DiscoveryAnalysis]):
    template = "analyses/confounders/section.html"
    method_names: ClassVar = {"overlap": "Overlap weights", "iptw": "Weighting", "multi_cox": "Weighted Cox"}
    reference = "structured"
    secondary = ("matching", "iptw", "multi_cox", "cox")
    censoring = "Within each arm, censoring is unrelated to prognosis. "
    assumption = "The chosen terms measure the confounders well."

    @property
    def chosen(self) -> pl.DataFrame:
        """The rows of the terms table behind the primary estimate."""
        return self.results.terms.filter(pl.col("in_union") | pl.col("structured"))

    def adjusted_for(self) -> list[str]:
        chosen = len(self.chosen.filter(~pl.col("structured")))
        return [some(chosen, "chosen term")] if chosen else []

    @property
    def is_survival(self) -> bool:
        return "curves" in self.results.tables and len(self.results.tables["curves"]) > 0

    def tables(self) -> dict[str, FormattedTable]:
        return super().tables() | {"terms": _terms_table(self.chosen, with_ratios=self.is_survival)}

    def figures(self) -> dict[str, Callable[[], Figure]]:
        common = super().figures() | {
            "coefficients": partial(figures.coefficients, self.chosen, is_survival=self.is_survival)
        }
        if not self.is_survival:
            return common
        return common | {
            "scores": partial(figures.scores, self.of_primary("scores")),
            "balance": partial(figures.balance, self.of_primary("balance")),
            "survival": partial(figures.survival, self.of_primary("curves"), wording.time_unit(self.task.outcome)),
        }

    def terminal_remarks(self) -> list[dict[str, Any]]:
        found = [check for check in wording.judged_checks(self.results) if check["name"] == checks.INTERSECTION.name]
        return super().terminal_remarks() + found

    def methods(self, study: Study, models: Mapping[str, Any]) -> Iterator[str]:
        settings, candidates = self.task.analysis, self.results.terms.filter(~pl.col("structured"))
        yield "We sought confounders after Zeng et al. (Nature Communications, 2022)."
        if study.notes:
            yield from _terms(settings, models)
        if columns := settings.columns:
            named = series(columns) if len(columns) <= _NAMED_COLUMNS else f"{len(columns):,} in all"
            yield f"Columns of the patients table were {'also ' * bool(study.notes)}candidates: {named}."
        for condition in settings.conditions:
            read = reader(study, condition, models.get(condition.stream))
            use = "left out" if condition.stream in settings.resolve(settings.ban).columns else "always adjusted for"
            yield f"A score for {condition.name} was {use}, from notes {read}."
            yield from how_it_read(study, Reading.of(condition, condition, PassageSettings()))
        if settings.takes_history(study):
            yield "The commonest diagnoses, drugs and procedures that were recorded before time zero were candidates."
        if settings.ban:
            yield f"These were barred as candidates: {series(study.shareable('ban', list(settings.ban)))}."
            yield from self.messages(UNUSED_BANS)
        if settings.force:
            yield f"We always adjusted for {series(study.shareable('force', list(settings.force)))}."
        chosen = some(len(candidates.filter("in_union")), "candidate")
        outcome = "survival" if self.is_survival else "the ranks of the outcome"
        yield (
            f"The covariates and {some(len(candidates), 'candidate')} entered a logistic Lasso for the treatment "
            f"({TREATMENT_FOLDS} folds) and a Cox Lasso for {outcome} ({OUTCOME_FOLDS} folds), "
            f"cross-validated {some(settings.repeats, 'time')}. We adjusted for the covariates and for the {chosen} "
            f"that either Lasso chose at {settings.union_lambda} in most repeats, or both at "
            f"{settings.intersection_lambda} in {STABLE_SHARE:.0%} of them. A logistic model of the treatment on "
            "those gave overlap weights (Li, Morgan and Zaslavsky, 2018), so the estimates are for patients who could "
            "have had either treatment."
        )
        if self.is_survival:
            yield (
                "The hazard ratio is from a weighted Cox model of the arm alone. Each arm's risk, the restricted means "
                "and the curves are Aalen–Johansen estimates with the same weights."
            )
        yield "The robust variance allows for the weights having been fitted, and takes no account of the selection."
        if self.is_survival:
            best = " That model best balanced the arms." if settings.propensity == "best" else ""
            model = self.results.checks_on({**self.primary, "method": "iptw"}).filter(name=checks.PROPENSITY_MODEL.name)
            yield (
                f"Secondary estimates used an unweighted Cox model, {_WEIGHTS[settings.weights]}, and 1:1 matching "
                f"within {settings.caliper:g} SD of the logit. {model['message'][0]}{best}"
            )


def _terms(settings: Confounders, models: Mapping[str, Any]) -> Iterator[str]:
    units = "words"
    if settings.extractor != "words":
        units = f"lemmas of the words in entities found by {wording.model(models['extractor'])}"
    kinds = f" ({series(map(settings.shown, settings.categories))})" if settings.categories else ""
    most = f" and at most {100 * share:g}% of them" if (share := settings.max_document_frequency) < 1 else ""
    yield (
        f"The commonest {units}{' and their pairs' if settings.bigrams else ''} in the notes{kinds}, each held by "
        f"at least {settings.min_patients} patients{most}, were weighted by TF-IDF. {_NEGATION[settings.negation]}"
    )
    yield "Stated grades, stages, counts, severities and measurements were candidates as numbers."
    if settings.templates == "drop":
        yield "Words that came together as a template's do were left out."
    if settings.trim_sentences:
        yield f"We dropped {some(settings.trim_sentences, 'sentence')} from each end of a note that had more."
    if settings.abbreviations:
        yield "Abbreviations that a note defined were expanded."
    # Counted and not quoted, since users list the names of people and places here.
    own = {
        "stop word": settings.stop_words,
        "synonym": settings.synonyms,
        "sentence-dropping phrase": settings.drop_lines,
    }
    if counts := [some(len(words), kind) for kind, words in own.items() if words]:
        yield f"We added {series(counts)} to the package's lists."


def _terms_table(chosen: pl.DataFrame, *, with_ratios: bool) -> FormattedTable:
    def ratio(row: Mapping[str, Any], model: str) -> str:
        value, ends = rounded(*(row[f"{model}_{part}"] for part in ("hr", "low", "high")), is_ratio=True)
        return value if row[f"{model}_hr"] is None else f"{value} ({ends})"

    rows = chosen.rows(named=True)
    cells = [
        [
            row["term"] + (" (forced)" if row["forced"] else ""),
            *(f"{row[f'{model}_frequency']:.0%}" for model in ("treatment", "outcome")),
            *([ratio(row, "univariate"), ratio(row, "primary"), p_value(row["primary_p"])] if with_ratios else []),
        ]
        for row in rows
    ]
    columns = ["Term", "Chosen for treatment", "Chosen for outcome"]
    columns += ["Univariate HR", "Adjusted HR", "Adjusted p"] if with_ratios else []
    stressed = tuple(place for place, row in enumerate(rows) if row["in_intersection"])
    return FormattedTable("Terms", columns, "l".ljust(len(columns), "r"), cells, stressed)
