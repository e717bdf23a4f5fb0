"""The parts of a note that stand under some of its headings."""

import re
from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from textpci_dist.text.lexicon import sections

_LISTED = {kind: "|".join(lines) for kind, lines in sections("sections").items()}
# In capitals, before a colon or alone on its line; or in any case, alone and with a colon.
_ANY_HEADING = r"[A-Z][A-Z /&-]{2,40}(?::|$)|[A-Z][\w /&-]{2,40}:$"
# Cleaning may have joined a heading in capitals to the line before it.
_JOINED_HEADING = rf"(?<= )(?=[A-Z]{{3}})(?i:{_LISTED['always a heading']})(?<=[A-Z])\b"
_HISTORY = r"history|hx|pmhx?"


def under_headings(notes: pl.Series, wanted: Sequence[str], known: Sequence[str]) -> pl.Series:
    """Of each cleaned note, the text from each `wanted` heading to the next that is no subheading of it.

    The `known` headings are those of all streams. None is a subheading, so that no two streams share text.
    """
    named = "|".join([*(re.escape(heading.rstrip(":")) for heading in known), _LISTED["always a heading"]])
    headings = re.compile(
        rf"(?m)((?:^|(?<=[.\t] )|(?<=\t))(?i:{named}) ?(?::|$)|^(?:{_ANY_HEADING})|{_JOINED_HEADING}:?)"
    )
    wanted_keys, known_keys = set(map(_key, wanted)), set(map(_key, known))

    def parts(note: str) -> str:
        _, *pieces = headings.split(note)
        kept, section = [], None
        for heading, text in zip(pieces[::2], pieces[1::2], strict=True):
            if (key := _key(heading)) in wanted_keys:
                section = key
                kept.append(text.strip())
            elif section and key not in known_keys and _is_subheading(key, section):
                # It may be the finding itself, as in "COPD: on oxygen".
                kept.append((heading + text).strip())
            else:
                section = None
        return "\n".join(filter(None, kept))

    return pl.Series(map(parts, notes), dtype=pl.String)


def _key(heading: str) -> str:
    return heading.lower().rstrip(": ")


@lru_cache(maxsize=10_000)
def _is_subheading(heading: str, section: str) -> bool:
    """A heading that is not known to be one ends the section, since what follows may be from after the treatment."""
    words, own = re.findall(r"\w+", heading), re.findall(r"\w+", section)
    new = [word for word in words if word not in own]
    subjects = _LISTED["subjects"]
    if re.fullmatch(_LISTED["always a heading"], heading):
        return False
    if any(re.fullmatch(_HISTORY, word) for word in own):
        if re.fullmatch(_HISTORY, words[-1]):
            return not any(re.fullmatch(_LISTED["other histories"], word) for word in new)
        subjects += "|" + _LISTED["subjects of a history"]
    return bool(new) and all(re.fullmatch(subjects, word) for word in new)
