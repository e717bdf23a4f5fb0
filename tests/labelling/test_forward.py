import numpy as np
import pytest
import torch
import transformers

from textpci_dist.labelling.forward import (
    SHARING_DECODERS,
    next_logits_sharing,
    shared_length,
    with_near_distances_only,
)


@pytest.mark.parametrize("kind", SHARING_DECODERS)
def test_reading_a_passage_once_gives_the_logits_of_each_whole_prompt(kind):
    torch.manual_seed(0)
    sizes = {"vocab_size": 60, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "head_dim": 8}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    window = {"sliding_window": 6} if kind in ("gemma2", "gemma3_text", "mistral", "olmo3", "phi3") else {}
    tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(kind, **sizes, **heads, **window, **tokens, initializer_range=0.3)
    network = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)

    def words(count):
        return torch.randint(3, 60, (count,)).tolist()

    families = [
        [passage + words(count) for count in counts]
        for passage, counts in ((words(20), (3, 9, 1)), (words(2), (12, 4)), (words(7), (5,)), (words(4), (0, 0, 2)))
    ]
    expected = [network(torch.tensor([prompt])).logits[0, -1] for family in families for prompt in family]
    assert next_logits_sharing(network, families).numpy() == pytest.approx(np.array(expected), abs=1e-3)


def test_each_prompt_keeps_a_token_of_its_own():
    assert shared_length([[1, 2, 3, 4], [1, 2, 5], [1, 2, 3]]) == 2
    assert shared_length([[1, 2], [1, 2]]) == 1
    assert shared_length([[1, 2], [3, 2]]) == 0


@pytest.mark.parametrize("length", [1, 5, 16, 40])
def test_deberta_with_only_the_near_distances_gives_the_same_logits(length):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "pooler_hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4}
    distances = {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["p2c", "c2p"]}
    config = transformers.DebertaV2Config(
        **sizes, **distances, vocab_size=60, num_hidden_layers=2, share_att_key=True, initializer_range=0.3
    )
    network = transformers.AutoModelForSequenceClassification.from_config(config).eval().requires_grad_(False)
    tokens = torch.randint(3, 60, (3, length))
    expected = network(tokens).logits.numpy()
    assert with_near_distances_only(network)(tokens).logits.numpy() == pytest.approx(expected, abs=1e-5)
