"""Logistic and Cox Lasso paths and their cross-validation, to glmnet's definitions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from textpci_dist.stats import lasso_kernels as kernels

# Each lambda is this share of the last: sixty of them span 1 to 0.02.
LAMBDA_STEP = 0.02 ** (1 / 59)
# The least gain in log likelihood, per patient, for which the solver goes on.
TOLERANCE = 1e-9
# A fold's fit is only scored, and this moves its loss by about a hundredth of a standard error.
FOLD_TOLERANCE = 1e-8
# Cross-validation ends once the model has doubled, and grown by this many terms and lambdas, to no gain.
_PATIENCE_TERMS, _PATIENCE_LAMBDAS = 20, 10


@dataclass(frozen=True)
class Step:
    """The solution at one lambda: its coefficients, and every row's prediction."""

    beta: np.ndarray
    eta: np.ndarray


@dataclass(frozen=True)
class CrossValidation:
    """The mean held-out loss at each lambda tried (for Cox, minus the concordance) and its standard error."""

    loss: np.ndarray
    se: np.ndarray

    def choice(self, rule: str) -> int:
        best = int(np.argmin(self.loss))
        return best if rule == "lambda.min" else int(np.argmax(self.loss <= self.loss[best] + self.se[best]))


@dataclass(frozen=True)
class Lasso:
    """A problem. `order` sorts the caller's rows into those of `x`; `time` is None for a logistic one."""

    x: sparse.csc_array
    y: np.ndarray
    time: np.ndarray | None
    order: np.ndarray

    @classmethod
    def of(cls, x: sparse.sparray | np.ndarray, y: np.ndarray, time: np.ndarray | None = None) -> Self:
        order = np.arange(len(y)) if time is None else np.argsort(time, kind="stable")
        columns = sparse.csc_array(x, dtype=float)
        if time is not None:
            # Renumbering the rows sorts them without a copy of the values.
            renumbered = np.argsort(order).astype(np.int32)[columns.indices]
            columns = sparse.csc_array((columns.data, renumbered, columns.indptr), shape=columns.shape)
        return cls(columns, y[order].astype(float), None if time is None else time[order].astype(float), order)

    @cached_property
    def lambdas(self) -> np.ndarray:
        """From the least that zeroes every coefficient, down to a hundredth of it, or a thousandth if n > p."""
        n, p = self.x.shape
        sd = self._sds(np.ones(n))
        largest = np.abs(self._null_gradient(np.ones(n))[0][sd > 0] / sd[sd > 0]).max(initial=0) / n
        return largest * LAMBDA_STEP ** np.arange(np.log(1e-3 if n > p else 1e-2) // np.log(LAMBDA_STEP) + 1)

    def path(self, used: np.ndarray | None = None, tolerance: float = TOLERANCE) -> Iterator[Step]:
        """The solution at each lambda in turn, fitted to the `used` rows and standardised within them."""
        (n, p), lambdas = self.x.shape, self.lambdas
        used = np.ones(n) if used is None else used.astype(float)
        sd = self._sds(used)
        # The margin keeps rounding from letting a term in at the first lambda.
        unit_penalty = np.where(sd > 0, sd * used.sum() * (1 + 1e-12), np.inf)
        gradient, residual = self._null_gradient(used)
        screen = kernels.Screen(gradient, np.zeros(p), sd * np.sqrt(used.sum()), residual)
        beta = np.append(np.zeros(p), self._null_intercept(used))
        previous, ties = beta.copy(), self._tie_starts()
        for value in lambdas:
            penalty = np.where(sd > 0, max(value, 1e-12) * unit_penalty, np.inf)
            strong = (beta[:p] != 0) | (np.abs(gradient) > penalty * (2 - 1 / LAMBDA_STEP))
            # The path is nearly straight, so its last step is a good guess at the next.
            guess = beta + LAMBDA_STEP * (beta - previous)
            previous, beta = beta, np.where(guess * beta > 0, guess, 0)
            eta = kernels.solve(
                *self._columns, self.y, used, ties, penalty, strong, beta, screen, tolerance * used.sum()
            )
            yield Step(beta[:p].copy(), eta)

    def steps(self, count: int) -> list[Step]:
        return list(islice(self.path(), count))

    def cross_validate(self, folds: np.ndarray, *, whole_path: bool = False) -> CrossValidation:
        """Score each lambda on held-out folds: by deviance for logistic, by Harrell's C for Cox.

        The folds advance together, so that the small lambdas, which cost most, are skipped once they only overfit.
        """
        held_out = [folds[self.order] == fold for fold in np.unique(folds)]
        sizes = np.array([rows.sum() for rows in held_out])
        loss, se, terms = [], [], []
        for steps in zip(*(self.path(~rows, FOLD_TOLERANCE) for rows in held_out), strict=True):
            losses = np.array([self._loss(step.eta, rows) for step, rows in zip(steps, held_out, strict=True)])
            # A fold with no pair to compare has no say.
            scored = ~np.isnan(losses)
            if scored.sum() < 2:
                return CrossValidation(np.zeros(1), np.zeros(1))
            loss.append(np.average(losses[scored], weights=sizes[scored]))
            se.append(np.sqrt(np.average((losses[scored] - loss[-1]) ** 2, weights=sizes[scored]) / (scored.sum() - 1)))
            terms.append(np.mean([np.count_nonzero(step.beta) for step in steps]))
            best = int(np.argmin(loss))
            overfits = terms[-1] >= max(2 * terms[best], terms[best] + _PATIENCE_TERMS)
            if not whole_path and overfits and len(loss) > best + _PATIENCE_LAMBDAS:
                break
        return CrossValidation(np.array(loss), np.array(se))

    def _loss(self, eta: np.ndarray, rows: np.ndarray) -> float:
        if self.time is None:
            probability = expit(np.where(self.y[rows], eta[rows], -eta[rows]))
            return -2 * np.log(probability.clip(1e-5, 1 - 1e-5)).mean()
        # Rounded, so that patients with equal terms tie whatever the order of the sums.
        rank = np.unique(eta[rows].round(10), return_inverse=True)[1]
        return -kernels.concordance(rank, self.time[rows], self.y[rows])

    def _tie_starts(self) -> np.ndarray:
        if self.time is None:
            return np.empty(0, dtype=np.int64)
        return np.append(np.unique(self.time, return_index=True)[1], len(self.time))

    def _null_intercept(self, used: np.ndarray) -> float:
        return float(logit(np.average(self.y, weights=used))) if self.time is None else 0.0

    def _null_gradient(self, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In each coefficient, and in each prediction."""
        residual, weight = np.empty((2, len(used)))
        eta = np.full(len(used), self._null_intercept(used))
        kernels.working_response(eta, self.y, used, self._tie_starts(), residual, weight)
        return kernels.column_moments(*self._columns, residual)[0], residual

    def _sds(self, used: np.ndarray) -> np.ndarray:
        """With divisor n, and exactly 0 for a constant column."""
        mean, mean_square = kernels.column_moments(*self._columns, used) / used.sum()
        variance = mean_square - mean**2
        return np.sqrt(np.where(variance > 1e-12 * mean_square, variance, 0))

    @cached_property
    def _columns(self) -> tuple[np.ndarray, ...]:
        # Unsigned indices spare the compiled loops a test for negative ones. All are read-only, as they are
        # when Ray shares them, so that one compiled version serves.
        arrays = (
            self.x.indptr.astype(np.int64),
            self.x.indices.astype(np.int32, copy=False).view(np.uint32),
            self.x.data.view(),
        )
        for array in arrays:
            array.flags.writeable = False
        return arrays
