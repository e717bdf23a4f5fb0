"""One task's estimation, which is done only if the store lacks its results."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from textpci_dist.checks import SAMPLE_SIZE
from textpci_dist.errors import InputError
from textpci_dist.results import NOT_ESTIMATED, Estimate, Results
from textpci_dist.stats.mapping import Mapper
from textpci_dist.store.keys import code_of
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import Piece, cached, to_make


@dataclass(frozen=True)
class Estimation:
    """If it `may_fail`, as in a subgroup, data that allow no estimate give a failed row and do not stop the run."""

    work: partial[Results]
    patients: int
    may_fail: bool
    piece: Piece | None

    @classmethod
    def of(cls, work: partial[Results], patients: int, *, may_fail: bool, store: Location | None) -> Self:
        inputs = work.func.__name__, work.args, work.keywords, may_fail
        return cls(work, patients, may_fail, cached(store, code_of(work.func), *inputs) if store else None)

    def results(self, mapper: Mapper) -> Results:
        if self.piece is None:
            return self._computed(mapper)
        if to_make([self.piece]):
            self.piece.write(self._computed(mapper).packed())
        return Results.unpacked(self.piece.read())

    def _computed(self, mapper: Mapper) -> Results:
        try:
            return self.work(mapper=mapper)
        except InputError as error:
            if not self.may_fail:
                raise
            row = Estimate(NOT_ESTIMATED, "none", "effect", self.patients, "fail", primary=True)
            return Results.of([row], [SAMPLE_SIZE(False, error.shareable)])
