import polars as pl
import pytest

from tests.support import primary
from textpci_dist import run
from textpci_dist.cli import main


def test_the_corpus_is_like_mimic_and_its_effect_is_recovered(shared_ray, tmp_path):
    assert main(["simulate", "--out", str(tmp_path), "--notes", "30000", "--patients", "3000"]) == 0
    notes = pl.read_csv(tmp_path / "NOTEEVENTS.csv.gz")
    assert notes["ROW_ID"].to_list() == list(range(1, 30_001))
    assert (notes["CATEGORY"] == "Nursing/other").mean() == pytest.approx(0.395, abs=0.01)
    assert notes["TEXT"].str.len_bytes().mean() == pytest.approx(1850, rel=0.1)
    assert notes["TEXT"].n_unique() > 0.99 * len(notes)

    settings = (tmp_path / "study.toml").read_text()
    discovery = (
        settings[: settings.index("[proximal]")]
        + "[confounders]\nrepeats = 1\nmax_terms = 200\npropensity = 'logistic'"
    )
    (tmp_path / "study.toml").write_text(discovery)
    results = run(tmp_path / "study.toml", tmp_path / "out", progress=False)
    assert {"text:dementia", "text:anemia", "text:frailty"} <= set(results.terms.filter("in_intersection")["term"])
    assert results.estimates.filter(method="cox", adjustment="structured")["ci_high"].item() < 0.8
    assert primary(results)["ci_low"] < 0.8 < primary(results)["ci_high"]


def test_real_tables_are_never_overwritten(tmp_path, capsys):
    (tmp_path / "NOTEEVENTS.csv.gz").write_text("real")
    assert main(["simulate", "--out", str(tmp_path)]) == 2
    assert (tmp_path / "NOTEEVENTS.csv.gz").read_text() == "real"
