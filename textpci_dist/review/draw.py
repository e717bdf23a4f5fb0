"""How likely each patient should be to be drawn, so that each chart narrows the interval the most.

A label is worth most where it would change the patient's influence on the estimate, and cannot be guessed. Influences
come from a working regression, so no model need have read the notes. A poor one costs width and never validity, since
the chances are known. Each function returns a size for each patient, to which their chance is proportional.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from textpci_dist.review.imputation import chance_of_yes
from textpci_dist.sample import Sample
from textpci_dist.stats.kaplan_meier import kaplan_meier
from textpci_dist.stats.linear import standardised, with_intercept
from textpci_dist.values.covariates import dummy_coded

# With fewer labels than this, a guess at the others is too poor to draw by.
MIN_LABELLED = 40
# These shares of the chances are spread evenly, so that no reviewed patient stands for very many.
EVEN_SHARE_AT_FIRST, EVEN_SHARE_LATER, LEAST_SHARE = 0.1, 0.2, 0.1
LEAST_DOUBT = 0.02
MOST_LEVELS, MOST_KEY_SCORES = 4, 8
_NEWTON_STEPS = 12


def first_sizes(sample: Sample) -> np.ndarray:
    """Return sizes with mean 1, for when no label is known. They grow with the residuals of the arm and the outcome."""
    treated, x = sample.treated.to_numpy().astype(float), with_intercept(_covariates(sample))
    even = np.ones(len(treated))
    arm, with_arm = _residuals(treated, x, even), np.column_stack([x, treated])
    if sample.event is None:
        outcome = _residuals(sample.outcome.to_numpy(), with_arm, even)
        sizes = np.hypot(arm, 0.5 * outcome / (outcome.std() or 1))
    else:
        event = sample.event.to_numpy().astype(float)
        expected = _expected_events(event, _cumulative_hazard(sample), with_arm, even)
        sizes = np.hypot(2 * arm * expected, event - expected)
    return _mixed(sizes, EVEN_SHARE_AT_FIRST)


def later_sizes(sample: Sample, labels: pl.DataFrame, scores: pl.DataFrame | None = None) -> np.ndarray:
    """Return sizes with mean 1: |influence with a label of 1 − with a label of 0| × √(p(1 − p)), p its chance of 1.

    Args:
        labels: a row for each patient, null where the label is not known. Several labels add up as variances.
        scores: what a run read from the notes, likewise. They help the sample's own proxies to guess the labels.
    """
    covariates, proxies = _covariates(sample), [_filled(frame) for frame in (sample.w, sample.z) if frame.width]
    outcome = [sample.outcome.to_numpy()]
    if sample.event is not None:
        outcome = [sample.event.to_numpy(), _cumulative_hazard(sample)]
    key, many = [sample.treated.to_numpy(), *outcome, *proxies], [covariates]
    if scores is not None and scores.width:
        (key if scores.width <= MOST_KEY_SCORES else many).append(_filled(scores))
    variances = []
    for label in _yes_or_no(labels):
        chance = chance_of_yes(label, np.column_stack(key).astype(float), np.column_stack(many))
        doubted = np.clip(chance, LEAST_DOUBT, 1 - LEAST_DOUBT)
        gap = _gap_in_influence(sample, covariates, np.where(np.isnan(label), chance, label))
        variances.append(gap**2 * doubted * (1 - doubted))
    return _mixed(np.sqrt(np.sum(variances, axis=0)), EVEN_SHARE_LATER) if variances else first_sizes(sample)


def target_chances(sizes: np.ndarray, charts: int) -> np.ndarray:
    """Return the chances that a review of this many `charts` in all should end with."""
    return np.minimum(1, charts * sizes / sizes.sum())


def topping_up(sizes: np.ndarray, so_far: np.ndarray, charts: int) -> np.ndarray:
    """Return the sizes of a further wave, which brings the chances `so_far` towards their targets."""
    return np.maximum(target_chances(sizes, charts) - so_far, LEAST_SHARE * charts / len(sizes))


def for_all_tasks(sizes: Sequence[tuple[pl.Series, np.ndarray]]) -> pl.DataFrame:
    """Return one `size` for each `patient`, from each task's ids and sizes. It serves the sum of their variances."""
    rows = pl.concat(pl.DataFrame({"patient": patients, "size": of_task}) for patients, of_task in sizes)
    # Rounded, since the last digits of a regression depend on the order of the rows.
    return rows.group_by("patient").agg((pl.col("size") ** 2).sum().sqrt().round(5)).sort("patient")


