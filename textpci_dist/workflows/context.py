"""What the stages of one run share."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from textpci_dist.engine.engine import Engine, Resources
from textpci_dist.errors import InputError
from textpci_dist.schemas import is_output_name
from textpci_dist.store import Location


@dataclass
class Context:
    """The engine, the private folder of finished work, and the record that becomes the manifest."""

    engine: Engine
    private: Location
    inputs: dict[str, list[str]] = field(default_factory=dict)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    # For each comparison, the function from its table of terms to their example sentences.
    term_examples: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = field(default_factory=dict)
    private_tables: dict[str, list[pl.DataFrame]] = field(default_factory=dict)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 3)

    def record_input(self, name: str, files: list[Location]) -> list[str]:
        """Each file's digest. The manifest gets no file names, since a file may be named after a patient."""
        for file in files:
            if is_output_name(str(file).removeprefix(f"{self.private.parent}/")):
                raise InputError(
                    f"{file} is an input, and an output of that name would replace it. Choose another --out."
                )
        self.inputs[name] = [file.digest() for file in files]
        return self.inputs[name]

    def keep_private(self, name: str, table: pl.DataFrame, comparison: str) -> None:
        """Add rows to a table that holds ids or text, which goes under `private/`."""
        self.private_tables.setdefault(name, []).append(table.with_columns(comparison=pl.lit(comparison)))

    @property
    def results(self) -> Location:
        return self.private / "results"


@contextmanager
def open_context(out: str | os.PathLike[str], *, progress: bool = True, **resources: Any) -> Iterator[Context]:
    resources["address"] = resources.get("address") or os.environ.get("RAY_ADDRESS") or None
    private = private_folder(Location.of(out))
    with Engine(Resources(**resources), progress=progress) as engine:
        # Named afresh, so that a folder of the same name on a worker's own disk cannot pass for this one.
        mark = private / "runs" / uuid.uuid4().hex
        mark.write_bytes(b"")
        engine.workers_must_see([mark])
        try:
            yield Context(engine, private)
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
