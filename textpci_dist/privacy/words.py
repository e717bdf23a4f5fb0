"""Whether a word could name a person.

The lists are those of Philter (Norgeot et al., 2020): clinical and everyday words, and the first names and surnames
of the United States. A word in neither, as many names from elsewhere are, is not known to be safe. The files in
`data/` correct those lists and add eponyms.
"""

import re
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

WITHHELD = "[withheld]"
Standing = Literal["safe", "also_a_name", "eponym", "name", "unknown"]

WORD = re.compile(r"[^\W_]+")
# Such as pT3a, IDH1 or 1p19q; but not a phone extension, or the digits of an e-mail name.
_CODE = re.compile(r"(?!x\d\d|ext?\d)(?P<letters>[a-z]{0,5})\d\d?(?:[a-z]{1,3}|(?:[a-z]\d\d?){1,2}[a-z]?)?")
# Latin and Greek letters. In other scripts, such as Chinese, one character can be a name.
_LETTER_OR_SMALL_NUMBER = re.compile(r"[a-z\u03b1-\u03c9\u00b5]|[0-9]{1,2}")
# The WHO's stems for the names of medicines, which cover drugs that are newer than the lists.
_MEDICINE = re.compile(
    r"[a-z]{3,}(?:mab|[tfs][ie]nib|parib|ciclib|lisib|zomib|gliflozin|gliptin|[ua]tide|xaban|gatran|grel(?:or)?|statin"
    r"|sartan|pril|olol|dipine|cillin|cycline|[mn]ycin|oxacin|azole|fungin|[aeoiu]vir|platin|taxel|rubicin|lutamide"
    r"|lidomide|cept|leucel|coxib|setron|triptan|gepant|azepam|caine|curonium|pressin|parin|kinra|limus|rsen|siran)"
)
_CLINICIANS = (
    r"surgeon|doctor|physician|provider|attending|consultant|clinician|nurse|author|relative|kin|pcp|gp|resident"
    r"|\w+(?:ologist|etist|iatrist|apist|ician)|referrer|prescriber|operator|reviewer|caregiver|by"
)
_IDENTIFIERS = (
    r"id|mrn|ssn|nhs|csn|^name$|(?:sur|first|last|full|middle|maiden|given|family|patient|pat|pt|[fl]) ?name"
    r"|initials|dob|birth\w*|\w*birth|born|account|acct|\w*phone|e?mail|address|zip\w*|postcode"
)


class Eponyms(NamedTuple):
    """`plain` ones mean the disease on their own. The `ambiguous` do so only before one of the `nouns`."""

    plain: frozenset[str]
    ambiguous: frozenset[str]
    nouns: frozenset[str]


class WordLists(NamedTuple):
    """`common_names` are those words that many people are called."""

    words: frozenset[str]
    names: frozenset[str]
    common_names: frozenset[str]


def sections_of(name: str) -> list[frozenset[str]]:
    """Return the words under each [heading] of a file in `data/`."""
    text = (files(__package__) / "data" / f"{name}.txt").read_text("utf-8")
    return [frozenset(section.split()) for section in re.split(r"(?m)^\[.*\]$", text)[1:]]


@cache
def eponyms() -> Eponyms:
    return Eponyms(*sections_of("eponyms"))


@cache
def word_lists() -> WordLists:
    # Each list is one line of quoted words. A TOML parser takes thirty times as long, and the package loads NLTK.
    file = Path(str(metadata.distribution("philter-lite").locate_file("philter_lite/filters/set.toml")))
    lists = {line.partition(" ")[0]: frozenset(line.split('"')[1::2]) for line in file.read_text("utf-8").splitlines()}
    only_names, common_names = sections_of("names")
    words = (lists["nonames"] - only_names) | eponyms().plain
    names = (lists["firstnames"] | lists["lastnames"] | only_names | common_names) - eponyms().plain
    return WordLists(words, names, common_names)


def standing(word: str) -> Standing:
    """Say what the lists know of a word, in any letter case. An `eponym` is one that is as likely a person."""
    word, lists = word.lower(), word_lists()
    if _LETTER_OR_SMALL_NUMBER.fullmatch(word):
        return "safe"
    if code := _CODE.fullmatch(word):
        letters = code["letters"]
        is_short = len(letters) <= 2 or (len(letters) == 3 and letters not in lists.names)
        return "safe" if is_short or word in lists.words or standing(letters) == "safe" else "unknown"
    if re.search(r"\d{3}|^(x|ext?)\d", word):
        return "unknown"
    if word in eponyms().ambiguous:
        return "eponym"
    if word in lists.words:
        return "also_a_name" if word in lists.names else "safe"
    if word in lists.names:
        return "name"
    return "safe" if _MEDICINE.fullmatch(word) else "unknown"


def words_of(text: str) -> list[str]:
    return WORD.findall(text)


def is_named(name: str, pattern: str) -> bool:
    """Whether the pattern matches whole words of a column's name, however they are joined."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(re.search(rf"\b(?:{pattern})\b", words))


def identifies_people(column: str) -> bool:
    return is_named(column, f"{_IDENTIFIERS}|{_CLINICIANS}")
