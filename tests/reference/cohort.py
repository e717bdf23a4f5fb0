"""The cohort behind r_values.json, with heavily tied times. Run as a module, it prints its CSV."""

import numpy as np
import polars as pl
from scipy.special import expit


def reference_cohort(n=500):
    # NumPy keeps RandomState's stream the same in every release.
    rng = np.random.RandomState(7)
    age, male, stage = rng.normal(60, 10, n), rng.rand(n) < 0.5, rng.randint(1, 5, n)
    terms = rng.rand(n, 40) * (rng.rand(n, 40) < 0.2)
    treated = rng.rand(n) < expit(-1.8 + 0.04 * (age - 60) + 0.3 * stage + terms[:, :3] @ [2.5, -2.5, 2])
    rate = 0.03 * np.exp(0.03 * (age - 60) + 0.2 * stage - 0.3 * treated + terms[:, 1:4] @ [1.5, 1.5, -2])
    death, censoring = rng.exponential(1 / rate), rng.uniform(0, 30, n)
    return pl.DataFrame(
        {
            "W": treated.astype(int),
            "time": np.ceil(np.minimum(death, censoring)),
            "event": (death < censoring).astype(int),
            "fold": rng.permutation(n) % 5 + 1,
            "age": age,
            "male": male.astype(int),
            "stage": stage,
            **{f"x{j:02d}": column for j, column in enumerate(terms.T)},
        }
    )


if __name__ == "__main__":
    print(reference_cohort().write_csv(), end="")
