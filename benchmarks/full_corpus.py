"""Confounder discovery from a gzipped corpus of MIMIC-III's size on two cores, against an earlier commit."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import measure

ROOT = Path(__file__).parents[1]
TEXTPCI = [sys.executable, "-m", "textpci_dist.cli"]
MIMIC_III_NOTES = 2_083_180


def write_corpus(folder: Path, notes: int) -> Path:
    """Returns a study that has only discovery, with default settings."""
    subprocess.run([*TEXTPCI, "simulate", "--out", folder, "--notes", str(notes)], check=True)
    settings = (study := folder / "study.toml").read_text()
    study.write_text(settings[: settings.index("[proximal]")] + settings[settings.index("[confounders]") :])
    return study


def discover(name: str, code: Path, study: Path, out: Path) -> float:
    """The driver and its workers import the package from the folder in which the command starts."""
    cost = measure(["env", "-C", code, *TEXTPCI, "run", study, "--out", out, "--cpus", 2])
    print(f"{name}: {cost}. {json.loads((out / 'manifest.json').read_text())['seconds']}", flush=True)
    return cost.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=MIMIC_III_NOTES)
    parser.add_argument("--against", default="b72415e", metavar="COMMIT")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = write_corpus(folder / "corpus", options.notes)
        archive = subprocess.check_output(["git", "archive", "--prefix=peer/", options.against], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        ours = discover("This checkout", ROOT, study, folder / "out")
        peer = discover(options.against, folder / "peer", study, folder / "peer-out")
    print(f"Ratio: {peer / ours:.2f}×")


if __name__ == "__main__":
    main()
