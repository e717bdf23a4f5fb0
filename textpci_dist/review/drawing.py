"""A review in progress: its sheets and its record, which are read and extended together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import InputError
from textpci_dist.review import earlier_run, unrecorded, waves
from textpci_dist.review.extend import extension
from textpci_dist.review.files import SECOND_SHEET_FILE, Sheets, find_record, like
from textpci_dist.review.fingerprints import fingerprints, other_people
from textpci_dist.review.origin import MOST_STALE
from textpci_dist.review.record import RECORD_FILE, Record
from textpci_dist.review.sheet import Sheet
from textpci_dist.sample import Sample
from textpci_dist.store.location import Location
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Review

_nobody = partial(pl.Series, "patient", [], pl.String)


@dataclass(frozen=True)
class Draw:
    """The `study`'s review, whose first `sheet` need not exist yet.

    Attributes:
        base, notes: the base cohort and the index of all notes, from which fingerprints are taken.
        samples: the ids and the sample of each task that the review serves.
        labelled, labels: the patients who have a label, and the first readings row for row.
        stale: those of them whose ids now belong to other people.
    """

    study: Study
    sheet: Review
    private: Location
    base: Cohort
    notes: pl.DataFrame | None
    samples: Sequence[tuple[pl.Series, Sample]]
    record: Record = field(default_factory=Record)
    record_file: Location | None = None
    second_file: Location | None = None
    listed: pl.Series = field(default_factory=_nobody)
    listed_second: pl.Series = field(default_factory=_nobody)
    labelled: pl.Series = field(default_factory=_nobody)
    labels: pl.DataFrame = field(default_factory=pl.DataFrame)
    stale: pl.Series = field(default_factory=_nobody)

    @classmethod
    def read(
        cls,
        study: Study,
        sheet: Review,
        private: Location,
        base: Cohort,
        notes: pl.DataFrame | None,
        samples: Sequence[tuple[pl.Series, Sample]],
    ) -> Self:
        draw, file = cls(study, sheet, private, base, notes, samples), Location.of(sheet.path)
        if not file.exists():
            # The sheet may only have been moved, and its labels would be worth little without their record.
            record, record_file = find_record(_nobody(), [private])
            return replace(draw, record=record or Record(), record_file=record_file)
        sheets = Sheets.read(sheet, study, sheet.columns, draw.everyone, private, may_lack_labels=True)
        draw = replace(
            draw,
            record=sheets.record or draw._adopted(sheets),
            record_file=sheets.record_file,
            second_file=sheets.second_file,
            listed=sheets.listed,
            listed_second=sheets.listed_second,
            labelled=sheets.labelled,
            labels=sheets.labels.select(name.lower() for name in sheet.columns if name.lower() in sheets.labels),
        )
        read = draw.record.drawn.filter(pl.col("patient").is_in(draw.labelled.implode()))
        stale = other_people(read, base, study, notes)
        if len(stale) > MOST_STALE * len(read.join(base.patients, on="patient", how="semi")):
            raise InputError(
                f"{len(stale):,} of the labelled ids in {file} now have other notes or cells than when they were "
                "drawn, so they seem to belong to other people. Use the export from which they were drawn. To begin "
                "a new review, name another sheet and another --out."
            )
        return replace(draw, stale=stale)

    @property
    def everyone(self) -> pl.Series:
        """The ids of the whole patients table."""
        return pl.concat(cohort.patients["patient"] for cohort in (self.base, *self.base.departed))

    @property
    def eligible(self) -> pl.Series:
        return pl.concat(ids for ids, _ in self.samples).unique().sort()

    @property
    def read_so_far(self) -> int:
        return int((self.eligible.is_in(self.labelled.implode()) & ~self.eligible.is_in(self.stale.implode())).sum())

    def extended(self, charts: int, *, adds_columns: bool) -> Self:
        """Draw up to this many charts in all, and write the record and the sheets.

        Without `adds_columns`, a sheet that exists keeps the columns that it has.
        """
        if self.sheet.chance:
            raise InputError("The study gives `review.chance`, so the sample is your own. Extend it as you drew it.")
        applies = ~self.labelled.is_in(self.stale.implode())
        labels = (self.labelled.filter(applies), self.labels.filter(applies)) if self.labels.width else None
        users_columns = {*self.study.patient_columns, *map(str.lower, self.sheet.columns)}
        scores, stale = earlier_run.scores(self.private, users_columns), self.stale.is_in(self.eligible.implode()).sum()
        record = waves.extended(self.record, self.samples, charts, self.study.seed, labels, scores, int(stale))
        record = self._fingerprinted(record)

        wanted = record.drawn["patient"].filter(record.drawn["patient"].is_in(self.eligible.implode()))
        names = [self.study.patients.id, *self.sheet.columns]
        is_new = not Location.of(self.sheet.path).exists()
        added = wanted.filter(~wanted.is_in(self.listed.implode()))
        first = extension(self.sheet, names if adds_columns or is_new else names[:1], added.to_list())

        second_file = self.second_file or self.private / SECOND_SHEET_FILE
        listed_second = self._listed_in(second_file, wanted)
        reread = waves.to_reread(wanted, self.sheet.reread, self.study.seed)
        reread = reread.filter(~reread.is_in(listed_second.implode()))
        second = None
        if len(reread) or len(listed_second):
            columns = names if adds_columns or not second_file.exists() else names[:1]
            second = extension(like(self.sheet, second_file), columns, reread.to_list())

        # The record goes first. If the command is killed after it, the next one adds the rows.
        self._write(record)
        for changed in filter(None, (first, second)):
            changed.write(self.private / "earlier_sheets")
        return replace(
            self,
            record=record,
            listed=pl.concat([self.listed, added]),
            listed_second=pl.concat([listed_second, reread]).unique(maintain_order=True),
            second_file=second_file if second_file.exists() else None,
        )

    def _adopted(self, sheets: Sheets) -> Record:
        """Return a record for a sheet that has none."""
        listed, seed = sheets.listed, self.study.seed
        if not len(listed):
            return Record()
        if unrecorded.is_in_earlier_order(listed, listed, seed):
            record = unrecorded.as_earlier_draw(listed, self.eligible, seed)
            if record.rows["overdue"].sum() <= len(listed):
                return record
            raise InputError(
                f"An earlier release drew {self.sheet.path} from a much smaller cohort, and did not record which. Run "
                "`textpci review` once with the study as it was then. After that the cohort may change."
            )
        if self.sheet.random or self.sheet.chance:
            return unrecorded.as_random_draw(listed, self.eligible, seed)
        raise InputError(
            f"There is no record of how the patients in {self.sheet.path} were drawn. If `textpci review` drew them, "
            f"put its {RECORD_FILE} beside the sheet, or restore the seed of an earlier release's draw. If you drew "
            "them with equal chances from the whole cohort, set `review.random = true`."
        )

    def _fingerprinted(self, record: Record) -> Record:
        """A chart that is yet to be read will be read as it is now. A label keeps the fingerprint that it was given."""
        may_be_read = self.labelled if self.labels.width else self.record.drawn["patient"]
        drawn = record.drawn.filter(pl.col("cells").is_null() | ~pl.col("patient").is_in(may_be_read.implode()))
        return record.with_fingerprints(fingerprints(drawn["patient"], self.base, self.study, self.notes))

    def _listed_in(self, second_file: Location, drawn: pl.Series) -> pl.Series:
        if self.second_file or not second_file.exists():
            return self.listed_second
        return Sheet.read(like(self.sheet, second_file), self.study, ()).patients(self.everyone, drawn).drop_nulls()

    def _write(self, record: Record) -> None:
        file = self.private / RECORD_FILE
        if file.exists() and not Record.read(file).drawn["patient"].is_in(record.drawn["patient"].implode()).all():
            # It is the record of another sheet, whose labels would be worth little without it.
            (self.private / "earlier_sheets" / f"{file.digest()[:12]}-{RECORD_FILE}").write_bytes(file.read_bytes())
        for place in dict.fromkeys(filter(None, (file, self.record_file))):
            record.write(place)
