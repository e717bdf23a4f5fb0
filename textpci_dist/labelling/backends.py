"""Loading a model in the back end that the study names."""

from dataclasses import replace
from importlib.util import find_spec

from textpci_dist.labelling.models import Model, cannot_load, is_classifier
from textpci_dist.labelling.precision import precision_of_this_cpu
from textpci_dist.labelling.scorer import Scorer


def load_scorer(model: Model, *, gpus: int = 0) -> Scorer:
    """`gpus` is how many GPUs this one copy of the model may use; vLLM splits the model across them."""
    if model.dtype == "auto":
        model = replace(model, dtype="bfloat16" if gpus else precision_of_this_cpu())
    if model.backend == "vllm" and find_spec("vllm") is None:
        raise cannot_load(model.name, "vLLM is not installed; in the project's folder, run `pip install '.[vllm]'`")
    try:
        if model.backend == "vllm":
            from textpci_dist.labelling.vllm_scorer import VllmScorer

            return VllmScorer(model, gpus)
        if is_classifier(model.folder()):
            from textpci_dist.labelling.classifier import Classifier

            return Classifier(model, gpus)
        from textpci_dist.labelling.transformers_scorer import TransformersScorer

        return TransformersScorer(model, gpus)
    except Exception as error:
        # No note has been read yet, so the library's own words are safe to show.
        reason = str(error).strip().splitlines() or [type(error).__name__]
        raise cannot_load(model.name, reason[0].rstrip(".")) from error
