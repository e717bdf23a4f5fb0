"""Time and peak memory for taking measures from a large table of events, at two sizes ten times apart.

python benchmarks/events.py [--rows 100000000]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measure import measure

ROWS_A_PATIENT, ROWS_A_FILE, ITEMS = 1000, 5_000_000, 200
STUDY = """
source = { kind = "meds", path = "data", death_records_days = 365 }
events = { a = { drugs = ["alpha"] }, b = { drugs = ["beta"] }, lactate = { items = [1] }, urea = { items = [2, 3] } }
treatment = { treated = "a", control = "b" }
outcome = { event = "died" }
confounders = { history = false }

[patients]
covariates = ["lactate", "urea"]
measures.lactate = { event = "lactate", take = "greatest" }
measures.urea = { event = "urea", take = "count", days_before = 2 }
"""


def write_events(folder: Path, rows: int) -> None:
    (folder / "data").mkdir()
    codes = pl.Series([f"LAB//{item}//mg/dL" for item in range(ITEMS)] + ["MEDS_BIRTH", "MEDS_DEATH"])
    codes = codes.append(pl.Series(["MEDICATION//START//alpha", "MEDICATION//START//beta"]))
    for first in range(0, rows, ROWS_A_FILE):
        rng, row = np.random.default_rng(first), np.arange(first, min(first + ROWS_A_FILE, rows))
        patient, place = np.divmod(row, ROWS_A_PATIENT)
        special = [place == 0, place == ROWS_A_PATIENT - 1, place == ROWS_A_PATIENT // 2]
        code = np.select(special, [ITEMS, ITEMS + 1, ITEMS + 2 + patient % 2], rng.integers(ITEMS, size=len(row)))
        time = pl.Series(4 * 10**12 + place * 10**6 + patient).cast(pl.Datetime("ms"))
        events = {
            "subject_id": patient,
            "time": time,
            "code": codes.gather(code),
            "numeric_value": rng.random(len(row), "f4"),
        }
        pl.DataFrame(events).write_parquet(folder / f"data/{first}.parquet", compression="lz4")
    (folder / "study.toml").write_text(STUDY)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000_000)
    most = parser.parse_args().rows
    for rows in (most // 10, most):
        with tempfile.TemporaryDirectory() as folder:
            write_events(Path(folder), rows)
            run = ["run", f"{folder}/study.toml", "--out", f"{folder}/out", "--until", "cohort", "--cpus", "2"]
            print(f"{rows:,} rows: {measure([sys.executable, '-m', 'textpci_dist.cli', *run])}")
