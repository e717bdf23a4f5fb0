"""Greedy nearest-neighbour matching, one to one and without replacement."""

import heapq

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


def match_closest_first(score: np.ndarray, treated: np.ndarray, caliper: float) -> np.ndarray:
    """As `match_pairs`, but the closest pair of all is made first. So where one arm runs out, no pair leans.

    That pair is always adjacent among the unmatched, in order of score.
    """
    order = np.argsort(score, kind="stable")
    scores, arms, n = score[order].tolist(), treated[order].tolist(), len(order)
    before, after, is_free = list(range(-1, n)), list(range(1, n + 1)), [True] * n
    offers: list[tuple[float, int, int]] = []

    def offer(low: int, high: int) -> None:
        if low >= 0 and high < n and arms[low] != arms[high] and scores[high] - scores[low] <= caliper:
            heapq.heappush(offers, (scores[high] - scores[low], low, high))

    for place in range(n):
        offer(place, place + 1)
    pairs = []
    while offers:
        _, low, high = heapq.heappop(offers)
        if is_free[low] and is_free[high]:
            is_free[low] = is_free[high] = False
            pairs.append((low, high) if arms[low] else (high, low))
            below, above = before[low], after[high]
            before[above] = below
            if below >= 0:
                after[below] = above
            offer(below, above)
    return order[np.array(pairs, dtype=int).reshape(-1, 2)]


def _nearest_free(links: list[int], place: int) -> int:
    """Follow the links past taken places, shortening them on the way, so that matching stays near linear."""
    while links[place] != place:
        links[place] = links[links[place]]
        place = links[place]
    return place
