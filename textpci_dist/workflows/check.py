"""`textpci check`: a study's faults, cohort and cost. It starts no Ray and loads no model."""

import os
from dataclasses import dataclass
from itertools import chain

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.streams import name_streams
from textpci_dist.results import Results
from textpci_dist.schemas import NOTE
from textpci_dist.study.loading import load_study
from textpci_dist.study.study import Study
from textpci_dist.workflows import cohorts

# Typical of clinical text in the tokenizers of Flan-T5 and OLMo.
TOKENS_A_WORD = 1.8


@dataclass(frozen=True)
class Checked:
    attrition: pl.DataFrame
    streams: pl.DataFrame


def check(study: str | os.PathLike[str]) -> Checked:
    """Raise the study's faults, or return each cohort's flow and what each model would have to read."""
    settings = load_study(study)
    table, _ = cohorts.patients_table(settings)
    index = None
    if settings.reads_notes:
        index = pl.concat(
            batch.drop("text") for batch in chain([NOTE.to_frame()], cohorts.note_files(settings).batches())
        )
    base = cohorts.base_cohort(settings, table, index)
    for_proximal, for_discovery = cohorts.analysis_cohorts(settings, base)
    flows = [
        Results.of(analysis, attrition=cohort.attrition).labelled(comparison=comparison)
        for analysis, by_comparison in (("proximal", for_proximal), ("confounders", for_discovery))
        for comparison, cohort in by_comparison.items()
    ]
    return Checked(Results.combine(flows).attrition, _streams(settings, base, list(for_proximal.values())))


def _streams(study: Study, base: Cohort, analysed: list[Cohort]) -> pl.DataFrame:
    """The patients that each stream covers; and upper bounds, as equal prompts are scored once, on its cost."""
    settings, rows = study.proximal, []
    if settings and study.text_proxies:
        notes = name_streams(base, study.text_proxies).note_index
        prompts = pl.concat(cohort.patients["patient"] for cohort in analysed).n_unique() * len(settings.conditions)
        passage = (
            settings.passage_count * settings.passage_words if settings.passages == "best" else settings.window_words
        )
        tokens = round(TOKENS_A_WORD * (passage + len(settings.prompt.split())))
        for name, proxy in study.text_proxies.items():
            covered = notes.filter(stream=name)["patient"].n_unique()
            rows.append((name, proxy.model, covered, prompts, prompts * min(tokens, settings.max_tokens or tokens)))
    return pl.DataFrame(rows, ["stream", "model", "patients", "prompts", "tokens"], orient="row")
