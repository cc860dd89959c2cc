"""Hugging Face transducers, against transformers' own forward pass and its `generate`."""

import pytest

from beamcli import Transcriber, TransducerDecoder
from tests.transducer.enumeration import every_sequence, every_text

pytestmark = pytest.mark.models


def theirs(name, kind, samples, **options):
    import transformers

    network = getattr(transformers, f"AutoModelFor{kind.upper()}").from_pretrained(name, **options)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    features = extractor(samples, sampling_rate=16_000, return_tensors="pt").to(network.dtype)
    return network.requires_grad_(False), features


def greedy_tokens(network, features):
    tokens = network.generate(**features, max_new_tokens=2000).sequences[0].tolist()
    return tuple(token for token in tokens if token != network.config.blank_token_id)


@pytest.mark.parametrize("kind", ["rnnt", "tdt"])
@pytest.mark.parametrize("bonus", [0, 2.0])
def test_an_unpruned_search_equals_brute_force(tiny, speech, kind, bonus):
    import torch

    from beamcli.models.transducer import TransducerModel

    samples, model = speech[16_000:19_800], TransducerModel(tiny[kind], "cpu", "float32")
    network, features = theirs(tiny[kind], kind, samples)
    encoded = network.get_audio_features(**features)

    def logits_at(frame, tokens):
        logits = network(encoder_outputs=encoded, decoder_input_ids=torch.tensor([[3, *tokens]])).logits
        return logits.reshape(3, len(tokens) + 1, -1)[frame, -1].numpy()

    options = {
        "no_prune": True,
        "beam_width": 10_000,
        "nbest": 10_000,
        "hotwords": {"ab": bonus} if bonus else None,
    }
    decoder = TransducerDecoder(
        model.predictor, model.joint, model.durations, 2, vocab=model.labels, **options
    )
    texts = every_text(every_sequence(logits_at, 3, 3, 4, model.durations, 2), decoder.vocabulary)
    expected = {text: each + bonus * text.split().count("ab") for text, each in texts.items()}
    found = {each.text: each.score for each in decoder.decode(model.encode(samples)).nbest}
    assert found == pytest.approx(expected, abs=1e-3)


def test_greedy_rnnt_gives_the_tokens_of_transformers(tiny, speech):
    ours = Transcriber(tiny["rnnt"], decoder="greedy", dtype="float32").transcribe(speech).nbest[0].tokens
    assert ours == greedy_tokens(*theirs(tiny["rnnt"], "rnnt", speech))
    assert len(set(ours)) > 1


def test_parakeet_gives_the_tokens_of_transformers(speech):
    from beamcli.transcription.transcriber import DEFAULT_MODEL

    expected = greedy_tokens(*theirs(DEFAULT_MODEL, "tdt", speech))
    assert Transcriber(decoder="greedy").transcribe(speech).nbest[0].tokens == expected
