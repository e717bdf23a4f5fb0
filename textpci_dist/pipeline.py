"""The one path from a study to its results: ingest, cohort, text, labelling, estimation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from textpci_dist import ingest
from textpci_dist.analyses.analysis import Analysis
from textpci_dist.checks import Diagnostic
from textpci_dist.cohort import outcomes, patients, subgroups, variables
from textpci_dist.cohort.base import base_cohort
from textpci_dist.cohort.baseline import baseline_tables
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.conditions import common_words, satisfies
from textpci_dist.cohort.design_checks import design_checks
from textpci_dist.cohort.table import cohort_table
from textpci_dist.errors import Faults
from textpci_dist.estimation.stored import Estimation
from textpci_dist.features.english import EnglishRules, require_english, stored_text
from textpci_dist.features.feature import Feature, Measured
from textpci_dist.features.scoring import Prompts
from textpci_dist.report.folder import refuse_outputs_as_inputs
from textpci_dist.results import Results
from textpci_dist.review.attach import with_review
from textpci_dist.review.origin import Origin
from textpci_dist.sample import Sample
from textpci_dist.sources.corpus import Corpus
from textpci_dist.stats.mapping import Mapper
from textpci_dist.store.location import InputFile, Location
from textpci_dist.study import STAGES
from textpci_dist.study.draft import Draft
from textpci_dist.study.plan import Task
from textpci_dist.study.source import HISTORY_PREFIX
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table
from textpci_dist.workspace import Workspace


@dataclass(frozen=True)
class Job:
    """A task that is ready to be estimated. `about` holds what is known without that, such as its attrition."""

    task: Task[Analysis]
    estimation: Estimation
    about: Results


@dataclass(frozen=True)
class Prepared:
    """A study part of the way: the cohort of each task and, by the name of each analysis, what was measured."""

    study: Study
    base: Cohort
    cohorts: list[tuple[Task[Analysis], Cohort]]
    measured: Mapping[str, list[Measured]] = field(default_factory=dict)
    inputs: Mapping[str, Mapping[InputFile, str]] = field(default_factory=dict)
    corpus: Corpus | None = None
    origin: Origin | None = None

    @property
    def tasks(self) -> list[Task[Analysis]]:
        """Each subgroup is labelled as far as the table shows to be safe."""
        return [task for task, _ in self.cohorts]

    def analysed(self) -> Iterator[tuple[Task[Analysis], Cohort, list[Measured], list[Diagnostic]]]:
        """Each task with the patients who have every measurement, those measurements, and the checks on them."""
        for task, cohort in self.cohorts:
            measured = self.measured.get(task.analysis.name, [])
            checks = [
                *design_checks(self.study, task, cohort),
                *(check for one in measured for check in one.checks(cohort)),
            ]
            for one in measured:
                cohort = one.keep_measured(cohort)
            patients.require_both_arms(cohort)
            checks += self.origin.checks(cohort, self.study) if self.origin else []
            yield task, cohort, measured, checks

    def jobs(self, store: Location | None = None) -> Iterator[Job]:
        """One at a time, since each holds its own matrix. With no `store`, results are not kept."""
        analysed = list(self.analysed())
        revealing = subgroups.revealing_within_an_arm([(task, cohort) for task, cohort, *_ in analysed])
        for place, (task, cohort, measured, checks) in enumerate(analysed):
            sample = replace(sample_of(task, cohort), checks=tuple(checks))
            for one in measured:
                sample = one.add_to(sample, cohort)
            work = task.analysis.estimation(sample, self.study)
            may_fail = bool(task.subgroup or task.control_for)
            estimation = Estimation.of(work, may_fail=may_fail, store=store)
            tables = baseline_tables(cohort, sizes_only=place in revealing) if "treated" in cohort.patients else {}
            yield Job(task, estimation, Results.of((), (), cohort.attrition, **tables))

    def for_review(self, results: Results) -> dict[str, pl.DataFrame]:
        """The private tables of all tasks."""
        tables: dict[str, list[pl.DataFrame]] = {}
        for task, cohort, measured, _ in self.analysed():
            own = [one.for_review(cohort, results.where(**task.labels)) for one in measured if not task.control_for]
            arms = {
                f"{self.study.treatment.column}={label}": arm for arm, label in task.comparison.neutral_arms.items()
            }
            if key := {**cohort.withheld, **arms}:
                own.append({"withheld": pl.DataFrame({"label": list(key), "original": list(key.values())})})
            for name, table in (named for some in own for named in some.items()):
                tables.setdefault(name, []).append(table.with_columns(comparison=pl.lit(task.comparison.name)))
        return {name: pl.concat(frames).unique(maintain_order=True) for name, frames in tables.items()}

    def cohort_table(self, results: Results | None = None) -> pl.DataFrame:
        """Return the table that was analysed or, with no `results`, as much of it as the cohort gives."""
        originals = {
            label: name
            for own in self.measured.values()
            for measured in own
            for name, label in measured.neutral_names.items()
        }
        fitted = {
            stem: table.rename(originals, strict=False) for stem, table in (results.private if results else {}).items()
        }
        return cohort_table(((task, cohort) for task, cohort, *_ in self.analysed()), fitted)

    def english_rules(self) -> list[EnglishRules]:
        features = features_of(self.study, self.tasks)
        return [use for own in features.values() for feature in own for use in feature.english_rules(self.base)]

    def require_unchanged_inputs(self) -> None:
        for file in (file for files in self.inputs.values() for file in files):
            file.require_unchanged()


def sample_of(task: Task[Analysis], cohort: Cohort) -> Sample:
    """Before anything is measured from the notes."""
    return replace(cohort.sample(), horizon=task.outcome.analysis_horizon if task.outcome else None)


def features_of(study: Study, tasks: Sequence[Task[Analysis]]) -> dict[str, list[Feature]]:
    return {task.analysis.name: task.analysis.features(study) for task in tasks}


def enrol(
    draft: Draft,
    tasks: Sequence[Task[Analysis]],
    table: Table,
    index: pl.DataFrame | None,
    origin: Origin | None = None,
) -> Prepared:
    """The cohort of each task, or all the faults that stand in its way.

    Columns are parsed on the base cohort, before any task's exclusions, so that a cell reads alike in all.
    """
    study, faults = draft.study.knowing(common_words(draft.study, table)), draft.faults
    labelled_subgroups = {subgroup.key: subgroup for subgroup in study.subgroup_conditions}
    tasks = [replace(task, subgroup=labelled_subgroups[task.subgroup.key]) if task.subgroup else task for task in tasks]
    base = base_cohort(replace(draft, study=study), table, index)
    if origin:
        base, origin = origin.applied(base, study, index)
    analyses = {task.analysis.name: task.analysis for task in tasks}
    base = with_review(variables.add_variables(base, study.variables, study.patients, faults), study, faults)
    own = {
        name: variables.withhold_unsafe_categories(
            variables.add_variables(base, one.variables(), study.patients, faults),
            [*study.variables, *one.variables()],
            study.released,
        )
        for name, one in analyses.items()
    }
    for name in (name for name, analysis in analyses.items() if analysis.takes_history(study)):
        history = own[name].table.frame.select(pl.col(f"^{HISTORY_PREFIX}.*$").cast(pl.Float64))
        own[name] = own[name].with_variables("candidates", history)
    parsed = []
    for task in tasks:
        cohort = own[task.analysis.name]
        if task.outcome and draft.is_whole("outcome"):
            cohort = outcomes.add_outcome(cohort, task.outcome, faults)
        if task.subgroup:
            with faults.noting():
                cohort = cohort.with_values({"in_subgroup": satisfies(cohort.table, task.subgroup)})
        parsed.append((task, cohort))
    faults.raise_any()
    cohorts = [(task, _keep_eligible(cohort, task, study)) for task, cohort in parsed]
    subgroups.refuse_revealing_subgroups(cohorts)
    return Prepared(study, base, cohorts, origin=origin)


def _keep_eligible(cohort: Cohort, task: Task[Analysis], study: Study) -> Cohort:
    if not study.semi_synthetic:
        cohort = patients.compare(cohort, task.comparison)
    if task.control_for:
        cohort = outcomes.keep_for_control(cohort, task.control_for, Faults())
    if task.outcome:
        cohort = outcomes.keep_with_outcome(cohort, task.outcome)
    cohort = variables.drop_incomplete(cohort, [*study.variables, *task.analysis.variables()])
    for feature in task.analysis.features(study) if cohort.notes is not None else ():
        cohort = feature.keep_eligible(cohort)
    if task.subgroup:
        cohort = subgroups.keep_subgroup(cohort, task.subgroup)
    patients.require_both_arms(cohort)
    return cohort


def prepare(
    study: Study,
    tasks: Sequence[Task[Analysis]],
    workspace: Workspace,
    until: str = STAGES[-1],
    *,
    with_labels: bool = True,
) -> Prepared:
    """Do the stages before estimation, or those up to `until`. `with_labels` looks for answers to the questions."""
    prepared = before_labelling(study, tasks, workspace, until, with_labels=with_labels)
    will_label = prepared.measured and STAGES.index(until) >= STAGES.index("labelling")
    return labelled(prepared, workspace) if will_label else prepared


def before_labelling(
    study: Study,
    tasks: Sequence[Task[Analysis]],
    workspace: Workspace,
    until: str = STAGES[-1],
    *,
    with_labels: bool = True,
) -> Prepared:
    if with_labels:
        study = ingest.with_review_found(study, workspace.private)
    draft, features, stages = Draft(study), features_of(study, tasks), STAGES[: STAGES.index(until) + 1]
    with workspace.timing("ingest"):
        table, files = ingest.read_patients(study, draft.faults, workspace)
        table, origin, of_review = ingest.read_review(study, table, draft.faults, workspace.private)
        inputs = {"patients": _digests([*files, *of_review], workspace)}
        # Faults in the patients table or in a model's name should not wait for hours of notes to be read.
        prepared = enrol(draft, tasks, table, None, origin)
        models = {
            name: [feature.find_models(workspace, will_label="labelling" in stages) for feature in own]
            for name, own in features.items()
        }
        # A chart review stops at the cohort, and shows the notes even if no analysis reads them.
        if not (any(features.values()) or (study.notes and until == "cohort")):
            return replace(prepared, inputs=inputs)
        source = ingest.open_notes(study)
        inputs["notes"] = _digests(map(InputFile.of, source.files), workspace)
        corpus = ingest.store_notes(source, inputs["notes"], workspace)
    if "cohort" in stages:
        with workspace.timing("cohort"):
            prepared = enrol(draft, tasks, table, corpus.index(), origin)
    if "text" in stages:
        with workspace.timing("text"):
            require_english(prepared.english_rules(), partial(stored_text, corpus))
            measured = {
                name: [
                    feature.measure(prepared.base, corpus, pinned, workspace)
                    for feature, pinned in zip(own, models[name], strict=True)
                ]
                for name, own in features.items()
            }
            prepared = replace(prepared, measured=measured)
    return replace(prepared, inputs=inputs, corpus=corpus)


def _digests(files: Iterable[InputFile], workspace: Workspace) -> dict[InputFile, str]:
    digests = {file: workspace.digest(file) for file in files}
    refuse_outputs_as_inputs(workspace.private.parent, [file.location for file in digests])
    return digests


def labelled(prepared: Prepared, workspace: Workspace) -> Prepared:
    with workspace.timing("labelling"):
        needed = _patients_by_analysis(prepared)
        measured = {
            name: [one.label(needed[name], workspace) for one in own] for name, own in prepared.measured.items()
        }
    return replace(prepared, measured=measured)


def unscored(prepared: Prepared, workspace: Workspace) -> list[Prompts]:
    needed = _patients_by_analysis(prepared)
    measured = ((name, one) for name, own in prepared.measured.items() for one in own)
    return [prompts for name, one in measured for prompts in one.unscored(needed[name], workspace)]


def _patients_by_analysis(prepared: Prepared) -> dict[str, pl.Series]:
    analysed = list(prepared.analysed()) if prepared.measured else []
    return {
        name: pl.concat(cohort.patients["patient"] for task, cohort, *_ in analysed if task.analysis.name == name)
        for name in prepared.measured
    }


def estimate(study: Study, jobs: Iterable[Job], mapper: Mapper) -> Results:
    """The results of every job, with the remarks that need them all."""
    done = [
        (job.task, Results.combine([job.estimation.results(mapper), job.about]).labelled(**job.task.labels))
        for job in jobs
    ]
    tested = [(task, own) for task, own in done if not task.control_for]
    results, parts = Results.combine([own for _, own in tested]), []
    for task, own in tested:
        alongside = results.where(comparison=task.comparison.name, subgroup=task.labels["subgroup"])
        own = Results.combine([own, Results.of(diagnostics=task.analysis.remarks(study, alongside))])
        same = task.labels | {"outcome": None}
        controls = [its for other, its in done if other.control_for and other.labels | {"outcome": None} == same]
        if controls:
            from textpci_dist.estimation.negative_controls import tested_by

            own, controls = tested_by(own, controls)
        private = {task.stem: own.private["patients"]} if own.private else {}
        parts += [replace(own.labelled(**task.labels), private=private), *controls]
    return Results.combine(parts)
