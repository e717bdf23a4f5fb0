"""MIMIC-III, and MIMIC-IV with MIMIC-IV-Note."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import polars as pl

from textpci_dist.sources.databases.database import Database, at_noon
from textpci_dist.sources.databases.records import RecordTable, Wanted
from textpci_dist.sources.notes import NoteFiles, first_given

_KEYS = {"patient": "subject_id", "admission": "hadm_id"}
# What MIMIC-IV gives everyone over 89. MIMIC-III instead moves their birth back 300 years.
AGE_OVER_89 = 91


def _says(column: str, word: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.strip_chars().str.to_lowercase() == word


class _Mimic(Database):
    # The columns of a prescription's start and stop; those of a code; and the tables of infusions and ICU procedures.
    prescribed: tuple[str, str]
    coded: ClassVar[dict[str, str]]
    infusions: str
    icu_procedures: str

    @abstractmethod
    def _patients(self) -> pl.DataFrame:
        """`patient`, `sex`, `born` and `death_date`."""

    def people(self, events: pl.DataFrame, *, needs_deaths: bool) -> pl.DataFrame:
        exact = self._admissions.group_by("patient").agg(pl.col("death_time").min())
        people = self._patients().join(exact, on="patient", how="left")
        return people.with_columns(death=pl.coalesce("death_time", at_noon(pl.col("death_date"))))

    def admissions(self, events: pl.DataFrame) -> pl.DataFrame:
        return self._admissions.drop("death_time")

    @cached_property
    def _admissions(self) -> pl.DataFrame:
        dates = {"admittime": "admitted", "dischtime": "discharged", "deathtime": "death_time"}
        columns = {"subject_id": "patient", "hadm_id": "admission", "admission_type": "admission_type"}
        return self.read("admissions", columns | dates, dates=[*dates.values()])

    def icu_stays(self, events: pl.DataFrame) -> pl.DataFrame:
        return self.read("icustays", {"subject_id": "patient", "intime": "entered"}, dates=["entered"])

    def record_tables(self, wanted: Wanted) -> Iterator[RecordTable]:
        if wanted.asks_for("drugs") or wanted.any_drug or "drug" in wanted.history:
            start, stop = self.prescribed
            yield from self.record_table(
                "prescriptions",
                _KEYS | {"time": start, "name": "drug"},
                {"stop": stop, "route": "route"},
                exact=start == "starttime",
                kind=pl.lit("drug"),
                # The fluid in which another drug is given.
                is_void=_says("drug_type", "base"),
            )
        for table, kind, key in (
            ("diagnoses_icd", "diagnosis", "diagnoses"),
            ("procedures_icd", "procedure", "procedures"),
        ):
            if wanted.asks_for(key) or kind in wanted.history:
                version = {} if "version" in self.coded else {"version": pl.lit("9")}
                yield from self.record_table(
                    table, _KEYS | self.coded, {"time": "chartdate"}, exact=False, kind=pl.lit(kind), **version
                )
        if wanted.asks_for("items"):
            item = _KEYS | {"item": "itemid"}
            for table, value in (("labevents", "valuenum"), ("chartevents", "valuenum"), ("outputevents", "value")):
                required, optional = item | {"time": "charttime", "value": value}, {"stored": "storetime"}
                is_void = pl.any_horizontal(_says(name, "1") for name in ("error", "iserror"))
                yield from self.record_table(
                    table, required, optional, exact=True, kind=pl.lit("measurement"), is_void=is_void
                )
            for table, kind, value in ((self.infusions, "drug", "amount"), (self.icu_procedures, "procedure", "value")):
                required, optional = item | {"time": "starttime"}, {"stop": "endtime", "value": value}
                is_void = _says("statusdescription", "rewritten")
                yield from self.record_table(table, required, optional, exact=True, kind=pl.lit(kind), is_void=is_void)


class Mimic3(_Mimic):
    notes_table = "noteevents"
    prescribed = "startdate", "enddate"
    coded: ClassVar = {"code": "icd9_code"}
    infusions, icu_procedures = "inputevents_mv", "procedureevents_mv"

    def _patients(self) -> pl.DataFrame:
        columns = {"subject_id": "patient", "gender": "sex", "dob": "born", "dod": "death_date"}
        return self.read("patients", columns, dates=["born", "death_date"])

    def age(self, at: pl.Expr) -> pl.Expr:
        return pl.when(super().age(at) > 200).then(AGE_OVER_89).otherwise(super().age(at))

    def record_tables(self, wanted: Wanted) -> Iterator[RecordTable]:
        yield from super().record_tables(wanted)
        if wanted.asks_for("items"):
            required = _KEYS | {"item": "itemid", "time": "charttime"}
            yield from self.record_table(
                "inputevents_cv", required, {"value": "amount"}, exact=True, kind=pl.lit("drug")
            )

    def notes(self) -> NoteFiles:
        # Notes are linked by patient: outpatient ones have no admission id.
        columns = ["subject_id", "chartdate", "charttime", "storetime", "category", "cgid", "iserror", "text"]
        roles = {
            "patient": pl.col("subject_id"),
            "category": pl.col("category"),
            "time": first_given("charttime", "chartdate"),
            "stored": pl.col("storetime"),
            "author": pl.col("cgid"),
            "retracted": pl.col("iserror").cast(pl.String).str.contains(r"^\s*1"),
            "text": pl.col("text"),
        }
        return NoteFiles([(self.reader(self.notes_table, columns, notes=True), roles)])


class Mimic4(_Mimic):
    notes_table = "discharge"
    prescribed = "starttime", "stoptime"
    coded: ClassVar = {"code": "icd_code", "version": "icd_version"}
    infusions, icu_procedures = "inputevents", "procedureevents"

    def _patients(self) -> pl.DataFrame:
        columns = {"subject_id": "patient", "gender": "sex", "anchor_age": "age", "anchor_year": "year"}
        patients = self.read("patients", columns | {"dod": "death_date"}, dates=["death_date"])
        age, year = (pl.col(name).cast(pl.Float64, strict=False).cast(pl.Int32) for name in ("age", "year"))
        return patients.select("patient", "sex", "death_date", born=pl.datetime(year - age, 1, 1))

    def age(self, at: pl.Expr) -> pl.Expr:
        """In whole years, since only the year of birth is known."""
        return (at.dt.year() - pl.col("born").dt.year()).cast(pl.Float64)

    def notes(self) -> NoteFiles:
        roles = {"patient": "subject_id", "time": "charttime", "stored": "storetime", "text": "text"}
        return NoteFiles(
            [
                (
                    self.reader(table, [*roles.values()], notes=True),
                    {role: pl.col(name) for role, name in roles.items()} | {"category": pl.lit(table)},
                )
                for table in ("discharge", "radiology")
            ]
        )
