import itertools
import json
import math
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from beamcli.core.errors import InputError
from beamcli.core.layouts.align import SPAN
from beamcli.core.results import Token
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.align import forced as alignment
from beamcli.ctc.align.forced import (
    as_transcript,
    best_tokens,
    ctc_loss,
    log_probability,
    token_spans,
)
from beamcli.ctc.align.words import WEIGHTS, timed_words
from tests.ctc.naive_alignment import forward, normalised, path_score


def vocabulary_of(*pieces):
    encoded = tuple(piece.encode() if isinstance(piece, str) else piece for piece in pieces)
    return Vocabulary(tuple(map(str, pieces)), encoded, encoded.index(b""))


LETTERS = vocabulary_of("", " ", *"ABCDEFGH", "")
SMALL = {
    "letters": vocabulary_of("", " ", "a", "b", ""),
    "no delimiter": vocabulary_of("a", "b", "a", ""),
    "word starts": vocabulary_of(" a", "a", " ", " aa", "aa", ""),
    "word ends": vocabulary_of("a ", "a", "", "  ", " a a "),
    "accents": vocabulary_of("", "e", "é", "\u0301", "\u0323", "ẹ"),
    "bytes": vocabulary_of("", b"\xc3", b"\xa9", "é", "e", "\u0301"),
}


def random_scores(rng, frames, columns):
    scores = rng.normal(size=(frames, columns)) * rng.choice([1, 10, 1000])
    scores[
        (rng.random(scores.shape) < rng.choice([0, 0.2])) & (scores < scores.max(1, keepdims=True))
    ] = -np.inf
    return scores


def time_tokens(matrix, vocabulary, lists):
    spans = token_spans(matrix, vocabulary, lists).tolist()
    tokens = (Token(token, vocabulary.labels[token], start, end, p) for token, start, end, _, p in spans)
    return [tuple(itertools.islice(tokens, len(each))) for each in lists]


def best_path(matrix, vocabulary, text):
    (timed,) = time_tokens(matrix, vocabulary, [best_tokens(matrix, vocabulary, text)])
    assert vocabulary.text(token.token for token in timed) == text
    assert all(a.start < a.end <= b.start for a, b in itertools.pairwise(timed))
    return timed


@pytest.mark.parametrize("name", SMALL)
def test_agrees_with_brute_force(name):
    vocabulary, rng = SMALL[name], np.random.default_rng(0)
    for frames in [1, 2, 3, 3, 4, 4, 4, 4]:
        matrix = random_scores(rng, frames, len(vocabulary.pieces))
        scores, by_text, by_tokens = normalised(matrix), {}, {}
        for path in itertools.product(range(matrix.shape[1]), repeat=frames):
            tokens = tuple(token for token, _ in itertools.groupby(path) if token != vocabulary.blank)
            score = scores[range(frames), path].sum()
            by_text.setdefault(vocabulary.text(tokens), []).append(score)
            by_tokens.setdefault(tokens, []).append(score)
        for tokens, paths in by_tokens.items():
            assert -ctc_loss(matrix, vocabulary, tokens) == pytest.approx(
                np.logaddexp.reduce(paths), abs=1e-6
            )
        for text, paths in by_text.items():
            if "\ufffd" in text:
                continue
            assert log_probability(matrix, vocabulary, text) == pytest.approx(
                np.logaddexp.reduce(paths), abs=1e-6
            )
            if max(paths) > -math.inf:
                timed = best_path(matrix, vocabulary, text)
                assert path_score(matrix, vocabulary, timed) == pytest.approx(max(paths)), text
            else:
                with pytest.raises(InputError, match="probability zero"):
                    best_tokens(matrix, vocabulary, text)


def random_words(rng, count):
    return ["".join(rng.choice(list("ABCDEFGH"), rng.integers(1, 7))) for _ in range(count)]


