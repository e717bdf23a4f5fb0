"""Samples that have no record: those of the first release, which are known by their order, and the user's own.

That release drew with equal chances, in the order of a hash of the seed and the id.
"""

import math

import polars as pl

from textpci_dist.review.record import Record, uniforms

# Some other sample looks like one of that release's less often than this.
_COINCIDENCE = 1e-6


def is_in_earlier_order(listed: pl.Series, labelled: pl.Series, seed: int) -> bool:
    """Whether the rows follow the hash or, in a sheet that has been sorted since, all hashes are improbably small."""
    if (
        len(listed)
        and uniforms(listed, str(seed)).is_sorted()
        and math.lgamma(len(listed) + 1) > -math.log(_COINCIDENCE)
    ):
        return True
    keys = uniforms(labelled if len(labelled) else listed, str(seed))
    return max(keys, default=1) ** len(keys) < _COINCIDENCE


def due_by(patients: pl.Series, sample: pl.Series, seed: int) -> pl.Series:
    """Return the patients whose turn came no later than that of the last in the `sample`."""
    return patients.filter(uniforms(patients, str(seed)) <= max(uniforms(sample, str(seed))))


def as_earlier_draw(listed: pl.Series, eligible: pl.Series, seed: int) -> Record:
    """Return the record of such a sheet. It also draws any `eligible` patient whose turn has come, as overdue."""
    patients = pl.concat([listed, eligible]).unique().sort()
    record = Record().with_wave(patients, pl.ones(len(patients), eager=True), uniforms(patients, str(seed)))
    due = due_by(record.rows["patient"], listed, seed)
    overdue = due.filter(~due.is_in(listed.implode()))
    record = record.drawing(pl.concat([due.filter(due.is_in(listed.implode())), overdue]))
    return Record(record.rows.with_columns(overdue=pl.col("patient").is_in(overdue.implode())))


def as_random_draw(listed: pl.Series, eligible: pl.Series, seed: int) -> Record:
    """Return the record of a sample that the user drew with equal chances. The others queue behind it at random."""
    others = eligible.filter(~eligible.is_in(listed.implode()))
    everyone = len(listed) + len(others)
    in_front = pl.int_range(len(listed), eager=True) / everyone
    behind = (len(listed) + len(others) * uniforms(others, f"{seed} wave 1")) / everyone
    patients, keys = pl.concat([listed, others]), pl.concat([in_front, behind])
    return Record().with_wave(patients, pl.ones(everyone, eager=True), keys).drawing(listed)
