"""Text to tokens, under each convention for marking words."""

import itertools

import numpy as np
import pytest

from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.formats.posteriors.matrices import MatrixReader
from beamcli.formats.vocabulary.word_marks import pieces_of
from beamcli.lm.tokeniser import UNSPELLABLE, Tokeniser


@pytest.mark.parametrize(
    ("labels", "text", "expected"),
    [
        ("| a b", "ab a", "a b | a"),
        ("a b", "ab a", "a b a"),
        ("| a", "aéa", "a ? a"),
        ("bc ▁a ▁ab ▁ a b c", "abc ab", "▁a bc ▁ab"),  # merges in their order
        ("▁abc ▁a bc ▁ a b c ▁cab", "abc ac", "▁abc ▁a c"),  # no merges could build ▁cab: longest match
        ("a ab ##b ##c", "abc ab", "ab ##c ab"),
        ("a@@ b@@ a b ab", "aab ba", "a@@ ab b@@ a"),
        ("<0x61> <0xC3> <0xA9> ▁a ▁ a", "éa", "▁ <0xC3> <0xA9> a"),
    ],
)
def test_conventions(labels, text, expected):
    names = tuple(labels.split())
    tokens = Tokeniser(Vocabulary(names, pieces_of(names), -1)).tokens(text.split())
    assert " ".join("?" if token == UNSPELLABLE else names[token] for token in tokens) == expected


def test_a_byte_pair_model_emits_the_same_tokens(data):
    vocabulary = MatrixReader(Settings(vocab=data / "parakeet/vocab.json")).vocabulary
    tokeniser, same = Tokeniser(vocabulary), []
    for matrix in itertools.islice(np.load(data / "parakeet/tune.npz").values(), 50):
        emitted = [token for token, _ in itertools.groupby(matrix.argmax(1)) if token != vocabulary.blank]
        same.append(tokeniser.tokens(vocabulary.text(emitted).split()) == emitted)
    assert np.mean(same) >= 0.9
