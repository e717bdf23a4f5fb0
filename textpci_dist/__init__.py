"""From clinical notes to a treatment effect, adjusted for confounders that no table records."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textpci_dist.api.chart_review import review as review
    from textpci_dist.api.check import check as check
    from textpci_dist.api.frames import find_confounders as find_confounders
    from textpci_dist.api.frames import proximal_effect as proximal_effect
    from textpci_dist.api.notes import note_terms as note_terms
    from textpci_dist.api.notes import score_notes as score_notes
    from textpci_dist.api.run import run as run
    from textpci_dist.api.streams import rank_streams as rank_streams
    from textpci_dist.api.sweep import sweep as sweep
    from textpci_dist.errors import InputError as InputError
    from textpci_dist.errors import TextPCIError as TextPCIError
    from textpci_dist.results import Results as Results
    from textpci_dist.simulate.hospital import simulate_hospital as simulate_hospital
    from textpci_dist.simulate.poster import poster_tables as poster_tables

_HOMES = {
    "InputError": "errors",
    "TextPCIError": "errors",
    "Results": "results",
    "check": "api.check",
    "find_confounders": "api.frames",
    "note_terms": "api.notes",
    "proximal_effect": "api.frames",
    "rank_streams": "api.streams",
    "review": "api.chart_review",
    "run": "api.run",
    "score_notes": "api.notes",
    "sweep": "api.sweep",
    "poster_tables": "simulate.poster",
    "simulate_hospital": "simulate.hospital",
}
__all__ = list(_HOMES)

# The function `review` shares its name with a package, which would take its place when first imported.
import_module(f"{__name__}.review")
del globals()["review"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `textpci --help` and Ray's workers import only what they need.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
