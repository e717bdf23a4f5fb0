"""`textpci demo`: a run on a simulated hospital, a simulated chart review, and the run that it verifies."""

import json
import os
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import polars as pl

from textpci_dist.api.chart_review import review
from textpci_dist.api.display import DisplayedResults
from textpci_dist.api.run import run
from textpci_dist.simulate.hospital import simulate_hospital
from textpci_dist.store.location import Location
from textpci_dist.workspace import private_folder

PATIENTS, REVIEWED = 6000, 400


def steps(out: str | os.PathLike[str], **resources: Any) -> Iterator[tuple[str, str, DisplayedResults]]:
    """A heading, the study file and the results of each run. The hospital's files go under `out/private/demo`."""
    folder = private_folder(Location.of(out)) / "demo"
    hospital, settings = simulate_hospital(PATIENTS, seed=0), (files("textpci_dist.simulate") / "demo.toml").read_text()
    (folder / "patients.csv").write_bytes(hospital.patients.write_csv().encode())
    (folder / "notes.csv").write_bytes(hospital.notes.write_csv().encode())
    (study := folder / "study.toml").write_bytes(settings.encode())
    yield "1. From the notes alone", str(study), run(str(study), out, **resources)

    # The simulated reviewer has a sheet apart, so that one which a user is filling in stays as it is.
    drawn = pl.read_csv(Location.of(review(str(study), out, REVIEWED, **resources).sheet).read_bytes())
    labels = drawn.select("patient_id").join(hospital.conditions, on="patient_id")
    (folder / "reviewed.csv").write_bytes(labels.write_csv().encode())
    section = f'\n[review]\npath = "reviewed.csv"\ncolumns = {json.dumps(labels.columns[1:])}\n'
    (study := folder / "reviewed.toml").write_bytes((settings + section).encode())
    yield f"2. After a simulated review of {len(labels)} charts", str(study), run(str(study), out, **resources)
