"""Studies that read by pattern, by section, and for conditions that discovery is given."""

import polars as pl
import pytest

from tests.support import diagnostic, primary, proxy_frame, results_of, survival_frame, write_text_study
from textpci_dist import check, proximal_effect, run

ROW = pl.int_range(pl.len())
OF_A_NOTE = {"id": ROW, "kind": pl.lit("Clinic"), "day": pl.lit("2020-06-01")}


def test_sections_of_one_note_are_read_apart_and_marked_as_weak(shared_ray, tmp_path):
    frame = proxy_frame(600).with_columns(id=ROW, start=pl.lit("2020-06-15"))
    said = (pl.col(name).replace_strict({1: "diabetes", 0: "no diabetes"}) for name in ("w", "z"))
    notes = frame.select(**OF_A_NOTE, text=pl.format("HISTORY: {}\nPLAN: for now, {}", *said))
    streams = {role: [{"sections": [name], "pattern": "diabet"}] for role, name in (("w", "History"), ("z", "Plan"))}
    study = write_text_study(tmp_path, (frame, notes), proximal=streams)
    results = results_of(study, tmp_path / "out")
    expected = proximal_effect(frame, treatment="a", outcome="y", w="w", z="z", covariates="age")
    assert primary(results)["estimate"] == pytest.approx(primary(expected)["estimate"])
    assert diagnostic(results, "sections_of_one_note")["verdict"] == "fail"
    assert diagnostic(results, "matching_passages")["value"] == check(study).streams["matched"][0] == frame["w"].mean()


def test_described_conditions_and_stated_numbers_enter_selection(shared_ray, tmp_path):
    frame = survival_frame().with_columns(id=ROW, start=pl.lit("2020-06-15"))
    memory = pl.Series(["forgets names", "gets lost", "is confused at night"]).gather(frame.select(ROW % 3).to_series())
    text = pl.format("EF {}%. {}.", 60 - 35 * pl.col("x0"), pl.when(x1=1).then(memory).otherwise(pl.lit("Seen <b>")))
    text = pl.when(ROW % 7 == 0).then(text + " Has gout.").otherwise(text)
    condition = {"name": "dementia", "pattern": "forgets|lost|confused"}
    discovery = {
        "conditions": [condition, {"name": "gout", "pattern": "gout"}, {"name": "asthma", "pattern": "asthma"}],
        "repeats": 1,
        "propensity": "logistic",
        "ban": ["forget", "lost", "confused", "text:gout"],
    }
    outcome = {"column": None, "time": "days", "event": "died"}
    study = write_text_study(
        tmp_path, (frame, frame.select(**OF_A_NOTE, text=text)), proximal=None, confounders=discovery, outcome=outcome
    )
    results = run(study, tmp_path / "out", progress=False)
    # A described condition stays in, though it bears on nothing; and one that no note holds is named.
    assert results.terms.filter(term="condition:gout").select("in_union", "treatment_frequency_for_union").row(0) == (
        True,
        0,
    )
    assert "condition:asthma" in results.diagnostics.filter(name="unread_condition", verdict="fail")["message"].item()
    terms = results.terms.filter("in_intersection")
    assert {"condition:dementia", "text:ef (mean)"} <= set(terms["term"])
    assert terms.filter(term="text:ef (mean)")["hazard_ratio_shift"].item() < 0.95
    page = (tmp_path / "out/private/review.html").read_text()
    assert all(part in page for part in ("<mark>EF</mark>", "less treatment, and fewer events"))
