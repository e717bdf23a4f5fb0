"""The whole study, and the rules that span its sections."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Self
from zoneinfo import available_timezones

from pydantic import Field, PrivateAttr, ValidationInfo, create_model, field_validator, model_validator

from textpci_dist.privacy.conditions import shareable_condition
from textpci_dist.privacy.settings import shareable_setting
from textpci_dist.study.analyses import AnalysisSettings, Variable, registered
from textpci_dist.study.events import EventSet
from textpci_dist.study.questions import Question
from textpci_dist.study.section import UNDECIDED, Name, Section, study_folder
from textpci_dist.study.source import ELAPSED, TREATED, Source, design_of, source_faults, with_derived_tables
from textpci_dist.study.tables import Condition, Notes, Outcome, Patients, Review, Treatment


class SemiSynthetic(Section):
    """Treatment and outcome are simulated around a column that holds the truth."""

    truth: Name
    effect: float = 1.3
    drivers: tuple[Name, ...] = ()
    draws: int = Field(200, ge=2, le=100_000)


class Study(Section):
    """The sections that all analyses share. `study_type` adds a section for each analysis."""

    seed: int = Field(0, ge=0)
    time_zone: Name | None = None
    subgroups: tuple[Name, ...] = Field((), max_length=50)
    release: tuple[Name, ...] = ()
    source: Source | None = None
    events: dict[Name, EventSet] = Field(default_factory=dict)
    patients: Patients
    treatment: Treatment
    outcome: Outcome
    notes: Notes | None = None
    questions: dict[Name, Question] = Field(default_factory=dict)
    review: Review | None = None
    semi_synthetic: SemiSynthetic | None = None

    # By column, the words of the values that several patients hold. Empty until the table has been read.
    _common_words: Mapping[str, Collection[str]] = PrivateAttr(default_factory=dict)

    def knowing(self, common_words: Mapping[str, Collection[str]]) -> Self:
        """Return the study with what its table shows of the literals in its conditions, which outputs may then show."""
        study = self.model_copy()
        study._common_words = common_words
        return study

    def question(self, name: str) -> Question | None:
        return next((question for key, question in self.questions.items() if key.lower() == name.lower()), None)

    @property
    def analyses(self) -> dict[str, AnalysisSettings]:
        return {name: section for name, section in self if isinstance(section, AnalysisSettings)}

    @property
    def reads_notes(self) -> bool:
        return any(analysis.reads_notes(self) for analysis in self.analyses.values())

    @property
    def note_categories(self) -> list[str]:
        return [name for analysis in self.analyses.values() for name in analysis.note_categories()]

    @property
    def covariates(self) -> tuple[str, ...]:
        """Patients are sampled at many moments of a stay, so the moment is always adjusted for."""
        is_implied = self.source and design_of(self) == "risk_sets" and ELAPSED not in self.patients.covariates
        return (*self.patients.covariates, *([ELAPSED] if is_implied else []))

    @property
    def lacks_a_treatment(self) -> bool:
        return self.source is not None and design_of(self) == "simulated"

    @property
    def reads_history(self) -> bool:
        return any(analysis.takes_history(self) for analysis in self.analyses.values())

    @property
    def released(self) -> frozenset[str]:
        return self._released

    def shareable(self, key: str, value: Any) -> Any:
        """The value of the setting `key`, as outputs may show it."""
        return shareable_setting(
            key,
            value,
            self.released,
            lambda sql: shareable_condition(sql, self.released, self.patients.id, self._common_words),
        )

    @property
    def include_conditions(self) -> list[Condition]:
        numbered = enumerate(self.patients.include, 1)
        return [Condition(sql, f"patients.include[{n}]", self.shareable("include", sql)) for n, sql in numbered]

    @property
    def subgroup_conditions(self) -> list[Condition]:
        conditions = []
        for n, sql in enumerate(self.subgroups, 1):
            shown = self.shareable("subgroups", sql)
            # Conditions may read alike once their literals are withheld.
            conditions.append(Condition(sql, f"subgroups[{n}]", sql if shown == sql else f"{n}: {shown}"))
        return conditions

    @property
    def variables(self) -> list[Variable]:
        """Those that every analysis gets, beside the covariates."""
        return [Variable("cluster", name, name, "patients.cluster") for name in filter(None, [self.patients.cluster])]

    @property
    def patient_columns(self) -> dict[str, str]:
        """Each column of the patients table that the study names, in lower case, with a key that names it."""
        named = ((name, key) for roles in self._roles for key, names in roles.items() for name in names)
        in_a_sheet = "review.columns" if self.review and self.review.path else None
        return {name.lower(): key for name, key in named if name and name != UNDECIDED and key != in_a_sheet}

    @property
    def _roles(self) -> Iterator[Mapping[str, Iterable[str | None]]]:
        """For imputation and for each analysis, the columns that each key names."""
        yield {"patients.cluster": [self.patients.cluster]}
        # Controls may share the outcome's follow-up, or each other's.
        controls = [one if isinstance(one, str) else one.event for one in self.outcome.negative_controls]
        times = [name for one in (self.outcome, *self.outcome.controls) for name in (one.time, one.competing_column)]
        fixed: dict[str, Iterable[str | None]] = {
            "patients.id": [self.patients.id],
            "patients.index_time": [self.patients.index_time],
            "treatment.column": [] if self.semi_synthetic else [self.treatment.column],
            "outcome": [*dict.fromkeys([self.outcome.column, *times, self.outcome.event]), *controls],
            "review.columns": self.review.columns if self.review else (),
            "review.second": self.review.second.values() if self.review else (),
            "review.chance": [self.review.chance] if self.review else (),
        }
        yield fixed | {"patients.impute": dict.fromkeys(self.patients.predictors)}
        fixed["patients.covariates"] = self.covariates
        yield fixed
        for analysis in self.analyses.values():
            own: dict[str, dict[str | None, None]] = defaultdict(dict)
            for variable in analysis.variables():
                own[variable.key][variable.column] = None
            yield fixed | own

    @model_validator(mode="before")
    @classmethod
    def _implied_sections(cls, study: Any, info: ValidationInfo) -> Any:
        if "sweep" in study:
            raise ValueError("the study has a [sweep] section, so run it with `textpci sweep`")
        if isinstance(experiment := study.get("semi_synthetic"), dict):
            if study.keys() & {"treatment", "outcome"}:
                raise ValueError("[semi_synthetic] simulates the rest: leave out [treatment] and [outcome]")
            # The truth takes the outcome's road through the cohort.
            study = study | {"treatment": {"column": TREATED}, "outcome": {"column": experiment.get("truth", "?")}}
        if isinstance(review := study.get("review"), dict) and isinstance(study.get("questions"), dict):
            study = study | {"review": {"columns": list(study["questions"])} | review}
        return with_derived_tables(study, study_folder(info)) if isinstance(study.get("source"), dict) else study

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        if zone is not None and zone not in available_timezones():
            raise ValueError(f"'{zone}' is not a time zone; write it like 'America/New_York' or 'UTC'")
        return zone

    def faults(self) -> Iterator[str]:
        for roles in self._roles:
            yield from _one_role_each(roles)
        columns = {*self.patient_columns, *(name.lower() for name in (self.review.columns if self.review else ()))}
        for name in self.patients.categorical:
            if name.lower() not in columns:
                yield f"`patients.categorical` lists '{name}', which is not a covariate"
        if not self.analyses:
            yield f"the study has no analysis: add a {' or a '.join(f'[{kind.name}]' for kind in registered())} section"
        if len(set(self.subgroups)) < len(self.subgroups):
            yield "`subgroups` lists one condition twice"
        yield from source_faults(self)
        if self.semi_synthetic and self.review:
            yield "[semi_synthetic] tests the proxies against its own `truth`: leave out [review]"
        if self.semi_synthetic and not set(self.semi_synthetic.drivers) <= set(self.patients.covariates):
            yield "`semi_synthetic.drivers` must be among the covariates"
        for analysis in self.analyses.values():
            yield from analysis.faults_in(self)
        if self.notes is None:
            if self.reads_notes or self.note_categories:
                yield "the study reads notes, so it needs a [notes] section"
            return
        if self.reads_notes and self.notes.time and not self.patients.index_time:
            yield "the notes have dates, so name the column of time zero in `patients.index_time`"
        if self.note_categories and self.notes.category is None:
            yield "the study names `categories`, so name their column in `notes.category`"


@cache
def study_type(*analyses: type[AnalysisSettings]) -> type[Study]:
    sections: dict[str, Any] = {analysis.name: (analysis | None, None) for analysis in analyses}
    return create_model("Study", __base__=Study, **sections)


def _one_role_each(roles: Mapping[str, Iterable[str | None]]) -> Iterator[str]:
    keys: dict[str, str] = {}
    for key, names in roles.items():
        for name in filter(None, names):
            if earlier := keys.get(name.lower()):
                yield f"column '{name}' is named in both `{earlier}` and `{key}`: a column can play one role, once"
            keys[name.lower()] = key
