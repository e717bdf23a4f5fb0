"""Discovery with default settings on ten real cohorts: its answers, and how many of its terms are withheld.

python benchmarks/real_cohorts.py --data FOLDER --out DIR
"""

import argparse
from pathlib import Path
from typing import Any

import polars as pl

from textpci_dist import pipeline
from textpci_dist.results import Results
from textpci_dist.study.loading import validate
from textpci_dist.study.plan import plan
from textpci_dist.workspace import Workspace, open_workspace

CANCERS = ("BRCA", "CESC", "GBM", "HNSC", "LGG", "LUAD", "LUSC", "PAAD", "UCEC")


def tables_of(folder: Path, **patients: Any) -> dict[str, Any]:
    return {
        "patients": {"path": str(folder / "patients.parquet"), "covariates": ["age", "sex"], **patients},
        "notes": {"path": str(folder / "notes.parquet"), "all_pre_treatment": True},
    }


def studies(data: Path) -> dict[str, dict[str, Any]]:
    """Radiation in nine cancers of The Cancer Genome Atlas, and tracheostomy in HANCOCK."""
    radiation = {
        "treatment": {"column": "radiation_therapy", "treated": "YES", "control": "NO"},
        "outcome": {"time": "os_days", "event": "os_event"},
        "confounders": {},
    }
    tracheostomy = {
        "treatment": {"column": "tracheostomy"},
        "outcome": {"time": "days_to_last_information", "event": "died"},
        "confounders": {"categories": ["history"]},
    }
    tcga = {cancer: tables_of(data / "tcga", include=[f"cancer_type = '{cancer}'"]) | radiation for cancer in CANCERS}
    hancock = tables_of(data / "hancock") | tracheostomy
    hancock["notes"]["category"] = "category"
    return tcga | {"HANCOCK": hancock}


def results_of(settings: dict[str, Any], workspace: Workspace) -> Results:
    study = validate(settings, source="the study")
    jobs = pipeline.prepare(study, plan(study), workspace).jobs(workspace.results)
    return pipeline.estimate(study, jobs, workspace.engine.map_seeds)


def summary(results: Results) -> dict[str, Any]:
    chosen = results.terms.filter("in_union", ~pl.col("structured"))["term"]
    row = {
        "patients": results.estimates.filter("primary")["n"][0],
        "terms": len(chosen),
        "withheld": chosen.str.contains("withheld").sum(),
    }
    ratio, difference = results.estimates.filter("primary"), results.estimates.filter(estimand="risk_difference")
    for name, estimates in (("hazard ratio", ratio), ("risk difference", difference)):
        value, low, high, verdict = estimates.select("estimate", "ci_low", "ci_high", "verdict").row(0)
        row[name] = verdict if value is None else f"{value:.2f} ({low:.2f} to {high:.2f}) {verdict}"
    return row | {"horizon": results.tables["rmst"]["horizon"][0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", required=True, type=Path, help="the folder of reference data")
    parser.add_argument("--out", required=True, type=Path)
    options = parser.parse_args()
    with open_workspace(options.out, progress=False) as workspace:
        rows = [
            {"cohort": name, **summary(results_of(settings, workspace))}
            for name, settings in studies(options.data.absolute()).items()
        ]
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=60):
        print(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
