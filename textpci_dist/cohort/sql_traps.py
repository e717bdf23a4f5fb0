"""Conditions that Polars' SQL accepts, and answers with something other than what they seem to ask."""

import json
import re
from collections.abc import Iterator

import polars as pl

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|--.*|/\*(?s:.*?)\*/|\w+|<=>|<>|[<>=!]=|\S""")
_COMPARISONS = {"<", "<=", ">", ">=", "=", "==", "!=", "<>", "<=>", "between", "in", "like", "ilike"}
_BETWEEN_COMPARISONS = {"and", "or", ",", "when", "then", "else"}
_ORDERINGS, _EQUALITIES = {"Lt", "LtEq", "Gt", "GtEq"}, {"Eq", "NotEq", "EqValidity", "NotEqValidity"}
_CHAIN = 'has a chain of comparisons. Write "age BETWEEN 50 AND 65", or "age > 50 AND age < 65".'
_LIST = r"\bin \( (?:[^()]* , )?"
_MISWRITTEN = {
    rf"(?:=|<>|<|>) null\b|\bnull (?:[<>=]|!=)|{_LIST}null\b": "compares with NULL. Write IS NULL or IS NOT NULL.",
    rf"(?:(?:=|<>) |{_LIST})\d+ - \d+(?= [,)]| and | or |$)": (
        "subtracts one number from another. For a range write BETWEEN, and put a date or a code in single quotes."
    ),
    r"(?:^|\( |\b(?:and|or|not) )' [<>=!]+ (?:'|\d+)(?= \)| and | or |$)": (
        "compares two fixed values. The name of a column takes double quotes, or none."
    ),
}


def trap_in_words(sql: str) -> str | None:
    """What is wrong with this lower-case condition, whatever its columns hold."""
    tokens = [token for token in _TOKEN.findall(sql) if not token.startswith(("--", "/*"))]
    if _has_a_chain(tokens):
        return _CHAIN
    bare = " ".join(token[0] if token[0] in "'\"" else token for token in tokens).replace("<=>", "is")
    return next((problem for pattern, problem in _MISWRITTEN.items() if re.search(pattern, bare)), None)


def trap_in_types(sql: str, frame: pl.DataFrame) -> str | None:
    """What is wrong with this condition on these columns."""
    for operator, sides in _operations(pl.sql_expr(sql)):
        kinds = {_kind_in(frame, side) for side in sides}
        if operator in ("And", "Or") and kinds == {"numbers"}:
            return 'joins numbers with AND or OR. Write "grade IN (2, 3)", or a whole comparison on each side.'
        if operator in _ORDERINGS and any(_operator(side) in _ORDERINGS | _EQUALITIES for side in sides):
            return _CHAIN
        if operator in _ORDERINGS | _EQUALITIES and len(kinds) > 1 and "numbers" in kinds and "yes or no" not in kinds:
            return (
                f"compares {min(kinds - {'numbers'})} with numbers. Put text and dates in single quotes, as in "
                "'2020-01-31', and write a span as INTERVAL '30 days'."
            )
    return None


def kind_of(dtype: pl.DataType) -> str:
    if dtype.is_temporal():
        return "spans of time" if dtype == pl.Duration else "dates"
    return "text" if dtype == pl.String else "yes or no" if dtype == pl.Boolean else "numbers"


def _kind_in(frame: pl.DataFrame, side: pl.Expr) -> str:
    try:
        return kind_of(frame.lazy().select(side).collect_schema().dtypes()[0])
    except pl.exceptions.PolarsError:
        # Only a whole query compares dates with quoted text.
        return "yes or no"


def _has_a_chain(tokens: list[str]) -> bool:
    """SQL takes `50 <= age <= 65` to ask whether true or false is at most 65."""
    # For each open bracket, the comparison that is under way in it.
    under_way = [""]
    for token in tokens:
        if token == "(":
            under_way.append("")
        elif token == ")":
            under_way.pop()
        elif token in _COMPARISONS:
            if under_way[-1]:
                return True
            under_way[-1] = token
        elif token in _BETWEEN_COMPARISONS:
            under_way[-1] = token if under_way[-1] == "between" else ""
    return False


def _operations(expression: pl.Expr) -> Iterator[tuple[str, list[pl.Expr]]]:
    """Each operation between two sides, at any depth."""
    inputs = expression.meta.pop()
    if operator := _operator(expression):
        yield operator, inputs
    for one in inputs:
        yield from _operations(one)


def _operator(expression: pl.Expr) -> str | None:
    tree = json.loads(expression.meta.serialize(format="json"))
    return tree["BinaryExpr"]["op"] if "BinaryExpr" in tree else None
