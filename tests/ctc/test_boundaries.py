"""Frames that the search settles without branching must leave every score exact."""

import numpy as np
import pytest

from beamcli import Decoder
from tests.ctc.oracles import LETTERS, PIECES, assert_same_list, brute_force, spoken


def blurred(seed, labels):
    """Certain frames, with frames between them that mix their neighbours, the blank and sometimes another."""
    random, blank = np.random.default_rng(seed), labels.index("<blank>")
    certain = random.choice([blank, *range(len(labels))], 5)
    rows = []
    for before, after in zip(certain, [*certain[1:], blank], strict=True):
        rows.append([before])
        for _ in range(random.integers(3)):
            rows.append(random.choice([before, after, blank, random.integers(len(labels))], 2))
    matrix = np.full((len(rows), len(labels)), -np.inf)
    for row, tokens in zip(matrix, rows, strict=True):
        row[tokens] = random.uniform(-1, 0, len(tokens))
    return matrix - np.logaddexp.reduce(matrix, axis=1, keepdims=True)


@pytest.mark.parametrize("labels", [LETTERS, PIECES], ids=["letters", "pieces"])
def test_a_text_keeps_all_its_mass_however_the_frames_are_chunked(labels):
    decoder = Decoder(vocab=labels, blank="<blank>", layout="TV", scale="log-probs", beam_threshold=99)
    exact = 0
    for seed in range(300):
        matrix = blurred(seed, labels)
        result, stream = decoder.decode(matrix), decoder.stream()
        for row in matrix:
            stream.feed(row[None])
        assert stream.finish() == result
        shortfall = brute_force(matrix, labels)[result.text] - result.nbest[0].score
        assert shortfall > -1e-6
        exact += shortfall < 1e-6
    # The rest have alignments on both sides of a certain frame, of which recombination keeps the better.
    assert exact > 270


@pytest.mark.parametrize(
    "frames",
    [
        ["a", {"a": 0, "<blank>": -1}, "a"],
        ["a", {"a": 0, "<blank>": -1}, {"a": 0, "b": -1}],
        ["a", {"a": 0, "b": -1, "<blank>": -2}, "b"],
        [{"a": 0, "b": -1}, {"b": 0, "<blank>": -1}, "b"],
        ["<blank>", {"b": 0, "<blank>": -1}, "<blank>"],
        ["a", {"b": 0, "<blank>": -1}],
    ],
)
def test_a_doubtful_frame_that_changes_the_text_is_searched(frames):
    matrix = spoken(LETTERS, frames, gap=np.inf)
    matrix -= np.logaddexp.reduce(matrix, axis=1, keepdims=True)
    expected = brute_force(matrix, LETTERS)
    result = Decoder(vocab=LETTERS, blank=0, layout="TV", nbest=9).decode(matrix)
    assert len(result.nbest) == len(expected)
    assert_same_list(result, expected)


@pytest.mark.parametrize("decoder", ["greedy", "prefix"])
@pytest.mark.parametrize("value", [0.0, -100.0, -np.log(len(PIECES))])
def test_padding_between_joined_pieces_spells_nothing(decoder, value):
    first, second = spoken(PIECES, ["▁a", "<blank>", "b"]), spoken(PIECES, ["▁b", "<blank>", "a"])
    matrix = np.concatenate([first, np.full((20, len(PIECES)), value), second])
    options = {"vocab": PIECES, "blank": "<blank>", "scale": "logits", "layout": "TV"}
    assert Decoder(decoder=decoder, **options).decode(matrix).text == "ab ba"
