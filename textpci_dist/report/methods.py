"""A methods paragraph, written from the settings, models and choices of the run itself."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

import polars as pl

from textpci_dist.report import wording
from textpci_dist.report.part import Part
from textpci_dist.study.confounders import Confounders
from textpci_dist.study.proximal import Proximal
from textpci_dist.study.source import Source
from textpci_dist.study.study import Study

_SOURCES = {"mimic3": "MIMIC-III", "mimic4": "MIMIC-IV", "omop": "an OMOP database"}
_CENSORING = {"mimic3": "at 90 days", "mimic4": "at 365 days", "omop": "at the end of the observation period"}
_ESTIMATORS = {
    "bridge": "by two-stage least squares with Z as the instrument for W, cubic splines for continuous covariates, "
    "and an effect that could vary with W and the covariates, averaged over the cohort",
    "two_stage": "by linear two-stage least squares with Z as the instrument for W",
    "doubly_robust": "by a doubly robust proximal estimator, whose nuisance models ({learner}) were cross-fitted over "
    "five folds",
}
_NEGATION = {
    "scope": "Negated findings, family history and hypothetical statements were removed by cue and scope.",
    "paper": "Sentences of under 15 words that held “no”, “none”, “denies” or “does not” were removed.",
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
_OUTCOMES = {
    "pass": "Checks passed",
    "fail": "Checks failed",
    "warning": "Warnings, which do not set the verdict",
    "not_evaluated": "Not evaluated",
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


def _source(part: Part, source: Source, study: Study) -> Iterator[str]:
    codes = [*source.procedures.icd9, *source.procedures.icd10] if source.procedures else []
    names = [*source.drugs, *(f"procedure {code}" for code in codes), *(f"concept {c}" for c in source.concepts)]
    when = (
        "during the stay" if source.treatment_is_undated else f"within {_some(source.grace_days, 'day')} of time zero"
    )
    yield (
        f"In first admissions in {_SOURCES[source.kind]}, we compared patients who began {_series(names, 'or')} {when} "
        f"with those who did not. Time zero was {_some(source.baseline_days, 'day')} after the start of the day of "
        "admission."
    )
    if source.treatment_is_undated:
        yield "Survival counted from discharge, in patients who left alive, and the stay from admission."
    else:
        yield (
            "We excluded patients who were treated earlier in the stay or at an unknown time, and those who died or "
            "left before that grace period ended. Survival and the stay counted from its end."
        )
    is_survival = part.primary["estimand"] in ("hazard_ratio", "hazard_difference")
    if ((study.outcome.time if is_survival else study.outcome.column) or "").lower() == "survival_days":
        yield f"Follow-up was censored {_CENSORING[source.kind]}."
    yield from part.results.diagnostics.filter(name="discharge_codes")["message"]


def _cohort(part: Part, study: Study, *, reads_notes: bool) -> Iterator[str]:
    flow, source, notes = part.results.attrition, study.source, study.notes
    treated, control = part.results.tables["baseline"].select("treated", "control").row(0)
    if source:
        yield from _source(part, source, study)
    else:
        yield f"We compared patients by {study.treatment.column} ({part.primary['comparison']})."
    rules = [step.removeprefix("Include: ") for step in flow["step"] if step.startswith("Include: ")]
    yield (
        f"Of {wording.count(flow['patients'][0])} patients, {wording.count(part.primary['n'])} "
        f"({treated} treated, {control} controls) were eligible{f' ({_series(rules)})' if rules else ''} and had the "
        "data that the analysis needed."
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
    return f"the time ({study.outcome.time}) to the event ({wording.event(study.outcome)}){landmark}"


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
        how = re.sub("(linear )?two-stage least squares", "an instrumented additive hazards model", how)
    outcome = study.outcome.column or _survival(study)
    if part.primary["estimate"] is None:
        yield f"The outcome was {outcome}. The data did not allow its {wording.ESTIMANDS[estimand]} to be estimated."
        return
    yield f"The outcome was {outcome}. We estimated the {wording.ESTIMANDS[estimand]} {how}."
    if settings.bootstraps:
        held = " (of its influence function, with no model refitted)" if settings.estimator == "doubly_robust" else ""
        yield f"The 95% interval is from the percentiles of {settings.bootstraps:,} bootstrap resamples{held}."
        yield from part.results.diagnostics.filter(name="held_terms")["message"]
    else:
        yield "The 95% interval is a Wald interval, from the robust (HC0) standard error."


def _reading(settings: Proximal) -> Iterator[str]:
    text = f"up to the first {settings.window_words} words"
    if settings.passages == "best":
        names = [name for names in settings.conditions.values() for name in names]
        text = (
            f"up to {_some(settings.passage_count, 'passage')} of {settings.passage_words} words that matched "
            f"{_series(names + ['other spellings'] * bool(settings.terms), 'or')} (with no match, the opening of the "
            "latest note)"
        )
    limit = f"{settings.max_tokens:,} tokens or " if settings.max_tokens else ""
    prompt = " ".join(settings.prompt.replace("{text}", "").split())
    prompt = prompt.replace("{condition}", next(iter(settings.conditions)))
    others = ", and likewise for each other condition" if len(settings.conditions) > 1 else ""
    yield f"From each patient's stream a model read {text}, cut to fit {limit}its context."
    yield f"It was asked “{prompt}”{others}, and its probability of Yes against No was the proxy."
    yield f"Text copied between streams was {'removed' if settings.copied_text == 'remove' else 'kept'}."


def _discovery(part: Part, study: Study, models: Mapping[str, Any]) -> Iterator[str]:
    settings, terms = study.confounders, part.results.terms
    assert settings
    candidates = terms.filter(~pl.col("structured"))
    yield f"The outcome was {_survival(study)}. We sought confounders after Zeng et al. (Nature Communications, 2022)."
    if study.notes:
        yield from _terms(settings, models)
    if columns := settings.columns:
        named = _series(columns) if len(columns) <= _NAMED_COLUMNS else f"{len(columns):,} in all"
        yield f"Columns of the patients table were {'also ' * bool(study.notes)}candidates: {named}."
    if settings.ban:
        yield f"These were barred as candidates: {_series(settings.ban)}."
        yield from part.results.diagnostics.filter(name="unused_bans")["message"].str.replace_all("`", "")
    if settings.force:
        yield f"We always adjusted for {_series(settings.force)}."
    chosen = candidates.filter(pl.max_horizontal(pl.col("^.*_frequency_for_union$")) > 0.5)
    yield (
        f"The covariates and {_some(len(candidates), 'candidate')} entered a logistic Lasso for the treatment "
        f"(5 folds) and a Cox Lasso for survival (10 folds), cross-validated {_some(settings.repeats, 'time')}. "
        f"The primary estimate is from a Cox model with robust variance, adjusted for the covariates and for the "
        f"{_some(len(chosen), 'candidate')} that either Lasso chose at {settings.union_lambda} "
        "in most repeats. Its interval takes no account of that selection."
    )
    best = ", the model that best balanced the arms" if settings.propensity == "best" else ""
    yield (
        f"Secondary estimates with the same adjustment used propensity scores from "
        f"{_PROPENSITY[part.of_primary('rmst')['propensity'][0]]}{best}, for {_WEIGHTS[settings.weights]} and for "
        f"1:1 matching within {settings.caliper:g} SD of the logit."
    )


def _terms(settings: Confounders, models: Mapping[str, Any]) -> Iterator[str]:
    units = "words"
    if settings.extractor != "words":
        units = f"lemmas of the words in entities found by {_model(models['extractor'])}"
    kinds = f" ({_series(settings.categories)})" if settings.categories else ""
    most = f" and at most {100 * share:g}% of them" if (share := settings.max_document_frequency) < 1 else ""
    yield (
        f"The commonest {units}{' and their pairs' if settings.bigrams else ''} in the notes{kinds}, each held by "
        f"at least {settings.min_patients} patients{most}, were weighted by TF-IDF. {_NEGATION[settings.negation]}"
    )
    if settings.trim_sentences:
        yield f"We dropped {_some(settings.trim_sentences, 'sentence')} from each end of a note that had more."
    if settings.abbreviations:
        yield "Abbreviations that a note defined were expanded."
    # Counted and not quoted, since users list the names of people and places here.
    own = {
        "stop word": settings.stop_words,
        "synonym": settings.synonyms,
        "sentence-dropping phrase": settings.drop_lines,
    }
    if counts := [_some(len(words), kind) for kind, words in own.items() if words]:
        yield f"We added {_series(counts)} to the package's lists."


def _checks(part: Part) -> Iterator[str]:
    checks = wording.judged_checks(part.results)
    for outcome, opening in _OUTCOMES.items():
        if titles := [wording.in_a_sentence(check["title"]) for check in checks if check["outcome"] == outcome]:
            yield f"{opening}: {'; '.join(titles)}."
    if part.primary["verdict"] != "pass":
        yield f"The estimate is therefore {'withheld' if part.primary['verdict'] == 'fail' else 'unverified'}."
