"""The study's SQL conditions on the patients table."""

import re
from collections.abc import Mapping

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.sql_traps import kind_of, trap_in_types, trap_in_words
from textpci_dist.errors import Faults, InputError
from textpci_dist.privacy.labels import shown_labels
from textpci_dist.privacy.words import words_of
from textpci_dist.results import SMALL_COUNT
from textpci_dist.study.section import decided
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Condition
from textpci_dist.values.column import Column, Table, fold
from textpci_dist.values.labels import canonical_labels
from textpci_dist.values.numbers import TRUTH_WORDS, numbers, try_numbers
from textpci_dist.values.times import DATE_SHAPE, times

_TEXT = r"'(?:[^']|'')*'"
_NAME = r'"[^"]+"|[^\W\d]\w*'
_EQUALS = r"\)*\s*(?:==?|!=|<>|(?:not\s+)?in\s*\()\s*"
# The two ways to ask for a column as text. The last alternative skips what a quoted text only seems to hold.
_AS_TEXT = re.compile(
    rf"(?P<matched>{_NAME})(?=\)*\s+(?:not\s+)?(?:i?like|rlike|regexp)\b|\s*!?~)"
    rf"|(?P<left>{_NAME})(?P<equals>{_EQUALS})(?P<labels>{_TEXT}(?:\s*,\s*{_TEXT})*)"
    rf"|(?P<label>{_TEXT})(?P<reversed>\s*(?:==?|!=|<>)\s*)(?P<right>{_NAME})(?!\s*\()|{_TEXT}|{_NAME}"
)
# Letter case matters in a pattern's \D and in a date's %Y. A column is read in lower case, which UPPER must not undo.
_CASED = re.compile(
    rf"(?i)(?P<call>\bstr[fp]time\s*\([^']*)(?P<format>{_TEXT})|(?P<upper>\b(?:upper|initcap)(?=\s*\())"
    rf'|(?P<text>{_TEXT})|"[^"]+"|\w+'
)
_MOST_COMMON_VALUES = 2000
_ISO_DATE = re.compile(r"'\d{4}-\d\d-\d\d")


def columns_in(study: Study, faults: Faults) -> dict[str, str]:
    """The columns that the study's conditions read, each with the key that names it."""
    columns: dict[str, str] = {}
    late = {name for name, key in study.patient_columns.items() if key in ("outcome", "treatment.column")}
    for condition in (*study.include_conditions, *study.subgroup_conditions):
        with faults.noting():
            columns |= dict.fromkeys(names := _columns_of(condition), condition.key)
            if condition in study.subgroup_conditions and (used := late.intersection(names)):
                faults.add(f"`{condition.key}` uses '{min(used)}', which is not known before the treatment.")
    return columns


def common_words(study: Study, table: Table) -> dict[str, set[str]]:
    """For each column of the study's conditions, return the words of the values that could be shown as categories."""
    words = {}
    for name in columns_in(study, Faults()).keys() & set(table.frame.columns):
        cells = table.frame[name]
        if cells.dtype.is_temporal():
            continue
        counts = cells.cast(pl.String).str.strip_chars().drop_nulls().alias("value").value_counts()
        common = counts.filter(pl.col("count") >= SMALL_COUNT).sort("count", "value", descending=True)
        shown = shown_labels(common["value"].head(_MOST_COMMON_VALUES), study.released, name)
        words[name] = {word for value in shown for word in words_of(value.lower())}
    return words


def apply_include(cohort: Cohort, condition: Condition) -> Cohort:
    return cohort.keep_patients(satisfies(cohort.table, condition), f"Include: {condition.label}")


