import itertools
import math

import numpy as np
import pytest

from beamcli import Decoder, InputError, Result
from tests.ctc.oracles import (
    LETTERS,
    PIECES,
    assert_same_list,
    brute_force,
    random_matrix,
    spoken,
    text_of,
    textbook_search,
)

WIDE = {"no_prune": True, "beam_width": 10_000, "nbest": 5000}


@pytest.mark.parametrize(
    "labels", [LETTERS, PIECES, [*LETTERS, "<unk>"]], ids=["letters", "pieces", "special"]
)
@pytest.mark.parametrize(
    "options", [WIDE, {"decoder": "exhaustive", "nbest": 5000}], ids=["wide", "exhaustive"]
)
def test_an_unpruned_search_equals_brute_force(labels, options):
    decoder = Decoder(vocab=labels, blank="<blank>", layout="TV", **options)
    for seed in range(12):
        matrix = random_matrix(seed, 1 + seed % (5 if labels is PIECES else 6), len(labels))
        result, expected = decoder.decode(matrix), brute_force(matrix, labels)
        assert len(result.nbest) == len(expected)
        assert_same_list(result, expected, 1e-8)
        assert all(text_of(labels, found.tokens) == found.text for found in result.nbest)


@pytest.mark.parametrize("width", [1, 2, 7, 30])
def test_a_narrow_unpruned_beam_is_the_textbook_algorithm(width):
    decoder = Decoder(blank=0, layout="TV", no_prune=True, beam_width=width, nbest=width)
    for seed in range(10):
        matrix = random_matrix(seed, 25, 5)
        found = {h.tokens: [h.log_p_blank, h.log_p_nonblank] for h in decoder.decode(matrix).nbest}
        expected = textbook_search(matrix, width)
        assert list(found) == list(expected)
        np.testing.assert_allclose(list(found.values()), list(expected.values()), atol=1e-8)


@pytest.mark.parametrize("width", [1, 2, 5, 33])
def test_of_tied_hypotheses_the_first_found_fill_the_beam(width):
    frame = np.full((1, 50), -np.log(50))
    frame[0, -1] -= 2  # or the frame would be padding
    result = Decoder(blank=0, layout="TV", no_prune=True, beam_width=width, nbest=50).decode(frame)
    assert sorted(hypothesis.tokens for hypothesis in result.nbest) == [(), *((n,) for n in range(1, width))]


def test_path_beam_lists_the_best_of_all_paths():
    decoder = Decoder(
        blank=0, layout="TV", decoder="beam", beam_width=25, nbest=25, keep_duplicates=True, show_path=True
    )
    for seed in range(10):
        matrix = random_matrix(seed, 5, 4)
        scores = {path: matrix[range(5), path].sum() for path in itertools.product(range(4), repeat=5)}
        expected = sorted((path for path in scores if scores[path] > -np.inf), key=lambda path: -scores[path])
        found = decoder.decode(matrix).nbest
        assert [hypothesis.path for hypothesis in found] == expected[:25]
        np.testing.assert_allclose([h.score for h in found], [scores[path] for path in expected[:25]])
        texts = [
            hypothesis.text for hypothesis in decoder.replace(keep_duplicates=False).decode(matrix).nbest
        ]
        assert texts == list(dict.fromkeys(hypothesis.text for hypothesis in found))


def test_greedy_is_argmax_and_collapse_and_a_beam_of_one():
    greedy = Decoder(vocab=PIECES, blank=-1, layout="TV", decoder="greedy")
    for seed in range(20):
        matrix = random_matrix(seed, 40, len(PIECES)).round()  # ties go to the lower column
        tokens = tuple(token for token, _ in itertools.groupby(matrix.argmax(axis=1).tolist()) if token != 6)
        (found,) = greedy.decode(matrix).nbest
        (narrow,) = greedy.replace(decoder="beam", beam_width=1).decode(matrix).nbest
        assert (found.tokens, found.text) == (tokens, text_of(PIECES, tokens)) == (narrow.tokens, narrow.text)
        assert (found.score, found.word_count) == (pytest.approx(narrow.score), narrow.word_count)


def test_a_run_of_blanks_still_separates_doubled_letters():
    frames = ["a", "a", "<blank>", "<blank>", "a", "|", "|", "<blank>", "|", "b", "b", "|"]
    assert Decoder(vocab=LETTERS).decode(spoken(LETTERS, frames)).text == "aa b"


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_gaps_of_a_thousand_nats_lose_no_hypothesis(dtype):
    matrix = (random_matrix(0, 5, 4, zeros=0) * 1000).astype(dtype)
    exact = matrix.astype("f8") - np.logaddexp.reduce(matrix.astype("f8"), axis=1, keepdims=True)
    result, expected = Decoder(vocab=LETTERS, blank=0, **WIDE).decode(matrix), brute_force(exact, LETTERS)
    assert len(result.nbest) == len(expected)
    assert_same_list(result, expected)


