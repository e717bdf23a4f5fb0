"""The numbers that notes state: grades and stages, counts, measurements and severities, each with its label."""

import polars as pl

from textpci_dist.text.measurements import measurements
from textpci_dist.text.sentences import EDGE
from textpci_dist.text.shorthand import SCALES
from textpci_dist.text.words import Vocabulary

# How a patient's values for one label become one, which the term's name ends with.
HIGHEST, MEAN = " (highest)", " (mean)"
POSITIVE_COUNT = "count positive"
# Unicode classes with a limit would make the search ten times slower.
_NAME = EDGE + "[A-Za-z][A-Za-z0-9]+"
_TNM = rf"{EDGE}(p[TNM])([0-4]){EDGE}"
_WORDS = "zero|one|two|three|four|five|six|seven|eight|nine"
_COUNT = rf"(?i){EDGE}(\d\d?|none|{_WORDS}) (?:\(\d+\) )?(?:out )?of (\d\d?|[a-z-]+)"
_RATING = (
    rf"(?i)(?:{SCALES}|page|score|pain|strength)(?::| is| was)? \d+ of|\d+ of \d+ (?:pain|strength|systolic|murmur)"
)
_COUNTED = r"(?i)positive|involv|metasta|carcinoma|malignan|tumou?r|grew|growing|abnormal|negative"
_NUMBER_WORDS = {word: str(number) for number, word in enumerate(_WORDS.split("|"))} | {"none": "0"}
_SEVERITIES = {"trace": 0.5, "minimal": 0.5, "mild": 1, "moderate": 2, "marked": 3, "severe": 3}
_SEVERITY = rf"(?i){EDGE}({'|'.join(_SEVERITIES)})(?:ly)?"


def stated_values(sentences: pl.Series, affirmed: pl.Series, vocabulary: Vocabulary) -> pl.DataFrame:
    """`text` (its place), `term` and `value`, a row for each number. A stage such as pN0 stands though it denies."""
    stages = _matches(sentences, _TNM).select("text", term=pl.col("1").str.to_lowercase() + HIGHEST, value="2")
    found = [stages, _counts(sentences), _measurements(affirmed, vocabulary), _severities(affirmed, vocabulary)]
    return pl.concat(own.cast({"value": pl.Float64}) for own in found).drop_nulls()


def _matches(text: pl.Series, pattern: str) -> pl.DataFrame:
    """A row for each match, with its groups as the columns 1, 2 and so on."""
    found = text.str.extract_all(pattern).alias("match").to_frame().with_row_index("text").explode("match").drop_nulls()
    distinct = found.select(pl.col("match").unique()).with_columns(groups=pl.col("match").str.extract_groups(pattern))
    return found.join(distinct.unnest("groups"), on="match")


def _counts(sentences: pl.Series) -> pl.DataFrame:
    """Such as 3 of 12 nodes or 2 of 4 bottles, in a sentence that says they were positive, or were not."""
    lines = (
        sentences.str.extract_all(r"(?m)^.*(?i: of ).*$")
        .alias("line")
        .to_frame()
        .with_row_index("text")
        .explode("line")
    )
    lines = lines.filter(pl.col("line").str.contains(_COUNTED))
    found = _matches(lines["line"].str.replace_all(_RATING, ""), _COUNT)
    some, total = (
        pl.col(group).str.to_lowercase().replace(_NUMBER_WORDS).cast(pl.Float64, strict=False) for group in "12"
    )
    is_count = (some <= total).fill_null(pl.col("2").str.contains(r"(?i)^(ten|eleven|twelve|\w+teen|\w+ty(-\w+)?)$"))
    found = found.filter(is_count).select("text", term=pl.lit(POSITIVE_COUNT + HIGHEST), value=some)
    return found.with_columns(text=lines["text"].gather(found["text"]))


def _measurements(affirmed: pl.Series, vocabulary: Vocabulary) -> pl.DataFrame:
    summary = pl.when("is_scale").then(pl.lit(HIGHEST)).otherwise(pl.lit(MEAN))
    return measurements(affirmed, vocabulary).select("text", term=pl.col("label") + summary, value="value")


def _severities(affirmed: pl.Series, vocabulary: Vocabulary) -> pl.DataFrame:
    """As in "severe aortic stenosis" or "stenosis: severe". The label is the finding's last word, if that is a term."""
    ahead = _matches(affirmed, rf"{_SEVERITY} ({_NAME})(?: ({_NAME}))?")
    behind = _matches(affirmed, rf"({_NAME})(?:: | is | was ){_SEVERITY}{EDGE}")
    first, second = (pl.lit(vocabulary.terms_in(ahead[group])) for group in "23")
    found = [
        ahead.select("text", term=pl.when(first.is_not_null()).then(pl.coalesce(second, first)), word="1"),
        behind.select("text", term=vocabulary.terms_in(behind["1"]), word="2"),
    ]
    value = pl.col("word").str.to_lowercase().replace_strict(_SEVERITIES, default=None, return_dtype=pl.Float64)
    return pl.concat(found).select("text", term=pl.col("term") + " severity" + HIGHEST, value=value)
