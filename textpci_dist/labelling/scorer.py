"""The one interface to the back ends."""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit, logsumexp

from textpci_dist.errors import InputError
from textpci_dist.labelling.models import Model
from textpci_dist.labelling.prompts import PromptEncoder, Question

MIN_ANSWER_SHARE = 0.1
_PROBE = "The patient was seen in clinic today and is feeling well."


class Scorer(ABC):
    def __init__(self, model: Model) -> None:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from transformers import AutoConfig, AutoTokenizer

        self.model = model
        self.folder = model.folder()
        self.config = AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
        self.tokenizer = AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)

    def score(self, question: Question, texts: Sequence[str]) -> np.ndarray:
        """P(yes) against P(no) for each text, from one forward step. Equal texts are scored once."""
        return self.score_together({question: texts})[question]

    def score_together(self, asked: Mapping[Question, Sequence[str]]) -> dict[Question, np.ndarray]:
        """As `score`. A decoder reads a text once for all the questions about it."""
        distinct = {question: list(dict.fromkeys(texts)) for question, texts in asked.items() if len(texts)}
        scores = dict.fromkeys(asked, np.empty(0))
        for question, log_odds in self.log_odds(distinct).items() if distinct else ():
            if np.isnan(log_odds).any():
                raise InputError(
                    f"The model '{self.model.name}' gave scores that are not numbers in {self.model.dtype}."
                )
            by_text = dict(zip(distinct[question], expit(log_odds), strict=True))
            scores[question] = np.array([by_text[text] for text in asked[question]])
        return scores

    @abstractmethod
    def log_odds(self, asked: Mapping[Question, Sequence[str]]) -> dict[Question, np.ndarray]: ...


class LanguageModel(Scorer):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.encoder = PromptEncoder(self.tokenizer, self.config)
        self._answered: set[Question] = set()

    def log_odds(self, asked: Mapping[Question, Sequence[str]]) -> dict[Question, np.ndarray]:
        by_text: dict[str, dict[Question, list[int]]] = defaultdict(dict)
        for question, texts in asked.items():
            self._require_an_answer(question)
            for text, prompt in zip(texts, self.encoder.encode(question, texts), strict=True):
                by_text[text][question] = prompt
        yes, no = self.encoder.yes, self.encoder.no
        logits = self.family_logits([list(own.values()) for own in by_text.values()], yes + no)
        values = iter(logsumexp(logits[:, : len(yes)], axis=1) - logsumexp(logits[:, len(yes) :], axis=1))
        found = {(text, question): next(values) for text, own in by_text.items() for question in own}
        return {question: np.array([found[text, question] for text in texts]) for question, texts in asked.items()}

    def _require_an_answer(self, question: Question) -> None:
        if question not in self._answered:
            (prompt,) = self.encoder.encode(question, [_PROBE])
            if (share := self.answer_share(prompt, self.encoder.yes + self.encoder.no)) < MIN_ANSWER_SHARE:
                raise InputError(
                    f"The model '{self.model.name}' puts only {share:.1%} of its probability on Yes and No, so their "
                    "ratio would be noise. Use a model that follows instructions, and a `prompt` that asks for either."
                )
            self._answered.add(question)

    def family_logits(self, families: list[list[list[int]]], answers: list[int]) -> np.ndarray:
        """The `answer_logits` of each prompt of each family, which is about one text.

        Side by side, they let vLLM find their common start in its cache.
        """
        return self.answer_logits([prompt for family in families for prompt in family], answers)

    @abstractmethod
    def answer_logits(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        """The next-token logits of `answers`, a row for each prompt, up to a constant in each row."""

    @abstractmethod
    def answer_share(self, prompt: list[int], answers: list[int]) -> float:
        """The probability that the next token is one of the `answers`."""
