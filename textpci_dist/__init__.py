"""From clinical notes to a treatment effect, adjusted for confounders that no table records."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textpci_dist.errors import InputError, TextPCIError

if TYPE_CHECKING:
    from textpci_dist.results import Results
    from textpci_dist.simulate.hospital import simulate_hospital
    from textpci_dist.simulate.poster import poster_tables
    from textpci_dist.workflows.check import check
    from textpci_dist.workflows.frames import find_confounders, proximal_effect
    from textpci_dist.workflows.run import run
    from textpci_dist.workflows.streams import rank_streams
    from textpci_dist.workflows.sweep import sweep

__all__ = [
    "InputError",
    "Results",
    "TextPCIError",
    "check",
    "find_confounders",
    "poster_tables",
    "proximal_effect",
    "rank_streams",
    "run",
    "simulate_hospital",
    "sweep",
]

_HOMES = {
    "Results": "results",
    "check": "workflows.check",
    "poster_tables": "simulate.poster",
    "simulate_hospital": "simulate.hospital",
    "find_confounders": "workflows.frames",
    "proximal_effect": "workflows.frames",
    "rank_streams": "workflows.streams",
    "run": "workflows.run",
    "sweep": "workflows.sweep",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `textpci --help` and Ray's workers import only what they need.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
