"""The `[source]` section: a database in a known layout, from which the cohort is derived."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from textpci_dist.study.section import FilePath, Name, Section

ID, TIME_ZERO, TREATED = "patient_id", "time_zero", "treated"
OUTCOMES = ("survival_days", "died", "stay_days", "died_in_hospital")
COLUMNS = (ID, TIME_ZERO, TREATED, "age", "sex", "admission_type", *OUTCOMES)
# For how long after discharge a source is sure to learn of a death. OMOP says so for each patient.
DEATH_RECORDS_DAYS = {"mimic3": 90, "mimic4": 365}


class Codes(Section):
    """ICD codes, with or without their decimal point. Each stands for every code that begins with it."""

    icd9: tuple[Name, ...] = ()
    icd10: tuple[Name, ...] = ()

    def faults(self) -> Iterator[str]:
        if not (self.icd9 or self.icd10):
            yield "give `icd9` or `icd10` codes, in quotes so that leading zeros stay"


class Source(Section):
    kind: Literal["mimic3", "mimic4", "omop"]
    path: FilePath
    notes_path: FilePath | None = None
    drugs: tuple[Name, ...] = ()
    procedures: Codes | None = None
    concepts: tuple[int, ...] = ()
    baseline_days: int = Field(1, ge=0, le=365)
    grace_days: int = Field(2, ge=1, le=365)
    diagnoses: dict[Name, Codes] = Field(default_factory=dict)
    diagnoses_as_baseline: bool = False

    def faults(self) -> Iterator[str]:
        if self.concepts and self.kind != "omop":
            yield "`concepts` is for OMOP; use `drugs` or `procedures`"
        if self.treatment_is_undated and (self.baseline_days or self.drugs):
            yield (
                "MIMIC-III's procedures have no dates, so any note of the stay may follow one. Set "
                "`baseline_days = 0`, which keeps only notes from before the day of admission, and name no `drugs`"
            )
        if taken := [name for name in self.diagnoses if name.lower() in COLUMNS]:
            yield f"`diagnoses` cannot use the name '{taken[0]}', which is a derived column"

    @property
    def names_a_treatment(self) -> bool:
        return bool(self.drugs or self.procedures or self.concepts)

    @property
    def treatment_is_undated(self) -> bool:
        return self.kind == "mimic3" and self.procedures is not None


def with_derived_tables(study: dict[str, Any]) -> dict[str, Any]:
    """A study's raw settings, with the paths and columns that its source makes needless filled in."""
    source = study["source"]
    folder = source.get("path", "?")
    implied = {
        "patients": {"path": folder, "id": ID, "index_time": TIME_ZERO},
        "treatment": {"column": TREATED},
        "notes": {
            "path": source.get("notes_path") or folder,
            "category": "category",
            "time": "time",
            "author": "author",
        },
    }
    for section, keys in implied.items():
        given = study.get(section) or {}
        if not isinstance(given, dict):
            continue
        if clashes := [key for key in keys if given.get(key, keys[key]) != keys[key]]:
            raise ValueError(f"with a [source], leave out `{section}.{clashes[0]}`: the source gives it")
        study = study | {section: given | keys}
    return study
