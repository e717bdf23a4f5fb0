"""An analysis that is ready to be computed, and the store of finished ones."""

from collections.abc import Callable
from dataclasses import dataclass

from textpci_dist.results import Results
from textpci_dist.stats.mapping import Mapper
from textpci_dist.store import Location


@dataclass(frozen=True)
class Analysis:
    """`key` names everything that `compute` depends on. `about` holds what is known without it, such as attrition."""

    key: str
    compute: Callable[[Mapper], Results]
    about: Results
    comparison: str

    def results(self, mapper: Mapper, store: Location | None = None) -> Results:
        """With a store, they are computed only if it lacks them."""
        if store is None:
            computed = self.compute(mapper)
        else:
            if not self.is_in(store):
                tables = self.compute(mapper).tables
                for name, frame in tables.items():
                    (store / self.key / f"{name}.parquet").write_frame(frame)
                self._contents(store).write_bytes("\n".join(tables).encode())
            names = self._contents(store).read_bytes().decode().split()
            computed = Results({name: (store / self.key / f"{name}.parquet").read_frame() for name in names})
        return Results.combine([computed, self.about]).labelled(comparison=self.comparison)

    def is_in(self, store: Location) -> bool:
        return self._contents(store).exists()

    def _contents(self, store: Location) -> Location:
        return store / self.key / "tables.txt"
