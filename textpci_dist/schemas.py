"""The columns of the tables that pass between stages or reach the user."""

from typing import Any

import polars as pl

# The place of a row in the user's file. Errors give it in place of the row's content.
ROW = "__row"
# Where several files make one table, ROW also holds the file's number times this.
ROWS_A_FILE = 10**12

# A stored note. `time` stays as the user wrote it, since day-first and month-first can only be told
# apart once the whole column has been seen. `digest` identifies the text. `file` is set only where it may be shown.
NOTE = pl.Schema(
    {
        "note": pl.Int64,
        ROW: pl.Int64,
        "patient": pl.String,
        "category": pl.String,
        "time": pl.String,
        "stored": pl.String,
        "author": pl.String,
        "file": pl.String,
        "note_id": pl.String,
        "line": pl.Float64,
        "length": pl.UInt32,
        "retracted": pl.Boolean,
        "blank": pl.Boolean,
        "digest": pl.UInt64,
        "text": pl.String,
    }
)

ESTIMATES = pl.Schema(
    {
        "analysis": pl.String,
        "method": pl.String,
        "adjustment": pl.String,
        "estimand": pl.String,
        "estimate": pl.Float64,
        "se": pl.Float64,
        "ci_low": pl.Float64,
        "ci_high": pl.Float64,
        "p_value": pl.Float64,
        "n": pl.Int64,
        "primary": pl.Boolean,
        "verdict": pl.String,
    }
)

DIAGNOSTICS = pl.Schema(
    {
        "analysis": pl.String,
        "name": pl.String,
        "value": pl.Float64,
        "low": pl.Float64,
        "high": pl.Float64,
        "verdict": pl.String,
        "message": pl.String,
        "subject": pl.String,
        "role": pl.String,
    }
)
# What the report needs of a diagnostic, and diagnostics.csv leaves out.
GUIDANCE: dict[str, Any] = {
    **dict.fromkeys(["title", "meaning", "advice", "method", "adjustment"], pl.String),
    "estimands": pl.List(pl.String),
    "of_proxies": pl.Boolean,
}
# The columns that say which task a row belongs to.
TASK = ("analysis", "comparison", "outcome", "subgroup")

ATTRITION = pl.Schema({"analysis": pl.String, "step": pl.String, "patients": pl.Int64, "notes": pl.Int64})
