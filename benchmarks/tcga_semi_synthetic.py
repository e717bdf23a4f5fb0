"""The poster's experiment on real pathology reports: python benchmarks/tcga_semi_synthetic.py TCGA_FOLDER --out DIR

Each patient of The Cancer Genome Atlas has one report. So a simulated patient gets one report, which is also cut in
halves, and a second from someone else who agrees on the condition.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from textpci_dist import sweep

CONDITIONS = {"squamous": "(?i)squamous", "adenocarcinoma": "(?i)adenocarcinoma"}
REPORTS, PATIENTS = 120, 6000
STUDY = """
patients = { covariates = ["age", "sex"] }
notes = { category = "category", all_pre_treatment = true }
semi_synthetic = { truth = "truth", draws = 200 }

[proximal]
w = [{ model = "google/flan-t5-small" }]
z = [{ model = "google/flan-t5-small" }]
bootstraps = 200

[sweep.condition.squamous]
proximal.condition = "squamous cell carcinoma"
patients.path = "squamous_patients.parquet"
notes.path = "squamous_notes.parquet"

[sweep.condition.adenocarcinoma]
proximal.condition = "adenocarcinoma"
patients.path = "adenocarcinoma_patients.parquet"
notes.path = "adenocarcinoma_notes.parquet"

[sweep.text]
"separate reports" = { "proximal.w.1.categories" = ["report"], "proximal.z.1.categories" = ["other report"] }
"halves of one" = { "proximal.w.1.categories" = ["first half"], "proximal.z.1.categories" = ["second half"] }

[sweep.models]
"one model" = {}
"two models" = { "proximal.z.1.model" = "google/flan-t5-base" }
"""


def write_cohorts(tcga: Path, folder: Path) -> None:
    reports = pl.read_parquet(tcga / "notes.parquet").join(pl.read_parquet(tcga / "patients.parquet"), on="patient_id")
    words, rng = pl.col("text").str.extract_all(r"\S+"), np.random.default_rng(0)
    half = words.list.len() // 2
    reports = reports.drop_nulls("histological_type").filter(half >= 30).sort("patient_id")
    reports = reports.with_columns(
        first=words.list.head(half).list.join(" "), second=words.list.slice(half).list.join(" ")
    )
    for name, pattern in CONDITIONS.items():
        has = reports["histological_type"].str.contains(pattern)
        pool = pl.concat(reports.filter(has == truth).sample(REPORTS // 2, seed=0) for truth in (False, True))
        truth = rng.random(PATIENTS) < 0.4
        own = rng.integers(REPORTS // 2, size=PATIENTS)
        other = (own + rng.integers(1, REPORTS // 2, size=PATIENTS)) % (REPORTS // 2)
        own, other = (pool[rows + truth * (REPORTS // 2)] for rows in (own, other))
        patients = pl.DataFrame(
            {"truth": truth, "age": rng.normal(60, 10, PATIENTS), "sex": rng.integers(2, size=PATIENTS)}
        )
        patients.with_row_index("patient_id").write_parquet(folder / f"{name}_patients.parquet")
        texts = {
            "report": own["text"],
            "other report": other["text"],
            "first half": own["first"],
            "second half": own["second"],
        }
        notes = (
            pl.DataFrame(texts)
            .with_row_index("patient_id")
            .unpivot(index="patient_id", variable_name="category", value_name="text")
        )
        notes.write_parquet(folder / f"{name}_notes.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tcga", type=Path)
    parser.add_argument("--out", required=True, type=Path)
    options = parser.parse_args()
    folder = options.out / "private" / "input"
    folder.mkdir(parents=True, exist_ok=True)
    write_cohorts(options.tcga, folder)
    (folder / "study.toml").write_text(STUDY)
    sweep(folder / "study.toml", options.out)


if __name__ == "__main__":
    main()
