"""The OMOP Common Data Model 5.4, with one file a table."""

from collections.abc import Sequence

import polars as pl

from textpci_dist.sources.databases.database import Database, flags, has_code
from textpci_dist.sources.notes import NoteFiles, first_given
from textpci_dist.study.source import Codes

_SEXES = {"8507": "M", "8532": "F"}
_INPATIENT_VISITS = {"9201": "inpatient", "262": "emergency and inpatient"}
_KEYS = {"person_id": "patient", "visit_occurrence_id": "admission"}


class Omop(Database):
    notes_table = "note"
    drug_table = "drug_exposure", ["person_id", "drug_source_value"]

    def people(self) -> pl.DataFrame:
        birth = {"year_of_birth": "year", "month_of_birth": "month", "day_of_birth": "day"}
        columns = {"person_id": "patient", "gender_concept_id": "sex"} | birth
        people = self.read("person", columns, optional=["month_of_birth", "day_of_birth"])
        year, month, day = (pl.col(name).cast(pl.Int32, strict=False) for name in birth.values())
        born = pl.datetime(year, month.fill_null(7), day.fill_null(1))
        people = people.select("patient", pl.col("sex").replace_strict(_SEXES, default=None), born=born)
        deaths = self.read("death", {"person_id": "patient", "death_date": "death_date"}, dates=["death_date"])
        return people.join(deaths.group_by("patient").min(), on="patient", how="left")

    def admissions(self) -> pl.DataFrame:
        dates = {"visit_start_date": "admitted", "visit_end_date": "discharged"}
        visits = self.read(
            "visit_occurrence",
            _KEYS | dates | {"visit_concept_id": "admission_type"},
            dates=[*dates.values()],
            where=pl.col("admission_type").is_in(list(_INPATIENT_VISITS)),
        )
        span = {"observation_period_start_date": "observed_from", "observation_period_end_date": "observed_until"}
        periods = self.read("observation_period", {"person_id": "patient"} | span, dates=[*span.values()])
        covering = visits.join(periods, on="patient").filter(
            pl.col("admitted").is_between("observed_from", "observed_until")
        )
        ends = covering.group_by("admission").agg(pl.col("observed_until").max())
        return visits.join(ends, on="admission", how="left").with_columns(
            pl.col("admission_type").replace(_INPATIENT_VISITS)
        )

    def treatments(self) -> pl.DataFrame:
        settings, records = self.settings, []
        by_concept = pl.col("concept").is_in([str(concept) for concept in settings.concepts])
        if settings.drugs or settings.concepts:
            columns = {"drug_exposure_start_date": "started", "drug_concept_id": "concept", "drug_source_value": "drug"}
            where = by_concept | self.is_named_drug()
            records.append(self.read("drug_exposure", _KEYS | columns, dates=["started"], where=where))
        if settings.procedures or settings.concepts:
            columns = {"procedure_date": "started", "procedure_concept_id": "concept", "procedure_source_value": "code"}
            where = by_concept | has_code(settings.procedures, versioned=False)
            records.append(self.read("procedure_occurrence", _KEYS | columns, dates=["started"], where=where))
        return pl.concat(rows.select("patient", "admission", "started") for rows in records)

    def diagnoses(self, codes: Sequence[Codes]) -> pl.DataFrame:
        # A source value does not say which ICD it is from.
        columns = {"visit_occurrence_id": "admission", "condition_source_value": "code"}
        wanted = pl.any_horizontal(has_code(one, versioned=False) for one in codes)
        return flags(self.read("condition_occurrence", columns, where=wanted), codes, versioned=False)

    def notes(self) -> NoteFiles:
        required = ["person_id", "note_date", "note_class_concept_id", "note_text"]
        reader = self.reader(
            self.notes_table, required, ["note_datetime", "note_source_value", "provider_id"], notes=True
        )
        note_class = pl.col("note_class_concept_id").cast(pl.String).str.strip_chars()
        roles = {
            "patient": pl.col("person_id"),
            "category": pl.when(note_class.is_in(["0", ""]).not_())
            .then(note_class)
            .otherwise(first_given("note_source_value")),
            "time": first_given("note_datetime", "note_date"),
            "author": pl.col("provider_id"),
            "text": pl.col("note_text"),
        }
        return NoteFiles([(reader, roles)])
