"""How an analysis hands independent pieces of work to whatever runs them."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Mapper(Protocol):
    def __call__(self, title: str, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The result for each item, in order."""


def in_this_process(title: str, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [work(item) for item in items]
