"""MIMIC-III, and MIMIC-IV with MIMIC-IV-Note."""

from collections.abc import Sequence

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.sources.databases.database import Database, flags, has_code
from textpci_dist.sources.notes import NoteFiles, first_given
from textpci_dist.study.source import Codes

_KEYS = {"subject_id": "patient", "hadm_id": "admission"}
# What MIMIC-IV gives everyone over 89. MIMIC-III instead moves their birth back 300 years.
AGE_OVER_89 = 91


class _Mimic(Database):
    drug_table = "prescriptions", ["subject_id", "drug"]

    def admissions(self) -> pl.DataFrame:
        dates = {"admittime": "admitted", "dischtime": "discharged", "deathtime": "death_time"}
        return self.read("admissions", _KEYS | dates | {"admission_type": "admission_type"}, dates=[*dates.values()])

    def _prescriptions(self, start: str) -> pl.DataFrame:
        columns = _KEYS | {start: "started", "drug": "drug"}
        return self.read("prescriptions", columns, dates=["started"], where=self.is_named_drug()).drop("drug")


class Mimic3(_Mimic):
    notes_table = "noteevents"

    def people(self) -> pl.DataFrame:
        columns = {"subject_id": "patient", "gender": "sex", "dob": "born", "dod": "death_date"}
        return self.read("patients", columns, dates=["born", "death_date"])

    def age(self) -> pl.Expr:
        return pl.when(super().age() > 200).then(AGE_OVER_89).otherwise(super().age())

    def treatments(self) -> pl.DataFrame:
        if self.settings.procedures is None:
            return self._prescriptions("startdate")
        coded = self._coded("procedures_icd", [self.settings.procedures]).filter(has_code(self.settings.procedures))
        return coded.select("patient", "admission", started=pl.lit(None, pl.Datetime))

    def diagnoses(self, codes: Sequence[Codes]) -> pl.DataFrame:
        return flags(self._coded("diagnoses_icd", codes), codes)

    def _coded(self, table: str, codes: Sequence[Codes]) -> pl.DataFrame:
        if not all(one.icd9 for one in codes):
            raise InputError("MIMIC-III has only ICD-9, so each procedure and diagnosis needs `icd9` codes.")
        return self.read(table, _KEYS | {"icd9_code": "code"}).with_columns(version=pl.lit("9"))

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

    def people(self) -> pl.DataFrame:
        columns = {"subject_id": "patient", "gender": "sex", "anchor_age": "anchor_age", "anchor_year": "anchor_year"}
        return self.read("patients", columns | {"dod": "death_date"}, dates=["death_date"])

    def age(self) -> pl.Expr:
        anchor_age, anchor_year = (
            pl.col(name).cast(pl.Float64, strict=False) for name in ("anchor_age", "anchor_year")
        )
        return anchor_age + pl.col("admitted").dt.year() - anchor_year

    def treatments(self) -> pl.DataFrame:
        records = [self._prescriptions("starttime")] if self.settings.drugs else []
        if self.settings.procedures:
            columns = _KEYS | {"chartdate": "started", "icd_code": "code", "icd_version": "version"}
            coded = self.read("procedures_icd", columns, dates=["started"], where=has_code(self.settings.procedures))
            records.append(coded.drop("code", "version"))
        return pl.concat(records)

    def diagnoses(self, codes: Sequence[Codes]) -> pl.DataFrame:
        columns = {"hadm_id": "admission", "icd_code": "code", "icd_version": "version"}
        return flags(self.read("diagnoses_icd", columns, where=pl.any_horizontal(map(has_code, codes))), codes)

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
