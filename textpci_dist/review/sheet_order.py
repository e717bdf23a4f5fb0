"""Looking for a column of the sheet that was sorted or shifted apart from its ids."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from textpci_dist.checks import Check, Diagnostic
from textpci_dist.review.checks import MIN_REVIEWED
from textpci_dist.review.coding import Review
from textpci_dist.stats.linear import standardised

_SHIFTS = [shift for shift in range(-10, 11) if shift]
# A deleted cell shifts only the rows below it, so the sheet's last half and quarter are searched too.
_TAILS = (1, 2, 4)
# For all the searches of one order together.
_LEVEL = 0.002
# The waves of a draw differ a little, so runs must be plain.
_SORTED_CORRELATION = 0.5
_TIED_Z = 3

SHEET_ORDER = Check(
    "sheet_order",
    "Order of the sheet",
    "deciding",
    "Charts are drawn in random order. A label that follows that order, or fits the next chart, is in the wrong row.",
    "Restore the sheet from before it was sorted or pasted into, and check a few rows against their charts.",
)


def sheet_order(review: Review, evidence: np.ndarray) -> Iterator[Diagnostic]:
    """Search the order of drawing, and the sheet's own. `evidence` (n, k) should go with a patient's own labels."""
    found = [
        list(_faults(review, evidence, rows[np.argsort(order[rows])], is_random=order is review.place))
        for order in (review.place, review.row)
        if len(rows := np.flatnonzero(review.read & np.isfinite(order))) >= MIN_REVIEWED
    ]
    if found:
        faults = [fault for own in found for fault in own]
        yield SHEET_ORDER(not faults, faults[0] if faults else "No column looks sorted or shifted.")


def _faults(review: Review, evidence: np.ndarray, rows: np.ndarray, *, is_random: bool) -> Iterator[str]:
    """Whole rows may have been sorted, which is harmless and also leaves patterns.

    So unless the order `is_random`, a pattern counts only in a label that does not fit its own rows.
    """
    searches = len(_SHIFTS) * len(_TAILS) * evidence.shape[1] * len(review.columns)
    limit, evidence = -ndtri(_LEVEL / 2 / searches), evidence[rows]
    for label in review.labels:
        values = np.where(label.known[:, None], label.first, np.nanmean(label.first, axis=0))[rows]
        runs = np.mean(standardised(values[1:]) * standardised(values[:-1]), axis=0).max()
        if runs > _SORTED_CORRELATION and (is_random or _tie(values, evidence) < _TIED_Z):
            yield f"The column {label.name} looks sorted: its answers come in long runs."
        for tail in (slice(-(len(rows) // part), None) for part in _TAILS):
            elsewhere = max(_tie(values[tail], np.roll(evidence, shift, axis=0)[tail]) for shift in _SHIFTS)
            if elsewhere > limit and (is_random or elsewhere > 1.5 * _tie(values[tail], evidence[tail])):
                yield f"The column {label.name} looks shifted: it fits the charts of other rows."


def _tie(labels: np.ndarray, evidence: np.ndarray) -> float:
    """Return the largest z of a label with any of the evidence. Two rare flags that meet by chance cannot fake one."""
    labels, evidence = standardised(labels), standardised(evidence)
    spread = np.maximum((labels**2).T @ evidence**2, len(labels))
    return float(np.max(np.abs(labels.T @ evidence) / np.sqrt(spread)))
