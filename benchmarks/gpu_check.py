"""Check and time the forward step on a GPU, with random weights of real models' shapes.

PYTHONPATH=. python benchmarks/gpu_check.py [--device cuda] [--passages 1000]

It needs only torch and transformers, and no network. Each passage is asked about four signs. Batches in bfloat16 are
held to single prompts in float32, which are also the peer.
"""

import argparse
import copy
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
import transformers
from pairs import timed

from textpci_dist.labelling import forward

FLAN_T5_BASE = {"d_model": 768, "d_ff": 2048, "num_layers": 12, "num_heads": 12, "feed_forward_proj": "gated-gelu"}
OLMO_2_1B = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, "num_attention_heads": 16}
OLMO_2_7B = {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32}
DEBERTA_V3_BASE = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "pooler_hidden_size": 768,
}
SHAPES = {
    "deberta-v3-base": (
        transformers.AutoModelForSequenceClassification,
        transformers.DebertaV2Config(**DEBERTA_V3_BASE),
    ),
    "flan-t5-base": (
        transformers.AutoModelForSeq2SeqLM,
        transformers.T5Config(**FLAN_T5_BASE, decoder_start_token_id=0),
    ),
    "olmo-2-1b": (transformers.AutoModelForCausalLM, transformers.Olmo2Config(**OLMO_2_1B, vocab_size=100_352)),
    "olmo-2-7b": (transformers.AutoModelForCausalLM, transformers.Olmo2Config(**OLMO_2_7B, vocab_size=100_352)),
}
# Any two tokens stand for Yes and No.
ANSWERS, SIGNS, COMPARED = [100, 200], 4, 64
# As a share of the spread of the log odds, which random weights may make small.
LARGEST_ERROR = 0.25

Prompt = list[int]


def log_odds(network: Any, prompts: list[Prompt]) -> np.ndarray:
    if network.can_generate():
        return _gap(forward.next_logits(network, prompts)[:, ANSWERS])
    return _gap(forward.class_logits(network, {"input_ids": prompts}))


def log_odds_sharing(network: Any, families: list[list[Prompt]]) -> np.ndarray:
    return _gap(forward.next_logits_sharing(network, families)[:, ANSWERS]).reshape(len(families), SIGNS)


def _gap(logits: torch.Tensor) -> np.ndarray:
    return (logits[:, 0] - logits[:, 1]).cpu().numpy()


def batched(step: Callable[[list[Any]], np.ndarray], items: list[Any], lengths: list[int], device: Any) -> np.ndarray:
    batches = list(forward.like_batches(lengths, device))
    rows = [forward.in_halves_if_need_be(lambda own: step([items[place] for place in own]), one) for one in batches]
    return np.concatenate(rows)[np.argsort(np.concatenate(batches))].ravel()


def in_little_memory(work: Callable[[], np.ndarray]) -> np.ndarray:
    """Leave this process a third of the working memory that it took, so that batches really do not fit."""
    torch.cuda.reset_peak_memory_stats()
    work()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + (torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()) / 3
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    before = torch.cuda.memory_stats()["num_ooms"]
    try:
        answer = work()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    if torch.cuda.memory_stats()["num_ooms"] == before:
        raise SystemExit("Memory never ran out, so the halving of batches was not checked.")
    return answer


def check(shape: str, device: torch.device, passages: int) -> None:
    torch.manual_seed(0)
    (kind, config), rng = SHAPES[shape], np.random.default_rng(0)
    with device:
        exact = kind.from_config(config).eval()
        fast = kind.from_config(copy.deepcopy(config), dtype=torch.bfloat16).eval()
    fast.load_state_dict(exact.state_dict())
    forward.answering_in_float32(forward.with_near_distances_only(fast))
    texts = [rng.integers(3, 30_000, length).tolist() for length in rng.integers(30, 70, passages)]
    signs = [rng.integers(3, 30_000, length).tolist() for length in rng.integers(12, 20, SIGNS)]
    families = [[text + sign for sign in signs] for text in texts]
    prompts = list(chain(*families))

    log_odds(exact, prompts[:1])
    alone = timed(lambda: np.concatenate([log_odds(exact, [prompt]) for prompt in prompts[:COMPARED]]))
    ways = {"batched": partial(batched, partial(log_odds, fast), prompts, list(map(len, prompts)), device)}
    if config.model_type in forward.SHARING_DECODERS:
        lengths = list(map(forward.tokens_to_read, families))
        ways["passages shared"] = partial(batched, partial(log_odds_sharing, fast), families, lengths, device)
    for way, work in ways.items():
        # The first run meets each shape for the first time, as a job does.
        first, again = timed(work), timed(work)
        answers = [first.answer, *([in_little_memory(work)] if device.type == "cuda" else [])]
        error = max(np.std(one[:COMPARED] - alone.answer) for one in answers) / alone.answer.std()
        rate, ratio = len(prompts) / first.seconds, alone.seconds / len(alone.answer) * len(prompts) / first.seconds
        print(f"| {shape} | {way} | {rate:,.0f} | {len(prompts) / again.seconds:,.0f} | {ratio:.0f}× | {error:.1%} |")
        if not error < LARGEST_ERROR:
            raise SystemExit("The scores differ too much.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--passages", type=int, default=1000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    options = parser.parse_args()
    forward.avoid_cudnn_attention()
    print("| Shape | Way | Prompts a second | Again | Ratio | Error |\n|---|---|---|---|---|---|")
    for name in options.shapes:
        check(name, options.device, options.passages)
