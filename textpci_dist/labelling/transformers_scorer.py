"""Scoring with transformers: encoder-decoder and decoder models, on a CPU or one GPU."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
import transformers
from threadpoolctl import threadpool_limits

from textpci_dist.labelling.models import Model
from textpci_dist.labelling.scorer import Scorer
from textpci_dist.labelling.t5_on_cpu import T5OnCpu

# Tokens in a batch.
CPU_TOKENS, GPU_TOKENS, UNPADDED_TOKENS = 512, 16_384, 5120


class TransformersScorer(Scorer):
    def __init__(self, model: Model, gpus: int = 0) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        super().__init__(model)
        kind = (
            transformers.AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else transformers.AutoModelForCausalLM
        )
        network, loading = kind.from_pretrained(
            self.folder,
            config=self.config,
            dtype=getattr(torch, model.dtype),
            trust_remote_code=False,
            output_loading_info=True,
        )
        if loading["missing_keys"]:
            # transformers would fill them with random numbers and carry on.
            raise ValueError(f"its files lack weights, such as {min(loading['missing_keys'])}")
        self._device = "cuda" if gpus else "cpu"
        self._network = network.to(self._device).eval()
        is_plain_t5 = (self.config.model_type, model.dtype, self._device) == ("t5", "float32", "cpu")
        self._step = T5OnCpu(self._network) if is_plain_t5 else self._padded_step
        self._batches = _even_batches if is_plain_t5 else partial(_like_batches, GPU_TOKENS if gpus else CPU_TOKENS)

    def answer_logits(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        logits = np.empty((len(prompts), len(answers)))

        def fill(batch: list[int]) -> None:
            logits[batch] = self._step([prompts[i] for i in batch], answers)

        # One core a batch. A product shared among cores is rounded differently for each number of them.
        cores = torch.get_num_threads()
        threads = ThreadPoolExecutor(cores if self._device == "cpu" else 1, "", torch.set_num_threads, (1,))
        try:
            with threadpool_limits(1, "blas"), threads:
                list(threads.map(fill, self._batches([len(prompt) for prompt in prompts])))
        finally:
            torch.set_num_threads(cores)
        return logits

    @torch.inference_mode()
    def _padded_step(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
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
        return logits[:, -1, answers].float().cpu().numpy()


def _even_batches(lengths: list[int]) -> Iterator[list[int]]:
    """For prompts that need no padding: batches of equal work, in a number that two or four cores share evenly."""
    count = min(len(lengths), 4 * math.ceil(sum(lengths) / (4 * UNPADDED_TOKENS)))
    by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
    return (by_length[first::count] for first in range(count))


def _like_batches(budget: int, lengths: list[int]) -> Iterator[list[int]]:
    """Prompts of like length together, so that little of the token budget goes on padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
