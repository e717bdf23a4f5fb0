"""Files on this machine or on S3, written atomically."""

import fcntl
import hashlib
import os
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from textpci_dist.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa
    from pyarrow import fs

S3 = "s3://"
_CLAIM_LIFE = timedelta(seconds=60)
_PIECE = 1 << 23


@dataclass(frozen=True)
class Location:
    """A file or folder, here or on S3. Local text is read without pyarrow, whose import is a fifth of a check."""

    path: str
    s3: "fs.S3FileSystem | None" = field(default=None, compare=False)

    @classmethod
    def of(cls, address: str | os.PathLike[str]) -> Self:
        if str(address).startswith(S3):
            from pyarrow import fs

            # Not FileSystem.from_uri, which asks Amazon for the bucket's region even when the server is another.
            endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
            region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
            return cls(
                str(address).removeprefix(S3).rstrip("/"), fs.S3FileSystem(endpoint_override=endpoint, region=region)
            )
        if "://" in str(address):
            raise InputError(
                f"Cannot reach {address}: use a path on this machine, a mounted share, or s3://bucket/key."
            )
        return cls(Path(address).expanduser().absolute().as_posix())

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else S3 + self.path

    @property
    def is_local(self) -> bool:
        return self.s3 is None

    @property
    def filesystem(self) -> "fs.FileSystem":
        from pyarrow import fs

        return self.s3 or fs.LocalFileSystem()

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def parent(self) -> Self:
        return replace(self, path=str(PurePosixPath(self.path).parent))

    @property
    def size(self) -> int:
        return self.filesystem.get_file_info(self.path).size

    def exists(self) -> bool:
        return self.s3.get_file_info(self.path).type.name != "NotFound" if self.s3 else Path(self.path).exists()

    def is_folder(self) -> bool:
        return self.s3.get_file_info(self.path).type.name == "Directory" if self.s3 else Path(self.path).is_dir()

    def files(self, *, recursive: bool = False) -> list[Self]:
        """The files in this folder by name, less hidden ones, which include unfinished writes."""
        from pyarrow import fs

        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True, recursive=recursive))
        paths = sorted(info.path for info in found if info.is_file and "/." not in info.path.removeprefix(self.path))
        return [replace(self, path=path) for path in paths]

    def make_private_folder(self) -> None:
        """S3 has no modes: there, the bucket's policy must guard the folder."""
        if self.is_local:
            Path(self.path).mkdir(mode=0o700, parents=True, exist_ok=True)
            Path(self.path).chmod(0o700)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)

    def open(self) -> "pa.NativeFile":
        return self.filesystem.open_input_file(self.path)

    def stream(self) -> BinaryIO:
        """The bytes in order, fetched in large pieces."""
        if self.s3:
            return self.s3.open_input_stream(self.path, compression=None, buffer_size=_PIECE)
        return Path(self.path).open("rb", buffering=_PIECE)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    @contextmanager
    def writing(self) -> Iterator["pa.NativeFile"]:
        """A stream whose bytes appear under this name all at once, and only if the block succeeds."""
        if self.is_local:
            self.filesystem.create_dir(self.parent.path)
        draft = self.parent / f".{self.name}.{uuid.uuid4().hex}"
        try:
            with self.filesystem.open_output_stream(draft.path, compression=None) as stream:
                yield stream
            if self.is_local:
                # Or after a power cut the name could be there without the bytes.
                with Path(draft.path).open("r+b") as written:
                    os.fsync(written.fileno())
            self.filesystem.move(draft.path, self.path)
        except BaseException:
            draft.remove()
            raise

    def write_bytes(self, content: bytes) -> None:
        with self.writing() as stream:
            stream.write(content)

    def digest(self) -> str:
        """The SHA-256 of the content. Sizes and dates are not trusted to reveal a change."""
        with self.stream() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]

    def stamp(self) -> tuple[Any, ...] | None:
        """What any write alters, even one that puts back the old bytes and date. None if there is no such file."""
        if self.s3:
            info = self.s3.get_file_info(self.path)
            return info.size, info.mtime_ns
        status = Path(self.path).stat() if self.exists() else None
        return status and (status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@dataclass(frozen=True)
class InputFile:
    """One of the user's files, as it was just before it was first read."""

    location: Location
    stamp: tuple[Any, ...] | None

    @classmethod
    def of(cls, location: Location) -> Self:
        return cls(location, location.stamp())

    def digest(self) -> str:
        digest = self.location.digest()
        self.require_unchanged()
        return digest

    def require_unchanged(self, *, same_content: bool = True) -> None:
        if not same_content or self.location.stamp() != self.stamp:
            # The file may be named after a patient.
            raise InputError(
                f"An input in {self.location.parent} changed during the run. Run again once it is complete."
            )


@contextmanager
def exclusive(folder: Location) -> Iterator[None]:
    """Hold `folder` against other runs for a short while. The system frees a local one as soon as its run dies."""
    if folder.is_local:
        Path(folder.path).mkdir(parents=True, exist_ok=True)
        with (Path(folder.path) / ".lock").open("ab") as file:
            if _locked(file):
                yield
                return
    with _claimed(folder):
        yield


def _locked(file: BinaryIO) -> bool:
    """Wait for the file's lock. Return False if its file system has no locks, as some shared ones do not."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
    except OSError:
        return False
    return True


@contextmanager
def _claimed(folder: Location) -> Iterator[None]:
    """Hold `folder` where there are no locks, as on S3.

    Each run leaves a claim, and goes ahead only if it then sees no other. An old claim is a dead run's.
    """
    claim = folder / uuid.uuid4().hex
    try:
        while True:
            claim.write_bytes(b"")
            now = folder.filesystem.get_file_info(claim.path).mtime
            rivals = folder.filesystem.get_file_info([file.path for file in folder.files() if file.path != claim.path])
            if not any(rival.mtime and now - rival.mtime < _CLAIM_LIFE for rival in rivals):
                break
            claim.remove()
            time.sleep(random.SystemRandom().uniform(0.05, 0.5))
        yield
    finally:
        claim.remove()
