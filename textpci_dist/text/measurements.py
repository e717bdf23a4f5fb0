"""Giving each figure its label. Where the label is in doubt there is no value, since a wrong one is worse."""

import polars as pl

from textpci_dist.text.figures import figures
from textpci_dist.text.lexicon import entries, sections
from textpci_dist.text.sentences import EDGE
from textpci_dist.text.shorthand import SCALES
from textpci_dist.text.words import Vocabulary
from textpci_dist.values.rewriting import Given, Rules, rewritten

SYSTOLIC, DIASTOLIC = "systolic pressure", "diastolic pressure"
# Too short to be terms, or stop words in lower case.
SHORT_LABELS = {"HR": "heart rate", "K": "potassium", "T": "temp"}

_LOWEST = {name: float(line[0]) for line in entries("quantities") for name in line[2:]}
_HIGHEST = {name: float(line[1]) for line in entries("quantities") for name in line[2:]}
_RATED = [name for line in sections("quantities")["rated out of a top mark"] for name in line.split()[2:]]
_WORDS = {kind: "|".join(lines) for kind, lines in sections("measuring").items()}
_GENERIC, _FILLER = _WORDS["generic"], _WORDS["fillers"]
_UNIT = rf" ?(?:%|°[cf]?|(?:{_WORDS['units']}){EDGE})(?:/[a-z0-9]+)*"
_NAME = "[a-z][a-z0-9]+"
_SCALE = f"^(?:{SCALES}|score)$"

_RESPELLINGS: Rules = [
    # The number in these names is no value.
    Given(
        r"(?i)ca.?1[259]",
        [(rf"(?i){EDGE}ca[- ]?(?:(125)|(19)[-. ](9)|(15)[-. ](3)){EDGE}", "ca${1}${2}${3}${4}${5}")],
    ),
    (rf"{EDGE}((?i:ki|mib|her|covid|cd|ttf|phq|gad|fev)|B)[- ](67|19|[0-9]|12){EDGE}( |:)", "${1}${2}${3}"),
    (r"between ([0-9][0-9.,]*) and ([0-9])", "${1} to ${2}"),
    (r"stolic (?i:bp|blood pressure)s?(?: readings?)?", "stolic pressure"),
    # A second name, as in "urea nitrogen (BUN) level", would part the label's two words.
    (r"(?:((?i:troponin)) [IT]| \([A-Z][a-z]?[A-Z][A-Za-z0-9]*\)) (level|concentration|count|value)", "${1} ${2}"),
    # An exponent that lost its place when the text was copied, as in 7.1 x 109/L.
    (r"([0-9]) ?[xX×] ?10(3|6|9|12)(/[A-Za-zµμ])", "${1} x 10^${2}${3}"),
    # The unit shows which quantity these words stand for.
    (r"febrile (?:\(|(?:with|at|to) )([0-9.]+ ?(?:°|degrees))", "febrile, temperature ${1}"),
    (rf"{EDGE}(?i:(?:de)?saturat(?:ing|ed)|satting)(?: at| to)? ([0-9-]+ ?%)", "oxygen saturation ${1}"),
    # "Heart Rate: 70" was cut before its capital, as a new field would be.
    (rf"\n((?i:(?:{_GENERIC})s?|best|worst|rest|(?:at|on|over) [a-z ]+):)", " ${1}"),
]
# Each of these ends where the figure begins.
_LINK = rf"(?: to (?:about )?|(?: ?[:=,]| ?\(| -| (?:{_FILLER}))*? ?[~<>≤≥]?=? ?[-−]?)$"
_PLAIN_LINK = (
    r"^(?: ?[:=]| of| at| (?:that |which )?(?:is|was|are|were|measur[a-z]+)(?: [a-z]+)*)? ?(?:[~<>≤≥]=? ?| -)?$"
)
_LABEL = rf"{EDGE}(?:(?P<first>{_NAME}) )??(?P<last>{_NAME})(?: [dit])?(?: \([a-z0-9 ]+\))?"
_NEAR = rf"{_LABEL}(?P<link>{_LINK})"
# As in "pulse on arrival in clinic was".
_FAR = (
    rf"{EDGE}(?:(?P<first>{_NAME}) )?(?P<last>{'|'.join(_LOWEST)}|{_GENERIC})s?,? (?:{_WORDS['open an aside']})"
    rf"(?P<aside>(?: [a-z'’-]+)*?),?(?P<link>(?::| (?:is|was|were|are|has been|have been|had been)){_LINK})"
)
# As in "2/6 systolic murmur", "1+ edema", "a 2 cm nodule" and "70% stenosis". Each begins where the figure ends.
_RATED_AFTER = rf"^(?:\+ ?| )(?P<aside>(?:[a-z_-]+ ){{0,4}}?)(?P<last>{'|'.join(_RATED)}){EDGE}"
_SIZED_AFTER = rf"^[- ]?[cm]m (?P<aside>(?:[a-z_-]+ ){{0,4}}?)(?P<last>{_WORDS['have a size']})s?{EDGE}"
_SHARE_AFTER = rf"^ ?% (?P<aside>(?:[a-z_-]+ ){{0,4}}?)(?P<last>{_WORDS['have a percentage']}){EDGE}"
# As in "her pain is worse at night, and is rated at 8 of 10". The fraction shows which quantity is meant.
_EARLIER = r"[^\n]*(?P<link> (?:rated|rates it|is|was|were|as|at|an?|to|around|about|approximately) )$"
_PAIN_EARLIER = rf"{EDGE}(?P<last>pain|(?:head)?aches?){EDGE}{_EARLIER}"
_PRESSURE_EARLIER = rf"{EDGE}(?:(?P<first>blood) )?(?P<last>pressure|bp)s?{EDGE}{_EARLIER}"
_AIM = rf"{EDGE}(?:{_WORDS['aims']})\W[^\n,;]*$"
_LAST_YEAR = 2300

