import polars as pl
import pytest

from textpci_dist.text.cleaning import clean


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("Seen by [**Last Name (un) 12**] on [**2118-6-2**].", "Seen by on ."),
        ("atrial \ufb01brillation", "atrial fibrillation"),
        ("Mr. ___ is well", "Mr. is well"),
        ("an unclosed [** mark stays", "an unclosed [** mark stays"),
        ("no evidence of\r\n   pneumonia", "no evidence of pneumonia"),
        ("No fever\n\n \nCough", "No fever\nCough"),
        ("No fever\nIMPRESSION: cough\n- asthma\n 2. gout", "No fever\nIMPRESSION: cough\n- asthma\n2. gout"),
        ("  a\u00a0\u00a0b \t\t c\x00d fib\u00adrillation ", "a b\tc d fibrillation"),
    ],
)
def test_clean(raw, cleaned):
    assert clean(pl.Series([raw])).item() == cleaned
