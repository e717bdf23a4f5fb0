"""Scoring with transformers: encoder-decoder and decoder models, on a CPU or one GPU."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from textpci_dist.labelling.forward import (
    SHARING_DECODERS,
    like_batches,
    next_logits,
    next_logits_sharing,
    shared_length,
    tokens_to_read,
)
from textpci_dist.labelling.models import Model
from textpci_dist.labelling.networks import in_batches, load_network
from textpci_dist.labelling.scorer import LanguageModel
from textpci_dist.labelling.t5_on_cpu import T5OnCpu

UNPADDED_TOKENS = 5120


class TransformersScorer(LanguageModel):
    def __init__(self, model: Model, gpus: int = 0) -> None:
        super().__init__(model)
        kind = AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else AutoModelForCausalLM
        self._network = load_network(kind, self, gpus)
        self._device = self._network.device
        is_plain_t5 = (self.config.model_type, self._device.type) == ("t5", "cpu")
        self._plain_t5 = T5OnCpu(self._network) if is_plain_t5 else None

    def answer_logits(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        def step(batch: list[int]) -> np.ndarray:
            own = [prompts[index] for index in batch]
            if self._plain_t5:
                return self._plain_t5(own, answers)
            return next_logits(self._network, own)[:, answers].cpu().numpy()

        lengths = list(map(len, prompts))
        batches = _even_batches(lengths) if self._plain_t5 else like_batches(lengths, self._device)
        return in_batches(step, batches, self._device)

    def family_logits(self, families: list[list[list[int]]], answers: list[int]) -> np.ndarray:
        can_share = self.config.model_type in SHARING_DECODERS and all(map(shared_length, families))
        if not can_share or max(map(len, families)) == 1:
            return super().family_logits(families, answers)
        places = np.split(np.arange(sum(map(len, families))), np.cumsum(list(map(len, families))))

        def step(batch: list[int]) -> np.ndarray:
            return next_logits_sharing(self._network, [families[index] for index in batch])[:, answers].cpu().numpy()

        batches = list(like_batches(list(map(tokens_to_read, families)), self._device))
        return in_batches(step, batches, self._device, np.concatenate([places[index] for index in chain(*batches)]))

    def answer_share(self, prompt: list[int], answers: list[int]) -> float:
        return float(next_logits(self._network, [prompt]).softmax(1)[0, answers].sum())


def _even_batches(lengths: list[int]) -> Iterator[list[int]]:
    """For prompts that need no padding: batches of equal work, in a number that two or four cores share evenly."""
    count = min(len(lengths), 4 * math.ceil(sum(lengths) / (4 * UNPADDED_TOKENS)))
    by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
    return (by_length[first::count] for first in range(count))
