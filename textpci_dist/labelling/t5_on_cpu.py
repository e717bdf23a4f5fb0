"""The first answer token of a T5 model, on one core, with no work that the answer does not need.

transformers pads each batch, projects the whole prompt to keys and values in every decoder layer, and computes
the logits of the whole vocabulary. A test holds this to its result. The residual stream stays in float32, whatever
the precision of the weights.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

# Few enough to stay in the processor's cache between the steps of an activation.
_CACHED_VALUES = 1 << 17
_GELU_SLOPE = math.sqrt(8 / math.pi)


class T5OnCpu:
    def __init__(self, network: Any) -> None:
        self._network, self._config, self._dtype = network, network.config, network.shared.weight.dtype

    @torch.inference_mode()
    def __call__(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        state = self._decode(self._encode(prompts)).float()
        if self._config.scale_decoder_outputs:
            state *= self._config.d_model**-0.5
        return (state @ self._network.lm_head.weight[answers].T).numpy()

    def _encode(self, prompts: list[list[int]]) -> tuple[torch.Tensor, ...]:
        """The prompts lie end to end, and only attention takes them one at a time."""
        encoder, heads, lengths = self._network.encoder, self._config.num_heads, [len(prompt) for prompt in prompts]
        distinct, places = torch.tensor([token for prompt in prompts for token in prompt]).unique(return_inverse=True)
        embedded = encoder.embed_tokens(distinct)
        stream = _Stream(embedded[places], self._config)
        qkv = torch.empty(3, len(places), heads * self._config.d_kv, dtype=self._dtype)
        by_prompt = qkv.unflatten(2, (heads, -1)).transpose(1, 2).split(lengths, 2)
        bias = encoder.block[0].layer[0].SelfAttention.compute_bias(max(lengths), max(lengths))[0].float().contiguous()
        for depth, block in enumerate(encoder.block):
            attention = block.layer[0].SelfAttention
            # In the first layer a token has met no other, so each distinct one is projected once.
            normed = (stream if depth else _Stream(embedded, self._config)).normed(block.layer[0].layer_norm)
            for linear, out in zip((attention.q, attention.k, attention.v), qkv, strict=True):
                if depth:
                    _product(normed, linear, out)
                else:
                    torch.index_select(_product(normed, linear), 0, places, out=out)
            for n, (query, key, value) in zip(lengths, by_prompt, strict=True):
                query.copy_(_attention(query, key, value, bias[:, :n, :n]))
            stream.add(qkv[0], attention.o)
            stream.feed_forward(block.layer[1])
        return stream.normed(encoder.final_layer_norm).split(lengths)

    def _decode(self, encoded: tuple[torch.Tensor, ...]) -> torch.Tensor:
        decoder, heads = self._network.decoder, self._config.num_heads
        start = torch.full((len(encoded),), self._config.decoder_start_token_id)
        stream = _Stream(decoder.embed_tokens(start), self._config)
        for block in decoder.block:
            own, cross, feed_forward = block.layer
            # The first token can attend only to itself.
            stream.add(_product(stream.normed(own.layer_norm), own.SelfAttention.v), own.SelfAttention.o)

            # With one query, it is cheaper to take that back through the keys' weights than to compute the keys.
            attention = cross.EncDecAttention
            keys, values = (linear.weight.unflatten(0, (heads, -1)) for linear in (attention.k, attention.v))
            queries = _product(stream.normed(cross.layer_norm), attention.q).unflatten(1, (heads, -1))
            sought = (queries.transpose(0, 1) @ keys).unbind(1)
            read = [(query @ prompt.T).softmax(1) @ prompt for query, prompt in zip(sought, encoded, strict=True)]
            stream.add((torch.stack(read, 1) @ values.mT).transpose(0, 1).flatten(1), attention.o)
            stream.feed_forward(feed_forward)
        return stream.normed(decoder.final_layer_norm)


class _Stream:
    """The residual stream of some tokens. Its work space is reused, since fresh memory costs a fault a page."""

    def __init__(self, state: torch.Tensor, config: Any) -> None:
        self._state, self._narrow = state.float(), torch.empty_like(state)
        self._wide = state.new_empty(2, len(state), config.d_ff)
        self._is_gated_gelu = config.is_gated_act and config.dense_act_fn == "gelu_new"

    def normed(self, norm: Any) -> torch.Tensor:
        """Valid until the stream is next used."""
        mean_square = torch.linalg.vector_norm(self._state, dim=1, keepdim=True) ** 2 / self._state.shape[1]
        scale, weight = torch.rsqrt(mean_square + norm.variance_epsilon), norm.weight.float()
        for rows, own_scale, out in _in_cached_rows(self._state, scale, self._narrow):
            out.copy_((rows * own_scale).mul_(weight))
        return self._narrow

    def add(self, x: torch.Tensor, linear: Any) -> None:
        for rows, change in _in_cached_rows(self._state, _product(x, linear, self._narrow)):
            rows += change

    def feed_forward(self, layer: Any) -> None:
        dense, normed, (gate, hidden) = layer.DenseReluDense, self.normed(layer.layer_norm), self._wide
        if hasattr(dense, "wi"):
            return self.add(dense.act(_product(normed, dense.wi, hidden)), dense.wo)
        _product(normed, dense.wi_0, gate)
        _product(normed, dense.wi_1, hidden)
        for x, rows in _in_cached_rows(gate, hidden):
            rows *= (_gelu if self._is_gated_gelu else dense.act)(x.float()).to(rows.dtype)
        return self.add(hidden, dense.wo)


def _in_cached_rows(*matrices: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    rows = max(1, _CACHED_VALUES // matrices[0].shape[1])
    return zip(*(matrix.split(rows) for matrix in matrices), strict=True)


def _attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    weights = _matmul(query, key.mT).float().add_(bias).softmax(2)
    return _matmul(weights.to(value.dtype), value)


def _gelu(x: torch.Tensor) -> torch.Tensor:
    """The tanh form, by way of the sigmoid, which is faster."""
    return torch.addcmul(torch.tensor(_GELU_SLOPE), x, x, value=0.044715 * _GELU_SLOPE).mul_(x).sigmoid_().mul_(x)


def _product(x: torch.Tensor, linear: Any, out: torch.Tensor | None = None) -> torch.Tensor:
    return _matmul(x, linear.weight.detach().T, out)


def _matmul(left: torch.Tensor, right: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    if left.dtype == torch.bfloat16:
        return torch.matmul(left, right, out=out)
    # NumPy's BLAS, since torch's is tuned for Intel's processors alone.
    return torch.from_numpy(np.matmul(left.numpy(), right.numpy(), out=None if out is None else out.numpy()))
