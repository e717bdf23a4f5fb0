"""Which labels may be shown: categories, arms, kinds of note, names of drugs, and the study's own words.

A label is judged by its words, and by the other labels of its column:

- It is `safe` if each word is on the lists, and is nobody's name.
- It is `doubtful` if it has an abbreviation, a code, or an everyday word that is also a name, such as "White". That is
  shown, except in a column of people.
- Any other is `unsafe`.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from functools import cache

from textpci_dist.privacy.words import WITHHELD, WORD, eponyms, identifies_people, sections_of, standing, word_lists

_LONGEST_ABBREVIATION = 4
# A longer number may be somebody's own. Amounts such as "25000 units" and codes such as "C71" are no longer.
_NUMBER_OR_CODE = re.compile(r"(?:[0-9]{1,5}|(?!x|ex)[a-z]{1,2}[0-9]{1,4})(?P<unit>[a-z]*)")
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{3}[-. ]\d{4}")
# What shows that a word is a person's, however ordinary it is. "MS" and "MR" in capitals are clinical.
_BESIDE_A_TITLE = re.compile(
    r"(?<![^\W_])(?:(?i:drs?|prof|professor|mrs|miss|mx)|M[rs]|mr|ms(?=\.))[._ ]+(?P<after>(?:[^\W_]+[.,_ -]*){1,3})"
    r"|(?P<before>(?:[^\W_]+[. -]*){1,3}), ?(?i:m\.?d|r\.?n|n\.?p|ph\.?d)(?![^\W_])"
    r"|(?P<address>\S+@\S+)"
)
_MOST_UNSAFE_SHARE = 1 / 3
# Escapes, flags, counts and ranges, whose letters and digits spell nothing.
_REGEX_SYNTAX = re.compile(r"\\[pP]\{\w+\}|\\[a-zA-Z]|\(\?[a-z-]*[:)]|\{[\d,]*\}|\[(?:\^?\w-\w)+\]")


class Risk(IntEnum):
    SAFE = 0
    DOUBTFUL = 1
    UNSAFE = 2


@cache
def _usual_labels() -> frozenset[str]:
    return frozenset().union(*sections_of("labels"))


def _risk_of_word(word: str) -> Risk:
    lower, kind = word.lower(), standing(word)
    if kind == "safe":
        is_a_code = not (word.isalpha() or word.isdecimal() or lower in word_lists().words)
        return Risk.DOUBTFUL if is_a_code else Risk.SAFE
    if lower in _usual_labels():
        return Risk.DOUBTFUL
    if kind == "also_a_name":
        return Risk.UNSAFE if lower in word_lists().common_names else Risk.DOUBTFUL
    if kind != "unknown" or not word.isascii():
        return Risk.UNSAFE
    if code := _NUMBER_OR_CODE.fullmatch(lower):
        return max(Risk.DOUBTFUL, _risk_of_word(code["unit"])) if len(code["unit"]) > 2 else Risk.DOUBTFUL
    if word.isalpha() and len(word) <= _LONGEST_ABBREVIATION and not word.istitle():
        return Risk.DOUBTFUL
    parts = re.split(r"(?<=[a-z]{3})(?=[A-Z][a-z]{2})", word)
    return max(map(_risk_of_word, parts)) if len(parts) > 1 else Risk.UNSAFE


def _judged_words(text: str, released: Collection[str], *, is_prose: bool) -> Iterator[tuple[re.Match[str], Risk]]:
    """Yield each word with its risk. In prose a name would have a capital, if the text has any."""
    personal = [match.span(match.lastgroup or 0) for match in _BESIDE_A_TITLE.finditer(text)]
    personal += [match.span() for match in _DATE.finditer(text)]
    is_personal = {place for start, end in personal for place in range(start, end)}
    case_is_evidence = is_prose and not text.islower()
    for match in WORD.finditer(text):
        word, kind = match[0], standing(match[0])
        if word.lower() in released:
            yield match, Risk.SAFE
        elif match.start() in is_personal:
            yield match, Risk.UNSAFE
        elif (kind == "eponym" and _names_a_disease(text[match.end() : match.end() + 30])) or (
            kind == "also_a_name" and case_is_evidence and word.islower()
        ):
            yield match, Risk.SAFE
        else:
            yield match, _risk_of_word(word)


def _names_a_disease(after_eponym: str) -> bool:
    following = re.match(r"(?:['’]s?)?[ _-]([a-z]+)", after_eponym.lower())
    return bool(following and following[1] in eponyms().nouns)


def risk_of(label: str, released: Collection[str] = ()) -> Risk:
    """Return the risk of a label's riskiest word. `released` holds the words and labels that the user vouches for."""
    if " ".join(label.lower().split()) in released:
        return Risk.SAFE
    return max((risk for _, risk in _judged_words(label, released, is_prose=False)), default=Risk.SAFE)


