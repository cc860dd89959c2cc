"""Tree scores against one plain forward pass for each sequence, on small models of many architectures."""

import numpy as np
import pytest

from beamcli.core.errors import InputError

pytestmark = pytest.mark.models

SIZES = {"vocab_size": 40, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
ROTARY = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
# Whether the architecture can take a tree, and what makes it awkward.
ARCHITECTURES = {
    "gpt2": (True, {"n_positions": 40}),
    "llama": (True, ROTARY),
    "gpt_neox": (True, {"intermediate_size": 48}),
    "opt": (True, {"ffn_dim": 48, "word_embed_proj_dim": 32}),
    "mistral": (True, ROTARY | {"sliding_window": 20}),
    "gemma2": (True, ROTARY | {"sliding_window": 20, "final_logit_softcapping": 2.0}),
    "gpt_neo": (True, {"attention_types": [[["global", "local"], 1]], "window_size": 20}),
    "bloom": (False, {}),
    "mpt": (False, {}),
    "falcon": (False, {"alibi": True}),
    "mamba": (False, {}),
    "rwkv": (False, {}),
}


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def small_model(torch, kind, options):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES, **options, initializer_range=0.2)
    return transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)


def related_sequences(count, longest):
    random = np.random.default_rng(1)
    sequences = [(1, 2), (1, 2, 3)]
    for _ in range(count):
        kept = sequences[random.integers(len(sequences))][: random.integers(1, longest)]
        sequences.append((*kept, *random.integers(40, size=random.integers(1, 12)).tolist())[:longest])
    return sequences


def plain_scores(torch, network, sequence):
    logits = network(torch.tensor([sequence[:-1]]), use_cache=False).logits[0]
    return logits.log_softmax(-1)[range(len(sequence) - 1), sequence[1:]].numpy()


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_scores_equal_a_plain_forward_pass(torch, kind):
    from beamcli.sequence.rescoring.prefix_tree import SequenceScorer

    takes_trees, options = ARCHITECTURES[kind]
    network = small_model(torch, kind, options)
    sequences = [*related_sequences(90, longest=41), (*range(40), 0)]
    expected = [plain_scores(torch, network, sequence) for sequence in sequences]
    scorer = SequenceScorer(network)
    scores = scorer.score(sequences)
    assert scorer.shares_prefixes == takes_trees
    for sequence, wanted in zip(sequences, expected, strict=True):
        np.testing.assert_allclose(scores[sequence], wanted, atol=2e-4)


def test_the_output_layer_sees_each_prefix_once(torch):
    from beamcli.sequence.rescoring.prefix_tree import SequenceScorer

    network = small_model(torch, "llama", ROTARY)
    scorer, rows = SequenceScorer(network), []
    network.lm_head.register_forward_hook(lambda _, __, logits: rows.append(logits[..., 0].numel()))
    sequences = related_sequences(40, longest=30)
    scorer.score(sequences)
    assert rows == [len({sequence[:end] for sequence in sequences for end in range(1, len(sequence))})]


def test_a_model_that_sees_later_tokens_is_refused(torch):
    from beamcli.sequence.rescoring.prefix_tree import SequenceScorer

    with pytest.raises(InputError, match="expected a causal model"):
        SequenceScorer(small_model(torch, "bert", {"intermediate_size": 48}))
