"""The record of what a run read and used."""

import platform
from typing import Any

from textpci_dist.pipeline import Prepared
from textpci_dist.store.keys import versions
from textpci_dist.workspace import Workspace

FORMAT_VERSION = 1
_CORE = ("textpci_dist", "numpy", "scipy", "scikit-learn", "polars", "pyarrow", "ray", "numba")
_MODELS = ("torch", "transformers", "spacy", "scispacy", "vllm")


def manifest(workspace: Workspace, **contents: Any) -> dict[str, Any]:
    packages = {"python": platform.python_version(), **versions(_CORE + _MODELS)}
    return {"format_version": FORMAT_VERSION, **contents, "packages": packages, "seconds": workspace.seconds}


def describe(prepared: Prepared) -> dict[str, Any]:
    """The resolved study, less any ids, with its models and its inputs. A file's name may be a patient's."""
    study = prepared.study
    settings = study.model_dump(mode="json")
    settings["subgroups"] = [group.label for group in study.subgroup_conditions]
    settings["patients"]["include"] = [condition.label for condition in study.patients.conditions]
    measured = (one for own in prepared.measured.values() for one in own)
    return {
        "study": settings,
        "inputs": {name: list(digests.values()) for name, digests in prepared.inputs.items()},
        "models": {name: record for one in measured for name, record in one.provenance.items()},
    }
