import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from beamcli import Decoder, InputError, UsageError
from tests.ctc.oracles import LETTERS, PIECES, ToyModel, random_matrix, spoken
from tests.datasets import load_set

BYTES = ["<0xC3>", "<0xA9>", "▁a", "b", "天", "\u0301", "<blank>"]
OPTIONS = [
    {},
    {"lm": True},
    {"lm": True, "nbest": 5},
    {"lm": True, "timestamps": True},
    {"lm": True, "hotwords": ["X | a b", "Y | b", "ab a :3"]},
    {"lexicon": ["a", "ab", "ba"], "on_mismatch": "unk"},
    {"lexicon": ["a", "ab", "ba"], "on_mismatch": "force"},
    {"lexicon": ["A a", "EH a", "BA b a"]},
    {"regex": "(a|b| )*bb"},
    {"regex": "(a|b| )*bb", "on_mismatch": "unk"},
    {"regex": "(ab ?)+", "on_mismatch": "force"},
    {"length_penalty": 0.5},
    {"lexicon": ["A a", "EH a", "BA b a"], "timestamps": True},
    {"hotwords": ["X | a b", "Y | b"], "timestamps": True, "nbest": 3},
    {"decoder": "greedy", "timestamps": True, "show_path": True},
    {"decoder": "beam", "nbest": 3},
    {"no_prune": True, "beam_width": 8},
]


SPLIT = {"split_pause": 0.5, "frame_seconds": 0.125}
PAUSE = ["<blank>"] * 4


def streamed(decoder, chunks):
    """All that a stream hands over: its result, and its text, words and segments joined."""
    stream = decoder.stream()
    partials = [stream.feed(chunk) for chunk in chunks]
    result = stream.finish()
    text = "".join(partial.settled for partial in partials) + stream.tail
    words = tuple(word for partial in partials for word in partial.words) + stream.tail_words
    return (
        result,
        text,
        words,
        tuple(each for partial in partials for each in partial.segments) + result.segments,
    )


@pytest.mark.parametrize("labels", [LETTERS, PIECES], ids=["letters", "pieces"])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("split", [{}, SPLIT], ids=["whole", "split"])
def test_any_chunking_gives_the_offline_result(tmp_path, monkeypatch, labels, options, split):
    monkeypatch.setattr("beamcli.ctc.live.HISTORY_FRAMES", 100 if split else 19)
    if "lm" in options:
        options = options | {"lm": ToyModel(["a", "ab", "ba", "bb"]).write(tmp_path / "lm.arpa")}
    decoder = Decoder(vocab=labels, blank="<blank>", **options, **split)
    for seed in range(6):
        matrix = random_matrix(seed, 130, len(labels), sharpness=(1, 4, 12)[seed % 3], zeros=0)
        random = np.random.default_rng(seed)
        for start in random.integers(130, size=4 * bool(split)):
            matrix[start : start + random.integers(12), labels.index("<blank>")] += 50
        cuts = np.sort(random.integers(130, size=20)) if seed > 2 else range(1, 130)
        offline = decoder.decode(matrix)
        result, text, words, segments = streamed(decoder, np.split(matrix, cuts))
        assert (text, segments) == (offline.text, offline.segments) and (split or result == offline)
        assert [word.word for word in words] == (text.split() if options.get("timestamps") else [])


@pytest.mark.parametrize("timestamps", [False, True])
def test_characters_split_across_chunks_settle_whole(timestamps):
    decoder = Decoder(vocab=BYTES, blank=-1, timestamps=timestamps)
    for seed in range(30):
        matrix = random_matrix(seed, 30, len(BYTES), sharpness=12, zeros=0)
        result, text, words, _ = streamed(decoder, matrix[:, None])
        assert text == result.text == decoder.decode(matrix).text
        assert [word[:3] for word in words] == [word[:3] for word in result.nbest[0].words or ()]


def test_words_settle_when_they_end_and_the_rest_is_pending():
    stream = Decoder(vocab=LETTERS, timestamps=True).stream()
    first, second = stream.feed(spoken(LETTERS, [*"ab|b"])), stream.feed(spoken(LETTERS, [*"a|"]))
    assert (first[:2], second[:2]) == (("ab", " b"), (" ba", ""))
    assert [word[:3] for word in first.words + second.words] == [("ab", 0, 2), ("ba", 3, 5)]
    assert stream.feed(spoken(LETTERS, ["b"])) == ("", " b", (), ())
    assert (stream.finish().text, stream.tail, stream.tail_words[0][:3]) == ("ab ba b", " b", ("b", 6, 7))
    with pytest.raises(UsageError, match="finished"):
        stream.feed(spoken(LETTERS, ["a"]))


