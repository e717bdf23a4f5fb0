"""Real pathology reports, from the reference data."""

import os
from pathlib import Path

import polars as pl


def reports(n: int) -> pl.DataFrame:
    """Distinct reports, half of them of a `squamous` carcinoma."""
    folder = Path(os.environ["TEXTPCI_REFERENCE_DATA"]) / "tcga"
    table = pl.read_parquet(folder / "notes.parquet").join(
        pl.read_parquet(folder / "patients.parquet"), on="patient_id"
    )
    table = (
        table.select("text", squamous=pl.col("histological_type").str.contains("(?i)squamous"))
        .unique("text")
        .sort("text")
    )
    return pl.concat(table.filter(squamous=truth).sample(n // 2, seed=0) for truth in (True, False))
