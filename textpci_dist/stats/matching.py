"""Greedy nearest-neighbour matching, one to one and without replacement."""

import numpy as np


def match_pairs(score: np.ndarray, treated: np.ndarray, caliper: float) -> np.ndarray:
    """Rows of (treated, control), at most `caliper` apart. Of equal scores, row order decides.

    The smaller arm chooses, its hardest cases first. If the larger chose, it would take each control at the
    far edge of the caliper, and the pairs would all lean one way.
    """
    if treated.sum() > (~treated).sum():
        return match_pairs(-score, ~treated, caliper)[:, ::-1]
    choosers, pool = np.flatnonzero(treated), np.flatnonzero(~treated)
    choosers = choosers[np.argsort(-score[choosers], kind="stable")]
    pool = pool[np.argsort(score[pool], kind="stable")]
    offers = [-np.inf, *score[pool].tolist(), np.inf]
    below, above = list(range(len(offers))), list(range(len(offers)))
    pairs = []
    for chooser, place in zip(choosers, np.searchsorted(offers, score[choosers]).tolist(), strict=True):
        sides = (_nearest_free(below, place - 1), _nearest_free(above, place))
        distance, best = min((abs(offers[side] - score[chooser]), side) for side in sides)
        if distance <= caliper:
            pairs.append((chooser, pool[best - 1]))
            below[best], above[best] = best - 1, best + 1
    return np.array(pairs, dtype=int).reshape(-1, 2)


def _nearest_free(links: list[int], place: int) -> int:
    """Follow the links past taken places, shortening them on the way, so that matching stays near linear."""
    while links[place] != place:
        links[place] = links[links[place]]
        place = links[place]
    return place
