from types import SimpleNamespace

import polars as pl
import pytest

from tests.support import CODE, FORMULA, SMALL_T5, text_tables, write_text_study
from textpci_dist import review, run, sweep


@pytest.fixture(scope="session")
def hostile(shared_ray, tmp_path_factory):
    """A finished study with both analyses, whose names, categories and notes are code, formulas or very long."""
    folder, place = tmp_path_factory.mktemp("hostile"), pl.int_range(pl.len())
    patients, notes = text_tables()
    long_name = "a_very_long_column_name_" * 4 + r"$\input{x}$_50%"
    patients = patients.with_columns(
        pl.col("a").replace_strict({1: FORMULA, 0: CODE}).alias(CODE),
        (place % 3).replace_strict({0: FORMULA, 1: CODE, 2: f"x;{FORMULA}"}).alias(FORMULA),
        (place % 7).alias(long_name),
        id=FORMULA + pl.col("id"),
        days=(-pl.col("y") / 2).exp() * 100,
        died=place % 4 > 0,
    )
    notes = notes.with_columns(
        id=FORMULA + pl.col("id"),
        kind=pl.col("kind").replace({"Clinic": CODE, "Nursing": FORMULA}),
        text=pl.format("{} {} {}", pl.lit(FORMULA), "text", pl.lit(CODE)),
    )
    settings = {
        "patients": {"covariates": ["age", FORMULA, long_name]},
        "treatment": {"column": CODE, "treated": FORMULA, "control": CODE},
        "outcome": {"time": "days", "event": "died"},
        "proximal": {
            "w": [{"categories": [CODE], "model": SMALL_T5}],
            "z": [{"categories": [FORMULA], "model": SMALL_T5}, {"column": "z2"}],
        },
        "confounders": {"repeats": 1, "propensity": "logistic", "force": ["diabetes"]},
    }
    study = write_text_study(folder, (patients, notes), **settings)
    results = run(study, folder / "out", progress=False)
    review(study, folder / "out", patients=10, progress=False)

    axis = {name: {"seed": seed} for seed, name in enumerate((CODE, FORMULA, long_name, "faulty"))}
    axis["faulty"] = {"proximal.bootstraps": -1}
    from_columns = {"proximal": {"w": [{"column": "w"}], "z": [{"column": "z"}]}, "confounders": None, "notes": None}
    grid = write_text_study(folder, (patients, notes), **settings | from_columns, sweep={FORMULA: axis})
    sweep(grid, folder / "grid", progress=False)
    return SimpleNamespace(folder=folder, out=folder / "out", results=results)
