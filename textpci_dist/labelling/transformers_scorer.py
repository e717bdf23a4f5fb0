"""Scoring with transformers: encoder-decoder and decoder models, on a CPU or one GPU."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
import transformers

from textpci_dist.labelling.models import Model
from textpci_dist.labelling.scorer import Scorer

CPU_BATCH_TOKENS = 512
GPU_BATCH_TOKENS = 16_384


class TransformersScorer(Scorer):
    def __init__(self, model: Model, gpus: int = 0) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        super().__init__(model)
        kind = (
            transformers.AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else transformers.AutoModelForCausalLM
        )
        if getattr(self.config, "dense_act_fn", None) == "gelu_new":
            # The same function in one pass over memory, where Flan-T5's own takes eight.
            self.config.dense_act_fn = "gelu_pytorch_tanh"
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
        self._batch_tokens = GPU_BATCH_TOKENS if gpus else CPU_BATCH_TOKENS
        self._network = network.to(self._device).eval()

    def answer_logits(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        logits = np.empty((len(prompts), len(answers)))

        @torch.inference_mode()
        def fill(batch: list[int]) -> None:
            logits[batch] = self._next_token([prompts[i] for i in batch])[:, answers].float().cpu().numpy()

        # One core a batch. A product shared among cores is rounded differently for each number of them.
        cores = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with ThreadPoolExecutor(cores if self._device == "cpu" else 1, "", torch.set_num_threads, (1,)) as threads:
                list(threads.map(fill, _batches([len(prompt) for prompt in prompts], self._batch_tokens)))
        finally:
            torch.set_num_threads(cores)
        return logits

    def _next_token(self, prompts: list[list[int]]) -> torch.Tensor:
        def padded(rows: list[list[int]]) -> torch.Tensor:
            side = "right" if self.config.is_encoder_decoder else "left"
            tensors = [torch.tensor(row) for row in rows]
            return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side=side).to(self._device)

        tokens, mask = padded(prompts), padded([[1] * len(prompt) for prompt in prompts])
        if self.config.is_encoder_decoder:
            step = {"decoder_input_ids": torch.full_like(tokens[:, :1], self.config.decoder_start_token_id)}
        else:
            step = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0), "logits_to_keep": 1}
        return self._network(input_ids=tokens, attention_mask=mask, use_cache=False, **step).logits[:, -1]


def _batches(lengths: list[int], budget: int) -> Iterator[list[int]]:
    """Prompts of like length together, so that little of the token budget goes on padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
