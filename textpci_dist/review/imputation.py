"""The labels that each patient might have, and the chance of each, as learnt from the charts that were read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from textpci_dist.review.coding import Label
from textpci_dist.stats.linear import standardised
from textpci_dist.stats.logistic import fit_logistic

# Ridge penalties for the many predictors, per SD. The key ones always have the least.
_PENALTIES = (1, 10, 100, 1000)
_FREE_INTERCEPT = 100
_LEAST_CHANCE = 1e-3


@dataclass(frozen=True)
class Prediction:
    """A ridge regression of one label. No patient's own label enters their prediction.

    Attributes:
        linear: shape (n, columns). The log odds of a yes or no; otherwise the expected value.
        slopes: shape (predictors, columns).
        size: the effective number of coefficients.
    """

    linear: np.ndarray
    slopes: np.ndarray
    size: float
    is_logistic: bool

    @classmethod
    def of(cls, label: np.ndarray, key: np.ndarray, many: np.ndarray) -> Self:
        """`label` (n, columns) is NaN where not known. Only the `many` predictors are shrunk, as far as helps."""
        known = ~np.isnan(label[:, 0])
        key, many = np.column_stack([key, np.full(len(key), _FREE_INTERCEPT)]), standardised(many)
        is_flag = label.shape[1] == 1 and bool(np.isin(label[known], (0, 1)).all())
        fits = (
            cls(
                *(_logistic if is_flag else _linear)(np.hstack([key, many / penalty**0.5]), known, label[known]),
                is_flag,
            )
            for penalty in _PENALTIES[: None if many.size else 1]
        )
        return min(fits, key=lambda fit: np.sum((label - fit.mean)[known] ** 2))

    @property
    def mean(self) -> np.ndarray:
        return expit(self.linear) if self.is_logistic else self.linear


@dataclass(frozen=True)
class _Step:
    """A label's prediction given the labels before it: `offset` (n, columns), plus their values times `slopes`."""

    label: Label
    offset: np.ndarray
    slopes: np.ndarray
    sd: float

    def options(self, patients: np.ndarray, earlier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the earlier labels (m, rows, q), return each option's chance (m, rows, options), and the prediction."""
        linear = self.offset[patients, None] + earlier @ self.slopes
        if not self.label.is_discrete:
            return np.full((*linear.shape[:2], 2), 0.5), linear
        others = expit(linear) if linear.shape[2] == 1 else linear
        chances = np.concatenate([1 - others.sum(axis=2, keepdims=True), others], axis=2).clip(_LEAST_CHANCE)
        return chances / chances.sum(axis=2, keepdims=True), linear

    def values(self, option: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """A number's two options lie an SD each side of its prediction."""
        if self.label.is_discrete:
            return option[..., None] == np.arange(1, linear.shape[2] + 1)
        return linear + self.sd * (2 * option[..., None] - 1)


@dataclass(frozen=True)
class Imputation:
    """The joint distribution of the labels, as a chain in which each is predicted given those before it.

    `uniforms` (n, labels) pick among a patient's combinations where those are too many to list. `size` is the
    effective number of coefficients in the largest model.
    """

    steps: list[_Step]
    uniforms: np.ndarray
    size: float

    @classmethod
    def of(cls, labels: Sequence[Label], key: np.ndarray, many: np.ndarray, rank: np.ndarray) -> Self:
        """`rank` (n,) orders the patients by their values, so that the order of the rows changes nothing."""
        key, earlier, steps, sizes = standardised(key), np.empty((len(key), 0)), [], []
        for label in labels:
            fit = Prediction.of(label.first, np.hstack([standardised(earlier), key]), many)
            slopes = fit.slopes[: earlier.shape[1]] / earlier.std(axis=0)[:, None]
            sd = float(np.std((label.first - fit.mean)[label.known]))
            steps.append(_Step(label, fit.linear - earlier @ slopes, slopes, sd))
            sizes.append(fit.size)
            earlier = np.hstack([earlier, np.where(label.known[:, None], label.first, fit.mean)])
        return cls(steps, np.random.default_rng(0).random((len(key), len(labels)))[rank], max(sizes))

    def rows(self, patients: np.ndarray, most: int, given: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `most` combinations of labels for each of `patients`, and the chance of each.

        The shapes are (m, rows, q) and (m, rows). Labels that are `given` (m, q), and not NaN there, stay as given.
        """
        labels, chances = np.empty((len(patients), 1, 0)), np.ones((len(patients), 1))
        each = np.arange(len(patients))[:, None]
        for step, uniform in zip(self.steps, self.uniforms[patients].T, strict=True):
            options, linear = step.options(patients, labels)
            own = slice(labels.shape[2], labels.shape[2] + linear.shape[2])
            fixed = np.full(linear[:, 0].shape, np.nan) if given is None else given[:, own]
            options[~np.isnan(fixed[:, 0])] = np.arange(options.shape[2]) == 0
            kept, chances = _thinned((chances[:, :, None] * options).reshape(len(patients), -1), most, uniform)
            parent, option = np.divmod(kept, options.shape[2])
            values = np.where(np.isnan(fixed)[:, None], step.values(option, linear[each, parent]), fixed[:, None])
            labels = np.concatenate([labels[each, parent], values], axis=2)
        return labels, chances


def chance_of_yes(label: np.ndarray, key: np.ndarray, many: np.ndarray) -> np.ndarray:
    """Return each patient's chance that a yes-or-no `label`, which is NaN where it is not known, is a yes."""
    return Prediction.of(label[:, None], standardised(key), many).mean[:, 0]


def _thinned(chances: np.ndarray, most: int, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the places and the chances of the combinations that are kept: all, or a systematic sample of `most`."""
    if chances.shape[1] <= most:
        return np.broadcast_to(np.arange(chances.shape[1]), chances.shape), chances
    below = chances.cumsum(axis=1)[:, :-1]
    kept = np.column_stack([(below < ((uniform + point) / most)[:, None]).sum(axis=1) for point in range(most)])
    return kept, np.full(kept.shape, 1 / most)


def _logistic(x: np.ndarray, known: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """One Newton step leaves each patient out (Rad and Maleki, 2020)."""
    fit = fit_logistic(label[:, 0], x[known], ridge=1)
    chance, reach = expit(fit.logit), np.sum(x[known] @ fit.covariance * x[known], axis=1)
    log_odds, leverage = x @ fit.beta, reach * chance * (1 - chance)
    log_odds[known] -= reach * (label[:, 0] - chance) / (1 - leverage)
    return log_odds[:, None], fit.beta[:, None], float(leverage.sum())


def _linear(x: np.ndarray, known: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    solver = np.linalg.solve(x[known].T @ x[known] + np.eye(x.shape[1]), x[known].T)
    slopes, leverage = solver @ (label - label.mean(axis=0)), np.sum(x[known] * solver.T, axis=1)
    predicted = label.mean(axis=0) + x @ slopes
    predicted[known] = label - (label - predicted[known]) / (1 - leverage[:, None])
    return predicted, slopes, float(leverage.sum())
