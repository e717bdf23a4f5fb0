import math

import pytest

from textpci_dist.report.digits import number, rounded


@pytest.mark.parametrize(
    ("value", "shown"),
    [(239.228, "239"), (12.345, "12.3"), (99.97, "100"), (0.2496, "0.250"), (-0.00666, "−0.0067"), (28.0, "28")],
)
def test_a_lone_value(value, shown):
    assert number(value) == shown


@pytest.mark.parametrize(
    ("numbers", "is_ratio", "shown"),
    [
        ((0.00666, -0.088, 0.0999), False, ("0.007", "−0.088 to 0.100")),
        ((-0.0004, -0.52, 0.5192), False, ("0.00", "−0.52 to 0.52")),
        ((12345.6, 11000.2, 13690.9), False, ("12,346", "11,000 to 13,691")),
        ((0.000123456, 0.0001, 0.000147), False, ("0.000123", "0.000100 to 0.000147")),
        ((0.8612, 0.4931, 1.5077), True, ("0.86", "0.49 to 1.51")),
        ((0.6604, 0.5812, 0.749), True, ("0.66", "0.58 to 0.75")),
        ((1.2, 0.0031, 464.4), True, ("1.20", "0.0031 to 464")),
        ((1.5, -math.inf, math.inf), False, ("1.50", "−infinite to infinite")),
        ((None, None, None), False, ("–", "–")),
    ],
)
def test_an_estimate_has_the_digits_of_its_interval(numbers, is_ratio, shown):
    assert rounded(*numbers, is_ratio=is_ratio) == shown
