"""`textpci check`: a study's faults, cohort and cost. It starts no Ray and loads no model."""

import os
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import polars as pl

from textpci_dist import ingest, pipeline
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.features.english import require_english
from textpci_dist.features.feature import Cost
from textpci_dist.results import Results
from textpci_dist.review.attach import levels_of
from textpci_dist.sources.note_index import digests, note_index, with_text
from textpci_dist.store.location import Location
from textpci_dist.study.draft import read_draft
from textpci_dist.study.loading import StudyFile
from textpci_dist.study.plan import plan

SAMPLE_CHARACTERS = 30_000_000


@dataclass(frozen=True)
class Checked:
    """Each task's flow and the size of its `arms`; and for each stream, its patients and its cost.

    For a database, `events` has the names and routes that each event matched, and whether they count. For a chart
    review, `levels` has the answers that each label holds.
    """

    attrition: pl.DataFrame
    arms: pl.DataFrame
    streams: pl.DataFrame
    events: pl.DataFrame
    levels: dict[str, list[str]] = field(default_factory=dict)


def check(study: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> Checked:
    """Raise all of a study file's faults in one `InputError`, or return its cohorts and what its models would read.

    With `out`, a chart review's files in that output folder are read too.

    >>> from pathlib import Path
    >>> from textpci_dist import InputError
    >>> _ = Path("study.toml").write_text("sead = 1")
    >>> try:
    ...     check("study.toml")
    ... except InputError as error:
    ...     print(error.faults[3])
    unknown key `sead`. Did you mean 'seed'?
    """
    file = StudyFile.read(study)
    draft = read_draft(file.settings, file.folder, file.name)
    settings, faults, table, index = draft.study, draft.faults, None, None
    origin, private = None, Location.of(out) / "private" if out else None
    if draft.is_whole("source"):
        with faults.noting():
            draft = replace(draft, study=(settings := ingest.with_review_found(settings, private)))
            table, _ = ingest.read_patients(settings, faults)
            table, origin, _ = ingest.read_review(settings, table, faults, private)
        if settings.notes and settings.reads_notes:
            with faults.noting():
                index = note_index(ingest.open_notes(settings, faults).batches())
    for feature in chain.from_iterable(pipeline.features_of(settings, tasks := plan(settings)).values()):
        feature.check_models(faults)
    if table:
        with faults.noting():
            prepared = pipeline.enrol(draft, tasks, table, index, origin)
            require_english(prepared.english_rules(), partial(_with_text, prepared))
            return _describe(prepared)
    raise faults.error(file.name)


def _describe(prepared: pipeline.Prepared) -> Checked:
    flows = Results.combine(
        [
            Results.of(attrition=cohort.attrition, arms=_arms(cohort)).labelled(**task.labels)
            for task, cohort in prepared.cohorts
        ]
    )
    costs: list[Cost] = []
    for name, features in pipeline.features_of(prepared.study, prepared.tasks).items():
        ids = pl.concat(cohort.patients["patient"] for task, cohort in prepared.cohorts if task.analysis.name == name)
        costs += [
            cost for feature in features for cost in feature.costs(prepared.base, ids, partial(_sampled, prepared))
        ]
    return Checked(
        flows.attrition,
        flows.tables["arms"],
        pl.DataFrame(costs, Cost._fields, orient="row"),
        prepared.base.table.matches,
        levels_of(prepared.base),
    )


def _sampled(prepared: pipeline.Prepared, index: pl.DataFrame) -> pl.DataFrame:
    """These notes with their text: all of them, or those of as many patients as can be read in a few seconds."""
    sizes = index.group_by("patient").agg(pl.col("length").cast(pl.Int64).sum())
    sizes = sizes.sort(digests(sizes["patient"])).filter(
        pl.col("length").cum_sum() - pl.col("length") < SAMPLE_CHARACTERS
    )
    return _with_text(prepared, index.join(sizes, on="patient", how="semi"))


def _with_text(prepared: pipeline.Prepared, index: pl.DataFrame) -> pl.DataFrame:
    wanted = (index["parts"].explode() if "parts" in index else index["note"]).implode()
    batches = ingest.open_notes(prepared.study).batches()
    return with_text(
        index, pl.concat(batch.select("note", "text").filter(pl.col("note").is_in(wanted)) for batch in batches)
    )


def _arms(cohort: Cohort) -> pl.DataFrame:
    """Empty where the treatment is yet to be simulated."""
    treated = cohort.stayed.patients.get_column("treated", default=pl.Series(dtype=pl.Boolean))
    return pl.DataFrame({"treated": treated.sum(), "control": (~treated).sum()}).head(len(treated))
