"""`textpci demo`: a run on a simulated hospital, a simulated chart review, and the run that it verifies."""

import json
import os
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np
import polars as pl

from textpci_dist.api.chart_review import review
from textpci_dist.api.display import DisplayedResults
from textpci_dist.api.run import run
from textpci_dist.review.record import RECORD_FILE
from textpci_dist.simulate.hospital import simulate_hospital
from textpci_dist.store.location import Location
from textpci_dist.workspace import private_folder

PATIENTS, REVIEWED = 6000, 400
# The share of each simulated reviewer's answers that are wrong.
SLIPS = 0.02


def steps(out: str | os.PathLike[str], **resources: Any) -> Iterator[tuple[str, str, DisplayedResults]]:
    """A heading, the study file and the results of each run. The hospital's files go under `out/private/demo`."""
    folder = private_folder(Location.of(out)) / "demo"
    hospital, settings = simulate_hospital(PATIENTS, seed=0), (files("textpci_dist.simulate") / "demo.toml").read_text()
    (folder / "patients.csv").write_bytes(hospital.patients.write_csv().encode())
    (folder / "notes.csv").write_bytes(hospital.notes.write_csv().encode())
    (study := folder / "study.toml").write_bytes(settings.encode())
    yield "1. From the notes alone", str(study), run(str(study), out, **resources)

    # The simulated reviewers have sheets apart, so that one which a user is filling in stays as it is.
    sample = review(str(study), out, REVIEWED, **resources)
    labels, reread = (_true_labels(sheet, hospital.conditions) for sheet in (sample.sheet, sample.second_sheet))
    (folder / "reviewed.csv").write_bytes(_with_slips(labels, reviewer=1).write_csv().encode())
    (folder / "reviewed_second.csv").write_bytes(_with_slips(reread, reviewer=2).write_csv().encode())
    (folder / RECORD_FILE).write_bytes((folder.parent / RECORD_FILE).read_bytes())
    section = f'\n[review]\npath = "reviewed.csv"\ncolumns = {json.dumps(labels.columns[1:])}\n'
    (study := folder / "reviewed.toml").write_bytes((settings + section).encode())
    yield f"2. After a simulated review of {len(labels)} charts", str(study), run(str(study), out, **resources)


def _true_labels(sheet: str | None, conditions: pl.DataFrame) -> pl.DataFrame:
    assert sheet
    drawn = pl.read_csv(Location.of(sheet).read_bytes()).select("patient_id")
    return drawn.join(conditions, on="patient_id", maintain_order="left")


def _with_slips(labels: pl.DataFrame, reviewer: int) -> pl.DataFrame:
    rng = np.random.default_rng(reviewer)
    answers = labels.drop("patient_id")
    return labels.with_columns(label.cast(pl.Boolean) ^ pl.Series(rng.random(len(labels)) < SLIPS) for label in answers)
