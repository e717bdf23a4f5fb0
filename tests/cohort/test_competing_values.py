"""A status column that holds censoring, the event and a competing risk."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import proxy_frame, write_study
from textpci_dist import InputError, check, proximal_effect

RNG = np.random.default_rng(0)
FRAME = proxy_frame(600).with_columns(
    days=RNG.integers(1, 400, 600), status=RNG.integers(0, 3, 600), other=RNG.integers(0, 3, 600), coin=RNG.random(600)
)
FRAME = FRAME.with_columns(
    patient_id=pl.int_range(600),
    died=pl.col("status") == 1,
    gone=pl.col("status") == 2,
    four=pl.col("status") + ((pl.col("status") == 2) & (pl.col("coin") < 0.5)),
    words=pl.col("status").replace_strict({0: "Alive", 1: "Cancer", 2: "Other"}),
)


def estimates(**outcome):
    settings = {"treatment": "a", "time": "days", "w": "w", "z": "z", "horizon": 200, "bootstraps": 0}
    return proximal_effect(FRAME, **settings, **outcome).estimates.select(pl.col(pl.Float64))


@pytest.fixture(scope="module")
def from_two_columns():
    allowed_for = estimates(event="died", competing="gone")
    assert not allowed_for.equals(estimates(event="died"))
    return allowed_for


@pytest.mark.parametrize(
    "outcome",
    [
        {"event": "status", "competing_value": 2},
        {"event": "status", "event_value": 1, "competing": "Status", "competing_value": 2},
        {"event": "four", "event_value": 1, "competing_value": [2, 3]},
        {"event": "words", "event_value": "cancer", "competing_value": "other"},
        {"event": "died", "competing": "words", "competing_value": "other"},
    ],
)
def test_one_column_gives_the_estimates_of_two(from_two_columns, outcome):
    assert_frame_equal(estimates(**outcome), from_two_columns)


def test_a_negative_control_takes_its_competing_risk_from_its_own_column():
    def control(**own):
        return estimates(event="other", competing_value=2, negative_controls=[{"time": "days", **own}])

    assert_frame_equal(control(event="status", competing_value=2), control(event="died", competing="gone"))


def checked(folder, outcome):
    FRAME.write_csv(folder / "patients.csv")
    proximal = {"w": [{"column": "w"}], "z": [{"column": "z"}]}
    study = {"patients": {"path": "patients.csv"}, "treatment": {"column": "a"}, "proximal": proximal}
    return check(write_study(folder, study | {"outcome": {"time": "days", **outcome}}))


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ({"event": "status", "event_value": 1}, "competing risk.*`competing_value = 2`"),
        ({"event": "status"}, "competing risk.*`competing_value = 2`"),
        ({"event": "status", "event_value": 1, "competing": "status"}, r"`outcome\.competing_value`"),
        ({"event": "four", "event_value": 1, "competing_value": 2}, "a further value is a competing risk"),
        ({"event": "status", "event_value": 1, "competing_value": [1, 2]}, "both the event and a competing risk"),
        ({"event": "died", "competing": "words", "competing_value": "others"}, "lacks 'others'"),
    ],
)
def test_a_status_that_is_not_accounted_for_is_refused(tmp_path, outcome, message):
    with pytest.raises(InputError, match=message) as error:
        checked(tmp_path, outcome)
    assert "Did you mean '1'" not in str(error.value)
