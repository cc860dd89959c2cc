import numpy as np
import pytest

from beamcli import BeamError, Decoder, InputError, UsageError
from beamcli.core.vocabulary import token_id_vocabulary
from beamcli.formats.vocabulary.blank_evidence import weigh_columns
from tests.formats.reading import LETTERS, SENTENCE, greedy, reader_for, spoken

FIRST = spoken()
LAST = np.roll(FIRST, -1, axis=1)
FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>", *LETTERS]


def saved(folder, name, lines):
    (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / name


@pytest.mark.parametrize("name", ["letters.txt", "alphabet.txt", "en_dict.txt"])
@pytest.mark.parametrize("matrix", [FIRST, LAST, np.eye(29)[FIRST.argmax(1)], np.eye(29)[LAST.argmax(1)]])
def test_posteriors_place_an_unlisted_blank_against_any_convention(tmp_path, name, matrix):
    assert greedy(reader_for(saved(tmp_path, name, LETTERS)), matrix) == SENTENCE


@pytest.mark.parametrize(("name", "text"), [("alphabet.txt", "ab"), ("en_dict.txt", "a")])
def test_without_evidence_the_format_decides(tmp_path, name, text):
    assert greedy(reader_for(saved(tmp_path, name, LETTERS)), np.eye(29)[[1, 2]]) == text


def test_a_given_blank_holds_but_is_doubted_aloud_if_the_posteriors_contradict_it():
    reader = reader_for(LETTERS, blank=-1)
    with pytest.warns(UserWarning, match="column 0 behaves as the blank, but `blank` names column 28"):
        reader.prepare(FIRST)
    assert reader.vocabulary.blank == 28


def test_without_evidence_or_convention_it_asks():
    with pytest.raises(InputError, match="blank=0 if it is first"):
        reader_for(LETTERS).prepare(np.eye(29)[[1, 2]])


def test_silence_alone_shows_an_unlisted_blank():
    reader = reader_for(LETTERS)
    assert greedy(reader, np.tile(LAST[0], (40, 1))) == ""
    assert reader.vocabulary.blank == 28


@pytest.mark.parametrize("blank", [0, 1])
def test_posteriors_choose_between_fairseqs_start_and_padding(blank):
    reader = reader_for(FAIRSEQ)
    reader.fit([spoken(labels=FAIRSEQ, blank=blank)])
    assert reader.vocabulary.blank == blank


def test_a_special_token_can_be_the_blank():
    labels = ["<unk>", *LETTERS]  # as SpeechBrain has it
    assert greedy(reader_for(labels), FIRST) == SENTENCE


@pytest.mark.parametrize("stand_in", ["-", "_"])
def test_a_stand_in_at_either_end_is_the_blank(stand_in):
    assert greedy(reader_for([stand_in, "a", "b"]), np.eye(3)[[1, 0, 1, 2]]) == "aab"
    assert greedy(reader_for(["a", "b", stand_in]), np.eye(3)[[0, 2, 0, 1]]) == "aab"


def test_a_blank_listed_at_the_wrong_end_is_moved():
    assert greedy(reader_for([*LETTERS, ""]), FIRST) == SENTENCE
    assert greedy(reader_for(["<pad>", *LETTERS]), LAST) == SENTENCE
    assert greedy(reader_for(["<pad>", *LETTERS], blank=-1), LAST) == SENTENCE


@pytest.mark.parametrize(
    ("labels", "matrix"),
    [
        (["<pad>", *LETTERS], np.roll(FIRST, 9, axis=1)),
        (["<pad>", *LETTERS], np.pad(FIRST, ((0, 0), (0, 1)), constant_values=-9)),
        (["<pad>", *LETTERS], spoken("a b c d e f g h i j k l m")[:, [28, *range(1, 28), 0]]),
        ([*LETTERS, "é"], FIRST),
    ],
)
def test_posteriors_that_contradict_the_vocabulary_stop_the_job(labels, matrix):
    with pytest.raises(InputError, match=r"behaves as the blank.*blank[`=]"):
        reader_for(labels).prepare(matrix)


@pytest.mark.parametrize("path", [[2] * 200, [2, 1] * 50, [2, 2, 2, 1, 2, 2, 2, 0] * 20, [1]])
def test_a_named_blank_holds_for_hand_made_matrices(path):
    reader = reader_for(["", "a", "b"])
    reader.prepare(np.eye(3)[path] * 0.85 + 0.05)
    assert reader.vocabulary.blank == 0


def test_random_matrices_show_no_blank():
    rng = np.random.default_rng(0)
    matrices = [rng.normal(size=(rng.integers(5, 90), rng.integers(3, 9))) * 4 for _ in range(300)]
    assert {weigh_columns([matrix]).likely for matrix in matrices} == {None}


def test_without_a_vocabulary_the_blank_is_column_zero_unless_shown():
    flat = np.exp(np.random.RandomState(1111).random([20, 6]))
    expected = "1 3 5 1 5 3 4 3 4 5 3 1 3"
    assert greedy(reader_for(), flat / flat.sum(axis=1, keepdims=True)) == expected
    assert greedy(reader_for(), np.tile([0.1, 0.9], (100, 1))) == "1"
    assert greedy(reader_for(), LAST).split()[:3] == ["1", "0", "19"]


@pytest.mark.parametrize(
    ("labels", "blank", "text"),
    [
        (["a", "b"], 0, "ab"),
        (["a", "b"], "1", "ab"),
        (["a", "b"], "-1", "ab"),
        (["a", "N", "b"], "N", "ab"),
        (["a", "b", "c"], 1, "ac"),
        (None, np.int64(2), "0 1"),
    ],
)
def test_the_blank_option_overrides(labels, blank, text):
    assert greedy(reader_for(labels, blank=blank), np.eye(3)) == text


@pytest.mark.parametrize(
    ("blank", "message"), [(3, "columns 0 to 2"), ("<x>", "is not in"), (1.5, "expected a column")]
)
def test_a_blank_that_is_not_there_is_wrong_usage(blank, message):
    with pytest.raises(UsageError, match=message):
        reader_for(["a", "b", "c"], blank=blank).prepare(np.eye(3))


SILENCE = np.tile(LAST[0], (600, 1)) + np.random.default_rng(0).normal(0, 0.3, (600, 29)).astype("f4")


@pytest.mark.parametrize("vocab", [None, "en_dict.txt", ["<blank>", *LETTERS]])
def test_what_leans_against_the_usual_blank_but_cannot_decide_asks(tmp_path, vocab):
    vocab = saved(tmp_path, vocab, LETTERS) if isinstance(vocab, str) else vocab
    for start in (SILENCE, LAST[:12]):
        with pytest.raises(InputError, match="blank=-1 if it is last"):
            Decoder(vocab=vocab).decode(start)
        with pytest.raises(InputError, match="blank=-1 if it is last"):
            Decoder(vocab=vocab).stream().feed(start)


def test_a_long_pause_does_not_hide_the_blank():
    recording = np.concatenate([LAST, *[SILENCE] * 20])
    assert Decoder().decode(recording).text == Decoder(blank=-1).decode(LAST).text


@pytest.mark.parametrize("first", [FIRST[:1], np.random.default_rng(0).normal(size=(60, 29))])
@pytest.mark.parametrize("meet", [Decoder.decode, lambda decoder, matrix: decoder.decode_batch([matrix])])
def test_a_blank_that_was_only_assumed_gives_way(tmp_path, first, meet):
    decoder = Decoder(vocab=saved(tmp_path, "alphabet.txt", LETTERS))
    meet(decoder, first)
    assert decoder.decode(FIRST).text == SENTENCE


@pytest.mark.parametrize("cuts", [[1], range(1, len(FIRST))], ids=["two chunks", "frame by frame"])
def test_a_stream_stops_where_its_assumed_blank_proves_wrong(tmp_path, cuts):
    stream = Decoder(vocab=saved(tmp_path, "alphabet.txt", LETTERS)).stream()
    with pytest.raises(BeamError, match="blank=0"):
        list(map(stream.feed, np.split(FIRST, cuts)))


def test_other_matrices_never_change_a_text():
    results = Decoder(vocab=LETTERS).decode_batch([FIRST] * 5 + [LAST], errors="return")
    assert results[0].text == SENTENCE
    assert "column 28 behaves as the blank, but in other matrices column 0" in str(results[-1])


@pytest.mark.filterwarnings("ignore:column 0 behaves")
def test_a_ready_made_vocabulary_is_used_as_it_is():
    vocabulary = token_id_vocabulary(29, 5)
    reader = reader_for(vocabulary)
    assert reader.vocabulary is vocabulary
    reader.prepare(FIRST)
    assert reader.vocabulary is vocabulary
