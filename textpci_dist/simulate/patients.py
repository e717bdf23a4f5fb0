"""A stroke unit whose confounders are written only in the notes."""

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist.simulate.phrases import PLANTED

# The difference in days of stay, and the hazard ratio of death.
TRUTH = {"proximal": -1.0, "confounders": 0.8}


def draw_patients(n: int, rng: np.random.Generator, mean_survival: float) -> pl.DataFrame:
    """Patients with their hidden conditions, their `stay` and their uncensored time of `death`, in days."""
    age, male = rng.normal(68, 13, n).clip(15, 99).round(), rng.random(n) < 0.5
    older = (age - 68) / 13
    fibrillation = rng.random(n) < expit(-0.5 + 0.5 * older)
    # Each of these makes treatment rarer and death likelier, so the treatment looks better than it is.
    history = {name: rng.random(n) < 0.25 for name in PLANTED}
    burden = sum(history.values())
    treated = rng.random(n) < expit(-0.2 + 1.8 * fibrillation - 0.9 * burden - 0.3 * older + 0.2 * male)
    hazard = np.exp(0.7 * burden + 0.4 * older) * TRUTH["confounders"] ** treated / mean_survival
    stay = 9 + TRUTH["proximal"] * treated + 3 * fibrillation + 0.8 * older + 0.3 * male + rng.normal(0, 1.2, n)
    return pl.DataFrame(
        {
            "age": age.astype(int),
            "sex": np.where(male, "M", "F"),
            "treated": treated,
            "stay": stay,
            "death": rng.exponential(1 / hazard),
            "fibrillation": fibrillation,
            **history,
        }
    )
