"""Each feature's seconds through the command, the Python API and a Ray job, on a small and a large hospital.

Proxies are read by a pattern, but in the row for a model. The job's cluster is one local head of two cores.
"""

import argparse
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl
from pairs import timed

import textpci_dist
from textpci_dist.engine.session import private_environment

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent
TABLES = """
patients = { path = "patients.csv", index_time = "treatment_start", covariates = ["age", "sex"] }
treatment = { column = "arm", treated = "thrombolysis", control = "usual care" }
notes = { path = "notes.csv", category = "category", time = "note_date" }
outcome = { column = "stay_days", time = "followed_days", event = "died" }
"""
PROXIMAL = """
[proximal]
condition = "atrial fibrillation"
w = [{ categories = ["ECG"], pattern = "fibrillation|afib" }]
z = [{ categories = ["Nursing"], pattern = "fibrillation|afib" }, { categories = ["Physician"], pattern = "fib" }]
"""
BY_THE_DEFAULT_MODEL = re.sub(r', pattern = "[^"]*"', "", PROXIMAL)
DATABASE = """
source = { kind = "mimic3", path = "mimic", drugs = ["alteplase"], baseline_days = 3, grace_days = 2 }
patients = { covariates = ["age", "sex"] }
outcome = { column = "stay_days" }
"""
STUDIES = {
    "proximal": TABLES + PROXIMAL,
    "verified": TABLES + 'review = { path = "labels.csv", columns = ["fibrillation"] }\n' + PROXIMAL,
    "discovery": 'subgroups = ["age >= 65"]' + TABLES + "[confounders]\n",
    "model": TABLES + BY_THE_DEFAULT_MODEL,
    "database": DATABASE + PROXIMAL.replace("Physician", "Radiology").replace("Nursing", "Nursing/other"),
    "grid": TABLES + PROXIMAL + "[sweep]\nseed = [0, 1, 2, 3]\n",
}
# Each feature's command, function and study. They share one output folder, as a user's would.
STEPS = {
    "`check`": ("check", "check", "proximal"),
    "`run`, proximal": ("run", "run", "proximal"),
    "The same again": ("run", "run", "proximal"),
    "`streams`": ("streams", "rank_streams", "proximal"),
    "`review`": ("review", "review", "proximal"),
    "`run`, with the review": ("run", "run", "verified"),
    "`run`, discovery with a subgroup": ("run", "run", "discovery"),
    "`sweep`, four cells": ("sweep", "sweep", "grid"),
    "`run`, with the default model": ("run", "run", "model"),
    "`run`, from MIMIC-III's tables": ("run", "run", "database"),
}
CALL = "import sys, textpci_dist; getattr(textpci_dist, sys.argv[1])(*sys.argv[2:])"
Launcher = Callable[[Sequence[object]], object]


def launch(command: Sequence[object], environment: dict[str, str] | None = None) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True, cwd=ROOT, env=environment)


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@contextmanager
def local_cluster() -> Iterator[Launcher]:
    with tempfile.TemporaryDirectory(prefix="tp", dir="/tmp", ignore_cleanup_errors=True) as home:
        own = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16), "PATH": f"{BIN}:{os.environ['PATH']}"}
        environment, port, log = os.environ | private_environment(Path(home)) | own, _free_port(), Path(home) / "log"
        head = [BIN / "ray", "start", "--head", "--block", "--num-cpus=2", f"--temp-dir={home}/r"]
        head += [f"--port={_free_port()}", f"--dashboard-port={port}", f"--dashboard-agent-listen-port={_free_port()}"]
        submit = [BIN / "ray", "job", "submit", f"--address=http://127.0.0.1:{port}"]
        with log.open("w") as output, subprocess.Popen(head, env=environment, stdout=output, stderr=output) as process:
            try:
                while "--block" not in log.read_text() and process.poll() is None:
                    time.sleep(0.5)
                yield lambda job: launch([*submit, "--runtime-env=jobs/runtime_env.yaml", "--", *job], environment)
            finally:
                process.terminate()


def in_memory(patients: pl.DataFrame, texts: pl.Series) -> dict[str, Callable[[], object]]:
    arms = {"treatment": "arm", "treated": "thrombolysis", "control": "usual care", "covariates": ["age", "sex"]}
    survival = {"time": "followed_days", "event": "died", "candidates": ["dementia", "anemia", "frailty"]}
    proxies = {"outcome": "stay_days", "w": "fibrillation", "z": "anemia"}
    return {
        "`proximal_effect`": partial(textpci_dist.proximal_effect, patients, **arms, **proxies),
        "`find_confounders`": partial(textpci_dist.find_confounders, patients, **arms, **survival),
        "`note_terms`": partial(textpci_dist.note_terms, texts),
        "`score_notes`": partial(textpci_dist.score_notes, texts, condition="dementia", pattern="dementia"),
    }


def time_all(folder: Path, size: int) -> Iterator[tuple[str, str, float]]:
    hospital = textpci_dist.simulate_hospital(size, seed=size)
    hospital.patients.write_csv(folder / "patients.csv")
    hospital.notes.write_csv(folder / "notes.csv")
    hospital.conditions.sample(200, seed=0).write_csv(folder / "labels.csv")
    for name, text in STUDIES.items():
        (folder / f"{name}.toml").write_text(text)
    simulate = [BIN / "textpci", "simulate", "--out", folder / "mimic", "--notes", len(hospital.notes)]
    yield "`simulate`", "command", timed(partial(launch, simulate)).seconds
    draft = [BIN / "textpci", "init", folder / "patients.csv", folder / "notes.csv", "--out", folder / "draft.toml"]
    yield "`init`", "command", timed(partial(launch, draft)).seconds

    def steps(interface: str, launcher: Launcher) -> Iterator[tuple[str, str, float]]:
        for feature, (command, function, study) in STEPS.items():
            file, out = folder / f"{study}.toml", [] if command == "check" else [folder / interface]
            words = [sys.executable, "-m", "textpci_dist.cli", command, file, *(f"--out={one}" for one in out)]
            words = [sys.executable, "-c", CALL, function, file, *out] if interface == "API" else words
            yield feature, interface, timed(partial(launcher, words)).seconds

    yield from steps("command", launch)
    yield from steps("API", launch)
    with local_cluster() as submit:
        yield from steps("job", submit)
    frame = hospital.patients.join(hospital.conditions, on="patient_id")
    yield from ((name, "API", timed(call).seconds) for name, call in in_memory(frame, hospital.notes["text"]).items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, nargs="+", default=[700, 40_000])
    for size in parser.parse_args().patients:
        with tempfile.TemporaryDirectory() as folder:
            rows = pl.DataFrame(time_all(Path(folder), size), ["feature", "interface", "seconds"], orient="row")
        with pl.Config(tbl_rows=-1, tbl_formatting="MARKDOWN", float_precision=1, fmt_str_lengths=40):
            print(f"{size:,} patients", rows.pivot("interface", index="feature"), flush=True)


if __name__ == "__main__":
    main()
