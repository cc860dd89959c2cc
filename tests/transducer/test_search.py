"""The search on small NumPy models, against brute force and scripted speech."""

import math
from collections import Counter

import numpy as np
import pytest

from beamcli import InputError, TransducerDecoder, UsageError
from tests.transducer.enumeration import every_sequence, every_text

VOCAB = ["▁a", "b", "▁ab", "<blank>"]
UNPRUNED = {"no_prune": True, "beam_width": 10_000, "nbest": 10_000, "distinct": "text"}
LOG10 = {"a": -0.4, "ab": -0.9, "b": -1.5, "<unk>": -1.0, "</s>": -0.7}


class Recurrent:
    """A random model whose state is its output."""

    def __init__(self, seed, columns):
        self.rng = np.random.default_rng(seed)
        self.embedding, self.mixing, self.head = (
            self.rng.normal(size=s) for s in ((4, 6), (6, 6), (6, columns))
        )
        self.rows = 0

    def predictor(self, tokens, states):
        self.rows += len(tokens)
        states = np.tanh(self.embedding[tokens] + (0 if states is None else states @ self.mixing))
        return states, states

    def joint(self, frames, outputs):
        return np.tanh(frames + outputs) @ self.head

    def logits(self, frame, tokens):
        states = None
        for token in (3, *tokens):
            _, states = self.predictor(np.array([token]), states)
        return self.joint(frame, states)[0]


@pytest.fixture(scope="module")
def unigrams(tmp_path_factory):
    path = tmp_path_factory.mktemp("lm") / "lm.arpa"
    entries = "".join(f"{score}\t{word}\t0\n" for word, score in {"<s>": -99, **LOG10}.items())
    path.write_text(
        f"\\data\\\nngram 1=6\nngram 2=1\n\n\\1-grams:\n{entries}\n\\2-grams:\n-0.4\ta a\n\n\\end\\\n"
    )
    return path


def terms(scorers, unigrams):
    """The options, and what they add to a list of words."""
    return {
        "none": ({}, lambda words: 0),
        "hotwords": ({"hotwords": {"ab": 2.0, "abb": -1.0}}, lambda w: 2 * w.count("ab") - w.count("abb")),
        "lm": (
            {"lm": unigrams, "lm_unit": "word", "alpha": 0.7, "beta": 0.3, "unk_weight": 0},
            lambda w: 0.7 * math.log(10) * sum(LOG10.get(x, -1.0) for x in [*w, "</s>"]) + 0.3 * len(w),
        ),
        "lexicon": (
            {"lexicon": ["a", "ab"], "mismatch_cost": 3},
            lambda w: -3 * sum(x not in ("a", "ab") for x in w),
        ),
        "grammar": (
            {"grammar": ["a ab", "abb"], "on_mismatch": "force"},
            lambda w: 0 if " ".join(w) in ("a ab", "abb") else -math.inf,
        ),
    }[scorers]


@pytest.mark.parametrize("scorers", ["none", "hotwords", "lm", "lexicon", "grammar"])
@pytest.mark.parametrize("durations", [None, [0, 1, 2], [1, 3]])
def test_an_unpruned_search_equals_brute_force(durations, scorers, unigrams):
    model = Recurrent(len(scorers), 4 + len(durations or ()))
    frames = model.rng.normal(size=(3, 6))
    options, bonus = terms(scorers, unigrams)
    decoder = TransducerDecoder(
        model.predictor, model.joint, durations, 2, vocab=VOCAB, **UNPRUNED, **options
    )
    nbest = decoder.decode(frames).nbest
    rows = model.rows
    sequences = every_sequence(lambda t, tokens: model.logits(frames[t], tokens), 3, 3, 4, durations, 2)
    acoustic = every_text(sequences, decoder.vocabulary)
    scores = {
        text: total for text, each in acoustic.items() if (total := each + bonus(text.split())) > -math.inf
    }
    assert {each.text: each.score for each in nbest} == pytest.approx(scores, abs=1e-4)
    assert [each.acoustic for each in nbest] == pytest.approx(
        [acoustic[each.text] for each in nbest], abs=1e-4
    )
    assert [each.score for each in nbest] == sorted((each.score for each in nbest), reverse=True)
    assert rows <= len(sequences), "the predictor should run once for each prefix"


@pytest.mark.parametrize("durations", [None, [0, 1, 2]])
def test_a_batch_gives_each_utterance_its_own_result(durations):
    model = Recurrent(0, 4 + len(durations or ()))
    decoder = TransducerDecoder(model.predictor, model.joint, durations, vocab=VOCAB, timestamps=True)
    encoded = [model.rng.normal(size=(length, 6)) for length in (9, 0, 20, 1, 14)]
    hotwords = [["abb"], None, None, ["a"], ["b"]]
    for frames, listed, result in zip(
        encoded, hotwords, decoder.decode_batch(encoded, hotwords), strict=True
    ):
        alone = decoder.decode(frames, listed).nbest[0]
        assert (result.text, result.nbest[0].score) == (alone.text, pytest.approx(alone.score, abs=1e-4))
        times = [time for word in alone.words for time in (word.start, word.end)]
        assert times == sorted(times)
        assert all(0 <= time <= len(frames) for time in times)


