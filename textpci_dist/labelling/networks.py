"""Loading a network with transformers, and running it over prompts in batches."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from threadpoolctl import threadpool_limits

from textpci_dist.labelling.forward import answering_in_float32, avoid_cudnn_attention, in_halves_if_need_be
from textpci_dist.labelling.scorer import Scorer


def load_network(kind: Any, scorer: Scorer, gpus: int) -> Any:
    if gpus and not torch.cuda.is_available():
        raise ValueError("its machine declares a GPU that torch cannot use. Install CUDA's torch, or give --gpus 0")
    if gpus:
        avoid_cudnn_attention()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network, loading = kind.from_pretrained(
        scorer.folder,
        config=scorer.config,
        dtype=getattr(torch, scorer.model.dtype),
        trust_remote_code=False,
        output_loading_info=True,
    )
    if loading["missing_keys"]:
        # transformers would fill them with random numbers and carry on.
        raise ValueError(f"its files lack weights, such as {min(loading['missing_keys'])}")
    return answering_in_float32(network.to("cuda" if gpus else "cpu").eval())


def in_batches(
    step: Callable[[list[int]], np.ndarray], batches: Iterable[list[int]], device: Any, places: np.ndarray | None = None
) -> np.ndarray:
    """`step` takes the numbers of some prompts, and gives a row for each. The rows come back in order of number.

    If it gives several for a number, `places` says where each belongs.
    """
    batches, cores = list(batches), torch.get_num_threads()
    # One core a batch. A product shared among cores is rounded differently for each number of them.
    threads = ThreadPoolExecutor(cores if device.type == "cpu" else 1, "", torch.set_num_threads, (1,))
    try:
        with threadpool_limits(1, "blas"), threads:
            rows = np.concatenate(list(threads.map(partial(in_halves_if_need_be, step), batches)), dtype=float)
    finally:
        torch.set_num_threads(cores)
    return rows[np.argsort(np.concatenate(batches) if places is None else places)]
