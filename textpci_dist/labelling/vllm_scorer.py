"""Scoring with vLLM: decoder models, split across GPUs where they need it."""

import os
from typing import Any

import numpy as np

from textpci_dist.labelling.models import Model
from textpci_dist.labelling.scorer import LanguageModel

# Without these, vLLM reports usage, looks up its own address outside and downloads kernels.
OFFLINE = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_HAS_FLASHINFER_CUBIN": "1",
}
SELF_CONTAINED = {
    # That sampler is compiled on first use, with nvcc.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    # An engine in another process reports a failed start only as "See root cause above".
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}
# vLLM sets memory aside for the longest prompt that it might meet.
MAX_PROMPT_TOKENS = 4095


class VllmScorer(LanguageModel):
    def __init__(self, model: Model, gpus: int = 1, **engine_options: Any) -> None:
        os.environ.update(OFFLINE | SELF_CONTAINED)
        super().__init__(model)
        from vllm import LLM

        self.encoder.budget = min(self.encoder.budget, MAX_PROMPT_TOKENS)
        if gpus > 1:
            # This process already holds its GPUs, all on one machine.
            engine_options |= {"tensor_parallel_size": gpus, "distributed_executor_backend": "mp"}
        self._engine = LLM(str(self.folder), dtype=model.dtype, max_model_len=self.encoder.budget + 1, **engine_options)

    def answer_logits(self, prompts: list[list[int]], answers: list[int]) -> np.ndarray:
        from vllm import SamplingParams

        # Plain `logprobs=2` would return the top two of the whole vocabulary.
        one_step = SamplingParams(
            max_tokens=1,
            temperature=0,
            allowed_token_ids=answers,
            logprob_token_ids=answers,
            detokenize=False,
        )
        replies = self._engine.generate([{"prompt_token_ids": prompt} for prompt in prompts], one_step, use_tqdm=False)
        return np.array([[reply.outputs[0].logprobs[0][token].logprob for token in answers] for reply in replies])

    def answer_share(self, prompt: list[int], answers: list[int]) -> float:
        # vLLM takes its log-probabilities before it restricts the tokens.
        return float(np.exp(self.answer_logits([prompt], answers)).sum())
