"""The whole study, and the rules that span its sections."""

from collections.abc import Iterable, Mapping
from typing import Any, Self
from zoneinfo import available_timezones

from pydantic import Field, field_validator, model_validator

from textpci_dist.study.confounders import Confounders
from textpci_dist.study.proximal import Proximal, Proxy
from textpci_dist.study.section import Name, Section
from textpci_dist.study.source import Source, with_derived_tables
from textpci_dist.study.tables import Notes, Outcome, Patients, Treatment


class Study(Section):
    seed: int = Field(0, ge=0)
    time_zone: Name | None = None
    source: Source | None = None
    patients: Patients
    treatment: Treatment
    outcome: Outcome
    notes: Notes | None = None
    proximal: Proximal | None = None
    confounders: Confounders | None = None

    @property
    def text_proxies(self) -> dict[str, Proxy]:
        return self.proximal.text_proxies if self.proximal else {}

    @property
    def reads_notes(self) -> bool:
        return bool(self.text_proxies or (self.confounders and self.notes))

    @property
    def categories(self) -> list[str]:
        """Every category of notes that the study names."""
        readers: list[Proxy | Confounders] = [
            *self.text_proxies.values(),
            *([self.confounders] if self.confounders else []),
        ]
        return [name for reader in readers for name in reader.categories or ()]

    @property
    def patient_columns(self) -> dict[str, str]:
        """Each column of the patients table that the study names, in lower case, with a key that names it."""
        fixed: dict[str, Iterable[str | None]] = {
            "patients.id": [self.patients.id],
            "patients.index_time": [self.patients.index_time],
            "treatment.column": [self.treatment.column],
            "outcome": dict.fromkeys([self.outcome.column, self.outcome.time, self.outcome.event]),
        }
        covariates = {"patients.covariates": self.patients.covariates}
        proxies = dict.fromkeys(proxy.column for proxy in self.proximal.proxies.values()) if self.proximal else ()
        return {
            **_one_role_each({**fixed, "patients.impute": dict.fromkeys(self.patients.predictors)}),
            **_one_role_each({**fixed, **covariates, "proximal": proxies}),
            **_one_role_each(
                {**fixed, **covariates, "confounders.columns": self.confounders.columns if self.confounders else ()}
            ),
        }

    @model_validator(mode="before")
    @classmethod
    def _source_names_the_columns(cls, study: Any) -> Any:
        return with_derived_tables(study) if isinstance(study.get("source"), dict) else study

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
        if not (self.proximal or self.confounders):
            raise ValueError("the study has no analysis: add a [proximal] or a [confounders] section")
        if self.proximal and not self.outcome.column:
            raise ValueError("[proximal] needs `outcome.column`")
        if self.confounders and not self.outcome.time:
            raise ValueError("[confounders] needs a survival outcome: `outcome.time` and `outcome.event`")
        if self.notes is None:
            if self.text_proxies or self.categories:
                raise ValueError("the study reads notes, so it needs a [notes] section")
            return self
        if self.reads_notes and self.notes.time and not self.patients.index_time:
            raise ValueError("the notes have dates, so name the column of time zero in `patients.index_time`")
        if self.categories and self.notes.category is None:
            raise ValueError("the study names `categories`, so name their column in `notes.category`")
        return self


def _one_role_each(roles: Mapping[str, Iterable[str | None]]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for key, names in roles.items():
        for name in filter(None, names):
            if name.lower() in columns:
                raise ValueError(
                    f"column '{name}' is named in both `{columns[name.lower()]}` and `{key}`: "
                    "a column can play one role, once"
                )
            columns[name.lower()] = key
    return columns