_VALUE, _UNDER = pl.col("value"), pl.col("under")
_IS_KNOWN = pl.col("quantity").is_not_null() | pl.col("is_scale") | (pl.col("side") == "after")


def measurements(affirmed: pl.Series, vocabulary: Vocabulary) -> pl.DataFrame:
    """A row for each value, with the place of its `text`, its `label`, and whether that `is_scale`."""
    found = figures(rewritten(affirmed, _RESPELLINGS)).with_row_index("place")
    found = found.with_columns(pl.col("after").str.to_lowercase()).filter(_stands_alone())
    found = found.with_columns(before=_spelled_out(found["before"]))
    labelled = _with_labels(_words_around(found), vocabulary).filter(~pl.col("before").str.contains(_AIM))
    # "In the 80s" is a range, too.
    value = pl.when(_has_a_minus()).then(-_VALUE).when(_is_a_decade()).then(_VALUE + 5).otherwise(_VALUE)
    labelled = labelled.with_columns(value=value)

    is_pressure = pl.col("label").str.contains(r"^(?:n?i?bp|(?:blood )?pressure)(?: \w+)?$") & _UNDER.is_not_null()
    is_pressure &= _VALUE.is_between(40, 330) & _UNDER.is_between(15, _VALUE - 5)
    is_measured = (pl.col("side") == "after") | _is_a_measurement()
    # A known quantity wins over any other word, and then the nearest.
    best = labelled.filter(is_pressure | (is_measured & _is_possible())).sort(~_IS_KNOWN, maintain_order=True)
    best = best.unique("place", keep="first")
    values = [
        best.filter(~is_pressure),
        best.filter(is_pressure).with_columns(label=pl.lit(SYSTOLIC)),
        best.filter(is_pressure).with_columns(label=pl.lit(DIASTOLIC), value="under"),
    ]
    return pl.concat(values).sort("place", "label").select("text", "label", "value", "is_scale")


def _spelled_out(before: pl.Series) -> pl.Series:
    rules = [
        (rf"(^|[\n,;(] ?|^\S* ){short}((?::| of| is| was)? ?-?)$", f"${{1}}{label}${{2}}")
        for short, label in SHORT_LABELS.items()
    ]
    return rewritten(
        before, [Given(rf"(?:{'|'.join(SHORT_LABELS)})(?::| of| is| was)? ?-?$", rules)]
    ).str.to_lowercase()