@pytest.mark.parametrize("options", [{}, SPLIT, {"nbest": 10}], ids=str)
def test_words_are_handed_over_with_their_final_times_and_confidence(data, options):
    labels, matrices, _ = load_set(data, "wav2vec2")
    decoder = Decoder(vocab=labels, lm=data / "lm/books4.trie-q8.bin", timestamps=True, **options)
    matrix = np.concatenate(matrices[:20])
    words, final = streamed(decoder, np.array_split(matrix, 800))[2], decoder.decode(matrix).nbest[0].words
    assert [word[:3] for word in words] == [word[:3] for word in final]
    assert (
        np.abs([one.confidence - other.confidence for one, other in zip(words, final, strict=True)]).max()
        < 0.01
    )


def test_a_second_search_for_a_longer_list_leaves_a_segment_as_a_stream_has_it():
    decoder = Decoder(
        vocab=LETTERS, nbest=4, beam_width=2, hotwords=["ab", "b"], token_threshold=0.1, **SPLIT
    )
    for seed in range(40):
        matrix = random_matrix(seed, 12, len(LETTERS), sharpness=3, zeros=0)
        assert streamed(decoder, matrix[:, None])[3] == decoder.decode(matrix).segments


def test_words_outside_a_pronouncing_lexicon_settle_with_their_times():
    labels = ["<blank>", "a@@", "b@@", "a", "b"]
    decoder = Decoder(vocab=labels, lexicon=["A a", "BA b a"], timestamps=True)
    for seed in range(10):
        result, _, words, _ = streamed(decoder, random_matrix(seed, 40, 5, sharpness=12, zeros=0)[:, None])
        assert [word.word for word in words] == result.text.split()


def test_a_respelling_keeps_its_own_times_after_a_headword_of_several_characters():
    decoder = Decoder(vocab=LETTERS, lexicon=["你好 a", "B b"], hotwords=["X | B"], timestamps=True)
    result, _, words, _ = streamed(decoder, spoken(LETTERS, [*"a|b|a|b|"])[:, None])
    assert [word[:2] for word in words] == [("你好", 0), ("X", 2), ("你好", 4), ("X", 6)]
    assert words == result.nbest[0].words


def test_a_segment_is_its_frames_decoded_alone():
    matrix = spoken(LETTERS, [*PAUSE * 3, "a", {"a": 0, "b": -1}, "|", *PAUSE * 5, "b", "<blank>", "a"])
    decoder = Decoder(vocab=LETTERS, nbest=2, timestamps=True, frame_seconds=0.125)
    first, second = decoder.replace(split_pause=0.5).decode(matrix).segments
    assert [(each.start, each.end, each.text) for each in (first, second)] == [
        (1.25, 2, "a"),
        (4.125, 4.75, "ba"),
    ]
    assert [each[:4] for each in first.nbest] == [each[:4] for each in decoder.decode(matrix[10:16]).nbest]
    assert (first.nbest[1].words[0][:3], second.nbest[0].words[0][:3]) == (
        ("ab", 1.5, 1.75),
        ("ba", 4.375, 4.75),
    )


def test_splitting_needs_the_length_of_a_frame_and_checks_the_silence_too():
    matrix = spoken(LETTERS, ["a", *PAUSE * 5, "b"])
    with pytest.raises(UsageError, match="frame_seconds"):
        Decoder(vocab=LETTERS, split_pause=0.5).decode(matrix)
    matrix[10, 0] = np.nan
    with pytest.raises(InputError, match="frame 10, column 0 is NaN"):
        Decoder(vocab=LETTERS, **SPLIT).decode(matrix)


def test_a_grammar_takes_command_after_command_each_by_the_end_of_its_pause():
    stream = Decoder(vocab=LETTERS, grammar=["ab", "ba"], on_mismatch="force", **SPLIT).stream()
    for said, settled in ("ab", "ab"), ("ba", " ba"), ("ab", " ab"):
        assert stream.feed(spoken(LETTERS, [*said, *PAUSE[1:]])) == ("", settled, (), ())
        partial = stream.feed(spoken(LETTERS, PAUSE[:1]))
        assert (partial[:2], [segment.text for segment in partial.segments]) == ((settled, ""), [said])
    assert stream.finish().segments == ()


