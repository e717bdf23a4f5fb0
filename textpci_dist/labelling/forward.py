"""One forward step of a network. It needs only torch, so that it can be checked on any GPU machine."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from textpci_dist.errors import RunError

# Tokens in a batch.
CPU_TOKENS, GPU_TOKENS = 512, 16_384


def answering_in_float32(network: Any) -> Any:
    """A logit near 20 moves in steps of 0.125 in bfloat16, which would leave many patients with one score."""
    layers = [layer for layer in network.modules() if isinstance(layer, torch.nn.Linear)]
    if (head := network.get_output_embeddings() or layers[-1]).weight.dtype != torch.float32:
        for name, values in list(head.named_parameters()):
            # A copy, since the embeddings may share these weights.
            setattr(head, name, torch.nn.Parameter(values.float()))
        head.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    return network


@torch.inference_mode()
def next_logits(network: Any, prompts: list[list[int]]) -> torch.Tensor:
    """Those of the first token of each answer, from an encoder-decoder or a decoder."""
    config = network.config

    def padded(rows: list[list[int]]) -> torch.Tensor:
        tensors, side = [torch.tensor(row) for row in rows], "right" if config.is_encoder_decoder else "left"
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_side=side).to(network.device)

    tokens, mask = padded(prompts), padded([[1] * len(prompt) for prompt in prompts])
    if config.is_encoder_decoder:
        step = {"decoder_input_ids": torch.full_like(tokens[:, :1], config.decoder_start_token_id)}
    else:
        step = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0), "logits_to_keep": 1}
    return network(input_ids=tokens, attention_mask=mask, use_cache=False, **step).logits[:, -1].float()


def in_halves_if_need_be(step: Callable[[list[int]], np.ndarray], batch: list[int]) -> np.ndarray:
    # Tried again outside the handler, since the error holds on to the failed step's tensors.
    with suppress(torch.OutOfMemoryError):
        return step(batch)
    if len(batch) == 1:
        raise RunError("One prompt does not fit in the GPU's memory. Lower `max_tokens`, or use a smaller model.")
    halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
    return np.concatenate([in_halves_if_need_be(step, half) for half in halves])


def like_batches(lengths: list[int], device: Any) -> Iterator[list[int]]:
    """Prompts of like length together, so that little of the token budget goes on padding."""
    budget = CPU_TOKENS if device.type == "cpu" else GPU_TOKENS
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
