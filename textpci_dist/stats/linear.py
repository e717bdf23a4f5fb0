"""The linear algebra that the estimators share."""

import numpy as np

# A column is redundant when others explain all but this share of its spread.
REDUNDANT_SHARE = 1e-6
MAX_DISCRETE_VALUES = 10


def with_intercept(*blocks: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(blocks[0])), *blocks])


def standardised(x: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and SD 1. A constant column becomes zeros."""
    varies = (x != x[:1]).any(axis=0)
    centred = x - np.einsum("i...->...", x, dtype=float) / len(x)
    centred /= np.where(varies, np.sqrt(np.einsum("i...,i...->...", centred, centred) / len(x)), np.inf)
    return centred


def centred(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return x - weight @ x / weight.sum()


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From (n, p) and (n, q) to (n, p × q): all the first's columns times one of the second's, then the next."""
    return (second[:, :, None] * first[:, None, :]).reshape(len(first), -1)


def independent_columns(x: np.ndarray) -> np.ndarray:
    """A mask of the columns that an intercept and the columns kept before them do not explain."""
    scaled = standardised(x)
    left = scaled.T @ scaled / len(x)
    keep = np.zeros(x.shape[1], dtype=bool)
    for column in range(len(keep)):
        if left[column, column] > REDUNDANT_SHARE**2:
            keep[column] = True
            left -= np.outer(left[:, column], left[column] / left[column, column])
    return keep


def residuals(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    return y - x @ np.linalg.lstsq(x, y, rcond=None)[0]


def curvature(x: np.ndarray) -> np.ndarray:
    """Columns that, with x and an intercept, span a cubic spline in each of x's continuous columns."""
    from scipy.interpolate import BSpline

    bases = [np.empty((len(x), 0))]
    for column in x.T:
        in_order = np.sort(column)
        if np.count_nonzero(np.diff(in_order)) >= MAX_DISCRETE_VALUES:
            knots = np.unique(np.quantile(in_order, [0, 1 / 3, 2 / 3, 1]))
            bases.append(BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2)[:, 2:], 3)(column))
    splines = np.hstack(bases)
    return standardised(splines[:, independent_columns(np.hstack([x, splines]))[x.shape[1] :]])
