"""Files wherever they lie, written atomically, and the fingerprints that name them."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, Self

import polars as pl
import pyarrow as pa
from pyarrow import fs


@dataclass(frozen=True)
class Location:
    """A file or folder on one of pyarrow's file systems."""

    filesystem: fs.FileSystem
    path: str

    @classmethod
    def of(cls, address: str | os.PathLike[str]) -> Self:
        return cls(fs.LocalFileSystem(), Path(address).expanduser().absolute().as_posix())

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.filesystem, f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def parent(self) -> Self:
        return type(self)(self.filesystem, str(PurePosixPath(self.path).parent))

    @property
    def size(self) -> int:
        return self.filesystem.get_file_info(self.path).size

    def exists(self) -> bool:
        return self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound

    def is_folder(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.Directory

    def files(self, *, recursive: bool = False) -> list[Self]:
        """The files in this folder by name, less hidden ones, which include unfinished writes."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True, recursive=recursive))
        paths = sorted(info.path for info in found if info.is_file and not info.base_name.startswith("."))
        return [type(self)(self.filesystem, path) for path in paths]

    def make_private_folder(self) -> None:
        Path(self.path).mkdir(mode=0o700, parents=True, exist_ok=True)
        Path(self.path).chmod(0o700)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def read_frame(self) -> pl.DataFrame:
        return pl.read_parquet(self.read_bytes())

    @contextmanager
    def writing(self) -> Iterator[pa.NativeFile]:
        """A stream whose bytes appear under this name all at once, and only if the block succeeds."""
        self.filesystem.create_dir(self.parent.path)
        draft = self.parent / f".{self.name}.{uuid.uuid4().hex}"
        try:
            with self.filesystem.open_output_stream(draft.path, compression=None) as stream:
                yield stream
            self.filesystem.move(draft.path, self.path)
        except BaseException:
            draft.remove()
            raise

    def write_bytes(self, content: bytes) -> None:
        with self.writing() as stream:
            stream.write(content)

    def write_frame(self, frame: pl.DataFrame) -> None:
        from pyarrow import parquet

        with self.writing() as stream:
            parquet.write_table(frame.to_arrow(), stream, compression="zstd")

    def digest(self) -> str:
        """The SHA-256 of the content. Sizes and dates are not trusted to reveal a change."""
        digest = hashlib.sha256()
        with self.open() as file:
            while block := file.read(1 << 24):
                digest.update(block)
        return digest.hexdigest()


def fingerprint(*parts: Any) -> str:
    """A name for exactly these settings, frames and arrays, the same in every process and release."""

    def content(part: Any) -> Any:
        if isinstance(part, pl.DataFrame):
            return hashlib.sha256(part.write_csv().encode()).hexdigest()
        if hasattr(part, "tobytes"):
            return [part.shape, hashlib.sha256(part.tobytes()).hexdigest()]
        if hasattr(part, "model_dump"):
            return part.model_dump(mode="json")
        return vars(part)

    return hashlib.sha256(json.dumps(parts, default=content, sort_keys=True).encode()).hexdigest()[:32]


@cache
def code_fingerprint(*packages: str) -> str:
    """A name for the source of these subpackages, so that no result outlives a change to its code."""
    root = Path(__file__).parent
    files = [file for name in packages for kind in ("*.py", "*.txt") for file in (root / name).rglob(kind)]
    return fingerprint([file.read_text("utf-8") for file in sorted(files)])
