"""How well a reader ranks real pathology reports, against the cancer registry's record.

python benchmarks/reader.py CONDITIONS_TOML TCGA_FOLDER [--names-only] [--model NAME]

Each condition gets equal numbers of reports with and without it, within each kind of cancer. Patients are split in two
by a hash of their id: the reader was tuned on one half, and is scored on the other.
"""

import argparse
import tomllib
import zlib
from pathlib import Path
from typing import Any

import polars as pl
from sklearn.metrics import roc_auc_score

from textpci_dist import score_notes


def reports(condition: dict[str, Any], folder: Path, count: int, *, tuning: bool) -> pl.DataFrame:
    cell = pl.col(condition["column"]).cast(pl.String)
    truth = pl.when(cell.str.contains(condition["yes"])).then(True).when(cell.str.contains(condition["no"])).then(False)
    patients = pl.read_parquet(folder / "patients.parquet").with_columns(truth=truth).drop_nulls("truth")
    patients = patients.with_columns(order=pl.Series([zlib.crc32(one.encode()) for one in patients["patient_id"]]))
    notes = pl.read_parquet(folder / "notes.parquet").group_by("patient_id").agg(pl.col("text").str.join("\n\n"))
    own = patients.filter(pl.col("order") % 2 == tuning).join(notes, "patient_id").sort("order")
    kind = pl.lit("") if condition["column"] == "cancer_type" else pl.col("cancer_type")
    own = own.with_columns(kind=kind).with_columns(pair=pl.int_range(pl.len()).over("kind", "truth"))
    paired = own.filter(pl.len().over("kind", "pair") == 2)
    return paired.sort(pl.col("order").min().over("kind", "pair"), "truth").head(count).select("text", "truth")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("conditions", type=Path)
    parser.add_argument("tcga", type=Path)
    parser.add_argument("--reports", type=int, default=200)
    parser.add_argument("--names-only", action="store_true")
    parser.add_argument("--tuning-half", action="store_true")
    parser.add_argument("--model")
    parser.add_argument("--dtype", default="float32")
    options, areas = parser.parse_args(), []
    for condition in tomllib.loads(options.conditions.read_text())["condition"]:
        own = reports(condition, options.tcga, options.reports, tuning=options.tuning_half)
        described = {
            key: condition[key] for key in ("synonyms", "signs") if key in condition and not options.names_only
        }
        read = score_notes(
            own["text"], condition=condition["name"], model=options.model, dtype=options.dtype, **described
        )
        areas.append(roc_auc_score(own["truth"], read["score"].fill_null(0)))
        print(f"{condition['name']}: AUC {areas[-1]:.3f} in {len(own)}, of which {read['passage'].count()} matched")
    print(f"Mean AUC: {sum(areas) / len(areas):.3f}")


if __name__ == "__main__":
    main()
