"""One row a patient, from a database's first admissions.

Both arms share one clock. Time zero is a midnight, so that dates without a time of day fall wholly on one
side of it. Treatment must start within the grace period that follows, and outcomes count from that period's
end. So no note that a model reads follows the treatment, and no patient has to survive in order to be treated.
"""

from datetime import timedelta

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.schemas import ROW
from textpci_dist.sources.databases.database import Database, files_named
from textpci_dist.sources.databases.mimic import Mimic3, Mimic4
from textpci_dist.sources.databases.omop import Omop
from textpci_dist.sources.files import format_of, tables_in
from textpci_dist.store.location import Location
from textpci_dist.study.source import DEATH_RECORDS_DAYS, ID, TIME_ZERO, TREATED, Source
from textpci_dist.study.tables import TableFile
from textpci_dist.values.column import Table

_LAYOUTS: dict[str, type[Database]] = {"mimic3": Mimic3, "mimic4": Mimic4, "omop": Omop}


def kind_in(folder: Location, encoding: str) -> str | None:
    """The layout of the tables in this folder, if it is a known one."""
    files = tables_in(folder)
    if files_named("person", files) and files_named("visit_occurrence", files):
        return "omop"
    if (patients := files_named("patients", files)) and files_named("admissions", files):
        marks = {"anchor_age": "mimic4", "dob": "mimic3"}
        keys = (
            format_of(patients[0], TableFile(path=str(folder), encoding=encoding)).header(["subject_id", *marks]).keys
        )
        return next((kind for mark, kind in marks.items() if mark in keys and "subject_id" in keys), None)
    return None


def open_database(settings: Source, tables: TableFile, notes: TableFile) -> Database:
    return _LAYOUTS[settings.kind](settings, tables, notes)


def derive_patients(database: Database) -> Table:
    settings = database.settings
    first = database.admissions().sort("admitted", "admission", nulls_last=True).unique("patient", keep="first")
    patients = database.people().join(first, on="patient", how="left", maintain_order="left")
    if settings.names_a_treatment:
        patients = patients.join(_treatment(database, first), on="patient", how="left", maintain_order="left")
    names = [name.lower() for name in settings.diagnoses]
    if names:
        coded = database.diagnoses(list(settings.diagnoses.values())).group_by("admission").max()
        patients = patients.join(coded, on="admission", how="left", maintain_order="left")

    admitted, discharged, started = pl.col("admitted"), pl.col("discharged"), pl.col("started")
    time_zero = admitted.dt.truncate("1d") + timedelta(days=settings.baseline_days)
    # A death with only a date is put at noon.
    death = pl.coalesce(pl.col("^death_time$"), pl.col("death_date").dt.truncate("1d") + timedelta(hours=12))
    criteria = {"Has a hospital admission": admitted.is_not_null() & discharged.is_not_null()}
    if not settings.names_a_treatment:
        # The treatment will be simulated, so every note of the stay precedes it.
        time_zero = clock_starts = discharged.dt.truncate("1d") + timedelta(days=1)
        treated, stay_starts = pl.lit(False), admitted
    elif settings.treatment_is_undated:
        treated, clock_starts, stay_starts = pl.col("records").is_not_null(), discharged, admitted
    else:
        clock_starts = stay_starts = time_zero + timedelta(days=settings.grace_days)
        treated = (started < clock_starts).fill_null(False)
        criteria |= {
            "No treatment record without a date": pl.col("undated").not_().fill_null(True),
            "Not treated before time zero": (started >= time_zero).fill_null(True),
            "Alive and in hospital when the grace period ends": pl.min_horizontal(discharged, death) >= clock_starts,
        }
    observed_until = pl.col("observed_until") + timedelta(days=1)
    if settings.kind in DEATH_RECORDS_DAYS:
        observed_until = clock_starts + timedelta(days=DEATH_RECORDS_DAYS[settings.kind])

    def days(span: pl.Expr) -> pl.Expr:
        return span.dt.total_seconds() / 86_400

    columns = {
        ID: pl.col("patient"),
        TIME_ZERO: time_zero,
        TREATED: treated,
        "age": database.age(),
        "sex": pl.col("sex"),
        "admission_type": pl.col("admission_type"),
        "survival_days": pl.when(observed_until.is_not_null()).then(
            days(pl.min_horizontal(death, observed_until) - clock_starts)
        ),
        "died": (death <= observed_until).fill_null(False),
        "stay_days": days(discharged - stay_starts),
        "died_in_hospital": (death.dt.date() <= discharged.dt.date()).fill_null(False),
        **{name: pl.col(str(number)).fill_null(False) for number, name in enumerate(names)},
        **criteria,
    }
    return Table(patients.select(**columns).with_row_index(ROW, 2), settings.path, criteria=tuple(criteria))


def _treatment(database: Database, first: pl.DataFrame) -> pl.DataFrame:
    """For each treated patient, the earliest start among the records of the first admission."""
    records = database.treatments()
    if records.is_empty():
        raise InputError(
            f"No record in {database.settings.path} matches the `drugs`, `procedures` or `concepts` of [source]."
        )
    records = records.join(first, on="patient", suffix="_first")
    within_stay = pl.col("started").dt.date().is_between(pl.col("admitted").dt.date(), pl.col("discharged").dt.date())
    # OMOP may file a dose under the emergency visit that led to the stay, or under none.
    unplaced = pl.col("started").is_null() & (pl.col("admission").fill_null("0") == "0")
    own = records.filter((pl.col("admission") == pl.col("admission_first")) | within_stay | unplaced)
    return own.group_by("patient").agg(pl.col("started").min(), undated=pl.col("started").has_nulls(), records=pl.len())
