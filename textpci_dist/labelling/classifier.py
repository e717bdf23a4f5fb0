"""Scoring with a zero-shot classifier: does the passage entail the statement?"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import logsumexp
from transformers import AutoModelForSequenceClassification

from textpci_dist.errors import InputError
from textpci_dist.labelling.forward import class_logits, like_batches
from textpci_dist.labelling.models import Model
from textpci_dist.labelling.networks import in_batches, load_network
from textpci_dist.labelling.prompts import SIGN_PROMPT, Question, as_plain_tokens, token_limit
from textpci_dist.labelling.scorer import Scorer
from textpci_dist.study.reading import DEFAULT_PROMPT

_MIN_NOTE_TOKENS = 8


class Classifier(Scorer):
    def __init__(self, model: Model, gpus: int = 0) -> None:
        super().__init__(model)
        labels = {name.lower(): int(place) for place, name in self.config.id2label.items()}
        if "entailment" not in labels:
            raise ValueError("it is a classifier, but none of its labels is 'entailment'")
        self._entailment = labels["entailment"]
        self._network = load_network(AutoModelForSequenceClassification, self, gpus)

    def log_odds(self, asked: Mapping[Question, Sequence[str]]) -> dict[Question, np.ndarray]:
        return {question: self._log_odds_of(question, texts) for question, texts in asked.items()}

    def _log_odds_of(self, question: Question, texts: Sequence[str]) -> np.ndarray:
        if question.template not in (DEFAULT_PROMPT, SIGN_PROMPT):
            raise InputError("A classifier takes no `prompt`. Describe the condition in `signs` instead.")
        limit, device = token_limit(self.tokenizer, self.config), self._network.device
        budget = min(limit, question.max_tokens or limit)
        if len(self.tokenizer("", question.statement)["input_ids"]) + _MIN_NOTE_TOKENS > budget:
            raise InputError(f"A sign leaves no room for a note in {budget} tokens. Shorten it, or raise `max_tokens`.")
        premises, hypotheses = as_plain_tokens(self.tokenizer, texts, budget), [question.statement] * len(texts)
        pairs = self.tokenizer(premises, hypotheses, truncation="only_first", max_length=budget)

        def step(batch: list[int]) -> np.ndarray:
            rows = {name: [values[index] for index in batch] for name, values in pairs.items()}
            return class_logits(self._network, rows).cpu().numpy()

        logits = in_batches(step, like_batches(list(map(len, pairs["input_ids"])), device), device)
        return logits[:, self._entailment] - logsumexp(np.delete(logits, self._entailment, axis=1), axis=1)
