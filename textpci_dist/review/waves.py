"""Choosing the next charts: a first wave, a longer one, or a new one by the labels so far."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from textpci_dist.review import draw
from textpci_dist.review.labels import NOT_STATED, UNSURE
from textpci_dist.review.record import Record, uniforms
from textpci_dist.review.sheet import for_patients
from textpci_dist.sample import Sample

# One chart alone would say next to nothing of the chances in its wave.
_LEAST_FOR_NEWCOMERS = 2


def extended(
    record: Record,
    tasks: Sequence[tuple[pl.Series, Sample]],
    charts: int,
    seed: int,
    labels: tuple[pl.Series, pl.DataFrame] | None = None,
    scores: tuple[pl.Series, pl.DataFrame] | None = None,
    stale: int = 0,
) -> Record:
    """Return the record with `charts` eligible patients drawn, and more if some could not have been drawn before.

    Args:
        tasks: the ids and the sample of each task that the review serves.
        labels, scores: the ids that have any, and their values row for row.
        stale: how many of the drawn ids now belong to other people. They do not count as drawn.
    """
    eligible, drawn = pl.concat(ids for ids, _ in tasks).unique().sort(), record.drawn["patient"]
    lacking = charts - int(eligible.is_in(drawn.implode()).sum()) + stale
    so_far = record.chances(eligible, drawn).to_numpy()
    if lacking <= 0 and so_far.all():
        return record
    labelled = labels[0] if labels else drawn.clear()
    can_guess = eligible.is_in(labelled.implode()).sum() >= draw.MIN_LABELLED
    has_been_started = record.last_wave.drop_nulls("place")["patient"].is_in(labelled.implode()).any()
    if record.last_wave["patient"].sort().equals(eligible) and not (can_guess and has_been_started):
        return record.lengthened(lacking)

    of_tasks = [(ids, _sizes(ids, sample, labels if can_guess else None, scores)) for ids, sample in tasks]
    sizes = draw.for_all_tasks(of_tasks)["size"].to_numpy()
    charts, is_new = charts - min(lacking, 0), so_far == 0
    for_newcomers = max(math.ceil(draw.target_chances(sizes, charts)[is_new].sum()), _LEAST_FOR_NEWCOMERS)
    wave = pl.DataFrame({"patient": eligible, "size": draw.topping_up(sizes, so_far, charts) if len(drawn) else sizes})
    if len(drawn) and is_new.any() and for_newcomers >= lacking:
        wave, lacking = wave.filter(is_new), for_newcomers
    uniform = uniforms(wave["patient"], f"{seed} wave {record.waves + 1}")
    return record.with_wave(wave["patient"], wave["size"], uniform).lengthened(lacking)


def to_reread(patients: pl.Series, share: float, seed: int) -> pl.Series:
    """Return those whom a second reviewer reads too. Any prefix of the sheet has about this share of them."""
    return patients.filter(uniforms(patients, f"{seed} reread") < share)


def _sizes(
    ids: pl.Series,
    sample: Sample,
    labels: tuple[pl.Series, pl.DataFrame] | None,
    scores: tuple[pl.Series, pl.DataFrame] | None,
) -> np.ndarray:
    if labels is None:
        return draw.first_sizes(sample)
    known = for_patients(ids, *labels).select(pl.all().cast(pl.String).replace([UNSURE, NOT_STATED], None))
    return draw.later_sizes(sample, known, scores and for_patients(ids, *scores))