def _gap_in_influence(sample: Sample, covariates: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Each patient enters the working regression twice, with a label of 1 and of 0, weighted by the chance of each."""
    n = len(chance)
    treated, weights = np.tile(sample.treated.to_numpy().astype(float), 2), np.concatenate([chance, 1 - chance])
    x = with_intercept(np.column_stack([np.tile(covariates, (2, 1)), np.repeat([1.0, 0.0], n)]))
    with_arm = np.column_stack([x, treated])
    if sample.event is None:
        outcome = _residuals(np.tile(sample.outcome.to_numpy(), 2), with_arm, weights)
    else:
        event = np.tile(sample.event.to_numpy().astype(float), 2)
        expected = _expected_events(event, np.tile(_cumulative_hazard(sample), 2), with_arm, weights)
        outcome, weights = event - expected, weights * expected
    influence = _residuals(treated, x, weights) * outcome
    return influence[:n] - influence[n:]


def _yes_or_no(labels: pl.DataFrame) -> Iterator[np.ndarray]:
    """Yield the labels as 1, 0 or NaN: a number cut at its median, and a category as its commoner levels."""
    for label in labels:
        numbers = label.cast(pl.Float64, strict=False)
        if numbers.count() == label.count() and numbers.drop_nulls().n_unique() > 2:
            above = numbers > numbers.median()
            splits = [above if above.any() else numbers >= numbers.median()]
        else:
            counts = label.drop_nulls().alias("level").value_counts().sort("count", "level", descending=[True, False])
            splits = [label == level for level in counts["level"][1 : 1 + MOST_LEVELS]]
        yield from (split.cast(pl.Float64).to_numpy() for split in splits if split.count() >= MIN_LABELLED / 2)


def _covariates(sample: Sample) -> np.ndarray:
    return _filled(sample.covariates) if sample.covariates.width else np.empty((len(sample.treated), 0))


def _filled(frame: pl.DataFrame) -> np.ndarray:
    numbers = dummy_coded(frame).cast(pl.Float64).fill_nan(None).fill_null(strategy="mean").fill_null(0)
    return standardised(numbers.to_numpy().reshape(len(frame), numbers.width))


def _cumulative_hazard(sample: Sample) -> np.ndarray:
    assert sample.event is not None
    time = sample.outcome.to_numpy()
    return kaplan_meier(time, sample.event.to_numpy(), np.ones(len(time))).cumulative_hazard


def _residuals(y: np.ndarray, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = x.T * weights
    return y - x @ np.linalg.lstsq(weighted @ x, weighted @ y, rcond=None)[0]


def _expected_events(event: np.ndarray, hazard: np.ndarray, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Poisson regression on the pooled cumulative hazard stands in for Cox's. A small ridge keeps it finite."""
    beta = np.zeros(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        expected = hazard * np.exp(x @ beta)
        information = (x.T * (weights * expected)) @ x + np.eye(len(beta))
        step = np.linalg.solve(information, x.T @ (weights * (event - expected)) - beta)
        beta += step / max(1, np.abs(x @ step).max() / 2)
    return hazard * np.exp(x @ beta)


def _mixed(sizes: np.ndarray, even_share: float) -> np.ndarray:
    if not (np.isfinite(sizes).all() and sizes.any()):
        return np.ones(len(sizes))
    return (1 - even_share) * sizes / sizes.mean() + even_share
