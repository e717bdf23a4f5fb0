"""Confounder discovery from a gzipped corpus of MIMIC-III's size, and from a tenth of it, on two cores."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import polars as pl
from measure import measure

TEXTPCI = [sys.executable, "-m", "textpci_dist.cli"]


def discover(notes: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder, study = Path(name), Path(name) / "study.toml"
        measure([*TEXTPCI, "simulate", "--out", folder, "--notes", notes])
        settings = study.read_text()
        study.write_text(settings[: settings.index("[proximal]")] + settings[settings.index("[confounders]") :])
        cost = measure([*TEXTPCI, "run", study, "--out", folder / "out", "--cpus", 2])
        read = pl.read_csv(folder / "out" / "attrition.csv")["notes"][-1]
        size = (folder / "NOTEEVENTS.csv.gz").stat().st_size / 1e9
        print(f"{notes:,} notes in {size:.2f} GB, of which {read:,} are in the cohort: {cost}")
        print(json.loads((folder / "out" / "manifest.json").read_text())["seconds"], flush=True)
    return cost.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=2_083_180)
    notes = parser.parse_args().notes
    tenth = discover(notes // 10)
    print(f"Ten times the notes took {discover(notes) / tenth:.1f} times as long.")


if __name__ == "__main__":
    main()
