import pickle

import numpy as np
import pytest

from beamcli.core.errors import InputError
from tests.formats.reading import LETTERS, SENTENCE, greedy, log_softmax, padded, reader_for, softmax, spoken

LABELS = ["", *LETTERS]
LOGITS = spoken()
LOGITS[3::7] *= 0.35  # unsure frames are what tell the scales apart
TEXTS = [SENTENCE, "we sell eggs", "all good books seem too short", "no"]
MATRICES = [spoken(text, seed=seed) for seed, text in enumerate(TEXTS)]

SCALES = {
    "logits": (LOGITS, 1e-6),
    "positive logits": (LOGITS - LOGITS.min(), 1e-5),
    "negative logits": (LOGITS - 50, 1e-5),
    "log-probabilities": (log_softmax(LOGITS), 1e-6),
    "probabilities": (softmax(LOGITS), 1e-6),
    "float16 probabilities": (softmax(LOGITS).astype("f2"), 1e-3),
    "two decimals": (softmax(LOGITS).round(2), 0.07),
    "per cent": (softmax(LOGITS) * 100, 1e-6),
    "uint8": ((softmax(LOGITS) * 255).astype("u1"), 0.07),
    "uint16": ((softmax(LOGITS) * 65535).round().astype(">u2"), 1e-3),
    "log10": (np.log10(softmax(LOGITS)), 1e-6),
    "log2": (np.log2(softmax(LOGITS)), 1e-6),
    "costs": (-log_softmax(LOGITS), 1e-6),
    "big-endian": (LOGITS.astype(">f4"), 1e-6),
    "long double": (LOGITS.astype(np.longdouble), 1e-6),
    "Fortran order": (np.asfortranarray(LOGITS), 1e-6),
    "nested lists": (LOGITS.tolist(), 1e-6),
}


@pytest.mark.parametrize("name", SCALES)
@pytest.mark.parametrize("turn", [lambda m: m, np.transpose, lambda m: [m], lambda m: np.array(m)[:, None]])
def test_every_scale_and_layout_gives_the_same_distribution(name, turn):
    matrix, tolerance = SCALES[name]
    scores = reader_for(LABELS).prepare(turn(matrix))
    assert scores.flags.c_contiguous and scores.dtype.isnative and scores.dtype.itemsize <= 8
    assert np.abs(softmax(scores) - softmax(LOGITS)).max() < tolerance


@pytest.mark.parametrize("name", SCALES)
def test_chunks_of_one_frame_are_read_as_the_whole_is(name):
    matrix = np.array(SCALES[name][0])
    reader = reader_for(LABELS)
    whole = reader.prepare(matrix)
    assert np.array_equal(np.concatenate([reader.prepare_chunk(frame) for frame in matrix]), whole)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_ready_matrix_is_not_copied(dtype):
    reader, matrix = reader_for(LABELS), LOGITS.astype(dtype)
    assert np.shares_memory(reader.prepare(matrix), matrix)
    assert reader.prepare(matrix) is matrix


def test_chunks_follow_the_layout_option():
    assert np.array_equal(reader_for(LABELS, layout="VT").prepare_chunk(LOGITS[:29].T), LOGITS[:29])


def test_unaligned_data_is_copied():
    reader = reader_for(LABELS)
    reader.fit([LOGITS])
    shifted = np.ndarray(LOGITS.shape, "f4", b"\0" + LOGITS.tobytes(), 1)
    assert reader.prepare(shifted).flags.aligned


def test_one_reader_takes_each_scale_and_orientation_in_turn():
    reader = reader_for(LABELS)
    for matrix in (LOGITS, softmax(LOGITS), LOGITS.T, log_softmax(LOGITS), softmax(LOGITS).T):
        assert np.allclose(softmax(reader.prepare(matrix)), softmax(LOGITS), atol=1e-6)


