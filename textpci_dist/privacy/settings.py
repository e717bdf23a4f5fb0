"""A study's settings as outputs may show them."""

from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import Any

from textpci_dist.privacy.labels import Risk, masked, shown_label, shown_labels, shown_pattern
from textpci_dist.privacy.words import WITHHELD

# Columns, the condition under study, and the product's own choices.
_SHOWN = """
    id index_time covariates categorical cluster impute bands column columns time event negative_controls patient text
    category stored author note line truth drivers condition icd9 icd10
    encoding date_format decimal time_zone kind estimator learner interval survival missing_proxies copied_text passages
    backend dtype extractor negation intersection_lambda union_lambda propensity weights templates
    competing measures start ignore_labels second chance
""".split()  # noqa: SIM905
_NEVER_SHOWN = ("path", "notes_path", "join", "file_names", "sheet", "authors", "stop_words", "drop_lines", "release")
# Values of the user's tables.
_LABELS = ("treated", "control", "event_value", "competing_value", "categories", "sections")
_PROSE = ("prompt", "for", "against", "name", "ask", "guide")
_CONDITIONS = ("include", "subgroups")


def shareable_setting(key: str, value: Any, released: Collection[str], condition: Callable[[str], str]) -> Any:
    """Return a setting, as in TOML or JSON, less whatever is not known to be safe.

    `condition` gives the shareable form of a SQL condition. Text under a key that is not listed here is masked word
    by word.
    """
    if isinstance(value, list):
        return [shareable_setting(key, item, released, condition) for item in value]
    if isinstance(value, dict) and key == "synonyms":
        return f"{len(value)} entries"
    if isinstance(value, dict) and (key not in _SHOWN or key == "negative_controls"):
        inner = {
            name: shareable_setting(name.rpartition(".")[2], item, released, condition) for name, item in value.items()
        }
        # Two arms are judged together, as the labels of one column.
        arms = {name: value[name] for name in ("treated", "control") if isinstance(value.get(name), str)}
        shown = shown_labels(arms.values(), released)
        return inner | {name: WITHHELD for name, arm in arms.items() if arm not in shown}
    if key in _NEVER_SHOWN and value is not None:
        return WITHHELD
    if not isinstance(value, str) or key in _SHOWN:
        return value
    if key in _CONDITIONS:
        return condition(value)
    if key in _LABELS:
        return shown_label(value, released)
    if key == "pattern":
        return shown_pattern(value, released)
    if key == "model":
        return model_label(value)
    # These two are where users list the names that they have found among the terms.
    up_to = Risk.SAFE if key in ("ban", "force") else Risk.DOUBTFUL
    return masked(value, released, up_to=up_to, is_prose=key in _PROSE)


def model_label(name: str) -> str:
    """A hub name as it is, and a folder without its path."""
    return PurePath(name).name if name.startswith(("/", ".", "~")) or "://" in name else name
