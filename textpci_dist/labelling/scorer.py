"""The one interface to the back ends."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logsumexp

from textpci_dist.errors import InputError
from textpci_dist.labelling.models import Model
from textpci_dist.labelling.prompts import PromptEncoder, Question


class Scorer(ABC):
    def __init__(self, model: Model) -> None:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from transformers import AutoConfig, AutoTokenizer

        self.model = model
        self.folder = model.folder()
        self.config = AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)
        self.encoder = PromptEncoder(tokenizer, self.config)

    def score(self, question: Question, texts: Sequence[str]) -> np.ndarray:
        """P(yes) against P(no) for each text, from one forward step. Equal texts are scored once."""
        distinct = list(dict.fromkeys(texts))
        if not distinct:
            return np.empty(0)
        yes, no = self.encoder.yes, self.encoder.no
        logits = self.answer_logits(self.encoder.encode(question, distinct), yes + no)
        scores = expit(logsumexp(logits[:, : len(yes)], axis=1) - logsumexp(logits[:, len(yes) :], axis=1))
        if np.isnan(scores).any():
            raise InputError(f"The model '{self.model.name}' gave scores that are not numbers in {self.model.dtype}.")
        by_text = dict(zip(distinct, scores, strict=True))
        return np.array([by_text[text] for text in texts])

    @abstractmethod
    def answer_logits(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        """The next-token logits of `answers`, a row for each prompt, up to a constant in each row."""
