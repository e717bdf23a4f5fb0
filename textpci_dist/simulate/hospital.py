"""A stroke unit whose confounders are written only in the notes."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist.simulate.phrases import ASIDES, PLANTED, STYLES, Style

# The difference in days of stay, and the hazard ratio of death.
TRUTH = {"proximal": -1.0, "confounders": 0.8}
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
    # Each of these makes treatment rarer and death likelier, so the treatment looks better than it is.
    history = {name: rng.random(n) < 0.25 for name in PLANTED}
    burden = sum(history.values())
    treated = rng.random(n) < expit(-0.2 + 1.8 * fibrillation - 0.9 * burden - 0.3 * older + 0.2 * male)
    death = rng.exponential(2500 * np.exp(-0.7 * burden - 0.4 * older) / TRUTH["confounders"] ** treated)
    followed = np.minimum(death, rng.uniform(300, 1800, n))
    stay = 9 + TRUTH["proximal"] * treated + 3 * fibrillation + 0.8 * older + 0.3 * male + rng.normal(0, 1.2, n)
    patients = pl.DataFrame(
        {
            "patient_id": [f"S{number:06d}" for number in range(n)],
            "age": age.astype(int),
            "sex": np.where(male, "M", "F"),
            "arm": np.where(treated, "thrombolysis", "usual care"),
            "treatment_start": np.datetime64("2021-01-01") + rng.integers(0, 1000, n),
            "stay_days": stay.round(2),
            "followed_days": np.ceil(followed).astype(int),
            "died": (death == followed).astype(int),
        }
    )

    def notes(category: str, text: pl.Series, days: np.ndarray) -> pl.DataFrame:
        written = patients.select(
            "patient_id",
            category=pl.lit(category),
            note_date=pl.Series(patients["treatment_start"].to_numpy() + days),
            text=text,
        )
        return written.filter(rng.random(n) < 0.98)

    rate = np.where(fibrillation, TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE)
    before = [
        notes(name, _write(style, rng.random(n) < rate, rng), -rng.integers(1, 30, n)) for name, style in STYLES.items()
    ]
    before.append(notes("History", _history(history, rng), -rng.integers(1, 30, n)))
    # The trap: from the day of treatment on, what a note says follows the outcome.
    after = [
        notes(name, _write(style, stay > np.median(stay), rng), rng.integers(0, 5, n)) for name, style in STYLES.items()
    ]
    return Hospital(patients, pl.concat(before + after))


def _pick(sentences: tuple[str, ...], n: int, rng: np.random.Generator) -> pl.Series:
    return pl.Series(sentences)[rng.integers(len(sentences), size=n)]


def _write(style: Style, affirms: np.ndarray, rng: np.random.Generator) -> pl.Series:
    opening, affirming, other, closing = (
        _pick(sentences, len(affirms), rng)
        for sentences in (style.openings, style.affirming, style.other, style.closings)
    )
    return opening + " " + affirming.zip_with(pl.Series(affirms), other) + " " + closing


def _history(conditions: dict[str, np.ndarray], rng: np.random.Generator) -> pl.Series:
    n = len(next(iter(conditions.values())))
    parts = [_write(PLANTED[name], has, rng) for name, has in conditions.items()]
    parts += [_pick(ASIDES, n, rng) for _ in range(6)]
    return pl.select(pl.concat_str(parts, separator="\n") + "\n\nElectronically signed by [**Name 3**], MD").to_series()
