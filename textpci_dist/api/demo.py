"""`textpci demo`: an ordinary run on a simulated hospital."""

import os
from importlib.resources import files
from typing import Any

from textpci_dist.api.display import DisplayedResults
from textpci_dist.api.run import run
from textpci_dist.simulate.hospital import simulate_hospital
from textpci_dist.store.location import Location
from textpci_dist.workspace import private_folder

PATIENTS = 6000


def demo(out: str | os.PathLike[str], **resources: Any) -> DisplayedResults:
    """Write the hospital's files and study under `out/private/demo`, and run that study."""
    folder = private_folder(Location.of(out)) / "demo"
    hospital = simulate_hospital(PATIENTS, seed=0)
    (folder / "patients.csv").write_bytes(hospital.patients.write_csv().encode())
    (folder / "notes.csv").write_bytes(hospital.notes.write_csv().encode())
    (folder / "study.toml").write_bytes((files("textpci_dist.simulate") / "demo.toml").read_bytes())
    return run(str(folder / "study.toml"), out, **resources)
