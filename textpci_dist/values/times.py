"""Dates and times in their everyday spellings."""

import re
from datetime import date, timedelta

import polars as pl

from textpci_dist.values.column import Column

# Roughly what a date begins with.
DATE_SHAPE = r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|[a-z]+\.? \d+,? \d{4}|\d\d[a-z]{3}\d{4}"
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<date>.*?)"
    r"(?:(?:t|,? (?:at )?|:)(?P<hour>\d{1,2}):(?P<minute>\d{2})(?::(?P<second>\d{2})(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>am|pm)?"
    r" ?(?P<zone>z|utc|gmt|(?P<sign>[+-])(?P<zone_hours>\d{2}):?(?P<zone_minutes>\d{2})?)?)?$"
)
# Each format is tried only on dates of its shape, so that a two-digit year is never read as the year 20.
_UNAMBIGUOUS = {
    "%Y-%m-%d": r"^\d{4}-\d\d?-\d\d?$",
    "%Y%m%d": r"^\d{8}$",
    "%d-%B-%Y": r"^\d\d?-[a-z]+-\d{4}$",
    "%B-%d-%Y": r"^[a-z]+-\d\d?-\d{4}$",
    "%d%B%Y": r"^\d\d[a-z]+\d{4}$",
}
_ISO_OR_EMPTY = r"(?-u)^(?:\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d+)?)?)?$"
_DAY_AND_MONTH = r"^\d\d?-\d\d?-\d{4}$"
# Three in five real dates have a day above 12. Far fewer may be typing errors, which settle nothing.
_LEAST_UNAMBIGUOUS_SHARE = 0.2
# The first days of the clocks of Epic, VMS, Excel and others. MIMIC moves real dates to the years 1800 to 2210.
_ALWAYS_STAND_INS = [
    *(date(year, 1, 1) for year in (1800, 1841, 1900)),
    *(date(year, 12, 31) for year in (1840, 1899)),
    date(1858, 11, 17),
    date(1899, 12, 30),
]
_REAL_YEARS = (1754, 2300)
# Those of Unix, SAS and others, and common last days. Each is real in a column that has other dates near it.
_STAND_INS_IF_ALONE = [
    *(date(year, 1, 1) for year in (1901, 1904, 1960, 1970, 1980, 2099, 2100)),
    *(date(year, 12, 31) for year in (1959, 1969, 2049, 2099, 2199)),
    date(2079, 6, 6),
]
_NEAR = timedelta(days=730)
_SET_FORMAT = 'Set `date_format` in this table\'s section of the study, such as "%d/%m/%Y" or "%m/%d/%y".'
_KNOWN_FAULTS = [
    (
        r":\d\d ?(?:[ap]m )?(?:[a-z]{2,4}t|\w+/\w+)$",
        "the time zone is a name, and some names stand for several",
        'Write it as an offset, such as -05:00. Or remove it, and set `time_zone = "America/New_York"`.',
    ),
    (
        r"^(?:\d{5}|\d{9,})(?:[.,]\d+)?$",
        "not a date, but a count of days or seconds from an unknown start",
        "Export the column as dates, like 2020-01-31.",
    ),
]


def times(column: Column) -> pl.DataFrame:
    """The column as `clock` (as written) and `offset` (from UTC, where stated); null where missing or a stand-in."""
    result = _as_programs_write_them(column)
    result = _in_any_spelling(column) if result is None else result
    is_known = ~pl.col("clock").dt.date().is_in(_stand_ins(result["clock"].dt.date().drop_nulls().unique()).implode())
    return result.select(pl.when(is_known).then("clock"), "offset")


def _as_programs_write_them(column: Column) -> pl.DataFrame | None:
    """The quick road, for a column of typed times with no zone, or of nothing but ISO dates and times."""
    clock = cells = column.cells
    if cells.dtype == pl.String and not column.spelling.date_format:
        if not cells.str.contains(_ISO_OR_EMPTY).all():
            return None
        lengths = cells.str.len_bytes()
        clock = (cells + " 00:00:00").zip_with(lengths == len("2020-01-31"), cells).str.replace("T", " ", literal=True)
        # Asking for a fraction makes the parser four times slower.
        fraction = "%.f" if (lengths > len("2020-01-31 00:00:00")).any() else ""
        clock = clock.str.to_datetime(f"%Y-%m-%d %H:%M:%S{fraction}", time_unit="us", strict=False, cache=False)
        if clock.count() < (lengths > 0).sum():
            return None
    elif cells.dtype not in (pl.Date, pl.Datetime) or getattr(cells.dtype, "time_zone", None):
        return None
    if column.spelling.missing:
        clock = pl.select(pl.when(column.text().is_not_null()).then(clock)).to_series()
    return clock.cast(pl.Datetime("us")).to_frame("clock").with_columns(offset=pl.lit(None, pl.Duration("us")))


def _in_any_spelling(column: Column) -> pl.DataFrame:
    text = column.text()
    distinct = text.drop_nulls().unique().alias("text").to_frame()
    parts = distinct.with_columns(_with_colons(pl.col("text")).str.extract_groups(_PARTS).struct.unnest())
    parts = parts.with_columns(date=_dates(parts, text, column))
    parsed = parts.select("text", clock=pl.col("date").dt.combine(_time_of_day()), offset=_offset())
    parsed = _by_the_whole_format(parsed, column.spelling.date_format or "")
    result = text.alias("text").to_frame().join(parsed, on="text", how="left", maintain_order="left")
    if (unread := text.is_not_null() & result["clock"].is_null()).any():
        for shape, problem, fix in _KNOWN_FAULTS:
            if (faulty := unread & text.str.contains(shape)).any():
                column.refuse(faulty, problem, fix)
        column.refuse(
            unread, "not a date in a known spelling", f"Write dates like 2020-01-31. {_SET_FORMAT}", "date_format"
        )
    return result.drop("text")


