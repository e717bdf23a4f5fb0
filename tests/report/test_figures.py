"""A browser sees a figure as one image, so its labels are measured here."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import matplotlib
import polars as pl
import pytest
from matplotlib.text import Text

from textpci_dist import Results
from textpci_dist.analyses.confounders.figures import coefficients
from textpci_dist.report.figures.drawing import STYLE
from textpci_dist.report.figures.forest import forest
from textpci_dist.report.figures.sweep import sweep_figure
from textpci_dist.report.figures.windows import Window, design_diagram
from textpci_dist.study.tables import Benchmark


def label_faults(draw):
    with matplotlib.rc_context(STYLE), pytest.MonkeyPatch.context() as patch:
        figure, drawn, real = draw(), {}, Text.draw
        figure.draw_without_rendering()
        figure.set_layout_engine(None)
        patch.setattr(Text, "draw", lambda text, canvas: (real(text, canvas), drawn.setdefault(text)))
        figure.draw_without_rendering()
        boxes = [
            (text.get_text(), text.get_window_extent()) for text in drawn if text.get_visible() and text.get_text()
        ]
    assert boxes
    page = figure.bbox.padded(1)
    clipped = [text for text, box in boxes if not (page.contains(*box.min) and page.contains(*box.max))]
    return clipped + [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.padded(-1).overlaps(other)]


def test_no_label_of_a_report_is_clipped_or_overlaps(hostile):
    for part in hostile.results.sections():
        assert {name: label_faults(draw) for name, draw in part.figures().items()} == {
            name: [] for name in part.figures()
        }


@pytest.mark.parametrize("scale", [1e-6, 1e-3, 1, 30, 1e5])
def test_nor_at_any_scale_with_failed_estimates_and_a_trial(hostile, scale):
    values = pl.col("estimate", "ci_low", "ci_high")
    proximal, discovery = hostile.results.sections()

    def rows(section, values):
        estimates = section.results.estimates.with_columns(values, verdict=pl.lit("fail"))
        return replace(section, results=Results({"estimates": estimates})).rows

    trial = Benchmark(name="A trial with a very long name indeed", hazard_ratio=1, ci_low=0.5, ci_high=1 + scale)
    assert label_faults(partial(forest, rows(proximal, values * scale))) == []
    assert label_faults(partial(forest, rows(discovery, values), trial)) == []
    assert label_faults(partial(forest, rows(discovery, values ** min(scale / 30, 1)))) == []


def test_every_term_is_labelled_however_many_lie_together():
    names = [f"text:cyst{number} severity (highest)" for number in range(70)]
    terms = pl.DataFrame({"term": names, "treatment_coefficient": [None] + [0.3] * 69}).with_columns(
        outcome_coefficient=0.3, in_intersection=pl.int_range(70) < 3
    )
    assert label_faults(partial(coefficients, terms)) == []
    assert [label.get_text() for label in coefficients(terms).axes[0].get_yticklabels()] == names


def test_nor_of_a_design_with_long_names():
    shown = [Window("Notes for w1 (" + "Wide Words " * 9, -30, -2), Window("Follow-up: " + "long " * 20, 0, 3)]
    assert label_faults(partial(design_diagram, shown, has_time_zero=False)) == []


def test_nor_of_a_sweep(hostile):
    labels = ["WIDE LETTERS " * 9] * 4
    assert (
        label_faults(
            partial(sweep_figure, pl.read_csv(hostile.folder / "grid/sweep.csv"), labels, {"backdoor_proxy": "For W"})
        )
        == []
    )
