"""Check and time the forward step on a GPU, with random weights of real models' shapes.

PYTHONPATH=. python benchmarks/gpu_check.py [--device cuda] [--prompts 2000]

It needs only torch and transformers, and no network. Batches in bfloat16 are held to single prompts in float32.
"""

import argparse
import copy
import time
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

from textpci_dist.labelling.forward import answering_in_float32, in_halves_if_need_be, like_batches, next_logits

FLAN_T5_BASE = {"d_model": 768, "d_ff": 2048, "num_layers": 12, "num_heads": 12, "feed_forward_proj": "gated-gelu"}
OLMO_2_1B = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, "num_attention_heads": 16}
SHAPES = {
    "flan-t5-base": (
        transformers.AutoModelForSeq2SeqLM,
        transformers.T5Config(**FLAN_T5_BASE, decoder_start_token_id=0),
    ),
    "olmo-2-1b": (transformers.AutoModelForCausalLM, transformers.Olmo2Config(**OLMO_2_1B, vocab_size=100_352)),
}
# Any two tokens stand for Yes and No.
ANSWERS, COMPARED, LARGEST_DIFFERENCE = [100, 200], 32, 0.05


def scores(network: Any, prompts: list[list[int]], batch: list[int]) -> np.ndarray:
    return next_logits(network, [prompts[place] for place in batch])[:, ANSWERS].softmax(1)[:, 0].cpu().numpy()


def check(shape: str, device: str, count: int) -> None:
    torch.manual_seed(0)
    (kind, config), rng = SHAPES[shape], np.random.default_rng(0)
    exact = kind.from_config(config).to(device).eval()
    fast = kind.from_config(copy.deepcopy(config), dtype=torch.bfloat16).to(device).eval()
    fast.load_state_dict(exact.state_dict())
    prompts = [rng.integers(3, 30_000, length).tolist() for length in rng.integers(40, 160, count)]
    step, batched = partial(scores, answering_in_float32(fast), prompts), np.empty(count)
    step([0])
    start = time.perf_counter()
    for batch in like_batches(list(map(len, prompts)), fast.device):
        batched[batch] = in_halves_if_need_be(step, batch)
    rate = count / (time.perf_counter() - start)
    alone = np.concatenate([scores(exact, prompts, [place]) for place in range(min(count, COMPARED))])
    difference = np.abs(batched[:COMPARED] - alone).max()
    print(f"{shape}: {rate:,.0f} prompts a second; scores with an SD of {alone.std():.3f} are within {difference:.3f}")
    if not difference < LARGEST_DIFFERENCE:
        raise SystemExit("The scores differ too much.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--prompts", type=int, default=2000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    options = parser.parse_args()
    for name in options.shapes:
        check(name, options.device, options.prompts)
