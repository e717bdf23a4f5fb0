"""Builders of the studies and tables that tests share."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist import pipeline
from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.sample import Sample
from textpci_dist.schemas import ROW
from textpci_dist.study.loading import load_study
from textpci_dist.study.plan import plan
from textpci_dist.study.tables import Spelling
from textpci_dist.values.column import Column, Table
from textpci_dist.workspace import open_workspace

TEXTPCI = str(Path(sys.executable).with_name("textpci"))
SMALL_T5 = "google/flan-t5-small"
SMALL_DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
CODE, FORMULA = "<script>alert(1)</script>", "=cmd()"


def column(cells, semicolons=False, **spelling):
    cells = pl.Series("x", cells)
    return Column(cells, pl.int_range(2, len(cells) + 2, eager=True), "file.csv", Spelling(**spelling), semicolons)


def table(**columns):
    return Table(pl.DataFrame(columns).with_row_index(ROW, 2), "patients.csv", Spelling(missing=["[Unknown]"]))


def proxy_frame(n=4000, seed=0, rates=((0.8, 0.1), (0.8, 0.1), (0.7, 0.2))):
    """Patients with a hidden binary u, a true effect of 1.3, and proxies w, z, z2 at these error rates."""
    rng = np.random.default_rng(seed)
    u, age = rng.random(n) < 0.3, rng.normal(size=n)
    a = rng.random(n) < expit(u + 0.9 * age)
    proxies = {
        name: (rng.random(n) < np.where(u, *rate)).astype(int)
        for name, rate in zip(("w", "z", "z2"), rates, strict=False)
    }
    y = 1.3 * a + u + 0.9 * age + rng.normal(size=n)
    return pl.DataFrame({"a": a.astype(int), "y": y, "age": age, "u": u, **proxies})


def write_study(folder, settings, name="study.toml"):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
        return "[" + ", ".join(map(toml, value)) + "]" if isinstance(value, list) else json.dumps(value)

    (folder / name).write_text("\n".join(f"{key} = {toml(value)}" for key, value in settings.items()))
    return folder / name


def changed(settings, **sections):
    """These settings with some keys replaced. None removes a key."""
    merged = dict(settings)
    for key, value in sections.items():
        both_tables = isinstance(value, dict) and isinstance(settings.get(key), dict)
        merged[key] = changed(settings[key], **value) if both_tables else value
    return {key: value for key, value in merged.items() if value is not None}


TEXT_STUDY = {
    "patients": {"path": "patients.csv", "id": "id", "index_time": "start", "covariates": ["age"]},
    "treatment": {"column": "a"},
    "outcome": {"column": "y"},
    "notes": {"path": "notes.csv", "patient": "id", "text": "text", "category": "kind", "time": "day"},
    "proximal": {
        "condition": "diabetes",
        "w": [{"categories": ["Clinic"], "model": SMALL_T5}],
        "z": [{"categories": ["Nursing"], "model": SMALL_T5}],
        "bootstraps": 100,
    },
}


def text_tables(n=600):
    """Patients and notes for TEXT_STUDY, with few distinct texts so that a model reads them quickly."""
    frame = proxy_frame(n).with_columns(id=pl.format("p{}", pl.int_range(n)), start=pl.lit("2020-06-15"))
    sentence = {1: "The patient has diabetes.", 0: "Seen for a sprained\nankle, no diabetes."}
    notes = pl.concat(
        frame.select("id", kind=pl.lit(kind), day=pl.lit("2020-06-01"), text=pl.col(proxy).replace_strict(sentence))
        for kind, proxy in (("Clinic", "w"), ("Nursing", "z"))
    )
    return frame, notes


def write_text_study(folder, tables=None, **sections):
    for name, frame in zip(("patients.csv", "notes.csv"), tables or text_tables(), strict=True):
        frame.write_csv(folder / name)
    return write_study(folder, changed(TEXT_STUDY, **sections))


def results_of(study, out, **resources):
    """What `run` returns, less the seconds that drawing its report takes."""
    with open_workspace(out, progress=False, **resources) as workspace:
        settings = load_study(study)
        jobs = pipeline.prepare(settings, plan(settings), workspace).jobs(workspace.results)
        return pipeline.estimate(settings, jobs, workspace.engine.map_seeds)


def proximal_design(frame, w, z, covariates):
    return ProximalDesign.of(
        Sample(frame["a"], frame["y"], None, frame[covariates], frame[w], frame[z], pl.DataFrame())
    )


def primary(results):
    return results.estimates.filter("primary").row(0, named=True)


def diagnostic(results, name, **labels):
    return results.diagnostics.filter(name=name, **labels).row(0, named=True)


def clinical_pipeline(folder):
    """A real spaCy pipeline that knows a few clinical entities and one lemma."""
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("attribute_ruler").add([[{"LOWER": "smoked"}]], {"LEMMA": "smoke"})
    names = ["smoked", "heart failure", "hf", "dementia", "anemia", "anaemia", "eczema", "asthma"]
    ruler = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
    ruler.add_patterns([{"label": "ENTITY", "pattern": name} for name in names])
    nlp.to_disk(folder / "pipeline")
    return folder / "pipeline"


def survival_frame(n=1200, seed=0):
    """Patients with a true hazard ratio of 1. x0 and x1 confound; x2 bears on treatment only, and x3 on survival."""
    rng = np.random.default_rng(seed)
    x, age = rng.random((n, 20)) < 0.25, rng.normal(60, 10, n)
    a = rng.random(n) < expit(-1.3 + x[:, :3] @ [1.2, 1.2, 1.2] + 0.02 * (age - 60))
    death = rng.exponential(1000 / np.exp(x[:, [0, 1, 3]] @ [0.9, 0.9, 0.9] + 0.03 * (age - 60)))
    time = np.minimum(death, rng.uniform(0, 1500, n))
    columns = {"a": a, "days": np.ceil(time), "died": death == time, "age": age}
    return pl.DataFrame(columns | {f"x{j}": column.astype(float) for j, column in enumerate(x.T)})
