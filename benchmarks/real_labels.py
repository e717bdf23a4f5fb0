"""Reviews of 200 real charts, labelled by copying from a registry, against adjusting for everyone's registry values.

python benchmarks/real_labels.py --data FOLDER --out DIR [--seeds N]

Each seed draws its own charts, in two waves, as a user would.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import polars as pl
from real_cohorts import studies

import textpci_dist

WAVES = (70, 200)
LABELS = {
    "HANCOCK": {
        "t_stage": pl.col("pT_stage").str.extract(r"(T[1-4])"),
        "nodes": "N" + pl.col("node_positive").cast(pl.Int8).cast(pl.String),
        "site": pl.col("primary_tumor_site"),
    },
    "LUAD": {"stage": pl.col("pathologic_stage").str.extract(r"Stage (IV|III|II|I)")},
}


def _write_study(file: Path, settings: dict[str, Any]) -> Path:
    def toml(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {toml(inner)}" for key, inner in value.items()) + "}"
        return json.dumps(value)

    file.write_text("".join(f"{key} = {toml(value)}\n" for key, value in settings.items()))
    return file


def _primary(study: Path, out: Path) -> dict[str, Any]:
    return textpci_dist.run(study, out, progress=False).estimates.filter("primary").row(0, named=True)


def compared(name: str, settings: dict[str, Any], folder: Path, seed: int) -> dict[str, Any]:
    folder.mkdir(parents=True, exist_ok=True)
    labels, settings, out = list(LABELS[name]), settings | {"seed": seed}, folder / "out"
    everyone = pl.read_parquet(settings["patients"]["path"])
    registry = everyone.select(pl.col("patient_id").cast(pl.String), **LABELS[name]).fill_null("not stated")
    everyone.hstack(registry.select(labels)).write_parquet(folder / "registry.parquet")
    with_registry = {"path": "registry.parquet", "covariates": [*settings["patients"]["covariates"], *labels]}
    full = _write_study(folder / "everyone.toml", settings | {"patients": settings["patients"] | with_registry})
    reference = _primary(full, out)["estimate"]
    sheet = out / "private/reviewed.csv"
    study = _write_study(folder / "study.toml", settings | {"review": {"path": str(sheet), "columns": labels}})
    for patients in WAVES:
        textpci_dist.review(study, out, patients, progress=False)
        drawn = pl.read_csv(sheet, infer_schema=False).select("patient_id")
        drawn.join(registry, "patient_id", maintain_order="left").write_csv(sheet)
    row = _primary(study, out)
    shown = {key: row[key] for key in ("n", "estimate", "ci_low", "ci_high", "verdict")}
    return {"cohort": name, "seed": seed, **shown, "everyone": reference}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", required=True, type=Path, help="the folder of reference data")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    settings = studies(options.data.absolute())
    rows = [
        compared(name, settings[name], options.out.absolute() / f"{name}_{seed}", seed)
        for name in LABELS
        for seed in range(options.seeds)
    ]
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=2):
        print(pl.DataFrame(rows).with_columns(holds=pl.col("everyone").is_between("ci_low", "ci_high")))


if __name__ == "__main__":
    main()
