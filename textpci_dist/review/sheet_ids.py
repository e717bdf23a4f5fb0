"""Matching a sheet's ids to patients, although a spreadsheet may have rewritten them."""

import polars as pl

from textpci_dist.values.column import Column
from textpci_dist.values.labels import canonical_ids, loose_ids, refuse_rounded_ids

# Before a cell that a spreadsheet would take for a formula, or for a number.
AS_TEXT = "'"


def as_text(cell: str) -> str:
    return AS_TEXT * cell.startswith(("=", "+", "-", "@", AS_TEXT)) + cell


def written_ids(ids: Column) -> pl.Series:
    return canonical_ids(ids.cells).str.strip_prefix(AS_TEXT)


def patients_of(ids: Column, is_filled: pl.Series, known: pl.Series, drawn: pl.Series) -> pl.Series:
    """Return each row's patient among the `known`. A row that is not filled in may have none, and is null.

    A spreadsheet drops leading zeros, which is harmless if only one id fits. Where both `007` and `7` are patients, a
    `7` is whichever was `drawn`. If that does not settle it, `7` stands only in a sheet that has kept other zeros.
    """
    refuse_rounded_ids(Column(ids.cells.filter(is_filled), ids.rows.filter(is_filled), ids.source))
    written, is_marked = written_ids(ids), canonical_ids(ids.cells).str.starts_with(AS_TEXT).fill_null(False)
    alike: dict[str, list[str]] = {}
    near = known.filter(loose_ids(known).is_in(loose_ids(written).implode()))
    for loose, patient in zip(loose_ids(near), near, strict=True):
        alike.setdefault(loose, []).append(patient)
    were_drawn, in_sheet = set(drawn), set(written.drop_nulls())
    has_zeros = written.filter(~is_marked).str.contains(r"^0\d+$").any()

    def candidates(cell: str | None, loose: str, marked: bool) -> list[str]:
        fitting = alike.get(loose, [])
        if cell is not None and cell in fitting:
            padded = [other for other in fitting if other != cell and cell.isdigit() and not marked]
            padded = [other for other in padded if cell == (other.removesuffix(".0").lstrip("0") or "0")]
            # An id that stands in the sheet with its zeros has not lost them.
            fitting = [cell, *(other for other in padded if other not in in_sheet)]
            if has_zeros and not were_drawn.intersection(fitting[1:]):
                return [cell]
        among_drawn = [patient for patient in fitting if patient in were_drawn]
        return among_drawn or fitting

    matches = list(map(candidates, written, loose_ids(written), is_marked))
    counts = pl.Series(list(map(len, matches)), dtype=pl.Int64)
    if (unknown := is_filled & (counts == 0)).any():
        ids.refuse(unknown, "the id is not that of one patient in the patients table", "Correct it.")
    if (doubtful := is_filled & (counts > 1)).any():
        fix = f"A spreadsheet may have dropped them. Type the whole id as text, as in {AS_TEXT}007 or {AS_TEXT}7."
        ids.refuse(doubtful, "the id fits several patients, whose ids differ only in leading zeros or case", fix)
    return pl.Series("patient", [match[0] if len(match) == 1 else None for match in matches], pl.String)