def _stand_ins(days: pl.Series) -> pl.Series:
    """Those of a column's days that mean "unknown" or "not yet"."""
    always = days.is_in(_ALWAYS_STAND_INS) | ~days.dt.year().is_between(*_REAL_YEARS)
    real = days.filter(~always & ~days.is_in(_STAND_INS_IF_ALONE))
    alone = [day for day in _STAND_INS_IF_ALONE if not real.is_between(day - _NEAR, day + _NEAR).any()]
    return days.filter(always | days.is_in(pl.Series(alone, dtype=pl.Date).implode()))


def _with_colons(text: pl.Expr) -> pl.Expr:
    """HL7 writes a time of day with no marks, and Oracle with full stops."""
    return (
        text.str.replace(r"^((?:1[89]|2[0-2])\d{6})[t ]?(\d\d)(\d\d)(\d\d)([.z+-]|$)", "${1} ${2}:${3}:${4}${5}")
        .str.replace(r"^((?:1[89]|2[0-2])\d{6})[t ]?(\d\d)(\d\d)([z+-]|$)", "${1} ${2}:${3}${4}")
        .str.replace(r"^(\d+[-/.]\w+[-/.]\d+)[ -](\d\d?)\.(\d\d)\.(\d\d)", "${1} ${2}:${3}:${4}")
    )


def _by_the_whole_format(parsed: pl.DataFrame, date_format: str) -> pl.DataFrame:
    """Fill in the times that only the study's format can read, such as those with the hour first."""
    if not (re.search("%[HITR]", date_format) and parsed["clock"].has_nulls()):
        return parsed
    # As the text is, but for the format's own codes.
    in_lower_case = re.sub(r"(?<!%)[A-Z]", lambda letter: letter[0].lower(), date_format).replace(".%f", "%.f")
    try:
        read = parsed["text"].str.to_datetime(in_lower_case, strict=False)
    except pl.exceptions.PolarsError:
        return parsed
    in_utc = pl.when("%z" in date_format, pl.col("clock").is_null()).then(pl.duration(minutes=0))
    clock = read.dt.replace_time_zone(None)
    return parsed.with_columns(
        pl.col("clock").fill_null(clock.set(clock.dt.year() < 1000, None)), offset=in_utc.otherwise("offset")
    )


def _dates(parts: pl.DataFrame, text: pl.Series, column: Column) -> pl.Series:
    # The time of day is read apart, so a format that spells it out loses that part.
    date_format = (column.spelling.date_format or "").split("%H")[0].split("%I")[0].rstrip(" T,:-")
    # A table may hold ISO dates in one column, as date cells do, and need the format for the next.
    is_iso = parts["date"].str.contains(r"^\d{4}-\d\d-\d\d$").all() and not date_format.startswith("%Y-")
    if date_format and not is_iso and not column.cells.dtype.is_temporal():
        dates = parts["date"].str.to_date(date_format, strict=False)
        # A year of two digits must not be read as the year 20.
        return dates.set((dates.dt.year() < 1000) & ~parts["date"].str.contains(r"\d{4}").fill_null(False), None)

    plain = parts["date"].str.replace(r"(\d)(?:st|nd|rd|th)\b(?: of)?", "${1}").str.replace(r"\bsept\b", "sep")
    dashed = plain.str.replace_all(r"[-/., ]+", "-").str.strip_chars("-")

    def read(date_format: str, shape: str) -> pl.Series:
        of_shape = dashed.set(~dashed.str.contains(shape).fill_null(False), None)
        return of_shape.str.to_date(date_format, strict=False)

    def rows(mask: pl.Series) -> pl.Series:
        return text.is_in(parts["text"].filter(mask.fill_null(False)).implode())

    day_first, month_first = read("%d-%m-%Y", _DAY_AND_MONTH), read("%m-%d-%Y", _DAY_AND_MONTH)
    only_day_first = day_first.is_not_null() & month_first.is_null()
    only_month_first = month_first.is_not_null() & day_first.is_null()
    if only_day_first.any() and only_month_first.any():
        rarer = min(only_day_first, only_month_first, key=pl.Series.sum)
        column.refuse(rows(rarer), "the column mixes day-first and month-first dates", "Write all one way.")
    unambiguous, ambiguous = rows(only_day_first | only_month_first), rows(day_first != month_first)
    if unambiguous.sum() < _LEAST_UNAMBIGUOUS_SHARE * int((unambiguous | ambiguous).sum()):
        column.refuse(ambiguous, "could be day-first or month-first", _SET_FORMAT, "date_format")
    readings = [read(*spelling) for spelling in _UNAMBIGUOUS.items()]
    readings.append(day_first if only_day_first.any() else month_first)
    return pl.select(pl.coalesce(readings)).to_series()


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False).fill_null(0)


def _time_of_day() -> pl.Expr:
    hour, half = _number("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    written = pl.format("{}:{}:{}.{}", hour, _number("minute"), _number("second"), pl.col("fraction").fill_null("0"))
    return written.str.to_time("%H:%M:%S%.f", strict=False)


def _offset() -> pl.Expr:
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    minutes = sign * (60 * _number("zone_hours") + _number("zone_minutes"))
    return pl.when(pl.col("zone").is_not_null()).then(pl.duration(minutes=minutes))
