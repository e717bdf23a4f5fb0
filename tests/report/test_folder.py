import polars as pl

from textpci_dist.report.folder import to_csv
from textpci_dist.report.wording import number


def test_text_is_never_a_formula_and_numbers_are_untouched():
    table = pl.DataFrame({"text": ["=cmd()", "@x", "-a", "a=b"], "value": [-1.5, 0.1 + 0.2, 1e-300, None]})
    read_back = pl.read_csv(to_csv(table))
    assert read_back["text"].to_list() == ["'=cmd()", "'@x", "'-a", "a=b"]
    assert read_back["value"].to_list() == table["value"].to_list()


def test_small_numbers_are_not_shown_as_zero():
    assert [number(x) for x in (0.000412, -1.23456, 12345.6, None)] == ["0.000412", "−1.235", "12,346", "–"]
