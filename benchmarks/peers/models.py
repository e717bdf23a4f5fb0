"""Scoring and labelling against `generate`, and on a GPU against the bare engine."""

import os
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import reader
import torch
import transformers
from pairs import Contest, within
from scipy.special import softmax

from peers.reports import reports
from textpci_dist import score_notes
from textpci_dist.features.scoring import ScoringJob, like_passages, score_job
from textpci_dist.labelling.backends import load_scorer
from textpci_dist.labelling.models import find_model
from textpci_dist.labelling.passages import FirstWindow, JoinedPassages
from textpci_dist.labelling.precision import precision_of_this_cpu
from textpci_dist.labelling.prompts import Question
from textpci_dist.labelling.scorer import Scorer
from textpci_dist.labelling.scores import ScoreStore
from textpci_dist.store.location import Location
from textpci_dist.text.cleaning import clean

T5, DECODER = "google/flan-t5-base", "allenai/OLMo-2-0425-1B-Instruct"
QUESTION = Question("squamous cell carcinoma")
# Enough that 1% of the labels is one.
PROMPTS = 100
REPORTS_A_CONDITION = 4


def _passages(texts: pl.Series) -> list[str]:
    choose = JoinedPassages((QUESTION.condition,), 2, 20)
    return [passage for text in clean(texts) for passage in choose([text])]


class Generator:
    """One prompt at a time, until the answer ends. P(yes) is read from the first step."""

    def __init__(self) -> None:
        folder = find_model(T5).folder()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.network = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
        self.answers = self.tokenizer.convert_tokens_to_ids(["▁Yes", "▁yes", "▁No", "▁no"])

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        scores = []
        for text in texts:
            prompt = self.tokenizer(QUESTION.about(text), return_tensors="pt", verbose=False)
            reply = self.network.generate(**prompt, max_new_tokens=3, output_logits=True, return_dict_in_generate=True)
            scores.append(float(reply.logits[0][0, self.answers].softmax(0)[:2].sum()))
        return np.array(scores)


def _same_labels(ours: np.ndarray, peer: np.ndarray) -> str:
    within(np.mean((ours > 0.5) != (peer > 0.5)), 0.01, "labels")
    return within(np.abs(ours - peer).max(), 0.05, "scores")


def scoring() -> Iterator[Contest]:
    generate, texts = Generator(), list(dict.fromkeys(_passages(reports(300)["text"])))[:PROMPTS]
    generate(["warm"])
    for dtype in dict.fromkeys([precision_of_this_cpu(), "float32"]):
        score = partial(load_scorer(find_model(T5, dtype=dtype)).score, QUESTION)
        score(["warm"])
        yield Contest(f"{len(texts)} prompts, {dtype}", partial(score, texts), partial(generate, texts), _same_labels)


def labelling() -> Iterator[Contest]:
    """With the descriptions on which `reader.py` measures the AUC. So few reports could not rank two methods."""
    data = Path(os.environ["TEXTPCI_REFERENCE_DATA"])
    conditions = tomllib.loads((data.parent / "cases/conditions.toml").read_text())["condition"]
    texts = [reader.reports(one, data / "tcga", REPORTS_A_CONDITION, tuning=False)["text"] for one in conditions]

    def ours(keys: Sequence[str]) -> int:
        scores = (
            score_notes(own, condition=one["name"], **{key: one[key] for key in keys if key in one})["score"]
            for one, own in zip(conditions, texts, strict=True)
        )
        return sum(own.count() for own in scores)

    def peer() -> int:
        return len(generate([FirstWindow(470)([text])[0] for text in pl.concat(texts)]))

    def agreement(ours: int, peer: int) -> str:
        within(abs(ours - peer), 0, "the numbers of scores")
        return "a score for each"

    generate = Generator()
    score_notes([QUESTION.condition], condition=QUESTION.condition), generate(["warm"])
    yield Contest(f"{sum(map(len, texts))} reports", partial(ours, ["synonyms", "signs"]), peer, agreement)


def gpu() -> Iterator[Contest]:
    """Needs the vllm extra. Prefix caching is off, or a repeated run would be free."""
    if torch.cuda.is_available():
        from textpci_dist.labelling.vllm_scorer import VllmScorer

        scorer = VllmScorer(find_model(DECODER, "vllm", "bfloat16"), enable_prefix_caching=False)
        yield from against_the_bare_engine(scorer, (100_000, 10_000))


def against_the_bare_engine(scorer: Scorer, sizes: Sequence[int]) -> Iterator[Contest]:
    """Ours is what a labelling actor does: it tokenises, scores and stores one job at a time."""
    yes, no = scorer.encoder.yes, scorer.encoder.no

    def stage(texts: list[str]) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            store = ScoreStore(Location.of(folder))
            for passages in like_passages(pl.Series(texts)):
                score_job(scorer, ScoringJob({QUESTION: passages}, {QUESTION: store}))
            return store.lookup(texts).to_numpy()

    def bare(prompts: list[list[int]]) -> np.ndarray:
        chances = softmax(scorer.answer_logits(prompts, yes + no), axis=1)
        return chances[:, : len(yes)].sum(axis=1)

    passages = _passages(reports(1000)["text"])
    for n in sizes:
        texts = [f"{number}. {passages[number % len(passages)]}" for number in range(n)]
        prompts = scorer.encoder.encode(QUESTION, texts)
        yield Contest(f"{n:,} prompts", partial(stage, texts), partial(bare, prompts), _same_labels)