@pytest.mark.parametrize(
    "logits",
    [[[1000, 0, 0], [0, 1000, 5]], [[10, 10, 0], [0, 10, 10]], [[5, 0, 0]], [[100, 0, 0], [0, 100, 0]]],
)
def test_hand_made_logits_are_left_alone(logits):
    assert reader_for(["", "a", "b"]).prepare(logits).tolist() == logits


def test_zero_probabilities_become_minus_infinity():
    assert reader_for(["", "a"]).prepare([[1, 0], [0, 1], [0, 1]]).tolist() == [
        [0, -np.inf],
        [-np.inf, 0],
        [-np.inf, 0],
    ]


def test_the_scale_option_overrides():
    flat = np.array([[0.5, 0.2, 0.1], [0.1, 0.9, 0.4]])
    assert np.array_equal(reader_for(scale="logits").prepare(flat), flat)
    assert np.allclose(reader_for(scale="probs").prepare(flat * 7), np.log(flat * 7))
    with pytest.raises(InputError, match=r'frame 0, column 1 is -2.*scale="logits"'):
        reader_for(scale="probs").prepare([[1, -2, 0.0]])


@pytest.mark.parametrize("value", [0, -100, -np.inf, -1, -1e9])
@pytest.mark.parametrize("rescale", [np.asarray, log_softmax, softmax])
def test_padding_is_never_decoded(value, rescale):
    reader, matrix = reader_for(["<blank>", *LETTERS]), rescale(LOGITS)
    expected = reader.prepare(matrix)
    for before, after in ((0, 1), (0, 300), (5, 0)):
        longer = np.pad(matrix, ((before, after), (0, 0)), constant_values=value)
        for array in (longer, longer.T):
            assert np.array_equal(reader.prepare(array), expected)
        assert np.array_equal(reader.prepare_chunk(longer), expected)
    assert len(reader.prepare_chunk(np.full((4, 29), value))) == 0


@pytest.mark.parametrize("uniform", [1 / 3, np.log(1 / 3), np.float16(np.log(1 / 3))])
def test_a_uniform_frame_is_not_padding(uniform):
    assert len(reader_for(["", "a", "b"]).prepare(np.full((4, 3), uniform))) == 4


@pytest.mark.parametrize(
    "empty", [[], np.empty((0, 29)), np.empty((29, 0)), np.empty((0, 0)), np.zeros((9, 29))]
)
def test_empty_matrices_give_no_frames(empty):
    assert reader_for(LABELS).prepare(empty).shape == (0, 29)


@pytest.mark.parametrize("frames", [28, 29, 30])
@pytest.mark.parametrize("rescale", [np.asarray, log_softmax, softmax])
@pytest.mark.parametrize("vocab", [LABELS, LETTERS, None])
def test_square_and_nearly_square_matrices_keep_their_frames(frames, rescale, vocab):
    matrix = rescale(spoken("a kettle will boil")[:frames])
    for array in (matrix, matrix.T):
        assert np.array_equal(reader_for(vocab).prepare(array).argmax(axis=1), matrix.argmax(axis=1))


@pytest.mark.parametrize("shape", [(100_000, 20), (20, 5000), (300, 29)])
def test_random_logits_have_frames_as_rows(shape):
    assert reader_for().prepare(np.random.default_rng(0).normal(size=shape)).shape == shape


def test_a_tiny_square_matrix_has_frames_as_rows():
    assert greedy(reader_for(["", "a", "b"]), [[0, 3, -1], [-2, 0, 1], [-5, 2, 0]]) == "aba"
    assert greedy(reader_for(["", "a", "b"], layout="VT"), [[0, 3, -1], [-2, 0, 1], [-5, 2, 0]]) == "a"


@pytest.mark.parametrize("rescale", [np.asarray, softmax])
def test_a_frame_count_equal_to_the_vocabulary_does_not_excuse_wrong_columns(rescale):
    other_model = rescale(spoken("abc cab abba cab", ("", *LETTERS[:23]))[:29])
    with pytest.raises(InputError, match=r"24 columns.*29 tokens"):
        reader_for(LABELS).prepare(other_model)
    fitted = reader_for(LABELS)
    fitted.fit([LOGITS])
    with pytest.raises(InputError, match=r"29 x 24.*29 columns"):
        fitted.prepare(other_model)


