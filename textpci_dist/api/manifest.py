"""The record of what a run read and used."""

import platform
from typing import Any

from textpci_dist.pipeline import Prepared
from textpci_dist.privacy.settings import model_label
from textpci_dist.store.keys import versions
from textpci_dist.workspace import Workspace

FORMAT_VERSION = 1
_CORE = ("textpci_dist", "numpy", "scipy", "scikit-learn", "polars", "pyarrow", "ray", "numba")
_MODELS = ("torch", "transformers", "spacy", "scispacy", "vllm")


def manifest(workspace: Workspace, **contents: Any) -> dict[str, Any]:
    packages = {"python": platform.python_version(), **versions(_CORE + _MODELS)}
    return {"format_version": FORMAT_VERSION, **contents, "packages": packages, "seconds": workspace.seconds}


def describe(prepared: Prepared) -> dict[str, Any]:
    """The resolved study as far as it may be shown, with its models and the digests of its inputs."""
    study, measured = prepared.study, (one for own in prepared.measured.values() for one in own)
    records = {name: record for one in measured for name, record in one.provenance.items()}
    return {
        "study": study.shareable("study", study.model_dump(mode="json")),
        "inputs": {name: list(digests.values()) for name, digests in prepared.inputs.items()},
        "models": {name: record | {"name": model_label(record["name"])} for name, record in records.items()},
    }
