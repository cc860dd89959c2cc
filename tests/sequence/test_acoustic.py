import json
from itertools import groupby

import numpy as np
import pytest

from beamcli.formats.audio import read_audio
from beamcli.models.acoustic import AcousticModel

pytestmark = pytest.mark.models

NAME = "facebook/wav2vec2-base-960h"
LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
COLUMNS = {"vocab_size": 6, "pad_token_id": 4}
SMALL = LAYERS | COLUMNS
WAVES = SMALL | {"conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2}


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


def greedy(model, matrix):
    tokens = [token for token, _ in groupby(matrix.argmax(axis=1)) if token != model.blank]
    return "".join(model.labels[token] for token in tokens).replace("|", " ").split()


@pytest.mark.parametrize(
    ("kind", "options", "extractor", "frame_seconds"),
    [
        ("wav2vec2", WAVES, "Wav2Vec2FeatureExtractor", 0.02),
        ("hubert", WAVES, "Wav2Vec2FeatureExtractor", 0.02),
        ("wav2vec2-bert", SMALL | {"add_adapter": True}, "SeamlessM4TFeatureExtractor", 0.04),
        ("parakeet_ctc", COLUMNS | {"encoder_config": LAYERS}, "ParakeetFeatureExtractor", 0.08),
    ],
)
def test_other_architectures_are_measured_and_windowed(
    transformers, tmp_path, kind, options, extractor, frame_seconds
):
    network = transformers.AutoModelForCTC.from_config(
        transformers.AutoConfig.for_model(kind, **options)
    ).eval()
    features = getattr(transformers, extractor)()
    (tmp_path / "vocab.json").write_text(json.dumps({"a": 0, "b": 1, "_": 2, "[UNK]": 3, "[PAD]": 4}))
    marks = {"unk_token": "[UNK]", "pad_token": "[PAD]", "bos_token": None, "eos_token": None}
    tokenizer = transformers.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json", word_delimiter_token="_", **marks)
    for part in (network, features, tokenizer):
        part.save_pretrained(tmp_path)

    model = AcousticModel(tmp_path, window_seconds=4)
    assert (model.blank, model.frame_seconds) == (4, frame_seconds)
    assert model.labels == ["a", "b", " ", "[UNK]", "[PAD]", "<unused5>"]
    noise = np.random.default_rng(0).normal(size=12 * 16000).astype(np.float32)
    for length in (8000, 64000, 64001, 120_000, 120_321, len(noise)):
        whole = network(**features(noise[:length], sampling_rate=16000, return_tensors="pt")).logits[0]
        frames = np.ceil(length // 160 / 8) if kind == "parakeet_ctc" else len(whole)
        assert model.posteriors(noise[:length]).shape == (frames, 6)
    assert [len(model.posteriors(noise[:length])) for length in (0, 100, 1280)] == [
        0,
        0,
        0.08 / frame_seconds,
    ]


def test_the_sample_matrix_is_that_of_the_sample_audio(transformers, sample):
    matrix = AcousticModel(NAME).posteriors(sample / "speech.flac")
    np.testing.assert_allclose(matrix, np.load(sample / "posteriors.npy"), atol=0.02)


def test_windows_lose_and_double_nothing_and_hold_little(transformers, sample):
    model = AcousticModel(NAME, window_seconds=6)
    speech, read = read_audio(sample / "speech.flac", model.rate), []

    def blocks():
        for _ in range(5):
            read.append(len(speech))
            yield speech

    pieces = [(piece, len(read)) for piece in model.stream(blocks())]
    words = greedy(model, np.concatenate([piece for piece, _ in pieces]))
    assert [words.count(word) for word in ("BREAD", "SOME", "AND")] == [5, 5, 5]
    assert len(words) == 5 * 13
    assert pieces[0][1] < 5, "the first rows should come before all the audio is read"
