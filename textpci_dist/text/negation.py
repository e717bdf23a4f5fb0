"""Removing what a note does not affirm of the patient, and setting apart what it hedges.

Cues reach as far as the end of their line or a word such as "but", as in NegEx (Chapman et al., 2001) and ConText
(Harkema et al., 2009). The work has three steps, each a list of rewrites that Polars applies to a whole column:

1. Forms that are no plain cue, such as tick boxes, are respelled.
2. Each cue is replaced by a mark for its kind.
3. Each mark is removed with its scope.

So "No fever or cough, but has gout" becomes "but has gout". docs/confounders.md gives the measured accuracy.
"""

import re
from functools import cache

import polars as pl

from textpci_dist.text.lexicon import sections
from textpci_dist.text.sentences import EDGE
from textpci_dist.values.rewriting import Given, Rules, rewritten

HEDGED = "(possibly) "
PAPER_CUES, PAPER_WORDS = ("no", "none", "denies", "does not"), 15

# The marks are control characters, which cleaning has removed from the text. An aside is a forward cue in mid-sentence.
_FORWARD, _ASIDE, _BACKWARD, _HEDGE, _STOP, _OPEN, _CLOSE = "\x01\x02\x03\x04\x05\x06\x07"
_IN_SCOPE = f"[^\n;{_STOP}]"
_IN_CLAUSE = f"[^\n;,({_STOP}]"
_WORD = f"[^\n;:, {_STOP}]*"
# A note with no punctuation must not lose everything after its first "no".
_ITEM = f"(?:{_WORD} ){{0,25}}{_WORD}"
_SHORT_ITEM = f"(?:{_WORD} ){{0,5}}{_WORD}"
_NO_NOUN = "|".join(sections("cues")["never the subject of negative"])
_NO_FINDING = "|".join(sections("cues")["never the noun after negative"])
_AFTER_FREE = "on|since|for|today|until|with|without|and|but|at|after|in|over|during|while|when|now|this|throughout|as"
_GROUP = re.compile(r"(?<!\\)\((?!\?)")

_RESPELLINGS: Rules = [
    # What is negative or absent in a compound is a term of its own, and the rest of the phrase is affirmed.
    (rf"(?i){EDGE}non[- ](\pL)", "non_${1}"),
    (rf"(?i){EDGE}not ({'|'.join(sections('cues')['is the finding after not'])}){EDGE}", "not_${1}"),
    Given(
        "(?i)negative|free",
        [
            (rf"(?i){EDGE}-(negative|free){EDGE}", "_${1}"),
            Given("(?i)free", [(rf"(?i){EDGE} (free (?:{_AFTER_FREE})){EDGE}", "_${1}")]),
            (rf"(?i){EDGE} (negative \pL)", "_${1}"),
            (rf"(?i){EDGE}(?P<before>{_NO_NOUN})_(?P<cue>negative|free)", "${before} ${cue}"),
            (rf"(?i)_(negative (?:{_NO_FINDING})){EDGE}", " ${1}"),
        ],
    ),
    # Answers, signs and empty boxes.
    (
        rf"(?im)[:?-] *(?:(?:no|n|nil|never|denies|neg) *([,;.]|$)|0 *(;|[,.](?:\D|$)|$)"
        rf"|(?:none|n/a|not applicable){EDGE})",
        _BACKWARD + "${1}${2}",
    ),
    (r" ?[(\[][-−–][)\]]", _BACKWARD),
    (r"(?:\[ ?\]|☐)[^\n\[☐☑☒]*", " "),
    Given("(?i)-ve ", [(r"(?i)(^|\s)-ve ", " negative ")]),
    (r"(?im), ((?:now |since )?(?:resolved|ruled out|excluded|negative|absent|cleared)) *([,;.]|$)", " is ${1}${2}"),
    Given(
        "(?i)possible to",
        [(r"(?i)not possible to (?:see|identify|find|detect|demonstrate|visuali[sz]e|confirm)", "cannot see")],
    ),
    # A count of none denies its whole clause.
    (rf"(?i){EDGE}(?:0|zero|none) (?:out )?of (?:the )?\w+{_IN_CLAUSE}*", _BACKWARD),
    # "No change in" denies only the change, unless a list follows.
    (r"(?i)(no changes? in [^,\n]{1,40}),((?: [^\n;]*)? or )", "${1}\nno${2}"),
]
# After "her brother", "he" cannot be the patient, in that sentence or the next.
_PRONOUNS_OF_RELATIVES: Rules = [
    Given(
        relative,
        [
            (
                rf"({relative}[^\n]*?(?:\n[^\n]*?)??){EDGE}{pronoun}( (?:\w+ly |also )?(?:has|had|is|was|died){EDGE})",
                "${1}relative${2}",
            )
        ],
    )
    for relative, pronoun in [
        (rf"(?i:{EDGE}her (?:[a-z]+ )?(?:father|dad|brother|son|uncle|husband|grandfather){EDGE})", "[Hh]e"),
        (rf"(?i:{EDGE}his (?:[a-z]+ )?(?:mother|mom|mum|sister|daughter|aunt|wife|grandmother){EDGE})", "[Ss]he"),
    ]
]
_SCOPES: Rules = [
    # A cue in brackets reaches no further.
    (rf"\(([^()\n{_FORWARD}{_ASIDE}]*)[{_FORWARD}{_ASIDE}][^()\n]*\)", "(${1})"),
    # A trailing cue passes a comma only in a list: "fever, rash and cough are absent".
    Given(_BACKWARD, [(rf"(?:{_IN_SCOPE}*,{_IN_CLAUSE}* (?i:and|or) )?{_IN_CLAUSE}*{_BACKWARD}", "\n")]),
    (rf"{_FORWARD}(?:{_ITEM},)*{_ITEM}", "\n"),
    # So does an aside: "alert, no fever, rash or cough", but "alert, no distress, jaundiced".
    (rf"{_ASIDE}(?:(?:{_SHORT_ITEM},)+{_SHORT_ITEM} (?i:or|nor|and) )?{_ITEM}", "\n"),
    (rf"{_HEDGE}({_IN_CLAUSE}*)", f"\n{HEDGED}${{1}}\n"),
    (f"[{_STOP}{_OPEN}{_CLOSE}{_HEDGE}]", ""),
]


