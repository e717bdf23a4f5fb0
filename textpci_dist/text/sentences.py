"""Cutting cleaned notes into one statement a line, and dropping the lines that are paperwork."""

import re
from collections.abc import Iterable

import polars as pl

# An ASCII word boundary. The Unicode one makes the regex engine ten times slower on any accented note.
EDGE = r"(?-u:\b)"
LONGEST_LINE = 1000
_PIECE = re.compile(rf".{{1,{LONGEST_LINE}}}(?:$|[ ,;])|.{{1,{LONGEST_LINE}}}", re.MULTILINE)

# An initial follows a title. A lone capital elsewhere, as in "hepatitis C.", may end its sentence.
_ABBREVIATION = rf"{EDGE}((?i:dr|mr|mrs|prof|vs|approx|e\.g|i\.e|p\.o|b\.i\.d|t\.i\.d)|Ms|Dr\.? [A-Z])\. "
_SENTENCE_END = r"[.!?]+[\"')\]]* +|\t| *• *| \(?\d{1,2}\) "
_LIST_MARK = r"(?m)^(?:[-*#]+|\(?\d{1,2}[.)]|\(?[A-Za-z]\)) +"
_INLINE_LABEL = r"([a-z0-9,;)]) ([A-Z][A-Za-z/&-]*(?: [A-Za-z/&-]+){0,3}:)"
_RELATIVE = r"(?:(?:maternal|paternal) )?(?:mother|father|sister|brother|sibling|aunt|uncle|grand(?:mother|father))s?"
_FAMILY_FIELD = (
    rf"(?im)^(?:family (?:medical )?(?:history|hx)|fhx?){EDGE} *(?::\s*|\n)[^\n:]*$(?:\n[-*•] .*)*"
    rf"|^(?:[-*•] )?{_RELATIVE} ?(?::|- ).*"
)
# In a list of problems, what stands before the colon is the diagnosis.
_LISTED_PROBLEM = r"(?m)^(?:#+|\d{1,2}[.)]) +([^\n:.]{1,60}):( +(?:[^nN\s]|[nN][^oe]))"

_LABEL = r"(?m)^(?:[^\s:]+ ){0,3}[^\s:]*[A-Za-z)] ?:"
_ANSWERED_YES = rf"(?i): *(?:yes|present|positive|identified|extensive|severe|moderate|mild|focal|marked){EDGE}"
_SIGNATURE = (
    rf"{EDGE}(?i:electronically (?:signed|verified|reviewed)"
    r"|(?:signed|dictated|transcribed|authenticated)(?: out)? (?:by|on|at)"
    r"|(?:tel|phone|fax|pager)[:# ]+[(\d])"
    rf"|(?:, ?MD|M\.D|Ph\.D|, ?RN){EDGE}"
)
_DOCTOR = rf"{EDGE}(?:Dr|DR|Doctor|Mr|Mrs|MRS|Ms|Miss|Prof) (?:[A-Z][A-Za-z'-]* ?){{1,2}}"
_KINDS_OF_PLACE = "Hospital|(?:Medical|Cancer) Cent(?:er|re)|Clinic|University|Street|Avenue|Road"
_PLACE = rf"(?:[A-Z][a-z']+ ){{1,4}}(?:{_KINDS_OF_PLACE}){EDGE}"


def split_sentences(text: pl.Series) -> pl.Series:
    """Put each field, list item and sentence on its own line."""
    return _with_long_lines_cut(
        text.str.replace_all(r"M\.D\. ", "M.D\n")
        .str.replace_all(_LISTED_PROBLEM, "${1},${2}")
        .str.replace_all(_LIST_MARK, "")
        .str.replace_all(_ABBREVIATION, "${1} ")
        .str.replace_all(_SENTENCE_END, "\n")
        .str.replace_all(_INLINE_LABEL, "${1}\n${2}")
        .str.replace_all(r"\s*\n\s*", "\n")
        .str.strip_chars()
    )


def _with_long_lines_cut(text: pl.Series) -> pl.Series:
    """A rule may search to the end of its line at each cue, which takes linear time only if lines are bounded."""
    longest = text.str.split("\n").list.eval(pl.element().str.len_bytes()).list.max()
    places = (longest > LONGEST_LINE).fill_null(False).arg_true()
    cut = ["\n".join(_PIECE.findall(note)) for note in text.gather(places)]
    return text.clone().scatter(places, cut) if cut else text


def drop_family_fields(text: pl.Series) -> pl.Series:
    """Drop a family history heading with its paragraph, before that is cut into sentences."""
    return text.str.replace_all(_FAMILY_FIELD, "")


def trim(text: pl.Series, sentences: int) -> pl.Series:
    """Drop this many sentences from each end, as Zeng et al. do, but only where some would be left."""
    if not sentences:
        return text
    lines = pl.first().str.split("\n")
    left = lines.list.len().cast(pl.Int64) - 2 * sentences
    middle = lines.list.slice(sentences, left.clip(0)).list.join("\n")
    return text.to_frame().select(pl.when(left > 0).then(middle).otherwise(pl.first())).to_series()


def drop_paperwork(text: pl.Series, phrases: Iterable[str] = ()) -> pl.Series:
    """Drop signature lines, lines that hold one of `phrases`, and the names of doctors and places."""
    marks = "|".join([_SIGNATURE, *(f"(?i:{pl.escape_regex(phrase)})" for phrase in phrases)])
    return text.str.replace_all(rf"(?m)^.*(?:{marks}).*$", "").str.replace_all(f"{_DOCTOR}|{_PLACE}", "\n")


def drop_labels(text: pl.Series) -> pl.Series:
    """Drop field labels, except where the label is the finding, as in "Necrosis: present"."""
    return text.str.replace_all(_ANSWERED_YES, "").str.replace_all(_LABEL, "")
