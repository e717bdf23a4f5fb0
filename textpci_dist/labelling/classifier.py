"""Scoring with a zero-shot classifier: does the passage entail the statement?"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import logsumexp
from transformers import AutoModelForSequenceClassification

from textpci_dist.errors import InputError
from textpci_dist.labelling.forward import class_logits, like_batches, with_near_distances_only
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
        self._network = with_near_distances_only(load_network(AutoModelForSequenceClassification, self, gpus))

    def log_odds(self, asked: Mapping[Question, Sequence[str]]) -> dict[Question, np.ndarray]:
        pairs: dict[str, list[list[int]]] = defaultdict(list)
        for question, texts in asked.items():
            for name, rows in self._encoded(question, texts).items():
                pairs[name] += rows

        def step(batch: list[int]) -> np.ndarray:
            rows = {name: [values[index] for index in batch] for name, values in pairs.items()}
            return class_logits(self._network, rows).cpu().numpy()

        device = self._network.device
        logits = in_batches(step, like_batches(list(map(len, pairs["input_ids"])), device), device)
        log_odds = logits[:, self._entailment] - logsumexp(np.delete(logits, self._entailment, axis=1), axis=1)
        return dict(zip(asked, np.split(log_odds, np.cumsum(list(map(len, asked.values())))[:-1]), strict=True))

    def _encoded(self, question: Question, texts: Sequence[str]) -> Mapping[str, list[list[int]]]:
        if question.template not in (DEFAULT_PROMPT, SIGN_PROMPT):
            raise InputError("A classifier takes no `prompt`. Describe the condition in `signs` instead.")
        limit = token_limit(self.tokenizer, self.config)
        budget = min(limit, question.max_tokens or limit)
        if len(self.tokenizer("", question.statement)["input_ids"]) + _MIN_NOTE_TOKENS > budget:
            raise InputError(f"A sign leaves no room for a note in {budget} tokens. Shorten it, or raise `max_tokens`.")
        premises, hypotheses = as_plain_tokens(self.tokenizer, texts, budget), [question.statement] * len(texts)
        return self.tokenizer(premises, hypotheses, truncation="only_first", max_length=budget)
