"""A stroke unit whose confounder, atrial fibrillation, is written only in the notes."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist.simulate.phrases import STYLES, Style

TRUE_EFFECT = -1.0
# How often a note affirms the condition when the patient has it, and when they do not.
TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE = 0.8, 0.05


@dataclass(frozen=True)
class Hospital:
    patients: pl.DataFrame
    notes: pl.DataFrame


def simulate_hospital(n: int, seed: int) -> Hospital:
    rng = np.random.default_rng(seed)
    age, male = rng.normal(68, 13, n).clip(15, 99).round(), rng.random(n) < 0.5
    older = (age - 68) / 13
    fibrillation = rng.random(n) < expit(-0.5 + 0.5 * older)
    treated = rng.random(n) < expit(-0.9 + 1.8 * fibrillation - 0.3 * older + 0.2 * male)
    stay = 9 + TRUE_EFFECT * treated + 3 * fibrillation + 0.8 * older + 0.3 * male + rng.normal(0, 1.2, n)
    patients = pl.DataFrame(
        {
            "patient_id": [f"S{number:06d}" for number in range(n)],
            "age": age.astype(int),
            "sex": np.where(male, "M", "F"),
            "arm": np.where(treated, "thrombolysis", "usual care"),
            "treatment_start": np.datetime64("2021-01-01") + rng.integers(0, 1000, n),
            "stay_days": stay.round(2),
        }
    )

    def notes(category: str, affirms: np.ndarray, days: np.ndarray) -> pl.DataFrame:
        written = patients.select(
            "patient_id",
            category=pl.lit(category),
            note_date=pl.Series(patients["treatment_start"].to_numpy() + days),
            text=_write(STYLES[category], affirms, rng),
        )
        return written.filter(rng.random(n) < 0.98)

    rate = np.where(fibrillation, TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE)
    before = [notes(category, rng.random(n) < rate, -rng.integers(1, 30, n)) for category in STYLES]
    # The trap: from the day of treatment on, what a note says follows the outcome.
    after = [notes(category, stay > np.median(stay), rng.integers(0, 5, n)) for category in STYLES]
    return Hospital(patients, pl.concat(before + after))


def _write(style: Style, affirms: np.ndarray, rng: np.random.Generator) -> pl.Series:
    def pick(sentences: tuple[str, ...]) -> pl.Series:
        return pl.Series(sentences)[rng.integers(len(sentences), size=len(affirms))]

    finding = pick(style.affirming).zip_with(pl.Series(affirms), pick(style.other))
    return pick(style.openings) + " " + finding + " " + pick(style.closings)
