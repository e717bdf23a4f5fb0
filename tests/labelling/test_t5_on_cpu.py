import numpy as np
import pytest
import torch
import transformers

from textpci_dist.labelling.t5_on_cpu import T5OnCpu


@pytest.mark.parametrize(("feed_forward", "tied"), [("relu", True), ("gated-gelu", False), ("gated-silu", False)])
def test_each_kind_of_t5_gives_the_logits_of_transformers(feed_forward, tied):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "d_model": 24, "d_kv": 5, "num_heads": 3, "d_ff": 32, "num_decoder_layers": 3}
    config = transformers.T5Config(
        **sizes, num_layers=2, feed_forward_proj=feed_forward, tie_word_embeddings=tied, decoder_start_token_id=0
    )
    network = transformers.T5ForConditionalGeneration(config).eval().requires_grad_(False)
    for weight in network.parameters():
        weight += 0.2 * torch.randn_like(weight)
    prompts = [torch.randint(50, (length,)).tolist() for length in (1, 200, 7, 7)]
    expected = [
        network(torch.tensor([prompt]), decoder_input_ids=torch.tensor([[0]])).logits[0, 0, [3, 9]]
        for prompt in prompts
    ]
    assert T5OnCpu(network)(prompts, [3, 9]) == pytest.approx(np.array(expected), abs=1e-4)
