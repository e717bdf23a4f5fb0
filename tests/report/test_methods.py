import numpy as np
import polars as pl
import pytest

from tests.support import proxy_frame, survival_frame
from textpci_dist import find_confounders, proximal_effect
from textpci_dist.report.methods import methods
from textpci_dist.study.loading import validate
from textpci_dist.study.plan import plan

TABLES = {"patients": {"path": "p", "covariates": ["age"]}, "treatment": {"column": "a"}}
PROXIES = {"w": [{"column": "w"}], "z": [{"column": "z"}]}
SURVIVAL = {"time": "survival_days", "event": "died"}
HEPARIN = {"kind": "mimic3", "path": "p", "drugs": ["heparin"]}


def paragraph(results, **sections):
    (task,) = plan(study := validate(sections, source=""))
    return methods(task.analysis.report()(task, results), study, {"models": {}, "packages": {"textpci_dist": "1"}})


def proximal(n, **settings):
    return proximal_effect(proxy_frame(n), treatment="a", outcome="y", w="w", z="z", covariates="age", **settings)


@pytest.fixture(scope="module")
def discovery():
    arguments = {"treatment": "a", "time": "days", "event": "died", "propensity": "logistic", "repeats": 1}
    return find_confounders(survival_frame(400), candidates=["x0", "x1"], force=["x1"], **arguments)


@pytest.mark.parametrize(
    ("n", "settings", "said", "unsaid"),
    [
        (800, {"bootstraps": 0}, ["Wald", "cubic splines", "withheld"], ["bootstrap", "notes"]),
        (800, {"estimator": "two_stage", "odds_ratio_bounds": [1, 99]}, ["1,000 bootstrap", "unverified"], ["splines"]),
        (800, {"estimator": "doubly_robust", "bootstraps": 0}, ["cross-fitted"], ["two-stage"]),
        (800, {"bootstraps": 50}, ["50 bootstrap"], ["fixed"]),
        (6000, {"bootstraps": 50}, ["50 bootstrap"], ["fixed"]),
        (6000, {"bootstraps": 0}, ["Wald"], ["fixed"]),
    ],
)
def test_the_methods_follow_the_settings(n, settings, said, unsaid):
    text = paragraph(proximal(n, **settings), **TABLES, outcome={"column": "y"}, proximal=PROXIES | settings)
    assert [phrase for phrase in said + unsaid if phrase in text] == said


def test_the_methods_say_when_the_bootstrap_held_terms():
    covariates = pl.DataFrame(np.random.default_rng(0).normal(size=(6000, 24)))
    frame, arguments = proxy_frame(6000).hstack(covariates), {"covariates": covariates.columns, "bootstraps": 20}
    results = proximal_effect(frame, treatment="a", outcome="y", w="w", z="z", **arguments)
    assert "held those of the covariates fixed" in paragraph(
        results, **TABLES, outcome={"column": "y"}, proximal=PROXIES
    )


def test_the_methods_name_the_model_of_a_survival_outcome():
    frame = proxy_frame(800)
    frame = frame.with_columns(t=(-frame["y"] / 4).exp(), e=1)
    settings = {"estimator": "two_stage", "bootstraps": 0, "survival": "hazard_difference"}
    results = proximal_effect(frame, treatment="a", time="t", event="e", w="w", z="z", **settings)
    text = paragraph(results, **TABLES, outcome=SURVIVAL, proximal=PROXIES | settings)
    assert "hazard difference by an instrumented additive hazards model" in text


def test_the_methods_say_when_a_databases_clock_starts(discovery):
    for treatment, clock in (
        ({"drugs": ["heparin"], "grace_days": 2}, "from its end"),
        ({"procedures": {"icd9": ["96"]}}, "discharge"),
    ):
        source = {"kind": "mimic3", "path": "p", "baseline_days": 0, **treatment}
        text = paragraph(discovery, source=source, outcome=SURVIVAL, confounders={})
        assert clock in text
        assert "censored at 90 days" in text


def test_the_length_of_a_stay_is_not_said_to_be_censored(discovery):
    stay = {"time": "stay_days", "event": "died_in_hospital"}
    assert "censored" not in paragraph(discovery, source=HEPARIN, outcome=stay, confounders={})
    both = SURVIVAL | {"column": "stay_days"}
    assert "censored" not in paragraph(proximal(800, bootstraps=0), source=HEPARIN, outcome=both, proximal=PROXIES)


@pytest.mark.parametrize(
    ("setting", "phrase"),
    [
        ({"max_document_frequency": 0.8}, "at most 80% of them"),
        ({"trim_sentences": 2}, "2 sentences from each end"),
        ({"drop_lines": ["east wing"]}, "added 1 sentence-dropping phrase to"),
        ({"stop_words": ["ward"]}, "added 1 stop word to"),
        ({"synonyms": {"chf": "heart failure"}}, "added 1 synonym to"),
        ({"negation": "paper"}, "“denies”"),
        ({"columns": ["x0", "x1"]}, "also candidates: x0 and x1"),
    ],
)
def test_the_methods_give_each_setting_that_changes_the_candidates(discovery, setting, phrase):
    assert phrase in paragraph(discovery, source=HEPARIN, outcome=SURVIVAL, confounders=setting)
    assert phrase not in paragraph(discovery, source=HEPARIN, outcome=SURVIVAL, confounders={})
