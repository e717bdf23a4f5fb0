"""The parts of a note that stand under some of its headings."""

import re
from collections.abc import Sequence

import polars as pl

# In capitals, before a colon or alone on its line; or in any case, alone and with a colon.
_ANY_HEADING = r"[A-Z][A-Z /&-]{2,40}(?::|$)|[A-Z][\w /&-]{2,40}:$"


def under_headings(notes: pl.Series, wanted: Sequence[str], known: Sequence[str]) -> pl.Series:
    """Of each cleaned note, the text from each `wanted` heading to the next heading, which may be a `known` one."""
    named = "|".join(re.escape(heading.rstrip(":")) for heading in known)
    headings = re.compile(rf"(?m)(?:^|(?<=[.\t] )|(?<=\t))((?i:{named}) ?(?::|$))|^({_ANY_HEADING})")
    keys = {heading.lower().rstrip(": ") for heading in wanted}

    def parts(note: str) -> str:
        _, *pieces = headings.split(note)
        found = zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
        return "\n".join(text.strip() for one, other, text in found if (one or other).lower().rstrip(": ") in keys)

    return pl.Series(map(parts, notes), dtype=pl.String)