def scripted(script, **options):
    """A TDT model that gives each frame's probabilities whatever came before, and moves on by one frame."""
    labels = [*sorted({label for frame in script for label in frame} - {"_"}), "<blank>"]
    rows = [[frame.get(label, 1e-9) for label in [*labels[:-1], "_"]] + [1] for frame in script]
    decoder = TransducerDecoder(
        lambda tokens, _: (tokens, tokens), lambda f, _: f, [1], vocab=labels, **options
    )
    return decoder.decode(np.log(rows))


GREETING = [
    {"▁Hello": 0.6, "▁hello": 0.3, "▁Yellow": 0.1},
    {"_": 1},
    {"_": 1},
    {",": 0.6, "!": 0.2, "_": 0.2},
    {"▁Kate": 0.9, "▁Cait": 0.1},
    {".": 0.7, "'": 0.3},
]


def test_case_and_punctuation_survive_and_fill_no_list():
    texts = [each.text for each in scripted(GREETING, nbest=4).nbest]
    assert texts[0] == "Hello, Kate."
    assert set(texts[1:]) == {"Hello, Cait.", "Yellow, Kate.", "Yellow, Cait."}
    assert "hello, Kate." in [each.text for each in scripted(GREETING, nbest=4, distinct="text").nbest]


@pytest.mark.parametrize(
    "options",
    [
        {"hotwords": ["cait"]},
        {"context": "Cait called. Ask Cait, since Cait knows."},
        {"lexicon": ["hello", "cait"], "on_mismatch": "force"},
        {"grammar": ["hello cait"], "mismatch_cost": 5},
    ],
)
def test_each_scorer_mends_a_name(options):
    assert scripted(GREETING, **options).text == "Hello, Cait."


def test_a_short_list_earns_no_larger_bonus():
    assert scripted(GREETING, hotwords=["cait"]).nbest[0].bias == pytest.approx(7)
    assert scripted(GREETING, hotwords=["cait"], hotword_bonus=9).nbest[0].bias == pytest.approx(9)


def test_a_mark_that_comes_late_does_not_stretch_its_word():
    hello, kate = scripted(GREETING, timestamps=True, frame_seconds=0.5).nbest[0].words
    assert (hello[:3], kate[:3]) == (("Hello,", 0, 0.5), ("Kate.", 2, 2.5))
    assert 0 < hello.confidence < kate.confidence < 1


def test_a_forced_grammar_is_matched_however_unlikely():
    script = [{"_": 1, "▁go": 1e-12, "▁on": 1e-12}] * 4
    assert scripted(script, grammar=["go on go"], on_mismatch="force").text == "go on go"
    assert scripted(script[:2], grammar=["go on go"], on_mismatch="force").nbest == ()


def test_a_model_that_falls_silent_after_one_miss_still_gives_its_words():
    """Silence is the likeliest single text here, at 0.1, against 0.9 * 0.8 ** 29."""

    def predictor(tokens, counts):
        counts = np.zeros(len(tokens)) if counts is None else counts + 1
        return counts, counts

    def joint(frames, counts):
        first, keeping_up, behind = np.log([[0.9, 1e-9, 0.1, 1], [0.8, 0.2, 1e-9, 1], [1e-9, 1e-9, 1, 1]])
        return np.array(
            [
                first if t == 0 else keeping_up if t == n else behind
                for t, n in zip(frames, counts, strict=True)
            ]
        )

    decoder = TransducerDecoder(predictor, joint, [1], vocab=["▁a", "▁b", "<blank>"])
    assert Counter(decoder.decode(np.arange(30)).text.split()) == {"a": 30}


def test_misuse_is_explained():
    model = Recurrent(0, 4)
    functions, frames = (model.predictor, model.joint), np.zeros((2, 6))
    with pytest.raises(InputError, match="expected 1 rows of 6"):
        TransducerDecoder(*functions, [1, 2], vocab=VOCAB).decode(frames)
    with pytest.raises(InputError, match="NaN"):
        TransducerDecoder(*functions, vocab=VOCAB).decode(frames * np.nan)
    with pytest.raises(UsageError, match="for each of 2"):
        TransducerDecoder(*functions, vocab=VOCAB).decode_batch([frames, frames], ["a", "b"])
    for options, reason in [
        ({"vocab": None}, "needs its vocabulary"),
        ({"durations": [-1]}, "durations from 0"),
        ({"length_penalty": 1}, "not for a transducer"),
        ({"decoder": "greedy", "hotwords": ["a"]}, "takes no"),
    ]:
        with pytest.raises(UsageError, match=reason):
            TransducerDecoder(*functions, **{"vocab": VOCAB} | options)
