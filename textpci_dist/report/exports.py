"""Tables as CSV and LaTeX, in which the user's text stays text."""

import codecs
import re

import polars as pl

from textpci_dist.report.tables import FormattedTable

# A spreadsheet set to another separator begins a cell at a semicolon, a tab or a line break too.
_FORMULA = r"((?:^|[;\t\r\n])[\s\"]*)([=+\-@])"
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
    "–": "--",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
}
# Text wider than this many characters is set in a column that wraps.
_WIDEST_UNWRAPPED = 22
_MOST_COLUMNS_AT_FULL_SIZE = 5


def to_csv(table: pl.DataFrame) -> bytes:
    """CSV in which no text can be taken for a spreadsheet formula."""
    inert = table.with_columns(pl.col(pl.String).str.replace_all(_FORMULA, "${1}'${2}"))
    return inert.rename(lambda name: re.sub(_FORMULA, r"\1'\2", name)).write_csv().encode()


def formatted_csv(table: FormattedTable) -> bytes:
    """With the byte-order mark from which Excel knows UTF-8."""
    return codecs.BOM_UTF8 + to_csv(pl.DataFrame(table.rows, dict.fromkeys(table.columns, pl.String), orient="row"))


def to_latex(table: FormattedTable, title: str) -> bytes:
    def line(cells: list[str], *, bold: bool = False) -> str:
        # The braces keep a cell that begins with [ or * from becoming an argument of the line break before it.
        return " & ".join(("\\textbf" if bold else "") + f"{{{_escaped(cell)}}}" for cell in cells) + r" \\"

    is_shrunk = len(table.columns) > _MOST_COLUMNS_AT_FULL_SIZE

    def column(place: int) -> str:
        is_wide = max(len(row[place]) for row in (table.columns, *table.rows)) > _WIDEST_UNWRAPPED
        if not is_wide or is_shrunk:
            return table.align[place]
        return rf">{{\ragged{'right' if table.align[place] == 'l' else 'left'}\arraybackslash}}X"

    columns = [column(place) for place in range(len(table.columns))]
    environment, width = ("tabularx", r"{\linewidth}") if any(len(kind) > 1 for kind in columns) else ("tabular", "")
    lines = [
        r"% Needs \usepackage{booktabs,graphicx,tabularx}",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_escaped(f'{table.caption}. {title}.')}}}",
        r"\resizebox{\linewidth}{!}{%" if is_shrunk else "{%",
        rf"\begin{{{environment}}}{width}{{{''.join(columns)}}}",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        *(line(row, bold=place in table.stressed) for place, row in enumerate(table.rows)),
        r"\bottomrule",
        rf"\end{{{environment}}}}}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""]).encode()


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))
