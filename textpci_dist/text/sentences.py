"""Cutting cleaned notes into one statement a line, and dropping the lines that are paperwork."""

import re
from collections.abc import Iterable

import polars as pl

from textpci_dist.text.lexicon import sections
from textpci_dist.values.rewriting import Given, Rules, only_where, rewritten

# An ASCII word boundary. The Unicode one makes the regex engine ten times slower on any accented note.
EDGE = r"(?-u:\b)"
LONGEST_LINE = 1000
_PIECE = re.compile(rf".{{1,{LONGEST_LINE}}}(?:$|[ ,;])|.{{1,{LONGEST_LINE}}}", re.MULTILINE)

# An initial follows a title. A lone capital elsewhere, as in "hepatitis C.", may end its sentence.
_ABBREVIATION = rf"{EDGE}((?i:dr|mrs|prof|vs|approx|e\.g|i\.e|p\.o|b\.i\.d|t\.i\.d)|Mr|mr|Ms|Dr\.? [A-Z])\. "
_GENUS = rf"{EDGE}([A-Z])\. ([a-z])"
# Scanned reports end each line with a full stop, even in mid-phrase.
_FALSE_STOP = r"( (?i:of|for|or|and|with|without|the|is|are|was|were|not))\. "
_NUMBER_SIGN = rf"(?:([A-Za-z] )(?:No|NO)\.?|{EDGE}(?i:no)\.) ?(#?\d+{EDGE})"
_SENTENCE_END = r"[.!?]+[\"')\]]* +|\t| *[•·▪◦●] *| \(?\d{1,2}\) "
_LIST_MARK = r"\n(?:(?:#+|\(?\d{1,2}[.)]|\(?[A-Za-z]\)) +|[-*]+ *([^\d\s]))"
_INLINE_LABEL = r"([a-z0-9,;)]) ([A-Z][A-Za-z/&-]*(?: [A-Za-z/&-]+){0,3}:)"
_RELATIVE = r"(?:(?:maternal|paternal) )?(?:mother|father|sister|brother|sibling|aunt|uncle|grand(?:mother|father))s?"
_NUMBERED = r"\(?\d{1,2}[.)] .*"
# Short lines with no list marks are known to be the family's only when the next heading closes them.
_FAMILY_LINES = r"(?im)^(?:family (?:medical )?(?:history|hx)|fhx?):\n(?:[^\n:]{1,30}\n){2,8}([a-z][a-z /&]*:)"
_FIELD_OF_OTHERS = (
    rf"(?im)^(?:family (?:medical )?(?:history|hx)|fhx?|(?:drug |medication |known )?allergies){EDGE} *(?::\s*|\n)"
    rf"(?:{_NUMBERED}(?:\n{_NUMBERED})*|[^\n:]*$(?:\n[-*•·].*)*)|^(?:[-*•·] ?)?{_RELATIVE} ?(?::|- ).*"
)
_SIGNATURE = (
    rf"{EDGE}(?i:electronically (?:signed|verified|reviewed)"
    r"|(?:signed|dictated|transcribed|authenticated)(?: out)? (?:by|on|at)"
    r"|(?:tel|phone|fax|pager)[:# ]+[(\d])"
)
# How a laboratory handled a specimen, and what it looked like to the naked eye.
_HANDLING = (
    rf"{EDGE}(?i:submitted|cassettes?|formalin|fixative|label+ed|inked|sectioned|sectioning|[bt]r?isected|cut surfaces?"
    r"|representative sections?|received (?:fresh|in|is|are|unfixed|for)|(?:is|are) received|specimens? consists?|tan"
    rf"|rubbery|glistening|(?:gr[ae]y|pink|red|yellow|white)[- ](?:white|gr[ae]y|pink|red|yellow|brown)){EDGE}"
)
_NAME = "[A-Z][A-Za-z'.-]*"
_PERSON = (
    rf"{EDGE}(?:Dr|DR|Doctor|Mr|Mrs|MRS|Ms|Miss|Prof) (?:{_NAME} ?){{1,2}}"
    rf"|(?:{_NAME},? ){{0,2}}(?:{_NAME})?(?:, ?(?:MD|RN|NP)|,? ?(?:M\.D|Ph\.D)){EDGE}"
)
_KINDS_OF_PLACE = "Hospital|(?:Medical|Cancer) Cent(?:er|re)|Clinic|University|Street|Avenue|Road"
_PLACE = rf"(?:[A-Z][a-z']+ ){{1,4}}(?:{_KINDS_OF_PLACE}){EDGE}"
_SPLITTING: Rules = [
    (r"M\.D\. ([A-Z])", "M.D\n${1}"),
    (_LIST_MARK, "\n${1}"),
    Given(r"(?i)no\.? ?#?\d", [(_NUMBER_SIGN, "${1}number ${2}")]),
    (f"{_ABBREVIATION}|{_FALSE_STOP}", "${1}${2} "),
    (_GENUS, "${1} ${2}"),
    # The number in "(Gleason 8) " is no list mark.
    (r"(Gleason [0-9][0-9]?)\) ", "${1} ) "),
    (_SENTENCE_END, "\n"),
    (_INLINE_LABEL, "${1}\n${2}"),
    (r"[^\S\n]*\n\s*", "\n"),
]


