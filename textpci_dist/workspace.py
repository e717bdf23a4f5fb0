"""Where a run works: its engine, and the private folder of its finished work."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from textpci_dist.engine.engine import Engine, Resources
from textpci_dist.errors import InputError
from textpci_dist.store.location import InputFile, Location


@dataclass(frozen=True)
class Workspace:
    engine: Engine
    private: Location
    seconds: dict[str, float] = field(default_factory=dict)
    _digests: dict[tuple[str, Any], str] = field(default_factory=dict)

    def digest(self, file: InputFile) -> str:
        """Each input is hashed once a run, or once a sweep, for as long as it is not written to."""
        if (key := (str(file.location), file.stamp)) not in self._digests:
            self._digests[key] = file.digest()
        return self._digests[key]

    @property
    def results(self) -> Location:
        return self.private / "results"

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.perf_counter() - start, 3)


@contextmanager
def open_workspace(out: str | os.PathLike[str], *, progress: bool = True, **resources: Any) -> Iterator[Workspace]:
    resources["address"] = resources.get("address") or os.environ.get("RAY_ADDRESS") or None
    private = private_folder(Location.of(out))
    with Engine(Resources(**resources), progress=progress) as engine:
        # Named afresh, so that a folder of the same name on a worker's own disk cannot pass for this one.
        mark = private / "runs" / uuid.uuid4().hex
        mark.write_bytes(b"")
        engine.workers_must_see([mark])
        try:
            yield Workspace(engine, private)
        finally:
            mark.remove()


def private_folder(out: Location) -> Location:
    if "/runtime_resources/working_dir_files/" in out.path:
        raise InputError(
            "Ray deletes a job's working directory when the job ends. Give --out an absolute path or s3://."
        )
    try:
        (out / "private").make_private_folder()
    except OSError as error:
        raise InputError(f"Cannot write to the output folder {out}: {error.strerror}.") from None
    return out / "private"
