"""The compiled loops of the Lasso. No library's Cox Lasso is at once fast, on NumPy 2 and free of the GPL.

Columns are sparse (`starts`, `rows`, `values`, as in CSC) and are never centred in memory. Rows outside a
training fold have `used` = 0, so that their predictions come free. For Cox, rows are sorted by time and
`tie_starts` gives where each distinct time begins; for logistic it is empty.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

_MAX_NEWTON_STEPS = 200
_MAX_SWEEPS = 200
# A step that moves no prediction by more than this is sure to lower the loss, so no line search is needed.
_SAFE_MOVE = 1.0

compiled = njit(cache=True, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")


class Screen(NamedTuple):
    """Each column's `gradient` when last computed, and how far it may have moved by the time of this `residual`.

    `spread` is the length of each centred column.
    """

    gradient: np.ndarray
    leeway: np.ndarray
    spread: np.ndarray
    residual: np.ndarray


@compiled
def working_response(
    eta: np.ndarray, y: np.ndarray, used: np.ndarray, tie_starts: np.ndarray, residual: np.ndarray, weight: np.ndarray
) -> None:
    """Fill in the gradient of the log likelihood in each prediction, and its curvature."""
    if len(tie_starts) == 0:
        for i in range(len(eta)):
            p = 1 / (1 + np.exp(-eta[i]))
            residual[i], weight[i] = used[i] * (y[i] - p), used[i] * p * (1 - p)
        return
    # Breslow's likelihood is a Poisson one with the baseline hazard profiled out.
    at_risk = 0.0
    for i in range(len(eta) - 1, -1, -1):
        weight[i] = used[i] * np.exp(eta[i])
        at_risk += weight[i]
        residual[i] = at_risk
    hazard = 0.0
    for tie in range(len(tie_starts) - 1):
        first, end = tie_starts[tie], tie_starts[tie + 1]
        for i in range(first, end):
            if y[i] * used[i]:
                hazard += 1 / residual[first]
        for i in range(first, end):
            weight[i] *= hazard
            residual[i] = used[i] * y[i] - weight[i]


@compiled
def _dot(rows: np.ndarray, values: np.ndarray, dense: np.ndarray) -> float:
    total = 0.0
    for k in range(len(rows)):
        total += values[k] * dense[rows[k]]
    return total


@compiled
def _add(rows: np.ndarray, values: np.ndarray, factor: float, dense: np.ndarray) -> None:
    for k in range(len(rows)):
        dense[rows[k]] += factor * values[k]


@compiled
def _moments(rows: np.ndarray, values: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    first, second = 0.0, 0.0
    for k in range(len(rows)):
        weighted = values[k] * weight[rows[k]]
        first += weighted
        second += weighted * values[k]
    return first, second


@compiled
def column_moments(starts: np.ndarray, rows: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each column's weighted sum, and weighted sum of squares."""
    moments = np.empty((2, len(starts) - 1))
    for j in range(len(starts) - 1):
        moments[0, j], moments[1, j] = _moments(
            rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]], weight
        )
    return moments


@compiled
def _quadratic_lasso(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    penalty: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
    beta: np.ndarray,
    tolerance: float,
) -> tuple[float, float]:
    """Coordinate descent on the local quadratic, in place. Returns the intercept's step and the largest gain."""
    total_weight, total_residual = weight.sum(), residual.sum()
    mean, curvature = np.empty(len(columns)), np.empty(len(columns))
    largest = total_residual**2 / total_weight
    for sweep in range(_MAX_SWEEPS):
        gain = 0.0
        for place, j in enumerate(columns):
            own_rows, own_values = rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]]
            # Here and not beforehand, so that the column is fetched from memory once for both.
            if sweep == 0:
                first, second = _moments(own_rows, own_values, weight)
                mean[place] = first / total_weight
                # A column that the weights make constant is marked by no curvature.
                spread = second - first * mean[place]
                curvature[place] = spread if spread > 1e-12 * second else 0.0
            if curvature[place] == 0:
                continue
            target = _dot(own_rows, own_values, residual) - mean[place] * total_residual + curvature[place] * beta[j]
            step = np.sign(target) * max(abs(target) - penalty[j], 0.0) / curvature[place] - beta[j]
            if step != 0:
                beta[j] += step
                for k in range(len(own_rows)):
                    residual[own_rows[k]] -= step * own_values[k] * weight[own_rows[k]]
                total_residual -= step * mean[place] * total_weight
                gain = max(gain, curvature[place] * step**2)
        largest = max(largest, gain)
        # The quadratic is soon replaced, so solving it much closer than the step it takes is waste.
        if gain < max(tolerance, 0.01 * largest):
            break
    return total_residual / total_weight, largest


