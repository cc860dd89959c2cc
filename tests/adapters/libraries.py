"""The libraries that the adapters stand in for, and input for both."""

import json
from pathlib import Path

import numpy as np
import pytest

SAMPLE = Path(__file__).parents[2] / "sample_data"
LM = str(SAMPLE / "lm.arpa")
LABELS = list(json.loads((SAMPLE / "vocab.json").read_text()))
LOGITS = np.load(SAMPLE / "posteriors.npy").astype(np.float32)
TEXT = "PUT THE BREAD IN THE OVEN AND BOIL SOME WATER FOR THE TEA"
# "PUT THE BREAD IN THE", with no delimiter after it: pyctcdecode would score that as an unknown word.
OPENING = LOGITS[:57]


def utterances():
    with np.load(SAMPLE / "eval.npz") as archive:
        return [matrix.astype(np.float32) for matrix in archive.values()]


def assert_same_words(found, expected):
    """pyctcdecode reports the frames of any one of a text's alignments, and the adapter those of the best."""
    assert [word for word, _ in found] == [word for word, _ in expected]
    np.testing.assert_allclose([span for _, span in found], [span for _, span in expected], atol=1)


def real_pyctcdecode():
    pytest.importorskip("kenlm")
    return pytest.importorskip("pyctcdecode")


def real_torchaudio():
    pytest.importorskip("flashlight.lib.text.decoder.kenlm")
    return pytest.importorskip("torchaudio.models.decoder")


def write_lexicon(path, words):
    path.write_text("".join(f"{word} {' '.join(word)} |\n" for word in words), encoding="utf-8")
    return str(path)
