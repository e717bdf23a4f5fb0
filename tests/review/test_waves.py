"""The chances with which charts are drawn."""

import numpy as np
import polars as pl
import pytest

from tests.support import proxy_frame, survival_frame
from textpci_dist.review import draw
from textpci_dist.review.record import Record, uniforms
from textpci_dist.review.waves import extended, to_reread
from textpci_dist.sample import Sample

FRAME = proxy_frame(1000)
IDS = pl.int_range(1000, eager=True).cast(pl.String)
SAMPLE = Sample(FRAME["a"] == 1, FRAME["y"], None, FRAME[["age"]], FRAME[["w"]], FRAME[["z"]], pl.DataFrame())


@pytest.mark.parametrize("stop", [80, 55])
def test_patients_are_read_as_often_as_their_chances_say(stop):
    """Two waves of 40, in the second of which the cohort has grown. The reviewer skips a tenth of the rows."""
    ids, groups = IDS.head(400), np.arange(400) // 100
    first, second = pl.Series(np.repeat([0.3, 1.0, 4.0], 100)), pl.Series(np.repeat([2.0, 0.2, 1.0, 3.0], 100))
    were_read, chances, stand_for = [], [], []
    for seed in range(150):
        record = Record().with_wave(ids.head(300), first, uniforms(ids.head(300), f"{seed} 1")).lengthened(40)
        drawn = record.with_wave(ids, second, uniforms(ids, f"{seed} 2")).lengthened(40)
        read = drawn.drawn["patient"].head(stop).filter(np.random.default_rng(seed).random(stop) > 0.1)
        is_read, chance = ids.is_in(read.implode()).to_numpy(), drawn.chances(ids, read).to_numpy()
        were_read.append(np.bincount(groups, is_read))
        chances.append(np.bincount(groups, chance))
        stand_for.append(np.bincount(groups, is_read / chance))
    assert np.mean(were_read, axis=0) == pytest.approx(np.mean(chances, axis=0), rel=0.1)
    assert np.mean(stand_for, axis=0) == pytest.approx(100, rel=0.1)


def test_a_second_wave_follows_the_labels_and_keeps_every_chance_away_from_zero():
    first = extended(Record(), [(IDS, SAMPLE)], 60, 0)
    is_read = IDS.is_in(first.drawn["patient"].implode())
    labels = IDS.filter(is_read), FRAME.select(pl.col("u").cast(int)).filter(is_read)
    both = extended(first, [(IDS, SAMPLE)], 180, 0, labels)
    chances = both.chances(IDS, both.drawn["patient"])
    assert (both.waves, both.drawn["patient"].n_unique()) == (2, 180)
    assert both.drawn["patient"].head(60).equals(first.drawn["patient"])
    assert chances.sum() == pytest.approx(180, rel=0.2)
    assert chances.min() > 0.1 * chances.mean()
    # The label is in doubt where the proxies disagree.
    assert chances.filter(FRAME["w"] != FRAME["z"]).mean() > 1.3 * chances.filter(FRAME["w"] + FRAME["z"] == 0).mean()
    assert extended(first, [(IDS, SAMPLE)], 180, 0, (labels[0][:20], labels[1][:20])).waves == 1


def test_rare_events_get_large_sizes_with_labels_of_every_kind():
    frame = survival_frame().with_columns(pl.col("died") & (pl.col("days") < 30))
    nothing = pl.DataFrame()
    sample = Sample(frame["a"], frame["days"], frame["died"], frame[["age"]], nothing, nothing, nothing)
    labels = frame.select(flag="x0", number=pl.col("x1") + pl.col("age") / 50, level=pl.format("{}{}", "x2", "x3"))
    labels = labels.select(pl.when(pl.int_range(len(frame)) < 200).then(pl.all().cast(pl.String)))
    for sizes in (draw.first_sizes(sample), draw.later_sizes(sample, labels, frame[["x0", "x5"]])):
        assert (sizes.mean(), sizes.min() >= 0.1) == (pytest.approx(1), True)
        assert sizes[frame["died"]].mean() > 1.5


def test_any_prefix_has_its_share_of_second_readings():
    everyone, prefix = to_reread(IDS, 0.3, 0), to_reread(IDS.head(300), 0.3, 0)
    assert everyone.head(len(prefix)).equals(prefix)
    assert (len(prefix), len(everyone)) == pytest.approx((90, 300), rel=0.2)
