"""SAS, Stata and SPSS hold a date as a number, which only its display format marks as one."""

import re
from datetime import datetime
from typing import NamedTuple

import polars as pl

_SECOND, _DAY = 10**6, 86_400 * 10**6
_SAS_AND_STATA, _SPSS = datetime(1960, 1, 1), datetime(1582, 10, 14)
_LAST_MICROSECOND = 8000 * 365 * _DAY


class _Clock(NamedTuple):
    """With no `start`, it counts a span of time."""

    formats: str
    tick: int
    start: datetime | None
    has_hours: bool = True


_SAS = (
    _Clock(
        r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|WORDDAT[EX]|WEEKDAT[EX]|MONYY|YYMON|JULIAN"
        r"|NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|MY|WDX|WKX)|(B|E|IS)8601DA",
        _DAY,
        _SAS_AND_STATA,
        has_hours=False,
    ),
    _Clock(
        r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|YYQC)|NLDATM([LMSW]|AP)?|[A-Z]{3}DFDT|(B|E|IS)8601D[TN]",
        _SECOND,
        _SAS_AND_STATA,
    ),
    _Clock(r"TIME(AMPM)?|HHMM|TOD|(B|E|IS)8601TM", _SECOND, None),
)
_CLOCKS = {
    "sas7bdat": _SAS,
    "xpt": _SAS,
    "dta": (
        _Clock(r"%-?t?d.*", _DAY, _SAS_AND_STATA, has_hours=False),
        _Clock(r"%-?t[cC].*", _SECOND // 1000, _SAS_AND_STATA),
    ),
    "sav": (
        _Clock(r"[AEJS]?DATE|MOYR|QYR|WKYR", _SECOND, _SPSS, has_hours=False),
        _Clock(r"DATETIME|YMDHMS", _SECOND, _SPSS),
        _Clock(r"[DM]?TIME", _SECOND, None),
    ),
}


def as_displayed(cells: pl.Series, display_format: str, ending: str) -> pl.Series:
    """A column of a file with this ending: as dates, times or spans of time if its format shows it so."""
    clocks = (one for one in _CLOCKS[ending] if re.fullmatch(rf"({one.formats})[\d.]*", display_format))
    if not (clock := next(clocks, None)) or cells.dtype == pl.String:
        return cells
    microseconds = (cells.cast(pl.Float64) * clock.tick).round()
    # No calendar goes so far, so such a number is a code, and is then refused as any other number is.
    if (microseconds.abs() > _LAST_MICROSECOND).any():
        return cells
    spans = microseconds.cast(pl.Int64).cast(pl.Duration("us"))
    if clock.start is None:
        return spans
    times = pl.select(pl.lit(clock.start) + spans).to_series().alias(cells.name)
    return times if clock.has_hours else times.dt.date()
