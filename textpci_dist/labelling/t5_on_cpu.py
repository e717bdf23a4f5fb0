"""The first answer token of a T5 model, in float32 on one core, with no work that the answer does not need.

transformers pads each batch, projects the whole prompt to keys and values in every decoder layer, and computes
the logits of the whole vocabulary. A test holds this to the result of its `generate`.
"""

from typing import Any

import numpy as np
import torch
from torch.nn import functional


class T5OnCpu:
    def __init__(self, network: Any) -> None:
        self._network, self._config = network, network.config

    @torch.inference_mode()
    def __call__(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        state = self._decode(self._encode(prompts))
        if self._config.scale_decoder_outputs:
            state *= self._config.d_model**-0.5
        return (state @ self._network.lm_head.weight[answers].T).numpy()

    def _encode(self, prompts: list[list[int]]) -> tuple[torch.Tensor, ...]:
        """The prompts lie end to end, and only attention takes them one at a time."""
        encoder, lengths = self._network.encoder, [len(prompt) for prompt in prompts]
        state = encoder.embed_tokens(torch.tensor([token for prompt in prompts for token in prompt]))
        bias = encoder.block[0].layer[0].SelfAttention.compute_bias(max(lengths), max(lengths)).contiguous()
        for block in encoder.block:
            attention, normed = block.layer[0].SelfAttention, _normed(block.layer[0].layer_norm, state)
            q, k, v = (
                _product(normed, linear).view(1, len(state), self._config.num_heads, -1).transpose(1, 2)
                for linear in (attention.q, attention.k, attention.v)
            )
            for n, query, key, value in zip(lengths, *(part.split(lengths, 2) for part in (q, k, v)), strict=True):
                query.copy_(functional.scaled_dot_product_attention(query, key, value, bias[:, :, :n, :n], scale=1))
            state += _product(q.transpose(1, 2).view(len(state), -1), attention.o)
            state += _feed_forward(block.layer[1], state)
        return _normed(encoder.final_layer_norm, state).split(lengths)

    def _decode(self, encoded: tuple[torch.Tensor, ...]) -> torch.Tensor:
        decoder, heads = self._network.decoder, self._config.num_heads
        state = decoder.embed_tokens(torch.full((len(encoded),), self._config.decoder_start_token_id))
        for block in decoder.block:
            own, cross, feed_forward = block.layer
            # The first token can attend only to itself.
            state += _product(_product(_normed(own.layer_norm, state), own.SelfAttention.v), own.SelfAttention.o)

            # With one query, it is cheaper to take that back through the keys' weights than to compute the keys.
            attention = cross.EncDecAttention
            keys, values = (linear.weight.view(heads, -1, state.shape[1]) for linear in (attention.k, attention.v))
            queries = _product(_normed(cross.layer_norm, state), attention.q).view(len(state), heads, -1)
            sought = (queries.transpose(0, 1) @ keys).unbind(1)
            read = [(query @ prompt.T).softmax(1) @ prompt for query, prompt in zip(sought, encoded, strict=True)]
            state += _product((torch.stack(read, 1) @ values.mT).transpose(0, 1).flatten(1), attention.o)
            state += _feed_forward(feed_forward, state)
        return _normed(decoder.final_layer_norm, state)


def _product(x: torch.Tensor, linear: Any) -> torch.Tensor:
    # NumPy's BLAS, since torch's is tuned for Intel's processors alone.
    return torch.from_numpy(x.numpy() @ linear.weight.detach().numpy().T)


def _normed(norm: Any, x: torch.Tensor) -> torch.Tensor:
    mean_square = torch.linalg.vector_norm(x, dim=1, keepdim=True) ** 2 / x.shape[1]
    return (x * torch.rsqrt(mean_square + norm.variance_epsilon)).mul_(norm.weight)


def _feed_forward(layer: Any, state: torch.Tensor) -> torch.Tensor:
    dense, x = layer.DenseReluDense, _normed(layer.layer_norm, state)
    if hasattr(dense, "wi"):
        return _product(dense.act(_product(x, dense.wi)), dense.wo)
    return _product(dense.act(_product(x, dense.wi_0)).mul_(_product(x, dense.wi_1)), dense.wo)
