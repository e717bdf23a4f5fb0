"""Whether a word could name a person.

The lists are those of Philter (Norgeot et al., 2020): clinical and everyday words, and the first names and surnames
of the United States. A word in neither, as many names from elsewhere are, is not known to be safe.
"""

import re
from collections.abc import Collection
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from typing import Literal

WITHHELD = "[withheld]"
Standing = Literal["safe", "also_a_name", "name", "unknown"]

_WORD = re.compile(r"[^\W_]+")
# Such as pT3a, IDH1 or 1p19q; but not a phone extension, or the digits of an e-mail name.
_CODE = re.compile(r"(?!x\d\d|ext?\d)(?P<letters>[a-z]{0,5})\d\d?(?:[a-z]{1,3}|(?:[a-z]\d\d?){1,2}[a-z]?)?")
_LONGEST_ABBREVIATION = 4
_CLINICIANS = "surgeon|doctor|physician|provider|attending|consultant|clinician|nurse|author|relative|kin"
_IDENTIFIERS = (
    r"id|mrn|ssn|nhs|csn|^name$|(?:sur|first|last|full|middle|maiden|given|family|patient|pat|pt|[fl]) ?name"
    r"|initials|dob|birth\w*|\w*birth|born|account|acct|\w*phone|e?mail|address|zip\w*|postcode"
)


@cache
def _lists() -> dict[str, frozenset[str]]:
    # Each list is one line of quoted words. A TOML parser takes thirty times as long, and the package loads NLTK.
    text = Path(str(metadata.distribution("philter-lite").locate_file("philter_lite/filters/set.toml"))).read_text(
        "utf-8"
    )
    lists = {line.partition(" ")[0]: frozenset(line.split('"')[1::2]) for line in text.splitlines()}
    eponyms = frozenset((files(__package__) / "data/eponyms.txt").read_text().split())
    return {"words": lists["nonames"] | eponyms, "names": (lists["firstnames"] | lists["lastnames"]) - eponyms}


def standing(word: str) -> Standing:
    word = word.lower()
    if len(word) == 1 or (word.isdecimal() and len(word) <= 2):
        return "safe"
    if code := _CODE.fullmatch(word):
        letters = code["letters"]
        is_short = len(letters) <= 2 or (len(letters) == 3 and letters not in _lists()["names"])
        return "safe" if is_short or word in _lists()["words"] or standing(letters) == "safe" else "unknown"
    if re.search(r"\d{3}|^(x|ext?)\d", word):
        return "unknown"
    is_word, is_name = word in _lists()["words"], word in _lists()["names"]
    if is_word:
        return "also_a_name" if is_name else "safe"
    return "name" if is_name else "unknown"


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def masked(text: str, released: Collection[str] = (), *, is_prose: bool = False) -> str:
    """The user's own text, less each word that is not known to be safe. In prose, a name would have a capital."""

    def shown(match: re.Match[str]) -> str:
        word, kind = match[0], standing(match[0])
        is_abbreviation = kind == "unknown" and word.isalpha() and word.isupper() and len(word) <= _LONGEST_ABBREVIATION
        is_plain = kind == "also_a_name" and is_prose and word.islower()
        return word if kind == "safe" or is_abbreviation or is_plain or word.lower() in released else WITHHELD

    return text if text.lower() in released else _WORD.sub(shown, text)


def holds_a_name(text: str) -> bool:
    """For a table's labels, most of which are codes that no list of words has."""
    return any(len(word) > 2 and word.isalpha() and standing(word) == "name" for word in words_of(text))


def shown_file_name(name: str) -> str:
    """A file may be named after its patient."""
    stem, dot, ending = name.partition(".")
    year = stem[-4:] if re.fullmatch(r"\D+[_ -]20[0-4]\d", stem) else ""
    shown = masked(re.sub(r"\d", "#", stem.removesuffix(year)), is_prose=True) + year
    return shown + dot + (ending if re.fullmatch(r"[a-zA-Z7]{1,8}(\.gz)?", ending) else masked(ending))


def is_named(name: str, pattern: str) -> bool:
    """Whether the pattern matches whole words of a column's name, however they are joined."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(re.search(rf"\b(?:{pattern})\b", words))


def identifies_people(column: str) -> bool:
    return is_named(column, f"{_IDENTIFIERS}|{_CLINICIANS}")