def affirmed(text: pl.Series, *, only_negation: bool = False) -> pl.Series:
    """The text, with a line break in place of each part that is not affirmed. A hedged part's line begins `HEDGED`."""
    pronouns = () if only_negation else _PRONOUNS_OF_RELATIVES
    return rewritten(text, (*_RESPELLINGS, *pronouns, *_marks(only_negation), *_SCOPES))


def has_cue(phrase: str) -> bool:
    return affirmed(pl.Series([phrase]), only_negation=True).item() != phrase


@cache
def _marks(only_negation: bool) -> Rules:
    kinds = sections("cues")
    forward, backward = kinds["negates what follows"], kinds["negates what precedes"]
    if not only_negation:
        forward = forward + kinds["family"] + kinds["hypothetical"] + kinds["allergy"]
        backward = backward + kinds["family, after the finding"]
    either = kinds["negates what precedes at the end of a clause, else what follows"]
    closing = either + kinds["negates what precedes at the end of a clause"]

    def found(cues: list[str]) -> str:
        return f"{_OPEN}(?i:{'|'.join(cues)}){_CLOSE}"

    hedges = [(found(kinds["hedges what follows"]), _HEDGE), (r"(?m)(^|[ :])\?(\pL)", f"${{1}}{_HEDGE}${{2}}")]
    return [
        (_any_cue(), _OPEN + "${0}" + _CLOSE),
        (found(closing) + r"(?P<end> *(?:[\n,;.)]|$))", _BACKWARD + "${end}"),
        (found(backward), _BACKWARD),
        (found(kinds["negates as far as a comma"]) + rf"(?m:{_IN_CLAUSE}*?(?P<rest> with |[,;(]|$))", "\n${rest}"),
        # "Carcinoma is present and margins are negative": the cue belongs to the second clause alone.
        Given(
            _BACKWARD,
            [
                (
                    rf"(?i)( (?:is|are|was|were|has|had|shows?) {_IN_SCOPE}*?and | (?:with|whose|when|after) )"
                    rf"({_IN_CLAUSE}*{_BACKWARD})",
                    "${1}\n${2}",
                )
            ],
        ),
        # A colon starts a new field and so ends a scope, except as in "denies the following: ...".
        (rf"(?i)({_CLOSE}|following|including) ?:", "${1}"),
        (r"(?P<before>, |(?i: with ))" + found(["no", "not", "without", "never", "nil"]), "${before}" + _ASIDE),
        (found(forward + either), _FORWARD),
        *([] if only_negation else hedges),
        (found(kinds["ends a scope"]), _STOP + "${0}"),
    ]


def _any_cue() -> str:
    """Where cues start together the first listed wins: so look-alikes come first, and single words last."""
    kinds = {kind: cues for kind, cues in sections("cues").items() if not kind.startswith(("never", "is the"))}
    look_alikes = kinds.pop("looks like a cue, but is none")
    cues = sorted((cue for listed in kinds.values() for cue in listed), key=lambda cue: " " not in cue)
    # Finding where each group matched would take several times as long as finding the cues.
    return f"{EDGE}(?i:{_GROUP.sub('(?:', '|'.join(look_alikes + cues))}){EDGE}"


def without_short_negative_sentences(text: pl.Series) -> pl.Series:
    """The rule of Zeng et al.: drop a short sentence that holds one of a few cues."""
    line = pl.element()
    has_cue = line.str.contains(rf"(?i){EDGE}(?:{'|'.join(PAPER_CUES)}){EDGE}")
    negative = has_cue & (line.str.count_matches(r"\S+") < PAPER_WORDS)
    return text.str.split("\n").list.filter(~negative).list.join("\n")
