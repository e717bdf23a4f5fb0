"""The CSV reader against Python's strict parser, on damaged files and with blocks that end anywhere."""

import csv
import io
import random
import re

import polars as pl
import pytest

from textpci_dist import InputError
from textpci_dist.sources.formats import blocks
from textpci_dist.sources.formats.delimited import Delimited
from textpci_dist.sources.formats.header import Header
from textpci_dist.store.location import Location
from textpci_dist.study.tables import Notes

PIECES = ["a", "b c", "é", "NA", '"', ",", ";", "\t", "|", "\n", "\r\n", "\ufeff", "\\", "a longer\0 run of words", " "]
DAMAGE = ["\0", '"', '""', ",", "\n", "\r", " ", ", ", ', "', "\n\n", "\n,,\n", "\n \xa0,\n", ",\n", ', ,""\n', ""]


def some_rows(rng, separator):
    text, quoting = io.StringIO(newline=""), rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    rows = [["".join(rng.choices(PIECES, k=rng.randrange(4))) for _ in "xyz"] for _ in range(rng.randrange(8))]
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
    body = text.getvalue().replace(f'{separator}"', separator + rng.choice(['"', '"', '  "']))
    for _ in range(rng.randrange(3)):
        place = rng.choice([rng.randint(0, len(body)), max(body.find("\n"), 0)])
        body = body[:place] + rng.choice(DAMAGE).replace(",", separator) + body[place + rng.randrange(2) :]
    return body


def by_python(body, separator, quotes, is_padded):
    """The rows, or the line and kind of the first fault."""
    dialect = {"quoting": csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE, "skipinitialspace": is_padded}
    reader, rows, line = csv.reader(io.StringIO(body, newline=""), delimiter=separator, strict=True, **dialect), [], 3
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                if len(cells) < 3 or any(map(str.strip, cells[3:])):
                    return f"row {line}: {len(cells)} cells"
                rows.append((line, *(cells[place].lstrip(" " * is_padded) for place in (2, 0))))
            line = 3 + reader.line_num
    except csv.Error:
        return f"row {line}: a quote"
    return rows


def by_us(file, body, separator, quotes=True, is_padded=True):
    file.write_bytes(f"A title\n{separator.join('xyz')}\n{body}".encode())
    settings = Notes(path=str(file), quotes=quotes, line=None if is_padded else "x", all_pre_treatment=True)
    try:
        batches = list(Delimited(Location.of(file), settings).batches(Header(list("xyz"), 1, separator), ["z", "x"]))
    except InputError as error:
        return re.search(r"row \d+: (\d+ cells|a quote|longer)", str(error))[0]
    return pl.concat(batches).rows() if batches else []


@pytest.mark.parametrize("separator", ",;\t|")
def test_the_rows_line_numbers_and_faults_are_those_of_a_strict_parser(tmp_path, monkeypatch, separator):
    rng, kinds = random.Random(separator), set()
    for _ in range(250):
        case = some_rows(rng, separator), separator, rng.random() < 0.9, rng.random() < 0.8
        monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", rng.choice([1, 20, 50, 10**6]))
        expected = by_python(*case)
        assert by_us(tmp_path / "t.csv", *case) == expected, case
        kinds.add(expected.split()[-1] if isinstance(expected, str) else "rows")
    assert kinds == {"rows", "cells", "quote"}


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("between", ["", "p3,2020-01-03,Seen\n"])
def test_two_stray_quotes_never_enclose_other_patients_rows(tmp_path, separator, between):
    body = f'p1,2020-01-01,Seen\np2,2020-01-02,"I feel dizzy\n{between}p4,2020-01-04,Height 5 ft 8"\n'
    assert by_us(tmp_path / "t.csv", body.replace(",", separator), separator) == "row 4: a quote"


@pytest.mark.parametrize("note", ["Seen\n81, male, smoker", "Platelets\n212,000", "Seen\nfever,cough,rash"])
def test_a_note_whose_lines_have_commas_is_one_note(tmp_path, note):
    assert by_us(tmp_path / "t.csv", f'7,2020-01-01,"{note}"\n', ",") == [(3, note, "7")]


def test_a_cell_at_the_limit_is_read_whole(tmp_path):
    note = "é\n" * 5_000_000
    assert by_us(tmp_path / "t.csv", f'1,2,"{note}"\n3,4,b', ",") == [(3, note, "1"), (5_000_004, "b", "3")]