def test_pruning_never_adds_mass_and_usually_finds_the_best_text():
    decoder, agreed = Decoder(vocab=LETTERS, blank=0, layout="TV"), 0
    for seed in range(40):
        matrix = random_matrix(seed, 6, 4, sharpness=4)
        (found,), expected = decoder.decode(matrix).nbest, brute_force(matrix, LETTERS)
        assert found.acoustic <= expected[found.text] + 1e-8
        agreed += expected[found.text] == max(expected.values())
    assert agreed >= 39


def test_the_lattice_lists_every_combination_of_independent_doubts():
    doubts = [0.3, 0.7, 1.6, 3.1, 2.2]
    frames = [frame for doubt in doubts for frame in ({"a": 0, "b": -doubt}, "<blank>", "|")]
    matrix = spoken(LETTERS, frames, gap=np.inf)
    expected = brute_force(matrix - np.logaddexp.reduce(matrix, axis=1, keepdims=True), LETTERS)
    result = Decoder(vocab=LETTERS, nbest=32, beam_width=2).decode(matrix)
    assert len(result.nbest) == 32
    assert_same_list(result, expected)


def test_a_long_list_widens_the_pruning_until_it_is_full():
    matrix = spoken(LETTERS, ["a", "<blank>", "b", "|", "a"], gap=25)
    assert len(Decoder(vocab=LETTERS, nbest=20).decode(matrix).nbest) == 20


def test_normalised_lists_merge_case_and_punctuation():
    labels = ["<blank>", " ", "a", "A", "b", ","]
    frames = [{"a": 0, "A": -0.5, "b": -3}, {"<blank>": 0, ",": -1}, " ", "b"]
    decoder = Decoder(vocab=labels, nbest=10)
    matrix = spoken(labels, frames, gap=np.inf)
    assert [h.text for h in decoder.decode(matrix).nbest][:4] == ["a b", "A b", "a, b", "A, b"]
    assert [h.text for h in decoder.replace(distinct="normalised").decode(matrix).nbest] == ["a b", "b b"]


def test_a_length_penalty_ranks_by_the_normalised_score():
    matrix = spoken(LETTERS, ["a", {"<blank>": 0, "b": -0.2}], gap=np.inf)
    assert Decoder(vocab=LETTERS).decode(matrix).text == "a"
    (best,) = Decoder(vocab=LETTERS, length_penalty=1).decode(matrix).nbest
    assert (best.text, best.normalised_score) == ("ab", pytest.approx(-math.log(1 + math.exp(0.2)) / 2))


def test_exhaustive_search_refuses_a_large_input_by_its_size():
    with pytest.raises(InputError, match=r"300 frames of 4 columns allow about 10\^143"):
        Decoder(vocab=LETTERS, decoder="exhaustive").decode(random_matrix(0, 300, 4, zeros=0))


def test_an_empty_matrix_gives_empty_text():
    for name in ("greedy", "beam", "prefix", "exhaustive"):
        (found,) = Decoder(vocab=LETTERS, decoder=name).decode(np.empty((0, 4))).nbest
        assert (found.text, found.tokens, found.score) == ("", (), 0)


def test_batches_equal_single_calls_on_any_number_of_threads():
    matrices = [
        random_matrix(seed, 5 + 40 * seed, 4).astype(("f2", "f4", "f8")[seed % 3]) for seed in range(30)
    ]
    decoder = Decoder(vocab=LETTERS, blank=0, nbest=3)
    singly = [decoder.decode(matrix) for matrix in matrices]
    assert decoder.decode_batch(matrices, jobs=1) == singly == decoder.decode_batch(matrices, jobs=4)


def test_a_bad_matrix_spoils_only_its_own_place_in_a_batch():
    matrices = [random_matrix(seed, 9, 4) for seed in range(8)]
    decoder = Decoder(vocab=LETTERS, blank=0)
    good = decoder.decode_batch(matrices)
    matrices[2][5, 1], matrices[3] = np.nan, np.zeros((9, 11))
    outcomes = decoder.decode_batch(matrices, jobs=1, errors="return")
    assert "frame 5, column 1 is NaN" in str(outcomes[2]) and isinstance(outcomes[3], InputError)
    assert outcomes[:2] + outcomes[4:] == good[:2] + good[4:]
    with pytest.raises(InputError, match="matrix 2: frame 5"):
        decoder.decode_batch(matrices)


def test_matrices_of_another_width_are_never_read_as_this_one():
    outcomes = Decoder().decode_batch([np.eye(3)[[1, 0, 2, 2]], np.eye(5)[[4, 0, 4, 3]]] * 4, errors="return")
    shown = [outcome.text if isinstance(outcome, Result) else "refused" for outcome in outcomes]
    assert set(shown[::2]) <= {"1 2", "refused"} and set(shown[1::2]) <= {"4 4 3", "refused"}
    assert set(shown) != {"refused"}
