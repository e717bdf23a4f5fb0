"""One forward step of a network. It needs only torch, so that it can be checked on any GPU machine."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, Literal

import numpy as np
import torch

from textpci_dist.errors import RunError

# Tokens in a batch.
CPU_TOKENS, GPU_TOKENS = 512, 16_384
# The decoders on which `next_logits_sharing` is tested. One with a recurrent state could go wrong in silence.
SHARING_DECODERS = ("gemma2", "gemma3_text", "llama", "mistral", "olmo", "olmo2", "olmo3", "phi3", "qwen2", "qwen3")


def answering_in_float32(network: Any) -> Any:
    """A logit near 20 moves in steps of 0.125 in bfloat16, which would leave many patients with one score."""
    layers = [layer for layer in network.modules() if isinstance(layer, torch.nn.Linear)]
    if (head := network.get_output_embeddings() or layers[-1]).weight.dtype != torch.float32:
        for name, values in list(head.named_parameters()):
            # A copy, since the embeddings may share these weights.
            setattr(head, name, torch.nn.Parameter(values.float()))
        head.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    return network


def avoid_cudnn_attention() -> None:
    """cuDNN spends some 0.3 s planning for each new shape, and nearly every batch of ours has one."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def with_near_distances_only(network: Any) -> Any:
    """DeBERTa scores each token at 512 distances, and keeps the few that a short prompt has. This skips the rest."""

    def bias(attention: Any, query: Any, key: Any, distances: Any, embeddings: Any, scale: Any) -> torch.Tensor:
        # A copy, since other threads run the same layer on prompts of other lengths.
        span, near = attention.pos_ebd_size, copy.copy(attention)
        near.pos_ebd_size = reach = min(span, query.shape[-2])
        within_reach = embeddings[span - reach : span + reach]
        return type(attention).disentangled_attention_bias(near, query, key, distances, within_reach, scale)

    for layer in network.modules() if network.config.model_type == "deberta-v2" else ():
        if hasattr(layer, "pos_ebd_size"):
            layer.disentangled_attention_bias = partial(bias, layer)
    return network


@torch.inference_mode()
def next_logits(network: Any, prompts: list[list[int]]) -> torch.Tensor:
    """Those of the first token of each answer, from an encoder-decoder or a decoder."""
    config = network.config
    tokens, mask = _padded(prompts, "right" if config.is_encoder_decoder else "left", network.device)
    if config.is_encoder_decoder:
        step = {"decoder_input_ids": torch.full_like(tokens[:, :1], config.decoder_start_token_id)}
    else:
        step = {"position_ids": _positions(mask), "logits_to_keep": 1}
    return network(input_ids=tokens, attention_mask=mask, use_cache=False, **step).logits[:, -1].float()


@torch.inference_mode()
def class_logits(network: Any, inputs: Mapping[str, list[list[int]]]) -> torch.Tensor:
    """A classifier's, from its tokenizer's `input_ids` and any `token_type_ids`."""
    # Some classifiers find a prompt's last token by the padding that follows it.
    tokens, mask = _padded(inputs["input_ids"], "right", network.device)
    tokens[mask == 0] = network.config.pad_token_id or 0
    others = {name: _padded(rows, "right", network.device)[0] for name, rows in inputs.items() if name != "input_ids"}
    return network(**others | {"input_ids": tokens, "attention_mask": mask}).logits.float()


def tokens_to_read(family: list[list[int]]) -> int:
    return sum(map(len, family)) - (len(family) - 1) * shared_length(family)


def shared_length(prompts: list[list[int]]) -> int:
    """How many tokens begin all of these prompts, leaving each at least one of its own."""
    first, last, most = min(prompts), max(prompts), min(map(len, prompts)) - 1
    return next((place for place in range(most) if first[place] != last[place]), most)


@torch.inference_mode()
def next_logits_sharing(network: Any, families: list[list[list[int]]]) -> torch.Tensor:
    """As `next_logits` for a decoder, on each prompt of each family. What a family's prompts share is read once."""
    lengths, device = list(map(shared_length, families)), network.device
    tokens, mask = _padded([family[0][:n] for family, n in zip(families, lengths, strict=True)], "left", device)
    # The cache goes in and out by its place, since releases of transformers differ in its name.
    cache = network(tokens, mask, _positions(mask), use_cache=True, logits_to_keep=1)[1]
    parents = torch.tensor([place for place, family in enumerate(families) for _ in family], device=device)
    cache.reorder_cache(parents)

    # Padded on the right, since a gap in the middle would shift a sliding window.
    rests = [prompt[n:] for family, n in zip(families, lengths, strict=True) for prompt in family]
    tokens, own_mask = _padded(rests, "right", device)
    mask = torch.cat([mask[parents], own_mask], dim=1)
    ends, own_end = (own_mask.sum(1) - 1).unique(return_inverse=True)
    logits = network(tokens, mask, _positions(mask)[:, -tokens.shape[1] :], cache, logits_to_keep=ends).logits
    return logits[torch.arange(len(rests), device=device), own_end].float()


def _padded(rows: list[list[int]], side: Literal["left", "right"], device: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """The tokens, and the mask that marks the real ones."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    mask = mask[:, ::-1] if side == "left" else mask
    tokens = np.zeros(mask.shape, dtype=np.int64)
    tokens[mask] = list(chain.from_iterable(rows))
    return torch.from_numpy(tokens).to(device), torch.from_numpy(mask.astype(np.int64)).to(device)


def _positions(mask: torch.Tensor) -> torch.Tensor:
    return (mask.cumsum(1) - 1).clamp(min=0)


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