@compiled
def _update_gradient(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    residual: np.ndarray,
    penalty: np.ndarray,
    beta: np.ndarray,
    screen: Screen,
) -> None:
    """Compute it afresh for each column at zero whose gradient could by now have reached its penalty."""
    gradient, leeway, spread, last_residual = screen
    # Residuals sum to zero, so Cauchy and Schwarz bound the change by the centred column's length.
    leeway += spread * np.sqrt(np.sum((residual - last_residual) ** 2))
    last_residual[:] = residual
    for j in range(len(penalty)):
        if beta[j] == 0 and abs(gradient[j]) + leeway[j] > penalty[j]:
            gradient[j] = _dot(rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]], residual)
            leeway[j] = 0


@compiled
def solve(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    y: np.ndarray,
    used: np.ndarray,
    tie_starts: np.ndarray,
    penalty: np.ndarray,
    strong: np.ndarray,
    beta: np.ndarray,
    screen: Screen,
    tolerance: float,
) -> np.ndarray:
    """Minimise loss + penalty·|beta| in place, from the given `beta`, whose last entry is the intercept.

    Only `strong` columns are tried, until the others' gradient shows that one must join. Returns the predictions.
    """
    n, p = len(y), len(penalty)
    eta, residual, weight = np.full(n, beta[p]), np.empty(n), np.empty(n)
    for j in np.flatnonzero(beta[:p]):
        _add(rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]], beta[j], eta)
    for _ in range(_MAX_NEWTON_STEPS):
        working_response(eta, y, used, tie_starts, residual, weight)
        columns = np.flatnonzero(strong)
        before = beta.copy()
        shift, gain = _quadratic_lasso(starts, rows, values, columns, penalty, residual, weight, beta, tolerance)
        beta[p] += shift
        move = np.full(n, shift)
        for j in columns:
            if beta[j] != before[j]:
                _add(rows[starts[j] : starts[j + 1]], values[starts[j] : starts[j + 1]], beta[j] - before[j], move)
        farthest = np.max(np.abs(move * used))
        if farthest > _SAFE_MOVE:
            beta -= (beta - before) * (1 - _SAFE_MOVE / farthest)
            eta += move * (_SAFE_MOVE / farthest)
            continue
        eta += move
        if gain >= tolerance:
            continue
        residual -= shift * weight
        _update_gradient(starts, rows, values, residual, penalty, beta, screen)
        joining = ~strong & (np.abs(screen.gradient) > penalty)
        if not joining.any():
            break
        strong |= joining
    return eta


@compiled
def concordance(rank: np.ndarray, time: np.ndarray, event: np.ndarray) -> float:
    """Harrell's C for rows sorted by time, from the dense ranks of their risk; NaN with no comparable pair."""
    tree = np.zeros(len(rank) + 1, np.int64)
    later, pairs, agreeing = 0, 0, 0.0
    end = len(rank)
    while end > 0:
        first = int(np.searchsorted(time, time[end - 1]))
        # One censored at a death's time outlived it. Two deaths at one time cannot be compared.
        for dead in (False, True):
            for i in range(first, end):
                if dead and event[i]:
                    agreeing += (_count_below(tree, rank[i]) + _count_below(tree, rank[i] + 1)) / 2
                    pairs += later
            for i in range(first, end):
                if (event[i] != 0) == dead:
                    _insert(tree, rank[i])
                    later += 1
        end = first
    return agreeing / pairs if pairs else np.nan


@compiled
def _insert(tree: np.ndarray, rank: int) -> None:
    node = rank + 1
    while node < len(tree):
        tree[node] += 1
        node += node & -node


@compiled
def _count_below(tree: np.ndarray, rank: int) -> int:
    count = 0
    while rank > 0:
        count += tree[rank]
        rank -= rank & -rank
    return count