@pytest.mark.parametrize("said", [[*"ab|ba|", *PAUSE], [*"ab|"], PAUSE], ids=["pauses", "none", "silence"])
def test_a_split_stream_keeps_nothing_of_its_past(said):
    stream = Decoder(vocab=LETTERS, nbest=3, timestamps=True, split_pause=4, frame_seconds=1).stream()
    chunk, used = spoken(LETTERS, said * 30), []
    tracemalloc.start()
    for _ in range(3):
        for _ in range(4):
            stream.feed(chunk)
        gc.collect()
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[2] - used[1] < chunk.nbytes


def test_an_unsplit_stream_keeps_little_more_than_its_text():
    stream, chunk = Decoder(vocab=LETTERS).stream(), spoken(LETTERS, [*"ab|"] * 1000)
    stream.feed(chunk)
    tracemalloc.start()
    for _ in range(200):
        stream.feed(chunk)
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used < 12 * 200 * 3000  # a token takes over 24 bytes in the kernel
    assert stream.finish().text == " ".join(["ab"] * 201_000)


@pytest.mark.parametrize("split", [{}, SPLIT], ids=["whole", "split"])
def test_hotwords_and_context_change_from_their_chunk_on(split):
    doubtful = spoken(LETTERS, ["b", {"a": 0, "b": -1}, "<blank>", "a", "b", "|"])
    stream, text = Decoder(vocab=LETTERS, **split).stream(), ""
    for change in {}, {"hotwords": ["bab"]}, {}, {"hotwords": []}, {"context": "bab bab bab"}:
        text += stream.feed(doubtful, **change).settled
    assert text + stream.finish().text[len(text) :] == "baab bab bab baab bab"


def test_a_word_stays_written_as_the_hotwords_of_its_time_had_it():
    stream, chunk = (
        Decoder(vocab=LETTERS, timestamps=True).stream(hotwords=["X | ab"]),
        spoken(LETTERS, [*"ab|b|a"]),
    )
    assert (stream.feed(chunk).settled, stream.feed(chunk[2:], hotwords=["Y | b"]).settled) == ("X b", " a Y")
    best = stream.finish().nbest[0]
    assert (best.text, stream.tail) == ("X b a Y a", " a")
    assert [word.word for word in best.words] == best.text.split()


@pytest.mark.parametrize(
    "constraint", [{"lexicon": ["a", "abb", "bab", "baaa"]}, {"regex": "(a|abb|bab| )*"}]
)
def test_a_forced_stream_finds_a_match_wherever_decode_does(constraint):
    decoder, matches = Decoder(vocab=LETTERS, on_mismatch="force", beam_width=2, **constraint), 0
    for seed in range(20):
        matrix = random_matrix(seed, 150, len(LETTERS), sharpness=2, zeros=0.1)
        result, text, _, _ = streamed(decoder, np.array_split(matrix, 20))
        assert result == decoder.decode(matrix) and text == result.text
        matches += bool(result.nbest)
    assert matches > 10


@pytest.mark.parametrize("options", [{}, SPLIT, {"decoder": "exhaustive"}], ids=str)
def test_a_bad_chunk_is_refused_whole_and_the_stream_goes_on(options):
    stream, bad = Decoder(vocab=LETTERS, **options).stream(), spoken(LETTERS, [*"bab"])
    bad[2, 1] = np.nan
    stream.feed(spoken(LETTERS, [*"ab|"]))
    with pytest.raises(InputError, match="frame 5, column 1 is NaN"):
        stream.feed(bad)
    stream.feed(spoken(LETTERS, ["a"]))
    assert stream.finish().text == "ab a"


def test_a_stream_whose_model_has_failed_gives_no_result():
    class Failing(ToyModel):
        def score(self, state, word):
            return -1 / (len(state) < 2), (*state, word)

    stream = Decoder(vocab=LETTERS, lm=Failing(["a", "b"])).stream()
    with pytest.raises(ZeroDivisionError):
        stream.feed(spoken(LETTERS, [*"a|b|"]))
    with pytest.raises(UsageError, match="earlier chunk"):
        stream.finish()


@pytest.mark.parametrize("options", [{}, SPLIT], ids=str)
def test_a_stream_that_was_never_fed_is_empty(options):
    (best,) = Decoder(vocab=LETTERS, timestamps=True, **options).stream().finish().nbest
    assert (best.text, best.words) == ("", ())


def test_threads_that_feed_one_stream_take_turns():
    stream, chunk = Decoder(vocab=LETTERS, nbest=2).stream(), spoken(LETTERS, [*"ab|"] * 200)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.feed, [chunk] * 200))
    assert stream.finish().text.split() == ["ab"] * 40_000
