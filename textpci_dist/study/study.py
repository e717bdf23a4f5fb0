"""The whole study, and the rules that span its sections."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from zoneinfo import available_timezones

from pydantic import Field, field_validator, model_validator

from textpci_dist.study.confounders import Confounders
from textpci_dist.study.proximal import Proximal, Proxy, SemiSynthetic
from textpci_dist.study.section import Name, Section
from textpci_dist.study.source import TREATED, Source, with_derived_tables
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
    semi_synthetic: SemiSynthetic | None = None

    @property
    def text_proxies(self) -> dict[str, Proxy]:
        return self.proximal.text_proxies if self.proximal else {}

    @property
    def reads_notes(self) -> bool:
        return bool(self.text_proxies or (self.confounders and self.notes))

    @property
    def outcome_is_a_diagnosis(self) -> bool:
        return self.source is not None and (self.outcome.column or "").lower() in map(str.lower, self.source.diagnoses)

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
        return {name.lower(): key for roles in self._roles for key, names in roles.items() for name in names if name}

    @property
    def _roles(self) -> list[dict[str, Iterable[str | None]]]:
        """For imputation and for each analysis, the columns that each key names."""
        fixed: dict[str, Iterable[str | None]] = {
            "patients.id": [self.patients.id],
            "patients.index_time": [self.patients.index_time],
            "treatment.column": [] if self.semi_synthetic else [self.treatment.column],
            "outcome": dict.fromkeys([self.outcome.column, self.outcome.time, self.outcome.event]),
        }
        covariates = {"patients.covariates": self.patients.covariates}
        proxies = dict.fromkeys(proxy.column for proxy in self.proximal.proxies.values()) if self.proximal else ()
        return [
            {**fixed, "patients.impute": dict.fromkeys(self.patients.predictors)},
            {**fixed, **covariates, "proximal": proxies},
            {**fixed, **covariates, "confounders.columns": self.confounders.columns if self.confounders else ()},
        ]

    @model_validator(mode="before")
    @classmethod
    def _implied_sections(cls, study: Any) -> Any:
        if "sweep" in study:
            raise ValueError("the study has a [sweep] section, so run it with `textpci sweep`")
        if isinstance(experiment := study.get("semi_synthetic"), dict):
            if study.keys() & {"treatment", "outcome", "confounders"}:
                raise ValueError(
                    "[semi_synthetic] simulates the rest: leave out [treatment], [outcome] and [confounders]"
                )
            # The truth takes the outcome's road through the cohort.
            study = study | {"treatment": {"column": TREATED}, "outcome": {"column": experiment.get("truth", "?")}}
        return with_derived_tables(study) if isinstance(study.get("source"), dict) else study

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        if zone is not None and zone not in available_timezones():
            raise ValueError(f"'{zone}' is not a time zone; write it like 'America/New_York' or 'UTC'")
        return zone

    def faults(self) -> Iterator[str]:
        for roles in self._roles:
            yield from _one_role_each(roles)
        for name in self.patients.categorical:
            if name.lower() not in self.patient_columns:
                yield f"`patients.categorical` lists '{name}', which is not a covariate"
        if not (self.proximal or self.confounders):
            yield "the study has no analysis: add a [proximal] or a [confounders] section"
        if self.source and not self.source.names_a_treatment and not self.semi_synthetic:
            yield "name the treatment in `source.drugs` or `source.procedures`, or for OMOP `source.concepts`"
        if self.semi_synthetic and not set(self.semi_synthetic.drivers) <= set(self.patients.covariates):
            yield "`semi_synthetic.drivers` must be among the covariates"
        if self.proximal:
            yield from self._proximal_faults(self.proximal)
        if self.confounders and not self.outcome.time:
            yield "[confounders] needs a survival outcome: `outcome.time` and `outcome.event`"
        if self.notes is None:
            if self.text_proxies or self.categories:
                yield "the study reads notes, so it needs a [notes] section"
            return
        if self.reads_notes and self.notes.time and not self.patients.index_time:
            yield "the notes have dates, so name the column of time zero in `patients.index_time`"
        if self.categories and self.notes.category is None:
            yield "the study names `categories`, so name their column in `notes.category`"

    def _proximal_faults(self, proximal: Proximal) -> Iterator[str]:
        if proximal.estimator == "doubly_robust" and not self.outcome.column:
            yield 'the "doubly_robust" estimator needs a continuous or binary outcome'
        if proximal.terms and not self.confounders:
            yield "a condition that begins with 'text:' is a discovered term, and needs a [confounders] section"
        for key, column in (("days_before", "time"), ("authors", "author")):
            is_used = any(getattr(proxy, key) for proxy in self.text_proxies.values())
            if is_used and not getattr(self.notes, column, None):
                yield f"a proxy has `{key}`, so name the column in `notes.{column}`"


def _one_role_each(roles: Mapping[str, Iterable[str | None]]) -> Iterator[str]:
    keys: dict[str, str] = {}
    for key, names in roles.items():
        for name in filter(None, names):
            if earlier := keys.get(name.lower()):
                yield f"column '{name}' is named in both `{earlier}` and `{key}`: a column can play one role, once"
            keys[name.lower()] = key
