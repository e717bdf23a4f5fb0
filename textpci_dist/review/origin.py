"""Whether the labelled patients are the ones who were drawn, and whether the draw stands for the analysed cohort."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from textpci_dist.checks import REVIEWED, Check, Diagnostic
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.results import SMALL_COUNT
from textpci_dist.review import unrecorded
from textpci_dist.review.attach import CHANCE, PLACE, SHEET_ROW, second_column
from textpci_dist.review.fingerprints import other_people
from textpci_dist.review.record import Record
from textpci_dist.study.study import Study

MOST_UNDRAWABLE, MOST_STALE = 0.01, 0.1
# Patients who joined the cohort later need at least this much of their fair share of the charts that were read.
_LEAST_OF_FAIR_SHARE = 0.2
_LEAST_OVERDUE_READ = 0.9

REVIEW_COHORT = Check(
    "review_cohort",
    "Cohort of the review",
    "deciding",
    "A sample stands only for the patients who could have been drawn into it.",
    "Run `textpci review` with this study. It keeps the labels, and adds the charts that are lacking. Have those read.",
)
REVIEW_IDENTITY = Check(
    "review_identity",
    "Identity of the reviewed",
    "deciding",
    "A label belongs to a chart, and an id is only the way to it. A new export can give the ids to other people.",
    "Use the export from which the charts were drawn, or one whose ids name the same people.",
)
REVIEW_DRAW = Check(
    "review_draw",
    "Draw of the review",
    "verifying",
    "Charts that were picked, and not drawn, can differ from the rest in ways that no check sees.",
    "If `textpci review` drew this sample, put its draw.parquet beside the sheet. If you drew it yourself, with equal "
    "chances from the whole cohort, set `review.random = true`.",
)


@dataclass(frozen=True)
class Origin:
    """How the `labelled` patients came to be reviewed. `listed` is in the order of the sheet, if there is one.

    `stale` and `undrawn` count the patients whose labels were set aside: their ids now belong to other people, or
    the `record` never drew them.
    """

    labelled: pl.Series
    listed: pl.Series | None
    record: Record | None
    stale: int = 0
    undrawn: int = 0
    compared: int = 0

    def applied(self, cohort: Cohort, study: Study, notes: pl.DataFrame | None) -> tuple[Cohort, Self]:
        """Return the cohort with the chances and places in its table, and without the labels that do not apply."""
        assert study.review
        patients = cohort.patients["patient"]
        if self.listed is not None and len(self.listed):
            rows = patients.replace_strict(self.listed, range(len(self.listed)), default=None, return_dtype=pl.Int64)
            frame = cohort.table.frame.with_columns(rows.alias(SHEET_ROW))
            cohort = replace(cohort, table=replace(cohort.table, frame=frame))
        if self.record is None:
            return cohort, self
        drawn = self.record.drawn
        read = drawn.filter(pl.col("patient").is_in(self.labelled.implode()))
        stale = other_people(read, cohort, study, notes)
        valid = read["patient"].filter(~read["patient"].is_in(stale.implode()))
        columns = [patients.replace_strict(drawn["patient"], drawn["place"], default=None).cast(pl.Int64).alias(PLACE)]
        if len(valid):
            columns.append(self.record.chances(patients, valid).alias(CHANCE))
        labels = {*map(str.lower, study.review.columns), *map(second_column, study.review.columns)}
        labels |= {name.lower() for name in study.review.second.values()}
        frame, applies = cohort.table.frame, patients.is_in(valid.implode())
        frame = frame.with_columns(*columns, *(pl.when(applies).then(name) for name in frame.columns if name in labels))
        compared = int(patients.is_in(read["patient"].implode()).sum())
        undrawn = int(patients.is_in(self.labelled.implode()).sum()) - compared
        counted = replace(self, stale=len(stale), undrawn=undrawn, compared=compared)
        return replace(cohort, table=replace(cohort.table, frame=frame)), counted

    def checks(self, cohort: Cohort, study: Study) -> list[Diagnostic]:
        return [replace(check, method=REVIEWED) for check in self._checks(cohort, study)]

    def _checks(self, cohort: Cohort, study: Study) -> Iterator[Diagnostic]:
        assert study.review
        patients, draw = cohort.patients["patient"], cohort.values("draw")
        if self.record:
            yield REVIEW_DRAW(True, f"The draw was recorded.{_set_aside(self.undrawn, 'were not drawn')}")
            yield self._identity()
            if draw["read"].any():
                yield _stands_for_all(max(_undrawable(self.record, patients, draw), self._overdue(patients)))
        elif study.review.chance:
            yield REVIEW_DRAW(True, "The study gives each patient's chance of being drawn.")
            yield _stands_for_all(_share(draw["chance"] == 0))
        elif _share(~draw["read"]) <= MOST_UNDRAWABLE:
            yield REVIEW_DRAW(True, "The whole cohort was reviewed.")
        elif (passed_over := self._passed_over(patients, study.seed)) is not None:
            yield REVIEW_DRAW(True, "The sample is in the order in which an earlier release drew, with equal chances.")
            yield _stands_for_all(passed_over)
        elif study.review.random:
            yield REVIEW_DRAW(True, "The draw was not recorded. The study states that it was random.")
        elif draw["read"].any():
            yield REVIEW_DRAW(False, "There is no record of how the reviewed patients were drawn.")

    def _identity(self) -> Diagnostic:
        share = self.stale / max(self.compared, 1)
        message = f"At most {MOST_STALE:.0%} of the labelled ids should have other notes or cells than when drawn."
        message += _set_aside(self.stale, "do")
        return REVIEW_IDENTITY(share <= MOST_STALE, message, None if 0 < self.stale < SMALL_COUNT else share)

    def _passed_over(self, patients: pl.Series, seed: int) -> float | None:
        """Return the share that an earlier release's draw lacks, or None if the sample is not such a draw."""
        listed = self.labelled if self.listed is None else self.listed
        if not len(self.labelled) or not unrecorded.is_in_earlier_order(listed, self.labelled, seed):
            return None
        due = unrecorded.due_by(patients, self.labelled, seed)
        share = _share(~due.is_in(listed.implode()))
        # With no sheet, a chart that was skipped cannot be told from one that was never drawn.
        return None if self.listed is None and share > MOST_UNDRAWABLE else share

    def _overdue(self, patients: pl.Series) -> float:
        """Return the share of the cohort for which the overdue patients stand, until their charts have been read."""
        assert self.record
        wave = self.record.rows.filter(pl.col("patient").is_in(patients.implode()), wave=1)
        wave = wave.with_columns(is_read=pl.col("patient").is_in(self.labelled.implode()))
        due = wave.filter(pl.col("key") <= pl.col("key").filter("is_read").max())
        if _share(due.filter("overdue")["is_read"]) >= _LEAST_OVERDUE_READ:
            return 0
        return _share(due["overdue"] & ~due["is_read"])


def _undrawable(record: Record, patients: pl.Series, draw: pl.DataFrame) -> float:
    """A wave of which only the first chart or two were read gives its newcomers a chance in name only."""
    entries = record.rows.group_by("patient").agg(pl.col("wave").min())
    entered = patients.replace_strict(entries["patient"], entries["wave"], default=None, return_dtype=pl.Int32)
    chance = pl.col("chance")
    is_thin = chance.mean().over("entered") < _LEAST_OF_FAIR_SHARE * chance.mean()
    return _share(draw.with_columns(entered=entered).select((chance == 0) | is_thin).to_series())


def _stands_for_all(undrawable: float) -> Diagnostic:
    message = f"At most {MOST_UNDRAWABLE:.0%} of the cohort should have had no real chance of being reviewed."
    # Rounded, so that it gives away no small count.
    return REVIEW_COHORT(undrawable <= MOST_UNDRAWABLE, message, round(undrawable, 2))


def _set_aside(count: int, reason: str) -> str:
    return f" {count if count >= SMALL_COUNT else 'A few'} {reason}, and their labels were set aside." if count else ""


def _share(flags: pl.Series) -> float:
    return int(flags.sum()) / max(len(flags), 1)
