"""Timing a stage beside its peer."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SelfTimed:
    """The answer of a peer in another process, with the seconds that the work itself took there."""

    answer: Any
    seconds: float


@dataclass(frozen=True)
class Contest:
    """`agreement` describes how the two answers compare, and raises if they disagree."""

    size: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    agreement: Callable[[Any, Any], str]


def timed(work: Callable[[], Any]) -> SelfTimed:
    start = time.perf_counter()
    answer = work()
    return answer if isinstance(answer, SelfTimed) else SelfTimed(answer, time.perf_counter() - start)


def race(contest: Contest, pairs: int) -> str:
    """A row of the table. The ratio is the median over pairs of runs, each pair back to back."""
    runs = [(timed(contest.ours), timed(contest.peer)) for _ in range(pairs)]
    ratio = statistics.median(peer.seconds / ours.seconds for ours, peer in runs)
    ours, peer = (statistics.median(run.seconds for run in side) for side in zip(*runs, strict=True))
    agreement = contest.agreement(runs[0][0].answer, runs[0][1].answer)
    return f"{contest.size} | {ours:.3g} | {peer:.3g} | {ratio:.3g}× | {agreement}"


def within(difference: float, limit: float, what: str) -> str:
    if not difference <= limit:
        raise SystemExit(f"The answers disagree: {what} differ by {difference:.1e}, and the limit is {limit:.0e}.")
    return f"{what} within {difference:.0e}"
