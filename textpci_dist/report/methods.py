"""A methods paragraph, written from the settings, models and choices of the run itself."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

import polars as pl

from textpci_dist.report import wording
from textpci_dist.report.checks import GUIDES
from textpci_dist.report.part import Part
from textpci_dist.study.proximal import Proximal
from textpci_dist.study.study import Study

_SOURCES = {"mimic3": "MIMIC-III", "mimic4": "MIMIC-IV", "omop": "an OMOP database"}
_ESTIMATORS = {
    "bridge": "by two-stage least squares with Z as the instrument for W, cubic splines for continuous covariates, "
    "and an effect that could vary with W and the covariates, averaged over the cohort",
    "two_stage": "by linear two-stage least squares with Z as the instrument for W",
    "doubly_robust": "by a doubly robust proximal estimator, whose nuisance models ({learner}) were cross-fitted over "
    "five folds",
}
_NEGATION = {
    "scope": "Negated findings, family history and hypothetical statements were removed by cue and scope.",
    "paper": "Sentences of under 15 words that held a negation were removed.",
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


def methods(part: Part, study: Study, manifest: Mapping[str, Any]) -> str:
    is_proximal = part.primary["analysis"] == "proximal"
    sentences = [
        *_cohort(part, study, reads_notes=bool(study.text_proxies if is_proximal else study.notes)),
        *_covariates(part, study),
        *(_proximal if is_proximal else _discovery)(part, study, manifest["models"]),
        *_checks(part),
        f"We used textpci_dist {manifest['packages']['textpci_dist']}, with seed {study.seed}.",
    ]
    return " ".join(sentences)


def _series(items: Iterable[str], last: str = "and") -> str:
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def _some(number: float, noun: str) -> str:
    return f"{number:,g} {noun}{'' if number == 1 else 's'}"


def _cohort(part: Part, study: Study, *, reads_notes: bool) -> Iterator[str]:
    flow, source, notes = part.results.attrition, study.source, study.notes
    treated, control = part.results.tables["baseline"].select("treated", "control").row(0)
    if source:
        codes = [*source.procedures.icd9, *source.procedures.icd10] if source.procedures else []
        names = [*source.drugs, *(f"procedure {code}" for code in codes), *(f"concept {c}" for c in source.concepts)]
        timing = (
            "during the stay"
            if source.treatment_is_undated
            else f"within {_some(source.grace_days, 'day')} of time zero"
        )
        yield (
            f"In first admissions in {_SOURCES[source.kind]}, we compared patients who began {_series(names, 'or')} "
            f"{timing} with those who did not. Time zero was {_some(source.baseline_days, 'day')} after the start of "
            "the day of admission."
        )
        if not source.treatment_is_undated:
            yield "Outcomes counted from the end of that grace period, in patients still in hospital."
    else:
        yield f"We compared patients by {study.treatment.column} ({part.primary['comparison']})."
    rules = [step.removeprefix("Include: ") for step in flow["step"] if step.startswith("Include: ")]
    yield (
        f"Of {wording.count(flow['patients'][0])} patients, {wording.count(part.primary['n'])} "
        f"({treated} treated, {control} controls) {f'met the criteria ({_series(rules)}) and ' if rules else ''}"
        "had the data that the analysis needed."
    )
    if reads_notes and notes and notes.time:
        gap = f"more than {_some(notes.gap_days, 'day')} " if notes.gap_days else ""
        column = "" if source else f" ({study.patients.index_time})"
        yield f"Only notes written {gap}before time zero{column} were read."
    elif reads_notes:
        yield "The notes had no dates, and were all taken to precede the treatment."


def _covariates(part: Part, study: Study) -> Iterator[str]:
    settings = study.patients
    yield f"The covariates were {_series(settings.covariates)}." if settings.covariates else "There were no covariates."
    for name, edges in settings.bands.items():
        yield f"We cut {name} at {_series(f'{edge:g}' for edge in edges)}."
    for name, rule in settings.impute.items():
        how = "given their own category, or the median and an indicator"
        if rule != "median":
            how = f"imputed once, by a random forest{f' on {_series(rule)}' if rule else ''}"
        yield f"Any missing values of {name} were {how}."
    yield from part.results.diagnostics.filter(name="redundant_covariates")["message"]


def _survival(study: Study) -> str:
    landmark = f", from a landmark at {study.outcome.landmark:g}" if study.outcome.landmark else ""
    return f"the time ({study.outcome.time}) to the event ({study.outcome.event}){landmark}"


def _model(record: Mapping[str, Any]) -> str:
    name = PurePath(record["name"])
    return f"{name.name if name.is_absolute() else record['name']} (revision {record['revision'].split()[-1][:10]})"


def _proximal(part: Part, study: Study, models: Mapping[str, Any]) -> Iterator[str]:
    settings = study.proximal
    assert settings
    hidden = _series(settings.conditions) if settings.conditions else "a hidden confounder"
    yield f"We adjusted for {hidden} by proximal causal inference (Chen, Bhattacharya and Keith, arXiv 2401.06687)."
    for role in "wz":
        readings = [
            f"the column {proxy.column}" if proxy.column else f"notes ({proxy.source}) read by {_model(models[name])}"
            for name, proxy in settings.proxies.items()
            if name.startswith(role)
        ]
        yield f"Proxy {role.upper()} came from {_series(readings)}."
    if settings.text_proxies:
        yield from _reading(settings)
    estimand, how = part.primary["estimand"], _ESTIMATORS[settings.estimator].format(learner=settings.learner)
    if estimand == "hazard_difference":
        how = how.replace("two-stage least squares", "an instrumented additive hazards model")
    outcome = study.outcome.column or _survival(study)
    yield f"The outcome was {outcome}. We estimated the {wording.ESTIMANDS[estimand]} {how}."
    if settings.bootstraps:
        yield f"The 95% intervals are percentiles of {settings.bootstraps:,} bootstrap resamples of the patients."
    else:
        yield "The 95% intervals are Wald intervals, from robust (HC0) standard errors."


def _reading(settings: Proximal) -> Iterator[str]:
    if settings.passages == "best":
        text = f"up to {_some(settings.passage_count, 'passage')} of {settings.passage_words} words, chosen by matching"
        text += f" {_series((name for names in settings.conditions.values() for name in names), 'or')}"
    else:
        text = f"the first {settings.window_words} words"
    prompt = " ".join(settings.prompt.replace("{text}", "").split())
    yield f"From each patient's stream a model read {text}, and was asked, with no examples: “{prompt}”"
    yield "Its probability of Yes against No was the proxy."
    yield f"Text copied between streams was {'removed' if settings.copied_text == 'remove' else 'kept'}."


def _discovery(part: Part, study: Study, models: Mapping[str, Any]) -> Iterator[str]:
    settings, terms = study.confounders, part.results.terms
    assert settings
    candidates = terms.filter(~pl.col("structured"))
    yield f"The outcome was {_survival(study)}. We sought confounders after Zeng et al. (Nature Communications, 2022)."
    if study.notes:
        units = "words" if settings.extractor == "words" else f"entities found by {_model(models['extractor'])}"
        kinds = f" ({_series(settings.categories)})" if settings.categories else ""
        yield (
            f"The commonest {units}{' and their pairs' if settings.bigrams else ''} in the notes{kinds}, each held by "
            f"at least {settings.min_patients} patients, were weighted by TF-IDF. {_NEGATION[settings.negation]}"
        )
    for names, done in ((settings.ban, "excluded"), (settings.force, "always adjusted for")):
        if names:
            yield f"We {done} {_series(names)}."
    yield (
        f"The covariates and {_some(len(candidates), 'candidate')} entered a logistic Lasso for the treatment "
        f"(5 folds) and a Cox Lasso for survival (10 folds), cross-validated {_some(settings.repeats, 'time')}. "
        f"The primary estimate is from a Cox model with robust variance, adjusted for the covariates and for the "
        f"{_some(int(candidates['in_union'].sum()), 'candidate')} that either Lasso chose at {settings.union_lambda} "
        "in most repeats. Its interval takes no account of that selection."
    )
    chosen = ", the model that best balanced the arms" if settings.propensity == "best" else ""
    yield (
        f"Secondary estimates with the same adjustment used propensity scores from "
        f"{_PROPENSITY[part.of_primary('rmst')['propensity'][0]]}{chosen}, for {_WEIGHTS[settings.weights]} and for "
        f"1:1 matching within {settings.caliper:g} SD of the logit."
    )


def _checks(part: Part) -> Iterator[str]:
    checks = wording.primary_checks(part.results).select("name", "verdict").unique(maintain_order=True).rows()
    for verdict, opening in (("pass", "Checks passed"), ("fail", "Checks failed"), ("not_evaluated", "Not evaluated")):
        if names := [name for name, found in checks if found == verdict and not GUIDES[name].informs]:
            yield f"{opening}: {_series(wording.in_a_sentence(GUIDES[name].title) for name in names)}."
    if part.primary["verdict"] != "pass":
        yield f"The estimate is therefore {'withheld' if part.primary['verdict'] == 'fail' else 'unverified'}."