def shown_labels(labels: Iterable[str], released: Collection[str] = (), column: str = "") -> set[str]:
    """Return those of one column's labels that outputs may show.

    The column is taken to be of people if its name says so, or if over a third of its labels are unsafe.
    """
    risks = {label: risk_of(label, released) for label in labels}
    unsafe = sum(risk == Risk.UNSAFE for risk in risks.values())
    is_of_people = identifies_people(column) or unsafe > _MOST_UNSAFE_SHARE * len(risks)
    return {label for label, risk in risks.items() if risk <= (Risk.SAFE if is_of_people else Risk.DOUBTFUL)}


def neutral_labels(labels: Collection[str], released: Collection[str] = (), column: str = "") -> dict[str, str]:
    """Map each of one column's labels that outputs may not show to "(withheld 1)" and so on, in their order."""
    shown = shown_labels(labels, released, column)
    hidden = dict.fromkeys(label for label in labels if label not in shown)
    return {label: f"(withheld {number})" for number, label in enumerate(hidden, 1)}


def shown_label(label: str, released: Collection[str] = ()) -> str:
    """Return a label that stands alone, whole or not at all."""
    return label if risk_of(label, released) < Risk.UNSAFE else WITHHELD


def masked(text: str, released: Collection[str] = (), *, up_to: Risk = Risk.SAFE, is_prose: bool = False) -> str:
    """Return the text with "[withheld]" in place of each word whose risk is above `up_to`."""
    if text.lower() in released:
        return text
    hidden = {match.start() for match, risk in _judged_words(text, released, is_prose=is_prose) if risk > up_to}
    return WORD.sub(lambda match: WITHHELD if match.start() in hidden else match[0], text)


def shown_record(name: str, released: Collection[str] = ()) -> str:
    """Return the name of a drug or a route less its unsafe words. Such names are full of abbreviations and amounts."""
    return masked(name, released, up_to=Risk.DOUBTFUL)


def shown_pattern(pattern: str, released: Collection[str] = ()) -> str:
    """Return a regular expression whole or not at all. Each word that it spells must be safe, or begin a known one."""
    spelled = _REGEX_SYNTAX.sub(" ", pattern)
    # "[Ss]m[iy]th" and "colou?r" are each one word.
    spelled = re.sub(r"\[(\w)\w*\]", r"\1", spelled).replace("?", "").replace("\\", "")
    for match, risk in _judged_words(spelled.lower(), released, is_prose=False):
        stem = match[0]
        is_stem = standing(stem) == "unknown" and any(word.startswith(stem) for word in word_lists().words)
        if risk == Risk.UNSAFE and not is_stem and pattern.lower() not in released:
            return WITHHELD
    return pattern


def shown_file_name(name: str) -> str:
    """Return a file's name less whatever could be a patient's name or number."""
    stem, dot, ending = name.partition(".")
    year = stem[-4:] if re.fullmatch(r"\D+[_ -]20[0-4]\d", stem) else ""
    shown = masked(re.sub(r"\d", "#", stem.removesuffix(year)), up_to=Risk.DOUBTFUL) + year
    return shown + dot + (ending if re.fullmatch(r"[a-zA-Z7]{1,8}(\.gz)?", ending) else masked(ending))
