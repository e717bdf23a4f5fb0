"""Scoring with transformers: encoder-decoder and decoder models, on a CPU or one GPU."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from textpci_dist.labelling.models import Model
from textpci_dist.labelling.networks import in_batches, like_batches, load_network
from textpci_dist.labelling.scorer import LanguageModel
from textpci_dist.labelling.t5_on_cpu import T5OnCpu

UNPADDED_TOKENS = 5120


class TransformersScorer(LanguageModel):
    def __init__(self, model: Model, gpus: int = 0) -> None:
        super().__init__(model)
        kind = AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else AutoModelForCausalLM
        self._network = load_network(kind, self, gpus)
        self._device = self._network.device
        is_plain_t5 = (self.config.model_type, model.dtype, self._device.type) == ("t5", "float32", "cpu")
        self._plain_t5 = T5OnCpu(self._network) if is_plain_t5 else None

    def answer_logits(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        def step(batch: list[int]) -> np.ndarray:
            own = [prompts[index] for index in batch]
            return self._plain_t5(own, answers) if self._plain_t5 else self._logits(own)[:, answers].cpu().numpy()

        lengths = list(map(len, prompts))
        batches = _even_batches(lengths) if self._plain_t5 else like_batches(lengths, self._device)
        return in_batches(step, batches, self._device)

    def answer_share(self, prompt: list[int], answers: list[int]) -> float:
        return float(self._logits([prompt]).softmax(1)[0, answers].sum())

    @torch.inference_mode()
    def _logits(self, prompts: list[list[int]]) -> torch.Tensor:
        def padded(rows: list[list[int]]) -> torch.Tensor:
            side = "right" if self.config.is_encoder_decoder else "left"
            tensors = [torch.tensor(row) for row in rows]
            return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side=side).to(self._device)

        tokens, mask = padded(prompts), padded([[1] * len(prompt) for prompt in prompts])
        if self.config.is_encoder_decoder:
            step = {"decoder_input_ids": torch.full_like(tokens[:, :1], self.config.decoder_start_token_id)}
        else:
            step = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0), "logits_to_keep": 1}
        logits = self._network(input_ids=tokens, attention_mask=mask, use_cache=False, **step).logits
        return logits[:, -1].float()


def _even_batches(lengths: list[int]) -> Iterator[list[int]]:
    """For prompts that need no padding: batches of equal work, in a number that two or four cores share evenly."""
    count = min(len(lengths), 4 * math.ceil(sum(lengths) / (4 * UNPADDED_TOKENS)))
    by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
    return (by_length[first::count] for first in range(count))
