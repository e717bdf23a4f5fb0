"""The demo's hospital: a table of patients and a table of short notes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from textpci_dist.simulate.patients import draw_patients
from textpci_dist.simulate.phrases import ASIDES, PLANTED, STYLES
from textpci_dist.simulate.writing import noticed, pick, write


@dataclass(frozen=True)
class Hospital:
    """`conditions` holds each patient's hidden confounders, as a faultless chart review would find them."""

    patients: pl.DataFrame
    notes: pl.DataFrame
    conditions: pl.DataFrame


def simulate_hospital(n: int, seed: int) -> Hospital:
    """The demo's `patients` and `notes`, for a stroke unit of n patients.

    >>> simulate_hospital(100, seed=0).notes.columns
    ['patient_id', 'category', 'note_date', 'text']
    """
    rng = np.random.default_rng(seed)
    truth = draw_patients(n, rng, mean_survival=2500)
    censoring, start = pl.Series(rng.uniform(300, 1800, n)), np.datetime64("2021-01-01") + rng.integers(0, 1000, n)
    patients = truth.select(
        pl.Series("patient_id", [f"S{number:06d}" for number in range(n)]),
        "age",
        "sex",
        arm=pl.when("treated").then(pl.lit("thrombolysis")).otherwise(pl.lit("usual care")),
        treatment_start=start,
        stay_days=pl.col("stay").round(2),
        followed_days=pl.min_horizontal("death", censoring).ceil().cast(pl.Int64),
        died=(pl.col("death") < censoring).cast(pl.Int64),
    )

    def notes(category: str, text: pl.Series, days: tuple[int, int]) -> pl.DataFrame:
        written = patients.select(
            "patient_id", category=pl.lit(category), note_date=start + rng.integers(*days, n), text=text
        )
        return written.filter(rng.random(n) < 0.98)

    history = [write(style, truth[name], rng) for name, style in PLANTED.items()] + [
        pick(ASIDES, n, rng) for _ in range(6)
    ]
    signed = pl.select(
        pl.concat_str(history, separator="\n") + "\n\nElectronically signed by [**Name 3**], MD"
    ).to_series()
    tables = [notes("History", signed, (-30, 0))]
    for category, style in STYLES.items():
        tables.append(notes(category, write(style, noticed(truth["fibrillation"], rng), rng), (-30, 0)))
        # The trap: from the day of treatment on, what a note says follows the outcome.
        tables.append(notes(category, write(style, truth["stay"] > truth["stay"].median(), rng), (0, 5)))
    return Hospital(patients, pl.concat(tables), truth.select(patients["patient_id"], "fibrillation", *PLANTED))
