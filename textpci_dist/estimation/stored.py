"""One task's estimation, which is done only if the store lacks its results."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

from textpci_dist.checks import SAMPLE_SIZE
from textpci_dist.errors import InputError
from textpci_dist.results import NOT_ESTIMATED, Estimate, Results
from textpci_dist.sample import Sample
from textpci_dist.stats.mapping import Mapper
from textpci_dist.store.keys import code_of
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import Piece, cached, to_make

if TYPE_CHECKING:
    from textpci_dist.estimation.findings import Findings


@dataclass(frozen=True)
class Estimation:
    """An analysis's `work`, whose first argument is the sample.

    Work that estimates no effect, such as ranking streams, returns its tables as `Results`. If it `may_fail`, as in a
    subgroup, data that allow no estimate give a failed row and do not stop the run.
    """

    work: "partial[Findings] | partial[Results]"
    may_fail: bool
    piece: Piece | None

    @classmethod
    def of(cls, work: "partial[Findings] | partial[Results]", *, may_fail: bool, store: Location | None) -> Self:
        inputs = work.func.__name__, work.args, work.keywords, may_fail
        return cls(work, may_fail, cached(store, code_of(work.func, Estimation), *inputs) if store else None)

    def results(self, mapper: Mapper) -> Results:
        if self.piece is None:
            return self._computed(mapper)
        if to_make([self.piece]):
            self.piece.write(self._computed(mapper).packed())
        return Results.unpacked(self.piece.read())

    def _computed(self, mapper: Mapper) -> Results:
        # Imported late, since `textpci check` loads no NumPy.
        from textpci_dist.estimation.rows import judge

        sample: Sample = self.work.args[0]
        try:
            found = self.work(mapper=mapper)
            return found if isinstance(found, Results) else judge(found, sample)
        except InputError as error:
            if not self.may_fail:
                raise
            row = Estimate(NOT_ESTIMATED, "none", "effect", len(sample.outcome), "fail", primary=True)
            return Results.of([row], [SAMPLE_SIZE(False, error.shareable)])
