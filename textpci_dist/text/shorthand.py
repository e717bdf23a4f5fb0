"""Putting stages, grades and counts in one spelling, which both the terms and a small model can read."""

import polars as pl

from textpci_dist.text.sentences import EDGE
from textpci_dist.values.rewriting import Given, Rules, rewritten

SCALES = "grade|stage|class|type|level|nyha|killip|asa|figo|gleason|ecog"
_SCALE = f"(?i:{SCALES})"
_NUMERALS = {"IV": 4, "III": 3, "II": 2, "I": 1, "V": 5}
_RULES: Rules = [
    # TNM. Alone, T2 or N1 is more often a kind of image, a vertebra or a label, so each needs a prefix or a neighbour.
    (rf"{EDGE}(y?p) ?([TN])[lI]([a-d]?(?:{EDGE}|p?[NM]))", "p${2}1${3}"),
    (rf"{EDGE}(?:[yr]?[pcP] ?)?T ?([0-4X])([a-dA-D]?)[,;/ ]*(?:[yr]?[pcP] ?)?N ?([0-3OXx])", "pT${1}${2} pN${3}"),
    (rf"{EDGE}[yr]?[pP] ?([TNM]) ?([0-4O])", "p${1}${2}"),
    (r"(pN[0-3OXx][a-cA-C]?)[,;/ ]*(?:[yr]?[pcP] ?)?M ?([01OXx])", "${1} pM${2}"),
    (rf"{EDGE}(p[NM])O{EDGE}", "${1}0"),
    (rf"{EDGE}(p[TNM][0-4])[a-dA-D]\d?{EDGE}", "${1}"),
    (rf"{EDGE}G([1-4])([,;:.)\n-]| [^P]|$)", "grade ${1}${2}"),
    Given(
        rf"{EDGE}{_SCALE}[: =]",
        [
            # One search marks every numeral, since a mark is found far faster than a scale.
            (rf"{EDGE}({_SCALE}[: ]+)((?i:{'|'.join(_NUMERALS)}))([A-Ca-c]?){EDGE}", "${1}\x01${2}\x01${3}"),
            Given("\x01", [(f"\x01(?i:{numeral})\x01", str(n)) for numeral, n in _NUMERALS.items()]),
            (rf"{EDGE}({_SCALE}) ?[:=] ?(?:{_SCALE} )?(\d)", "${1} ${2}"),
        ],
    ),
    # A count, but not a date or a blood pressure.
    (r"(^|[\s(\[])(\d\d?) ?/ ?(\d\d?)([\s)\],;]|\.\s|\.?$)", "${1}${2} of ${3}${4}"),
    Given("(?i)out of", [(rf"(?i){EDGE}(\d\d?) ?out of (\d)", "${1} of ${2}")]),
]
_GLOSSES = [
    (rf"{EDGE}pT([1-4]){EDGE}", "tumor stage pT${1}"),
    (rf"{EDGE}pN0{EDGE}", "pN0 (lymph nodes negative)"),
    (rf"{EDGE}(pN[1-3]){EDGE}", "${1} (lymph node metastasis)"),
    (rf"{EDGE}pM1{EDGE}", "pM1 (distant metastasis)"),
    (rf"{EDGE}0 of (\d)", "none of ${1}"),
]


def in_one_spelling(text: pl.Series) -> pl.Series:
    """`ypT3aN1` becomes `pT3 pN1`, `G2` and `Grade: II` become `grade 2`, and `3/12` becomes `3 of 12`."""
    return rewritten(text, _RULES)


def glossed(text: pl.Series) -> pl.Series:
    """In one spelling, and with the meaning of each code beside it."""
    return rewritten(in_one_spelling(text), _GLOSSES)
