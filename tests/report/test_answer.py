import re

import polars as pl
import pytest

from tests.support import primary, proxy_frame, survival_frame
from textpci_dist import find_confounders, proximal_effect
from textpci_dist.report import answer, design
from textpci_dist.study.loading import validate
from textpci_dist.study.plan import plan
from textpci_dist.study.tables import Outcome


def figures_in(text):
    return [float(one.replace("−", "-")) for one in re.findall(r"−?\d+\.\d+", text)]


def test_the_answer_has_the_direction_and_never_a_failed_number():
    def said(frame, z=("z", "z2")):
        results = proximal_effect(frame, treatment="a", outcome="y", w="w", z=z, covariates="age", bootstraps=0)
        return answer.in_absolute_terms(results, Outcome(column="y"))

    frame = proxy_frame()
    unaffected = frame.with_columns(y=pl.col("y") - 1.3 * pl.col("a"))
    higher, lower = said(frame), said(frame.with_columns(y=-pl.col("y")))
    assert re.search(r"“y” is 1\.\d+ higher", higher)
    assert lower == higher.replace("higher", "lower")
    assert "no effect" not in higher
    assert re.search(r"interval [\d.]+ lower to [\d.]+ higher\). That also fits no effect", said(unaffected))
    assert not re.search(r"\d", said(frame, z=["z"]))


def test_a_hazard_ratio_comes_after_the_difference_in_risk():
    settings = {"treatment": "a", "time": "days", "event": "died", "propensity": "logistic", "repeats": 1}
    results = find_confounders(survival_frame(), candidates=["x0", "x1"], **settings)
    text = answer.in_absolute_terms(results, Outcome(time="days", event="died"), "aspirin")
    risk = results.estimates.filter(estimand="risk_difference")["estimate"].item()
    way = "lower" if risk < 0 else "higher"
    stated = re.match(rf"With aspirin, the risk of death by [\d.,]+ days is ([\d.]+) percentage points {way}", text)
    assert float(stated[1]) == pytest.approx(100 * abs(risk), abs=0.06)
    ratio = [primary(results)[key] for key in ("estimate", "ci_low", "ci_high")]
    assert figures_in(text.partition("hazard ratio")[2]) == pytest.approx(ratio, abs=0.006)


@pytest.mark.parametrize(
    ("sections", "contrast"),
    [
        ({"treatment": {"column": "arm", "treated": "surgery", "control": "rest"}}, "surgery, compared with rest"),
        ({"treatment": {"column": "rt", "treated": "YES", "control": "NO"}}, "rt = YES, compared with rt = NO"),
        ({"source": {"kind": "mimic3", "path": "p", "drugs": ["heparin"]}}, "heparin, compared with no treatment"),
    ],
)
def test_the_question_names_both_arms_and_the_outcome(sections, contrast):
    rest = {"outcome": {"time": "survival_days", "event": "died"}, "confounders": {"columns": ["age"]}}
    study = validate({"patients": {"path": "p"}} | sections | rest, source="")
    assert design.question(study, plan(study)) == f"What is the effect of {contrast}, on death?"
