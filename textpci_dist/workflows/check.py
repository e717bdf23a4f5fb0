"""`textpci check`: a study's faults, cohort and cost. It starts no Ray and loads no model."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.streams import name_streams
from textpci_dist.errors import Faults
from textpci_dist.results import Results
from textpci_dist.study.draft import read_draft
from textpci_dist.study.loading import read_toml
from textpci_dist.study.section import UNDECIDED
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table
from textpci_dist.workflows import cohorts, faults

# Typical of clinical text in the tokenizers of Flan-T5 and OLMo.
TOKENS_A_WORD = 2


@dataclass(frozen=True)
class Checked:
    """Each cohort's flow and the size of its `arms`; and for each stream, its patients and its cost."""

    attrition: pl.DataFrame
    arms: pl.DataFrame
    streams: pl.DataFrame


def check(study: str | os.PathLike[str]) -> Checked:
    """Raise all of a study's faults in one `InputError`, or return its cohorts and what its models would read."""
    file = Path(study)
    draft = read_draft(read_toml(file), file.absolute().parent)
    if (settings := draft.study) and draft.is_whole("source"):
        table, index = faults.read_inputs(settings, found := Faults())
        faults.probe_models(settings, found)
        if table and not draft.faults.messages and not found.messages:
            with found.noting():
                return _describe(settings, table, index)
        faults.probe_cells(draft, table, index, found)
        # No file is expected to hold what is still undecided.
        draft.faults.add(*(fault for fault in found.messages if UNDECIDED not in fault or not draft.lost))
    raise draft.faults.error(str(file))


def _describe(study: Study, table: Table, index: pl.DataFrame | None) -> Checked:
    base = cohorts.base_cohort(study, table, index)
    for_proximal, for_discovery = cohorts.analysis_cohorts(study, base)
    flows = Results.combine(
        [
            Results.of(analysis, attrition=cohort.attrition, arms=_arms(cohort)).labelled(comparison=comparison)
            for analysis, by_comparison in (("proximal", for_proximal), ("confounders", for_discovery))
            for comparison, cohort in by_comparison.items()
        ]
    )
    return Checked(flows.attrition, flows.tables["arms"], _streams(study, base, list(for_proximal.values())))


def _arms(cohort: Cohort) -> pl.DataFrame:
    """Empty where the treatment is yet to be simulated."""
    treated = cohort.patients.get_column("treated", default=pl.Series(dtype=pl.Boolean))
    return pl.DataFrame({"treated": treated.sum(), "control": (~treated).sum()}).head(len(treated))


def _streams(study: Study, base: Cohort, analysed: list[Cohort]) -> pl.DataFrame:
    """The prompts are an upper bound, since equal ones are scored once. The tokens are an estimate."""
    settings, rows = study.proximal, []
    if settings and study.text_proxies:
        notes = name_streams(base, study.text_proxies).note_index
        prompts = pl.concat(cohort.patients["patient"] for cohort in analysed).n_unique() * len(settings.conditions)
        passage = (
            settings.passage_count * settings.passage_words if settings.passages == "best" else settings.window_words
        )
        tokens = TOKENS_A_WORD * (passage + len(settings.prompt.split()))
        for name, proxy in study.text_proxies.items():
            covered = notes.filter(stream=name)["patient"].n_unique()
            rows.append((name, proxy.model, covered, prompts, prompts * min(tokens, settings.max_tokens or tokens)))
    return pl.DataFrame(rows, ["stream", "model", "patients", "prompts", "tokens"], orient="row")
