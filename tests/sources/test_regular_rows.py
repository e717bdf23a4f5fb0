import csv
import io
import random

import polars as pl
import pytest

from textpci_dist import InputError
from textpci_dist.sources.formats import delimited, regular_rows
from textpci_dist.sources.formats.header import Header
from textpci_dist.store.location import Location
from textpci_dist.study.tables import TableFile

PIECES = ["a", "b c", "é", "7", "NA", '"', ",", ";", "\t", "\n", "\r\n", "\ufeff", "\\", "a longer run of words"]
DAMAGE = ["\0", '"', '""', ",", "\n", "\r", " ", ", ", "\n\n", "\n,,\n", "\n\x1c,\xa0,\n", ""]


def some_file(rng, separator):
    text, quoting = io.StringIO(newline=""), rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    rows = [["".join(rng.choices(PIECES, k=rng.randrange(4))) for _ in "xyz"] for _ in range(rng.randrange(12))]
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
    body = text.getvalue()
    for _ in range(rng.randrange(3)):
        place = rng.randint(0, len(body))
        body = body[:place] + rng.choice(DAMAGE) + body[place + rng.randrange(2) :]
    return f"A title\n{separator.join('xyz')}\n{body}"


def rows_or_error(file, separator):
    table = delimited.Delimited(Location.of(file), TableFile(path=str(file)))
    try:
        batches = list(table.batches(Header(list("xyz"), 1, separator), ["z", "x"]))
    except InputError as error:
        return str(error)
    return pl.concat(batches).rows() if batches else []


@pytest.mark.parametrize("separator", ",;\t")
def test_the_quick_road_gives_the_rows_line_numbers_and_errors_of_the_strict_parser(tmp_path, monkeypatch, separator):
    rng, file, quick, taken = random.Random(0), tmp_path / "table.csv", regular_rows.regular_rows, []

    def counted(*arguments):
        taken.append(block := quick(*arguments))
        return block

    monkeypatch.setattr(regular_rows, "regular_rows", counted)
    for _ in range(300):
        file.write_bytes(some_file(rng, separator).encode())
        monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 10**6)
        strict = rows_or_error(file, separator)
        monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", rng.choice([1, 20, 50, 100]))
        assert rows_or_error(file, separator) == strict
    assert sum(block is not None for block in taken) > 50