def test_without_a_vocabulary_another_width_refits():
    reader = reader_for()
    assert greedy(reader, np.eye(3)[[1, 0, 2, 2]]) == "1 2"
    assert greedy(reader, np.eye(5)[[4, 0, 4]]) == "4 4"
    reader.fit([np.eye(5)], one_model=True)
    with pytest.raises(InputError, match="5 columns"):
        reader.prepare(np.eye(3))


def test_a_few_bad_matrices_do_not_spoil_the_fit():
    broken = LOGITS.copy()
    broken[3, 4], broken[9, 1] = np.nan, np.inf
    reader = reader_for(LETTERS)
    reader.fit([np.ones((5, 7)), broken, np.array(["a"]), LOGITS, np.empty((0, 0))])
    assert greedy(reader, LOGITS) == SENTENCE


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (0, 2, 1)])
@pytest.mark.parametrize("value", [0, -100, -np.inf])
def test_batches_are_split_whichever_axis_comes_first(order, value):
    reader = reader_for(LABELS)
    assert [
        greedy(reader, matrix) for matrix in reader.split(padded(MATRICES, value).transpose(order))
    ] == TEXTS


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (0, 2, 1)])
@pytest.mark.parametrize("relative", [False, True])
def test_lengths_cut_padding_that_looks_real(order, relative):
    batch, lengths = padded(MATRICES, 0), np.array([len(matrix) for matrix in MATRICES])
    for row, length in zip(batch, lengths, strict=True):
        row[length:] = LOGITS[1]
    reader = reader_for(LABELS)
    matrices = reader.split(batch.transpose(order), lengths / lengths.max() if relative else lengths)
    assert [greedy(reader, matrix) for matrix in matrices] == TEXTS


@pytest.mark.parametrize(
    ("lengths", "message"), [([1, 2], "2 lengths"), ([9, 9, 9, 16000], "16,000"), ([1, 2, -3, 4], "-3")]
)
def test_wrong_lengths_are_named(lengths, message):
    with pytest.raises(InputError, match=message):
        reader_for(LABELS).split(padded(MATRICES, 0), lengths)


def test_a_batch_that_could_be_either_way_round_asks():
    batch = np.random.default_rng(0).normal(size=(9, 6, 29))
    with pytest.raises(InputError, match="layout"):
        reader_for(LABELS).split(batch)
    assert len(reader_for(LABELS, layout="BTV").split(batch)) == 9
    assert len(reader_for(LABELS, layout="TBV").split(batch)) == 6


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones(29), "shape"),
        (np.ones((1, 2, 3, 29)), "shape"),
        (np.ones((2, 5, 29)), "decode_batch"),
        (np.ones((5, 29), complex), "real numbers"),
        ("file.npy", "found str"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_what_is_no_matrix_is_refused(array, message):
    with pytest.raises(InputError, match=message):
        reader_for(LABELS).prepare(array)


@pytest.mark.models
def test_torch_tensors_are_taken_as_they_are():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(LOGITS, requires_grad=True)
    assert greedy(reader_for(LABELS), tensor) == greedy(reader_for(LABELS), tensor.bfloat16()) == SENTENCE


def test_a_fitted_reader_pickles_and_keeps_its_vocabulary_object():
    reader = reader_for(LETTERS)
    reader.fit([LOGITS.T])
    vocabulary = reader.vocabulary
    reader.fit([LOGITS.T])
    assert reader.vocabulary is vocabulary
    copy = pickle.loads(pickle.dumps(reader))
    assert copy.describe() == reader.describe()
    assert (copy.describe()["layout"], copy.vocabulary.blank) == ("V x T", 0)
