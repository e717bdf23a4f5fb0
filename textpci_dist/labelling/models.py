"""Finding a model's files, and pinning the revision that a run uses."""

import json
import os
import shutil
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Literal

from textpci_dist.errors import InputError
from textpci_dist.labelling.precision import PRECISIONS, Precision
from textpci_dist.store.keys import fingerprint
from textpci_dist.store.location import S3, Location

# Safetensors only: a pickled checkpoint can run code.
_FILES = ["*.json", "*.safetensors", "*.model", "*.txt", "*.jinja"]


@dataclass(frozen=True)
class Model:
    """A model at one revision: a hub commit, or the fingerprint of a folder's files."""

    name: str
    revision: str
    backend: Literal["transformers", "vllm"] = "transformers"
    dtype: Precision | Literal["auto"] = "float32"

    def folder(self) -> Path:
        if self.name.startswith(S3):
            return _copied_from_s3(self)
        return Path(self.name) if is_folder(self.name) else _snapshot(self.name, self.revision)

    @property
    def precisions(self) -> list["Model"]:
        """This model in each precision whose scores will do, the highest first."""
        return [replace(self, dtype=dtype) for dtype in PRECISIONS if self.dtype in (dtype, "auto")]

    def memory_bytes(self) -> int:
        """Roughly what the loaded model takes, supposing that its weights are stored in half precision."""
        stored = sum(file.stat().st_size for file in self.folder().glob("*.safetensors"))
        return stored * (1 if self.dtype == "bfloat16" else 2) + (1 << 30)


def find_model(
    name: str,
    backend: Literal["transformers", "vllm"] = "transformers",
    dtype: Precision | Literal["auto"] = "float32",
) -> Model:
    """The model with this hub name or in this folder. The hub is contacted only if it is not cached."""
    check_name(name, backend)
    if not is_folder(name):
        _check_files(name, folder := _snapshot(name, None), backend)
        return Model(name, folder.name, backend, dtype)
    model = Model(name, _revision(Location.of(name)), backend, dtype)
    _check_files(name, model.folder(), backend)
    return model


def is_folder(name: str) -> bool:
    return name.startswith(S3) or Path(name).is_dir()


def _files_in(folder: Location) -> list[Location]:
    return [file for file in folder.files() if any(fnmatch(file.name, pattern) for pattern in _FILES)]


def _revision(folder: Location) -> str:
    return fingerprint({file.name: file.digest() for file in _files_in(folder)})


def _copied_from_s3(model: Model) -> Path:
    """The libraries load only from a disk, so each machine keeps a copy beside the hub's models."""
    from huggingface_hub import cached_assets_path

    copy = cached_assets_path("textpci_dist", "models", model.revision)
    for file in _files_in(Location.of(model.name)):
        if not (copy / file.name).exists():
            with file.stream() as source, Location.of(copy / file.name).writing() as target:
                shutil.copyfileobj(source, target)
    return copy


def check_name(name: str, backend: str) -> None:
    """Raise what can be seen without the hub."""
    if Path(name).is_dir():
        _check_files(name, Path(name), backend)
    elif Path(name).is_absolute():
        raise cannot_load(name, "there is no such folder")


def _check_files(name: str, folder: Path, backend: str) -> None:
    try:
        _config(folder)
    except (OSError, ValueError):
        raise cannot_load(name, "it has no readable config.json") from None
    if not any(folder.glob("*.safetensors")):
        raise cannot_load(name, "it has no weights in safetensors format")
    if backend == "vllm" and not is_decoder(folder):
        raise cannot_load(name, 'vLLM runs only decoder models; use backend = "transformers"')


def is_classifier(folder: Path) -> bool:
    return any(name.endswith("ForSequenceClassification") for name in _config(folder).get("architectures") or [])


def is_decoder(folder: Path) -> bool:
    return not (_config(folder).get("is_encoder_decoder") or is_classifier(folder))


def _config(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "config.json").read_bytes())


def cannot_load(name: str, reason: str) -> InputError:
    return InputError(f"The model '{name}' cannot be loaded: {reason}.")


def _snapshot(name: str, revision: str | None) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import snapshot_download

    def fetch(*, cached: bool) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=cached))

    try:
        try:
            if any((folder := fetch(cached=True)).glob("*.safetensors")):
                return folder
        except OSError:
            pass
        return fetch(cached=False)
    except Exception as error:
        reason = str(error).strip().splitlines()[0].rstrip(".")
        raise cannot_load(name, f"it is not a folder, not cached, and the hub did not give it ({reason})") from None