def satisfies(table: Table, rule: Condition) -> pl.Series:
    """Whether each row meets the condition; null where a value it needs is missing. Letter case is ignored."""
    columns = {name: table[name] for name in _columns_of(rule)}
    dates = {name for name, column in columns.items() if _holds_dates(column, rule)}
    sql, views = _with_text_views(_in_lower_case(rule.sql), {name: columns[name] for name in columns.keys() - dates})
    typed = sorted(set(pl.sql_expr(sql).meta.root_names()) - views.keys())
    frame = pl.DataFrame(views | {name: _typed(columns[name], is_date=name in dates) for name in typed})
    for name in frame.select(pl.col(pl.String)).columns:
        # Polars would find text unequal to every number.
        if name in typed and re.search(rf'(?<!\w){re.escape(name)}"?{_EQUALS}-?\d', sql):
            numbers(columns[name])
    kinds = ", ".join(f"'{name}' as {kind_of(kind)}" for name, kind in frame.schema.items())
    if trap := trap_in_types(sql, frame):
        remarks = " ".join(dict.fromkeys(column.remark for column in columns.values()))
        raise InputError(f"`{rule.key}` {trap} It reads {kinds}. {remarks}".strip())
    try:
        met = frame.sql(f"select ({sql}\n) as met from self")["met"]
    except pl.exceptions.PolarsError:
        met = None
    if met is None or met.dtype != pl.Boolean or len(met) != len(table.frame):
        raise InputError(
            f"`{rule.key}` does not give true or false for each patient. It reads {kinds}. "
            "Put text and dates in single quotes. If a column of numbers holds text that stands for a "
            "missing value, list that text in `missing`."
        )
    return met


def _columns_of(condition: Condition) -> list[str]:
    try:
        names = pl.sql_expr(sql := _in_lower_case(decided(condition.sql))).meta.root_names()
    except pl.exceptions.PolarsError:
        raise InputError(f"`{condition.key}` is not a SQL condition, such as \"age >= 18 AND sex = 'F'\".") from None
    if trap := trap_in_words(sql):
        raise InputError(f"`{condition.key}` {trap}")
    return names


def _in_lower_case(sql: str) -> str:
    def lowered(part: re.Match[str]) -> str:
        if part["call"]:
            return part["call"].lower() + part["format"]
        if part["text"]:
            return re.sub(r"(\\[BDSW])|\w+", lambda word: word[1] or word[0].lower(), part["text"])
        return "lower" if part["upper"] else part[0].lower()

    return _CASED.sub(lowered, sql)


def _holds_dates(column: Column, rule: Condition) -> bool:
    text = column.text()
    # Eight digits are a date only where one is asked for.
    shapes = f"^({DATE_SHAPE}|\\d{{8}}(\\d{{4,6}})?$)" if _ISO_DATE.search(rule.sql) else f"^({DATE_SHAPE})"
    holds_dates = column.cells.dtype.is_temporal() or 2 * text.str.contains(shapes).sum() > text.count()
    if holds_dates and re.search(f"'({DATE_SHAPE})", _ISO_DATE.sub("", rule.sql.lower())):
        raise InputError(
            f"In a condition, write the dates that '{column.cells.name}' is compared with as '2020-01-31'."
        )
    return holds_dates


def _typed(column: Column, *, is_date: bool) -> pl.Series:
    """Dates, numbers, yes or no, or text: by the column's own cells."""
    if is_date:
        return times(column)["clock"]
    (values, unread), text = try_numbers(column), column.text()
    if unread.sum() > values.count():
        return text
    # Stray text is an error here, since as text 9 would come after 10.
    values = numbers(column)
    return values.cast(pl.Boolean) if text.drop_nulls().is_in(list(TRUTH_WORDS)).all() else values


def _with_text_views(sql: str, columns: Mapping[str, Column]) -> tuple[str, dict[str, pl.Series]]:
    """The condition, and the further columns that it then reads.

    LIKE sees a column as it is written. Equality with quoted text sees labels, so that 'Yes' matches TRUE.
    """
    views = {}

    def rewritten(use: re.Match[str]) -> str:
        name = (use["matched"] or use["left"] or use["right"] or "").strip('"')
        if name not in columns:
            return use[0]
        text = columns[name].text()
        if use["matched"]:
            views[f"{name} (text)"] = text
            return f'"{name} (text)"'
        labels = fold(pl.Series([quoted[1:-1] for quoted in re.findall(_TEXT, use["labels"] or use["label"])]))
        if columns[name].cells.dtype.is_float():
            # SAS and SPSS hold every number as a float, so '1' must match 1.0.
            text, labels = canonical_labels(text), canonical_labels(labels)
        views[f"{name} (label)"] = text.replace(TRUTH_WORDS)
        return (
            f'"{name} (label)"'
            + (use["equals"] or use["reversed"])
            + ", ".join(f"'{TRUTH_WORDS.get(label, label)}'" for label in labels)
        )

    return _AS_TEXT.sub(rewritten, sql), views
