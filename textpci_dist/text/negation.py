"""Removing what a note does not say of the patient: negations, family history and hypotheticals.

Cues reach as far as the end of their line or a word such as "but", as in NegEx (Chapman et al., 2001) and
ConText (Harkema et al., 2009). Each cue is swapped for a control character, which cleaning has removed from
the text, and each scope is then one pattern. So a whole column is filtered without a Python loop.
"""

from functools import cache

import polars as pl

from textpci_dist.text.lexicon import sections
from textpci_dist.text.sentences import EDGE

_FORWARD, _BACKWARD, _STOP, _OPEN, _CLOSE = "\x01", "\x02", "\x03", "\x04", "\x05"
_IN_SCOPE = f"[^\n;{_STOP}]"
_IN_CLAUSE = f"[^\n;,({_STOP}]"
_WORD = f"[^\n;: {_STOP}]*"
_CLAUSE_END = r" *(?:[\n,;.)]|$)"

# A note with no punctuation must not lose everything after its first "no".
_FORWARD_SCOPE = rf"{_FORWARD}(?:{_WORD} ){{0,40}}{_WORD}"
# A trailing cue passes a comma only in a list: "fever, rash and cough are absent".
_BACKWARD_SCOPE = rf"(?:{_IN_SCOPE}*,{_IN_CLAUSE}* (?i:and|or) )?{_IN_CLAUSE}*{_BACKWARD}"
# "Carcinoma is present and margins are negative": the cue belongs to the second clause alone.
_CLAUSE_BEFORE_A_TRAILING_CUE = (
    rf"(?i)( (?:is|are|was|were|has|had|shows?) {_IN_SCOPE}*?and | with )({_IN_CLAUSE}*{_BACKWARD})"
)
_SHORT_SCOPE = rf"(?m:{_IN_CLAUSE}*?(?P<rest> with |[,;({_STOP}]|$))"
_ANSWERED_NO = rf"(?im) ?[:?-] *(?:(?:no|n|nil|never|denies|neg|0) *([,;.]|$)|none{EDGE})"
# A colon starts a new field and so ends a scope, except as in "denies the following: ...".
_LIST_FOLLOWS = rf"(?i)({_CLOSE}|following|including) ?:"
_NEGATION_IN_BRACKETS = rf"\(({_FORWARD}[^()\n]*)\)"
PAPER_CUES, PAPER_WORDS = ("no", "none", "denies", "does not"), 15


def affirmed(text: pl.Series, *, only_negation: bool = False) -> pl.Series:
    """The text, one statement a line, with a line break in place of each part that is not affirmed."""
    kinds = sections("cues")
    forward, backward = [*kinds["negates what follows"]], [*kinds["negates what precedes"]]
    if not only_negation:
        forward += kinds["family"] + kinds["hypothetical"]
        backward += kinds["family, after the finding"]
    either = kinds["negates what precedes at the end of a clause, else what follows"]
    closing = either + kinds["negates what precedes at the end of a clause"]

    def marked(cues: list[str]) -> str:
        return f"{_OPEN}(?i:{'|'.join(cues)}){_CLOSE}"

    return (
        text.str.replace_all(_ANSWERED_NO, _BACKWARD + "${1}")
        .str.replace_all(r"(?i)(^|\s)-ve ", " negative ")
        .str.replace_all(_any_cue(), _OPEN + "${0}" + _CLOSE)
        .str.replace_all(f"{marked(closing)}(?P<end>{_CLAUSE_END})", _BACKWARD + "${end}")
        .str.replace_all(marked(backward), _BACKWARD)
        .str.replace_all(marked(kinds["negates as far as a comma"]) + _SHORT_SCOPE, "\n${rest}")
        .str.replace_all(_CLAUSE_BEFORE_A_TRAILING_CUE, "${1}\n${2}")
        .str.replace_all(_LIST_FOLLOWS, "${1}")
        .str.replace_all(marked(forward + either), _FORWARD)
        .str.replace_all(marked(kinds["ends a scope"]), _STOP + "${0}")
        .str.replace_all(_NEGATION_IN_BRACKETS, " ")
        .str.replace_all(_BACKWARD_SCOPE, "\n")
        .str.replace_all(_FORWARD_SCOPE, "\n")
        .str.replace_all(f"[{_STOP}{_OPEN}{_CLOSE}]", "")
    )


@cache
def _any_cue() -> str:
    """Where cues start together the first listed wins: so look-alikes come first, and single words last."""
    kinds = dict(sections("cues"))
    look_alikes = kinds.pop("looks like a cue, but is none")
    cues = sorted((cue for listed in kinds.values() for cue in listed), key=lambda cue: " " not in cue)
    return f"{EDGE}(?i:{'|'.join(look_alikes + cues)}){EDGE}"


def without_short_negative_sentences(text: pl.Series) -> pl.Series:
    """The rule of Zeng et al.: drop a short sentence that holds one of a few cues."""
    line = pl.element()
    has_cue = line.str.contains(rf"(?i){EDGE}(?:{'|'.join(PAPER_CUES)}){EDGE}")
    negative = has_cue & (line.str.count_matches(r"\S+") < PAPER_WORDS)
    return text.str.split("\n").list.filter(~negative).list.join("\n")
