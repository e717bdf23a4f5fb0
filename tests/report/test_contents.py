"""What the reporting guidelines ask for, against the data that the report came from."""

import math
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from tests.support import survival_frame, write_study
from textpci_dist import run
from textpci_dist.report.figures.flow import flow_chart
from textpci_dist.report.figures.windows import windows
from textpci_dist.report.target_trial import target_trial
from textpci_dist.study.loading import validate
from textpci_dist.study.plan import plan


@pytest.fixture(scope="module")
def study(shared_ray, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("contents"), np.random.default_rng(0)
    frame = survival_frame(900).with_row_index("patient_id")
    frame = frame.with_columns(
        nail=rng.random(900) < 0.3, stage=pl.when(pl.Series(rng.random(900) < 0.3)).then(pl.col("x0") > 0)
    )
    frame.write_csv(folder / "patients.csv")
    settings = {
        "subgroups": ["x2 > 0"],
        "patients": {"path": "patients.csv", "include": ["patient_id >= 100"]},
        "treatment": {"column": "a"},
        "outcome": {"time": "days", "event": "died", "negative_controls": ["nail"]},
        "review": {"columns": ["stage"]},
        "confounders": {"columns": ["x0", "x1"], "propensity": "logistic", "repeats": 1},
    }
    results = run(write_study(folder, settings), folder / "out", progress=False)
    page = (folder / "out/report.html").read_text()
    return SimpleNamespace(frame=frame[100:], results=results, out=folder / "out", page=page)


def table(study, name):
    rows = pl.read_csv(study.out / f"tables/confounders_{name}.csv", infer_schema=False).rows()
    return {row[0]: row[1:] for row in rows}


def test_each_part_is_on_the_page(study):
    wanted = {"Design", "Cohort flow", "Outcomes by arm", "Subgroups", "Negative controls", "Chart review", "Terms"}
    assert wanted <= set(re.findall("<h3>(.*?)</h3>", study.page))
    assert len(table(study, "target_trial")) == 8
    assert table(study, "subgroups")["x2 > 0"][0] == str(len(study.frame.filter(pl.col("x2") > 0)))
    assert "The crude hazard ratio is" in study.page


def test_with_no_time_zero_the_answer_itself_warns_of_immortal_time(study):
    assert "immortal time cannot be ruled out" in study.page.partition("<h2")[0]


def test_events_person_time_and_labels_by_arm(study):
    outcomes, review = table(study, "outcomes"), table(study, "review")
    for place, arm in enumerate((study.frame.filter(a=1), study.frame.filter(a=0))):
        assert outcomes["Events, n (%)"][place].startswith(f"{arm['died'].sum()} (")
        assert float(outcomes["Person-time"][place].replace(",", "")) == pytest.approx(arm["days"].sum(), abs=0.5)
        assert review["Patients"][place] == str(arm["stage"].count())
        assert review["stage, n (%)"][place].startswith(f"{arm['stage'].sum()} (")


def test_the_curves_have_their_numbers_at_risk(study):
    section = study.results.sections()[0]
    drawn = [text.get_text() for text in section.figures()["survival"]().axes[0].texts]
    times = section.of_primary("curves")["time"][::10]
    at_risk = [len(study.frame.filter(pl.col("days") >= time, a=arm)) for arm in (1, 0) for time in times]
    assert drawn[1:] == list(map(str, at_risk))


def test_the_flow_chart_adds_up_and_shows_no_small_count():
    steps = [("All", 1000), ("Adult", 900), ("Same", 900), ("Dated", 898), ("Analysed", 920)]
    assert [text.get_text() for text in flow_chart(steps, "400", "520").axes[0].texts] == [
        *("All\nn = 1,000", "Excluded: 100", "Adult\nn = 900", "Excluded: <5", "Dated\nn = 898"),
        *("Restored: 22", "Analysed\nn = 920", "Treated\nn = 400", "Control\nn = 520"),
    ]


def test_a_databases_windows_and_strategies(study):
    settings = {
        "source": {"kind": "mimic4", "path": "p"},
        "events": {"ppi": {"drugs": ["pantoprazole"]}, "h2": {"drugs": ["famotidine"]}, "lactate": {"items": [50813]}},
        "treatment": {"treated": "ppi", "control": "h2", "washout_days": 180},
        "patients": {"measures": {"lactate": {"event": "lactate", "hours_before": 6}}},
        "outcome": {"event": "died", "landmark": 2, "horizon": 28},
        "notes": {"gap_days": 3},
        "confounders": {},
    }
    (task,) = plan(described := validate(settings, source=""))
    section = task.analysis.report()(task, study.results.sections()[0].results)
    assert list(windows(section, described)) == [
        ("Washout: no dose in the 180 days before", -180, 0),
        ("lactate: in the 6 hours before", -0.25, 0),
        ("Coded history: any time before", -math.inf, 0),
        ("Notes: any time up to 3 days before", -math.inf, -3),
        ("Until the landmark at 2: not counted", 0, 2),
        ("Follow-up: to 26 days after the landmark", 2, 3),
    ]
    strategies = target_trial(section, described).rows[1][2]
    assert ("pantoprazole" in strategies, "famotidine" in strategies, "50813" in strategies) == (True, True, False)
