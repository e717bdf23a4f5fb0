"""Selection and every fit, with default settings, for 20,000 patients and 1,000 terms on two cores."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measure import measure
from scipy.special import expit

PATIENTS, TERMS = 20_000, 1000
STUDY = """
patients = {{ path = "patients.parquet", covariates = ["age"] }}
treatment = {{ column = "a" }}
outcome = {{ time = "days", event = "died" }}
confounders = {{ columns = {columns} }}
"""


def main() -> None:
    rng = np.random.default_rng(0)
    x = rng.random((PATIENTS, TERMS)) * (rng.random((PATIENTS, TERMS)) < 0.1)
    age = rng.normal(size=PATIENTS)
    treated = rng.random(PATIENTS) < expit(0.5 * age + x[:, :40] @ rng.normal(0, 0.8, 40))
    death = rng.exponential(1000 / np.exp(0.5 * age + x[:, 20:60] @ rng.normal(0, 0.6, 40)))
    days = np.minimum(death, rng.uniform(0, 1500, PATIENTS))
    terms = pl.DataFrame(x)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        patients = terms.with_columns(age=age, a=treated, days=np.ceil(days), died=death == days)
        patients.with_row_index("patient_id").write_parquet(folder / "patients.parquet")
        (folder / "study.toml").write_text(STUDY.format(columns=json.dumps(terms.columns)))
        cost = measure(
            [sys.executable, "-m", "textpci_dist.cli", "run", folder / "study.toml", "--out", folder, "--cpus", 2]
        )
    print(f"{cost}, Ray included; the true hazard ratio is 1")


if __name__ == "__main__":
    main()
