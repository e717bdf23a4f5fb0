"""Groups of patients whose tables, added and subtracted, would describe a handful."""

from collections.abc import Sequence

import polars as pl


def revealing_groups(groups: Sequence[pl.Series], fewest: int) -> list[int]:
    """Return the places of those groups that, with the ones before them, single out fewer than `fewest` patients.

    Each group holds its patients' ids. Anyone can add and subtract the groups' totals, and so learn the total of any
    weighted sum of the groups. If such a sum holds k patients alone, they have a leverage of at least 1/k in the
    matrix of who is in which group. So one look at the leverages covers nested, adjoining and overlapping groups alike.

    A group that is itself smaller than `fewest` has no tables, and is passed over.
    """
    import numpy as np

    everyone = pl.concat(groups).unique()
    membership = pl.DataFrame({str(place): everyone.is_in(group.implode()) for place, group in enumerate(groups)})
    # Patients who are in the same groups have the same leverage.
    patterns = membership.group_by(pl.all()).len()
    is_member, patients = patterns.drop("len").to_numpy().astype(float), patterns["len"].to_numpy()
    described: list[int] = []
    revealing = []
    for place in (place for place, group in enumerate(groups) if len(group) >= fewest):
        x = is_member[:, [*described, place]]
        leverage = np.sum(x @ np.linalg.pinv(x.T * patients @ x, rcond=1e-12, hermitian=True) * x, axis=1)
        if leverage.max() > 1 / (fewest - 1) - 1e-6:
            revealing.append(place)
        else:
            described.append(place)
    return revealing
