"""Score the same prompts with transformers and with a real vLLM engine, and print how far they differ.

Run it in an environment with vLLM: python benchmarks/compare_backends.py allenai/OLMo-2-0425-1B-Instruct
"""

import argparse
import json

import numpy as np

from textpci_dist.labelling.models import find_model
from textpci_dist.labelling.prompts import Question
from textpci_dist.labelling.transformers_scorer import TransformersScorer
from textpci_dist.labelling.vllm_scorer import VllmScorer
from textpci_dist.simulate.phrases import STYLES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--gpus", type=int, default=1)
    parser.add_argument("--engine-options", type=json.loads, default={}, help="arguments of vllm.LLM, as JSON")
    options = parser.parse_args()

    question = Question("atrial fibrillation", max_tokens=256)
    texts = [text for style in STYLES.values() for text in style.affirming + style.other]
    texts += ["", "An over-long note. " * 5000]
    expected = TransformersScorer(find_model(options.model)).score(question, texts)
    scores = VllmScorer(find_model(options.model, "vllm"), options.gpus, **options.engine_options).score(
        question, texts
    )
    print(f"{len(texts)} prompts, with scores from {expected.min():.3f} to {expected.max():.3f}")
    print(f"largest difference: {np.abs(scores - expected).max():.1e}")
    print(f"equal labels: {np.mean((scores > 0.5) == (expected > 0.5)):.0%}")


if __name__ == "__main__":
    main()