def _stands_alone() -> pl.Expr:
    """The figure is not a time or a count, nor part of something longer, such as 5 ft 4 or 2 cm x 3 cm."""
    after, has_next = pl.col("after"), pl.col("next").is_not_null()
    goes_on = after.str.contains(r"^ ?(?:[cm]m ?(?:x|×|by)|ft|feet|foot|['’]|lbs?|pounds?|[-+/=.,]) ?$")
    # A range or a date may follow a result, as in a laboratory's table.
    runs_on = (after == " ") & ~pl.col("next").str.contains("[-/]")
    is_no_amount = after.str.contains(rf"^(?:[- ]?(?:{_WORDS['follow no measurement']})|st|nd|rd|th|k){EDGE}")
    return ~(has_next & (goes_on | runs_on)) & ~is_no_amount


def _words_around(found: pl.DataFrame) -> pl.DataFrame:
    """A row for each way to label a figure: the label's `first` and `last` word, and the `side` that it stands on."""
    is_rating = (_VALUE <= _UNDER) & _UNDER.is_in([4.0, 5.0, 6.0, 10.0])
    # After a letter and a hyphen, a figure is part of a name, as in L4-5.
    free = found.filter(~pl.col("before").str.contains(r"[\w.][-/.]$|(?:x|×|by) ?$"))
    rated = free.filter(is_rating | pl.col("after").str.starts_with("+"))
    in_clause = ~pl.col("aside").str.contains(_any_of("break a clause"))
    in_phrase = ~pl.col("aside").str.contains(_any_of("break a clause", "break a phrase"))
    ways = [
        _matching(found, "before", _NEAR),
        _matching(found, "before", _FAR).filter(in_clause),
        _matching(rated, "after", _RATED_AFTER).filter(in_phrase),
        _matching(free.filter(_UNDER.is_null()), "after", _SIZED_AFTER).filter(in_phrase),
        _matching(free.filter(_UNDER.is_null(), _VALUE <= 100), "after", _SHARE_AFTER).filter(in_phrase),
        _matching(found.filter(_UNDER == 10), "before", _PAIN_EARLIER),
        _matching(found.filter(_VALUE >= 70, _UNDER >= 40), "before", _PRESSURE_EARLIER),
    ]
    return pl.concat(ways, how="diagonal")


def _matching(found: pl.DataFrame, side: str, pattern: str) -> pl.DataFrame:
    # Finding a match is far faster than finding its groups, and the same few matches recur.
    found = found.filter(pl.col(side).str.contains(pattern))
    found = found.with_columns(match=pl.col(side).str.extract_all(pattern).list.first(), side=pl.lit(side))
    distinct = found.select(pl.col("match").unique()).with_columns(groups=pl.col("match").str.extract_groups(pattern))
    return found.join(distinct.unnest("groups"), on="match")


def _any_of(*kinds: str) -> str:
    return f"{EDGE}(?:{'|'.join(_WORDS[kind] for kind in kinds)}){EDGE}"


