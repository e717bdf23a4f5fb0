"""The record of what a run read and used."""

import platform
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from textpci_dist.cohort.include import shareable
from textpci_dist.study.study import Study
from textpci_dist.workflows.context import Context

FORMAT_VERSION = 1
_PACKAGES = (
    "textpci_dist",
    "numpy",
    "scipy",
    "scikit-learn",
    "polars",
    "pyarrow",
    "ray",
    "torch",
    "transformers",
    "numba",
    "spacy",
    "scispacy",
    "vllm",
)


def manifest(context: Context, **contents: Any) -> dict[str, Any]:
    packages = {"python": platform.python_version(), **_versions()}
    return {"format_version": FORMAT_VERSION, **contents, "packages": packages, "seconds": context.seconds}


def describe(study: Study, context: Context) -> dict[str, Any]:
    """The resolved study, less any ids, with the inputs and models that it used."""
    settings = study.model_dump(mode="json")
    settings["patients"]["include"] = [shareable(rule, study.patients.id) for rule in study.patients.include]
    for role in "wz" if study.proximal else "":
        for proxy in settings["proximal"][role]:
            # Clinicians' ids are withheld as patients' are.
            proxy["authors"] = proxy["authors"] and f"{len(proxy['authors'])} authors"
    return {"study": settings, "inputs": context.inputs, "models": context.models}


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions
