"""Removing what an export adds to a note."""

import polars as pl

from textpci_dist.values.markup import plain_text
from textpci_dist.values.rewriting import only_where

# MIMIC-III writes [** ... **] and MIMIC-IV ___. An unclosed mark must not swallow the note.
_DEIDENTIFIED = r"\[\*\*[^\]]*\*\*\]|_{3,}"
_INVISIBLE = r"[\u00ad\u200b-\u200d\u2060\ufeff]"
_CONTROL = r"\x1b\[[\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
# A line break is the writer's own before a list item, a field label or a capital, and around a blank line.
_DELIBERATE_BREAK = (
    r"\n(?:\s*\n| *([-*#] |[-*][A-Za-z]|[•·▪◦●☐☑☒]|\[[ xX]?\]|\d{1,2}[.)] |[A-Z][a-z]|[A-Z][A-Za-z0-9 /&()-]{0,40}:))"
)
# So it is after a line too short to have been wrapped, as in a list of problems.
_SHORT_LINE = r"(?m)^[^\n]{0,34}[^\s-] *\n"
# It is not when the line stops in mid-phrase, as in "no evidence of", whatever follows.
_UNFINISHED_LINE = (
    r"(?i)(,|(?-u:\b)(?:of|or|and|for|with|without|the|denies|is|are|was|were|not|by|to|in|any)| no) *\n *(\pL)"
)
_ENDS_IN_AN_ADJECTIVE = r"( (?:[a-z]+(?:tic|al|ous|ary|ant|ar)|acute|invasive|an?|has|had|shows?)) *\n *([a-z])"


def clean(text: pl.Series) -> pl.Series:
    """Render markup, drop de-identification marks, join wrapped lines and tidy white space.

    Line breaks and tabs that separate fields stay, since they limit the scope of a negation.
    """
    text = plain_text(text)
    return (
        only_where(text.str.len_bytes() > text.str.len_chars(), text, _normalised)
        .str.replace_all(f"{_DEIDENTIFIED}|{_CONTROL}", " ")
        .str.replace_all(r"\r\n?", "\n")
        .str.replace_all(_UNFINISHED_LINE, "${1} ${2}")
        .str.replace_all(_ENDS_IN_AN_ADJECTIVE, "${1} ${2}")
        .str.replace_all(_SHORT_LINE, "${0}\r")
        .str.replace_all(_DELIBERATE_BREAK, "\r${1}")
        .str.replace_all(r"[^\S\r\t]{2,}|[^\S\r\t ]", " ")
        .str.replace_all(r"[^\S\r]*\r\s*", "\n")
        .str.replace_all(r" ?\t[\t ]*", "\t")
        .str.strip_chars()
    )


def _normalised(beyond_ascii: pl.Series) -> pl.Series:
    return beyond_ascii.str.normalize("NFKC").str.replace_all(_INVISIBLE, "")
