"""The whole study, and the rules that span its sections."""

from collections.abc import Iterable
from typing import Self
from zoneinfo import available_timezones

from pydantic import Field, field_validator, model_validator

from textpci_dist.study.proximal import Proximal
from textpci_dist.study.section import Name, Section
from textpci_dist.study.tables import Notes, Outcome, Patients, Treatment


class Study(Section):
    seed: int = Field(0, ge=0)
    time_zone: Name | None = None
    patients: Patients
    treatment: Treatment
    outcome: Outcome
    notes: Notes | None = None
    proximal: Proximal

    @property
    def reads_notes(self) -> bool:
        return bool(self.proximal.text_proxies)

    @property
    def patient_columns(self) -> dict[str, str]:
        """Each column of the patients table that the study names, with the key that names it."""
        keys: list[tuple[str, Iterable[str | None]]] = [
            ("patients.id", [self.patients.id]),
            ("patients.index_time", [self.patients.index_time]),
            ("treatment.column", [self.treatment.column]),
            ("outcome.column", [self.outcome.column]),
            ("patients.covariates", self.patients.covariates),
            ("proximal", dict.fromkeys(proxy.column for proxy in self.proximal.proxies.values())),
        ]
        columns: dict[str, str] = {}
        for key, names in keys:
            for name in filter(None, names):
                if name.lower() in columns:
                    raise ValueError(
                        f"column '{name}' is named in both `{columns[name.lower()]}` and `{key}`: "
                        "a column can play one role, once"
                    )
                columns[name.lower()] = key
        return columns

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        if zone is not None and zone not in available_timezones():
            raise ValueError(f"'{zone}' is not a time zone; write it like 'America/New_York' or 'UTC'")
        return zone

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        columns = self.patient_columns
        for name in self.patients.categorical:
            if name.lower() not in columns:
                raise ValueError(f"`patients.categorical` lists '{name}', which is not a covariate")
        if not self.reads_notes:
            return self
        if self.notes is None:
            raise ValueError("the study reads notes, so it needs a [notes] section")
        if self.notes.time and not self.patients.index_time:
            raise ValueError("the notes have dates, so name the column of time zero in `patients.index_time`")
        if self.notes.category is None and any(proxy.categories for proxy in self.proximal.proxies.values()):
            raise ValueError("a proxy has `categories`, so name their column in `notes.category`")
        return self
