"""Input that a search would turn into wrong words gives the right text, or an error with the cause."""

import numpy as np
import pytest

from beamcli import Decoder, InputError
from tests.formats.reading import LETTERS, SENTENCE, log_softmax, padded, softmax, spoken

pytestmark = pytest.mark.filterwarnings("error")

LABELS = [*LETTERS, ""]  # so that the first column, which wins a tie, is no blank
TEXTS = [SENTENCE, "we sell eggs"]
MATRICES = [spoken(text, LABELS, blank=28) for text in TEXTS]
LOGITS = MATRICES[0]


def decoders(**options):
    """A new one, and one that has settled on sound input."""
    settled = Decoder(vocab=LABELS, **options)
    settled.decode(LOGITS)
    return Decoder(vocab=LABELS, **options), settled


@pytest.mark.parametrize("value", [0, -100, 1])
@pytest.mark.parametrize("rescale", [np.asarray, log_softmax, softmax, lambda m: softmax(m).astype("f2")])
def test_padding_that_went_through_a_softmax_is_still_padding(value, rescale):
    batch = rescale(padded(MATRICES, value))
    for decoder in decoders():
        assert [result.text for result in decoder.decode_batch(batch)] == TEXTS
        stream = decoder.stream()
        for chunk in np.array_split(batch[1], 20):
            stream.feed(chunk)
        assert stream.finish().text == TEXTS[1]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (softmax(softmax(LOGITS)), "second softmax"),
        (log_softmax(softmax(LOGITS)), "second softmax"),
        (log_softmax(softmax(LOGITS)).astype("f2")[:3], "second softmax"),
        (softmax(softmax(softmax(LOGITS))), "second softmax"),
        (1 / (1 + np.exp(-LOGITS)), r"sigmoid|softmax"),
        (-LOGITS, "negate"),
    ],
)
def test_scores_of_the_wrong_kind_are_refused(matrix, message):
    for decoder in decoders():
        with pytest.raises(InputError, match=message):
            decoder.decode(matrix)
        with pytest.raises(InputError, match=message):
            decoder.stream().feed(matrix)


@pytest.mark.parametrize("shape", [(20, 6), (300, 29), (2, 1000)])
def test_random_numbers_are_no_symptom(shape):
    values = np.random.default_rng(0).random(shape)
    for matrix in (values, softmax(values), np.where(np.arange(shape[1]) == 3, -np.inf, values * 9 - 9)):
        assert Decoder(blank=0, layout="TV", decoder="greedy").decode(matrix).text


def test_hand_made_probabilities_near_those_of_a_second_softmax_are_no_symptom():
    matrix = 0.15 + 0.25 * np.eye(5)[[3, 1, 4]]
    assert Decoder(vocab=["<blank>", *"abct"], decoder="greedy").decode(matrix).text == "cat"


@pytest.mark.parametrize("as_list", [False, True])
def test_lengths_that_count_target_tokens_are_refused(as_list):
    matrices = MATRICES if as_list else padded(MATRICES, 0)
    with pytest.raises(InputError, match="not target tokens"):
        Decoder(vocab=LABELS).decode_batch(matrices, lengths=list(map(len, TEXTS)))


def test_lengths_for_another_frame_rate_are_refused():
    with pytest.raises(InputError, match="output frames"):
        Decoder(vocab=LABELS).decode_batch(padded(MATRICES, 0), lengths=[len(m) // 2 for m in MATRICES])


def test_lengths_still_cut_what_a_model_babbles_over_padded_input():
    batch = np.stack([LOGITS, np.concatenate([MATRICES[1], LOGITS])[: len(LOGITS)]])
    results = Decoder(vocab=LABELS).decode_batch(batch, lengths=list(map(len, MATRICES)))
    assert [result.text for result in results] == TEXTS


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (LOGITS * 12, {}, "quantised logits"),
        (LOGITS / 15, {}, "scaled down"),
        (np.log10(softmax(LOGITS)), {"scale": "logits"}, "look like base-10"),
        (LOGITS, {"blank": 5}, "column 28 behaves as the blank"),
        (LOGITS, {"vocab": [f"<x{label}>" if label == "e" else label for label in LABELS]}, None),
        (
            LOGITS,
            {"vocab": [f"<x{label}>" if label.isalpha() else label for label in LABELS]},
            "special tokens",
        ),
    ],
)
def test_what_is_odd_but_may_be_meant_is_said_once(matrix, options, message, recwarn):
    Decoder(**{"vocab": LABELS} | options).decode_batch([matrix, matrix])
    assert [message in str(warning.message) for warning in recwarn] == [True] * bool(message)