def spoken(rng, words, sharpness=12):
    """Noisy scores in which each letter takes a frame or two, with blanks between."""
    path = []
    for letter in " ".join(words):
        path += [LETTERS.pieces.index(letter.encode())] * rng.integers(1, 3) + [0] * rng.integers(1, 3)
    scores = rng.normal(size=(len(path), len(LETTERS.pieces))) * sharpness / 8
    scores[range(len(path)), path] += sharpness
    return scores


def assert_exact(matrix, text):
    assert log_probability(matrix, LETTERS, text) == pytest.approx(forward(matrix, LETTERS, text), abs=1e-4)
    best = forward(matrix, LETTERS, text, np.maximum)
    if best > -math.inf:
        assert path_score(matrix, LETTERS, best_path(matrix, LETTERS, text)) == pytest.approx(best)


@pytest.mark.parametrize("history", [0, alignment.HISTORY_SIZE])
def test_is_exact_however_badly_the_text_fits(history, monkeypatch):
    monkeypatch.setattr(alignment, "HISTORY_SIZE", history)  # without room, the traceback uses checkpoints
    rng = np.random.default_rng(1)
    for _ in range(12):
        monkeypatch.setattr(alignment, "_workspace", type(alignment._workspace)())
        words = random_words(rng, 12)
        for matrix in spoken(rng, words, rng.choice([2, 12, 1000])), random_scores(rng, 150, 11):
            assert_exact(matrix, " ".join(words[: rng.integers(1, 13)] + random_words(rng, rng.integers(4))))


@pytest.mark.parametrize("sharpness", [0.1, 5, 15])
@pytest.mark.parametrize("place", [0, 60, 120])
@pytest.mark.parametrize("fault", ["missing", "extra", "replaced"])
def test_a_long_recording_survives_a_wrong_stretch(fault, place, sharpness, monkeypatch):
    monkeypatch.setattr(alignment, "EXACT_FRAMES", 100)
    rng = np.random.default_rng(place)
    words = random_words(rng, 120)
    said = words[:place] + random_words(rng, 0 if fault == "extra" else 50) + words[place:]
    written = words[:place] + random_words(rng, 0 if fault == "missing" else 50) + words[place:]
    assert_exact(spoken(rng, said, sharpness), " ".join(written))


def test_work_is_linear_when_the_text_fits_and_refused_when_it_does_not(monkeypatch):
    monkeypatch.setattr(alignment, "MAX_CELLS", 0)
    monkeypatch.setattr(alignment, "MAX_CELLS_PER_FRAME", 250)
    rng = np.random.default_rng(0)
    words = random_words(rng, 3000)
    matrix = spoken(rng, words)
    words[::20] = random_words(rng, 150)
    spans = token_spans(matrix, LETTERS, [best_tokens(matrix, LETTERS, " ".join(words))])
    assert [word.word for word in timed_words(LETTERS, spans)] == words
    with pytest.raises(InputError, match="do not match the recording"):
        log_probability(matrix, LETTERS, " ".join(random_words(rng, 3000)))


def test_published_loss(data):
    folder = data / "public/ctcdecoder"
    matrix = np.genfromtxt(folder / "line/rnnOutput.csv", delimiter=";")[:, :80].copy()
    vocabulary = vocabulary_of(*json.loads((folder / "labels.json").read_text())[:79], "")
    truth = "the fake friend of the family, like the"
    assert log_probability(matrix, vocabulary, truth) == pytest.approx(forward(matrix, vocabulary, truth))
    loss = ctc_loss(matrix, vocabulary, best_tokens(matrix, vocabulary, truth))
    assert loss == pytest.approx(28.090721774903226, abs=1e-5)


def test_times_and_confidence_of_several_lists():
    probabilities = [[0.1, 0.8, 0.1], [0.1, 0.6, 0.3], [0.7, 0.2, 0.1], [0.1, 0.4, 0.5]]
    matrix, vocabulary = np.log(probabilities).astype(np.float32), vocabulary_of("", "a", "b")
    first, empty, doubled = time_tokens(matrix, vocabulary, [(1, 2), (), (1, 1)])
    assert first == (Token(1, "a", 0, 2, pytest.approx(0.7)), Token(2, "b", 3, 4, pytest.approx(0.5)))
    assert (empty, [(token.start, token.end) for token in doubled]) == ((), [(0, 2), (3, 4)])


