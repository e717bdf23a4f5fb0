"""The one interface to the back ends."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence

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
        distinct = list(dict.fromkeys(texts))
        if not distinct:
            return np.empty(0)
        scores = expit(self.log_odds(question, distinct))
        if np.isnan(scores).any():
            raise InputError(f"The model '{self.model.name}' gave scores that are not numbers in {self.model.dtype}.")
        by_text = dict(zip(distinct, scores, strict=True))
        return np.array([by_text[text] for text in texts])

    @abstractmethod
    def log_odds(self, question: Question, texts: Sequence[str]) -> np.ndarray: ...


class LanguageModel(Scorer):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.encoder = PromptEncoder(self.tokenizer, self.config)
        self._answered: set[Question] = set()

    def log_odds(self, question: Question, texts: Sequence[str]) -> np.ndarray:
        yes, no = self.encoder.yes, self.encoder.no
        if question not in self._answered:
            (prompt,) = self.encoder.encode(question, [_PROBE])
            if (share := self.answer_share(prompt, yes + no)) < MIN_ANSWER_SHARE:
                raise InputError(
                    f"The model '{self.model.name}' puts only {share:.1%} of its probability on Yes and No, so their "
                    "ratio would be noise. Use a model that follows instructions, and a `prompt` that asks for either."
                )
            self._answered.add(question)
        logits = self.answer_logits(self.encoder.encode(question, texts), yes + no)
        return logsumexp(logits[:, : len(yes)], axis=1) - logsumexp(logits[:, len(yes) :], axis=1)

    @abstractmethod
    def answer_logits(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        """The next-token logits of `answers`, a row for each prompt, up to a constant in each row."""

    @abstractmethod
    def answer_share(self, prompt: list[int], answers: list[int]) -> float:
        """The probability that the next token is one of the `answers`."""
