"""The fully synthetic design of Chen, Bhattacharya and Keith (arXiv 2401.06687)."""

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist.stats.linear import with_intercept
from textpci_dist.stats.logistic import fit_logistic

TRUE_EFFECT = 1.3


def poster_tables(n: int = 20_000, seed: int = 0) -> dict[str, pl.DataFrame]:
    """The poster's four pipelines: one model or two, reading separate "texts" or the same one.

    >>> list(poster_tables(1000))
    ['P1M', 'P1M, same', 'P2M', 'P2M, same']
    """
    rng = np.random.default_rng(seed)
    _, u_trained, first, second = _patients(n, rng)
    features = (first + second) / 2
    scale = features.std(axis=0)
    beta = fit_logistic(u_trained, with_intercept(features / scale)).beta

    def model_1(text: np.ndarray) -> np.ndarray:
        return with_intercept(text / scale) @ beta > 0

    def model_2(text: np.ndarray) -> np.ndarray:
        return text[:, 0] > 1.1

    c, u, first, second = _patients(n, rng)
    a = rng.random(n) < expit(0.8 * u + c - 0.3)
    table = pl.DataFrame({"A": a, "Y": TRUE_EFFECT * a + 0.8 * u + c + rng.normal(size=n), "C": c, "U": u})
    proxies = {
        "P1M": (model_1(first), model_1(second)),
        "P1M, same": (model_1(first), model_1(first)),
        "P2M": (model_1(first), model_2(second)),
        "P2M, same": (model_1(first), model_2(first)),
    }
    return {name: table.with_columns(W=w, Z=z) for name, (w, z) in proxies.items()}


def _patients(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    u, c = (rng.random(n) < 0.48).astype(float), rng.normal(size=n)

    def text() -> np.ndarray:
        x1 = 1.95 * u + 3 * c + rng.normal(size=n)
        x2 = np.exp(x1) + u + 3 * c + rng.normal(size=n)
        x3 = 1.25 * u + 3 * c + rng.normal(size=n)
        x4 = x3**2 + 0.5 * x3**3 + u + 3 * c + rng.normal(size=n)
        return np.column_stack([x1, x2, x3, x4])

    return c, u, text(), text()
