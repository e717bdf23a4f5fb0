"""Finding the figures in a text, and reading each as a whole: 212,000 is never 212, nor 84/29 a plain 84."""

import polars as pl

from textpci_dist.text.sentences import EDGE

# Digits, with all the digits that are joined to them.
_FIGURE = (
    rf"(?:{EDGE}|(?-u:\B)\.)[0-9]+"
    r"(?:(?:[.,:^'’]| ?[-–/+xX×*] ?| (?:to|of|out of|over|by|or) )\.?[0-9]+)*"
)
_CUT = "\x01"
_CHARACTERS_BEFORE, _CHARACTERS_AFTER = 100, 50
_THOUSANDS = r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?"
_NUMBER = rf"{_THOUSANDS}|(?:0|[1-9][0-9]{{0,6}})(?:\.[0-9]+|,[0-9][0-9]?)?|0,[0-9]+|\.[0-9]+"
_TO, _OVER = "(?: ?[-–] ?| to | or )", "(?: ?/ ?| of | out of | over )"
_PARTS = (
    rf"^(?P<low>{_NUMBER})(?:{_TO}(?P<high>{_NUMBER}))?"
    rf"(?:{_OVER}(?P<under>[1-9][0-9]{{0,2}})(?:{_TO}(?P<under_high>[1-9][0-9]{{0,2}}))?)?(?: ?[xX×*] ?10\^[0-9]+)?$"
)


def figures(text: pl.Series) -> pl.DataFrame:
    """A row for each figure that is one number, a range or a fraction. Dates, sums and lists of sizes are none.

    It has the place of its `text`, the words `before` and `after` it as far as the next figure, and that `next` one.
    The `value` of a range is its middle, and `under` is what stands under the stroke of a fraction.
    """
    pieces = text.str.replace_all(_FIGURE, f"{_CUT}${{0}}{_CUT}").str.split(_CUT)
    piece, is_own = pl.col("piece"), pl.col("text") == pl.col("text").shift(-2)
    found = (
        pl.DataFrame({"piece": pieces, "place": pl.select(pl.int_ranges(pieces.list.len())).to_series()})
        .with_row_index("text")
        .explode("piece", "place")
        .with_columns(
            figure=piece, before=piece.shift(1), after=piece.shift(-1), next=pl.when(is_own).then(piece.shift(-2))
        )
        .filter(pl.col("place") % 2 == 1)
    )
    return found.join(_read(found["figure"].unique()), on="figure").select(
        pl.exclude("piece", "place", "before", "after"),
        pl.col("before").str.tail(_CHARACTERS_BEFORE),
        pl.col("after").str.head(_CHARACTERS_AFTER),
    )


def _read(distinct: pl.Series) -> pl.DataFrame:
    parts = distinct.to_frame().with_columns(parts=pl.first().str.extract_groups(_PARTS)).unnest("parts")
    low, high, under, under_high = map(_number, ("low", "high", "under", "under_high"))
    # 212.000 is two hundred thousand in much of Europe.
    is_clear = low.is_not_null() & (low < high).fill_null(True) & ~pl.col("low").str.contains(r"[1-9].*\.000$")
    return parts.filter(is_clear).select(
        "figure",
        value=pl.mean_horizontal(low, high),
        under=pl.mean_horizontal(under, under_high),
        # These may also be a date, a code or a list.
        is_doubtful=high.is_not_null() | pl.col("low").str.contains(r",[0-9][0-9]?$|^[0-9]{5,}$"),
    )


def _number(part: str) -> pl.Expr:
    digits = pl.col(part)
    without_commas = pl.when(digits.str.contains(f"^{_THOUSANDS}$")).then(digits.str.replace_all(",", ""))
    return without_commas.otherwise(digits.str.replace(",", ".")).cast(pl.Float64)