def _with_labels(found: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """With the `label` as a term, and the known `quantity` that it names, if any."""
    terms = vocabulary.terms_in(pl.concat([found["first"], found["last"]]))
    found = found.with_columns(first=terms.head(len(found)), last=terms.tail(len(found)))
    is_generic = pl.col("last").str.contains(f"^(?:{_GENERIC})$") & pl.col("first").is_not_null()
    is_generic &= ~pl.col("first").str.contains(_any_of("qualify no quantity"))
    found = found.filter(is_generic | ~pl.col("last").str.contains(f"^(?:{_WORDS['name no quantity']})$"))
    label = pl.when(is_generic).then(pl.format("{} {}", "first", "last")).otherwise("last")
    # A "glucose level" is a glucose, but a "weight loss" is no weight.
    is_the_first = is_generic & ~pl.col("last").is_in(["loss", "gain", "ratio", "index", "time", "size", "saturation"])
    name = pl.when(is_the_first & (label != "blood pressure")).then("first").otherwise("last")
    return found.with_columns(
        label=label,
        quantity=pl.when(name.is_in(list(_LOWEST))).then(name),
        is_scale=pl.col("last").str.contains(_SCALE),
    )


def _has_a_minus() -> pl.Expr:
    return pl.col("link").str.contains(r" [-−]$").fill_null(False)


def _is_a_decade() -> pl.Expr:
    is_in_seconds = pl.col("quantity").is_in(["ptt", "refill"])
    return pl.col("after").str.contains(f"^ ?['’]?s{EDGE}") & pl.col("figure").str.ends_with("0") & ~is_in_seconds


def _is_a_measurement() -> pl.Expr:
    """The words between a label and the figure, and those after it, say that the figure is that label's value."""
    before, after, link = map(pl.col, ("before", "after", "link"))
    has_unit = after.str.contains(f"^{_UNIT}")
    is_rated = pl.col("quantity").is_in(_RATED).fill_null(False)
    is_year = pl.col("figure").str.contains(r"^\d{4}$") & _VALUE.is_between(1900, _LAST_YEAR)
    # As in "AST and ALT were 40 and 50", or "Weight / BMI: 84 kg".
    is_shared = before.str.contains(rf"[a-z0-9] ?/\s?(?:{_NAME} )?{_NAME}[:= ]*$") | (
        before.str.contains(r"[a-z](?:,| and| &)\s[^\n]*$") & after.str.contains(r"^ ?[a-z%/°µμ]*(?:,| and|, and| &) $")
    )
    # "Potassium 20 mEq" is a tablet, and "potassium 4 mEq/L" a result.
    is_dose = after.str.contains(r"^ ?(?:mg|mcg|meq|units|iu)(?:$|[^a-z/%]|/$|/day)") & ~after.str.contains(" per d?l")
    is_a_moment = link.str.ends_with(" at ") & after.str.contains(r"^(?: was| is|:) ")
    return pl.all_horizontal(
        ~is_shared | pl.col("is_scale"),
        ~is_a_moment,
        ~link.str.contains(" in the (?:[a-z]+ )?$") | _is_a_decade(),
        _UNDER.is_null() | ((pl.col("is_scale") | is_rated) & (_VALUE <= _UNDER)),
        ~_has_a_minus() | pl.col("last").is_in(["score", "excess", "balance"]),
        ~is_year | has_unit | (_limit(_HIGHEST) > _LAST_YEAR * 10),
        ~(is_dose & pl.col("quantity").is_not_null()),
        # "Pain at 90 degrees" is no rating, and "bring the weight to 80" no weight.
        ~(is_rated & has_unit),
        ~link.str.contains("^ to (?:about )?$") | is_rated | after.str.contains("^(?: degree|°)"),
        ~link.str.contains("[,(]") | has_unit | link.str.contains("[a-z]"),
        _IS_KNOWN | _is_plainly_stated(),
    )


def _is_plainly_stated() -> pl.Expr:
    """Any other word may be a verb or a heading, as in "felt 2 bumps". So its value must also end the phrase."""
    after = pl.col("after")
    ends_the_phrase = after.str.contains(rf"^(?:{_UNIT}|\+)?(?:$| ?[^a-z %°+-]| (?:{_WORDS['follow a value']}){EDGE})")
    is_in_a_list = after.str.contains(rf"^(?:{_UNIT})? {_NAME} $") & pl.col("next").is_not_null()
    is_measured = pl.col("link").str.contains("is|was|measur") & after.str.contains(f"^{_UNIT}")
    is_dose = after.str.contains(rf"^ ?(?:mg|mcg|units){EDGE}")
    return pl.all_horizontal(
        pl.col("link").str.contains(_PLAIN_LINK),
        ends_the_phrase | is_in_a_list | is_measured | is_dose,
        ~pl.col("is_doubtful") | after.str.contains(f"^{_UNIT}"),
    )


def _is_possible() -> pl.Expr:
    is_usual = pl.col("value").is_between(_limit(_LOWEST), _limit(_HIGHEST)).fill_null(True)
    return is_usual & ((pl.col("label") != "gleason") | pl.col("value").is_between(2, 10))


def _limit(limits: dict[str, float]) -> pl.Expr:
    return pl.col("quantity").replace_strict(limits, default=None, return_dtype=pl.Float64)