def test_a_bad_frame_is_named():
    matrix = np.zeros((3, 11), np.float16)
    matrix[2, 5] = np.nan
    with pytest.raises(InputError, match="frame 2, column 5 is NaN"):
        log_probability(matrix, LETTERS, "A")


def test_no_frames():
    matrix = np.empty((0, 11), np.float32)
    assert log_probability(matrix, LETTERS, " ") == 0
    assert time_tokens(matrix, LETTERS, [best_tokens(matrix, LETTERS, "")]) == [()]


@pytest.mark.parametrize(
    ("pieces", "text", "expected"),
    [
        (["A", "B", " "], " a\tb \n", "A B"),
        (["a", "é", "'", " "], "A\u00a0E\u0301’", "a é'"),
        (["a", "B", " "], "A b", "A b"),
        (["S", "ß", " "], "sß", "Sß"),
        (["S", " "], "sß", "SSS"),
        (["σ", "ς", "ο", " "], "ΣΟΣ", "σος"),
        (["你", "好"], "你 好", "你好"),
    ],
)
def test_text_is_put_in_the_vocabularys_form(pieces, text, expected):
    assert as_transcript(vocabulary_of("", *pieces), text) == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("bad ca9e", "cannot spell '9' in 'CA9E'"),
        ("a caж b", "cannot spell 'Ж' in 'CAЖ'"),
        ("a \udc80", "cannot spell"),
        ("abba", "needs at least 5 frames, and the matrix has 4"),
    ],
)
def test_what_cannot_be_aligned_is_named(text, reason):
    with pytest.raises(InputError, match=reason):
        log_probability(np.zeros((4, 11)), LETTERS, text)


def test_threads_do_not_share_buffers():
    rng = np.random.default_rng(0)
    cases = [
        (spoken(rng, words), LETTERS, " ".join(words))
        for words in map(random_words, [rng] * 40, range(1, 41))
    ]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda case: best_path(*case), cases)) == [best_path(*case) for case in cases]


def words_of(*pieces, **options):
    spans = np.array([(i + 1, 4 * i, 4 * i + 2, 12 - i, i / 10) for i in range(len(pieces))], SPAN)
    return timed_words(vocabulary_of("", *pieces), spans, **options)


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([" ", "h", "i", " ", "", " ", "x", ""], [("hi", 4, 10), ("x", 24, 26)]),
        ([" the", " ca", "t", " "], [("the", 0, 2), ("cat", 4, 10)]),
        (["caf", b"\xc3", b"\xa9", " e", "\u0301"], [("café", 0, 10), ("é", 12, 18)]),
        (
            ["你好", b"\xe5", b"\x90\x97", "o", "k"],
            [("你", 0, 1), ("好", 1, 2), ("吗", 4, 10), ("ok", 12, 18)],
        ),
        ([unicodedata.normalize("NFD", "が"), b"\xff"], [("が", 0, 2), ("\ufffd", 4, 6)]),
        ([], []),
    ],
)
def test_words(pieces, expected):
    assert [word[:3] for word in words_of(*pieces)] == expected


def test_times_in_seconds_count_from_the_first_frame():
    (word,) = words_of(" ", "a", "", "b", frame_seconds=0.02, first_frame=31)
    assert (word[:3], word.tokens) == (("ab", 0.7, 0.9), ((2, "a", 0.7, 0.74, 0.1), (4, "b", 0.86, 0.9, 0.3)))


def test_a_words_confidence_weighs_its_tokens_and_the_margins_around_them():
    (word,) = words_of(" ", "a", "b", " ", "", evidence="lattice")
    log_odds = WEIGHTS["lattice"] @ [1, 0.85, math.log(0.8501), 10, 9]
    assert word.confidence == pytest.approx(1 / (1 + math.exp(-log_odds)))