def split_sentences(text: pl.Series) -> pl.Series:
    """Put each field, list item and sentence on its own line."""
    # A line break is found several times faster than the start of a line, so the first line is given one too.
    return _with_long_lines_cut(rewritten("\n" + text, _SPLITTING).str.strip_chars())


def _with_long_lines_cut(text: pl.Series) -> pl.Series:
    """A rule may search to the end of its line at each cue, which takes linear time only if lines are bounded."""
    longest = text.str.split("\n").list.eval(pl.element().str.len_bytes()).list.max()
    return only_where(longest > LONGEST_LINE, text, _cut)


def _cut(notes: pl.Series) -> pl.Series:
    return pl.Series(["\n".join(_PIECE.findall(note)) for note in notes])


def drop_family_and_allergy_fields(text: pl.Series) -> pl.Series:
    """Drop such a heading with its paragraph, before that is cut into sentences."""
    return text.str.replace_all(_FAMILY_LINES, "${1}").str.replace_all(_FIELD_OF_OTHERS, "")


def trim(text: pl.Series, sentences: int) -> pl.Series:
    """Drop this many sentences from each end, as Zeng et al. do, but only where some would be left."""
    if not sentences:
        return text
    lines = pl.first().str.split("\n")
    left = lines.list.len().cast(pl.Int64) - 2 * sentences
    middle = lines.list.slice(sentences, left.clip(0)).list.join("\n")
    return text.to_frame().select(pl.when(left > 0).then(middle).otherwise(pl.first())).to_series()


def drop_paperwork(text: pl.Series, phrases: Iterable[str] = ()) -> pl.Series:
    """Drop signatures, the handling of specimens, lines that hold one of `phrases`, and people and places."""
    marks = "|".join([_SIGNATURE, *(f"(?i:{pl.escape_regex(phrase)})" for phrase in phrases)])
    # What follows a colon may be the diagnosis of the specimen that was named before it.
    handling = rf"(?:^|:)[^\n:]*{_HANDLING}[^\n:]*"
    return text.str.replace_all(rf"(?m)^.*(?:{marks}).*$|{handling}", "").str.replace_all(f"{_PERSON}|{_PLACE}", "\n")


def drop_headings(text: pl.Series) -> pl.Series:
    """Drop the labels that only say what part of the note follows. Any other may be the finding, as "Tobacco:" is."""
    headings = "|".join(sections("headings")["headings"])
    return text.str.replace_all(
        rf"(?im){EDGE}(?:(?:{headings})[ /&,]*(?:(?:and|of) )?)+:|^(?:[^\s:]+ ){{0,3}}[^\s:]*: *$", ""
    )
