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
from textpci_dist.checks import REVIEWED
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
_PROPENSITY = {
    "logistic": "logistic regression",
    "lasso": "a logistic Lasso",
    "boosting": "cross-fitted gradient boosting",
    "forest": "a cross-fitted random forest",
}
_WEIGHTS = {
    "att": "weights for the effect on the treated",
    "stabilised": "stabilised weights",
    "overlap": "overlap weights",
}
_NAMED_COLUMNS = 20


class DiscoverySection(ReportSection[DiscoveryAnalysis]):
    template = "analyses/confounders/section.html"
    method_names: ClassVar = {"iptw": "Weighting", "multi_cox": "Weighted Cox"}
    reference = "structured"
    secondary = ("matching", "iptw", "multi_cox")
    assumption = "The chosen terms measure the confounders well."

    @property
    def before_review(self) -> Mapping[str, Any] | None:
        own = (row for row in self.rows[1:] if row["adjustment"] == self.primary["adjustment"])
        unreviewed = (row for row in own if row["method"] not in self.secondary)
        return next(unreviewed, None) if self.primary["method"] == REVIEWED else None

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
            yield f"A score for {condition.name} was a candidate, from notes {read}."
            yield from how_it_read(study, Reading.of(condition, condition, PassageSettings()))
        if settings.takes_history(study):
            yield "The commonest diagnoses, drugs and procedures that were recorded before time zero were candidates."
        if settings.ban:
            yield f"These were barred as candidates: {series(study.shareable('ban', list(settings.ban)))}."
            yield from self.messages(UNUSED_BANS)
        if settings.force:
            yield f"We always adjusted for {series(study.shareable('force', list(settings.force)))}."
        if not self.is_survival:
            yield (
                f"A logistic Lasso for the treatment and a Cox Lasso on the ranks of the outcome, cross-validated "
                f"{some(settings.repeats, 'time')}, chose {len(candidates.filter('in_union'))} of "
                f"{some(len(candidates), 'candidate')}. The estimate adjusts for those and the covariates, and is "
                "cross-fitted and doubly robust. Its interval takes no account of the selection."
            )
            return
        yield (
            f"The covariates and {some(len(candidates), 'candidate')} entered a logistic Lasso for the treatment "
            f"({TREATMENT_FOLDS} folds) and a Cox Lasso for survival ({OUTCOME_FOLDS} folds), "
            f"cross-validated {some(settings.repeats, 'time')}. "
            f"The hazard ratio is from a Cox model with robust variance, adjusted for the covariates and for the "
            f"{some(len(candidates.filter('in_union')), 'candidate')} that either Lasso chose at "
            f"{settings.union_lambda} in most repeats, or both at {settings.intersection_lambda} in "
            f"{STABLE_SHARE:.0%} of them. Its interval takes no account of that selection. The differences in risk "
            "and in restricted mean survival, over the whole cohort, are cross-fitted doubly robust estimates with "
            "the same adjustment."
        )
        best = ", the model that best balanced the arms" if settings.propensity == "best" else ""
        yield (
            f"Secondary estimates with the same adjustment used propensity scores from "
            f"{_PROPENSITY[self.of_primary('rmst')['propensity'][0]]}{best}, for {_WEIGHTS[settings.weights]} and for "
            f"1:1 matching within {settings.caliper:g} SD of the logit."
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
