import itertools
import math
import random
import re

import numpy as np
import pytest

from beamcli import Decoder, InputError
from beamcli.formats.phrases import Phrase, read_phrases
from tests.ctc.oracles import (
    ALPHABET,
    LETTERS,
    PIECES,
    ToyModel,
    assert_same_list,
    brute_force,
    random_matrix,
    said,
    spoken,
    token_sequences,
)

WORDS = ["a", "ab", "ba", "bb"]
HOTWORDS = {"ab": 1.5, "a b": 2.0, "b": -1.0, "b a": 0.7, "A B A": 3.0, "abb": 1.1}
SENTENCES, REGEX = ["a b", "ab", "b a b", "ba a"], r"(ab?)+( b)?"
EXACT = {"blank": "<blank>", "layout": "TV", "decoder": "exhaustive", "nbest": 500}


def hits(text):
    words = text.split()
    spans = [" ".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)]
    return [phrase for span in spans for phrase in HOTWORDS if phrase.lower() == span]


@pytest.mark.parametrize("labels", [LETTERS, PIECES], ids=["letters", "pieces"])
@pytest.mark.parametrize("on_mismatch", ["open", "force"])
@pytest.mark.parametrize("grammar", [None, "sentences", "regex"])
def test_every_combination_of_scorers_equals_brute_force(tmp_path, labels, on_mismatch, grammar):
    model, cost = ToyModel(WORDS), 2.5 if on_mismatch == "open" else math.inf
    lm = model.write(tmp_path / "lm.arpa")
    matrices = [
        random_matrix(seed, 4 if labels is PIECES else 6, len(labels), zeros=0.05) for seed in range(3)
    ]
    acoustics = [brute_force(matrix, labels) for matrix in matrices]
    for with_lm, with_hotwords, with_lexicon in itertools.product([False, True], repeat=3):
        options = {"sentences": {"grammar": SENTENCES}, "regex": {"regex": REGEX}, None: {}}[grammar]
        options |= {"lm": lm, "alpha": 0.7, "beta": 0.4, "unk_weight": 0} if with_lm else {}
        options |= {
            "hotwords": HOTWORDS if with_hotwords else None,
            "lexicon": WORDS if with_lexicon else None,
        }
        decoder = Decoder(vocab=labels, on_mismatch=on_mismatch, mismatch_cost=2.5, **options, **EXACT)
        for matrix, acoustic in zip(matrices, acoustics, strict=True):
            expected, misses = {}, {}
            for text, score in acoustic.items():
                misses[text] = with_lexicon * sum(word not in WORDS for word in text.split())
                misses[text] += with_lexicon and on_mismatch == "force" and not text
                misses[text] += {
                    "sentences": text not in SENTENCES,
                    "regex": not re.fullmatch(REGEX, text),
                    None: 0,
                }[grammar]
                score += with_lm * (0.7 * model.sentence(text.split()) + 0.4 * len(text.split()))
                score += with_hotwords * sum(HOTWORDS[phrase] for phrase in hits(text))
                expected[text] = score - (cost * misses[text] if misses[text] else 0)
            result = decoder.decode(matrix)
            assert len(result.nbest) == min(500, sum(score > -math.inf for score in expected.values()))
            assert_same_list(result, expected)
            for found in result.nbest:
                assert bool(found.mismatch) == bool(misses[found.text])
                assert sorted(found.hotwords or ()) == sorted(hits(found.text) if with_hotwords else ())


@pytest.mark.parametrize("pattern", [r"[a-c]{3} \w", r"(ab|cd)+", r"a{7}z", r"x.*y z", r"([a-z] ){4}q"])
def test_a_forced_text_always_matches(pattern):
    decoder = Decoder(vocab=ALPHABET, blank=0, layout="TV", regex=pattern, on_mismatch="force")
    for seed in range(10):
        matrix = random_matrix(seed, 20, len(ALPHABET), sharpness=(2, 10, 100)[seed % 3], zeros=0)
        assert re.fullmatch(pattern, decoder.decode(matrix).text)


def test_force_finds_the_best_allowed_text_far_below_the_thresholds():
    sentences = ["cat", "dog", "cow", "cot dog", "act"]
    decoder = Decoder(vocab=ALPHABET, blank=0, layout="TV", grammar=sentences, on_mismatch="force")
    for seed in range(20):
        matrix = random_matrix(seed, 12, len(ALPHABET), sharpness=15, zeros=0)
        assert decoder.decode(matrix).text == max(
            sentences, key=lambda text: decoder.score(matrix, text).score
        )


def test_idle_hypotheses_cannot_crowd_out_a_forced_match():
    """Many long sentences over a large vocabulary, none of them like the speech."""
    random = np.random.default_rng(0)
    syllables = list(map("".join, itertools.product("bdgklmnprst", "aeiou")))
    labels = ["<blank>", *"bdgklmnprstaeiou", *syllables, *(f"▁{each}" for each in syllables), "▁"]
    sentences = [" ".join(map("".join, random.choice(syllables, (8, 2)))) for _ in range(300)]
    matrix = random.normal(-16, 0.1, (24, len(labels)))
    matrix[:, 0] = 0
    decoder = Decoder(vocab=labels, grammar=sentences, on_mismatch="force", beam_width=2)
    assert decoder.decode(matrix).text in sentences


def test_a_forced_list_holds_sentences_that_lie_far_down():
    sentences = ["call ada now", "turn on the light", "what is the time", "play some music"]
    decoder = Decoder(vocab=ALPHABET, grammar=sentences, on_mismatch="force", nbest=5, beam_width=8)
    matrix = said("call ada now")
    expected = sorted(sentences, key=lambda text: -decoder.score(matrix, text).score)
    assert [hypothesis.text for hypothesis in decoder.decode(matrix).nbest] == expected


def test_force_gives_no_match_when_nothing_fits_the_frames():
    result = Decoder(vocab=ALPHABET, grammar=["much too long"], on_mismatch="force").decode(said("hi"))
    assert (result.text, result.nbest) == ("", ())


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"lexicon": ["call", "mum", "now"]}, "call <unk> now"),
        ({"lexicon": ["call c a l l |", "NOW n o w |"]}, "call <unk> NOW"),
        ({"grammar": ["call mum now"]}, "call <unk> <unk>"),
        ({"grammar": ["call zebedee now or never"]}, "call zebedee now <unk>"),
    ],
)
def test_a_stranger_is_flagged_or_marked_but_not_forced(options, text):
    matrix = said("call zebedee now")
    (found,) = Decoder(vocab=ALPHABET, **options).decode(matrix).nbest
    assert (found.text.lower(), found.mismatch, found.bias) == ("call zebedee now", True, -10)
    (marked,) = Decoder(vocab=ALPHABET, on_mismatch="unk", timestamps=True, **options).decode(matrix).nbest
    assert (marked.text, [word.word for word in marked.words]) == (text, text.split()[:3])


def test_unlisted_words_are_not_glued_together_to_save_a_cost():
    matrix = said("odd words", {3: {"<blank>": -7}})
    assert Decoder(vocab=ALPHABET, lexicon=["other"]).decode(matrix).text == "odd words"


def test_a_hotword_is_rescued_from_below_the_token_threshold():
    matrix = said("call ada", {6: {"v": -7}})
    assert Decoder(vocab=ALPHABET, hotwords=["AVA"], hotword_bonus=6).decode(matrix).text == "call ada"
    assert Decoder(vocab=ALPHABET, hotwords=["AVA"], hotword_bonus=8).decode(matrix).text == "call ava"


@pytest.mark.parametrize(
    ("weight", "text"), [(-14, "say darn it"), (-16, "say barn it"), (-1000, "say barn it")]
)
def test_a_suppressed_word_gives_way_to_a_reading_below_the_thresholds(weight, text):
    matrix = said("say darn it", {4: {"b": -15}})
    assert Decoder(vocab=ALPHABET, hotwords={"darn": weight}).decode(matrix).text == text
    assert Decoder(vocab=ALPHABET, hotwords=["darn"], hotword_bonus=weight).decode(matrix).text == text


def test_a_suppressed_phrase_that_is_never_begun_changes_nothing():
    plain = Decoder(vocab=[*LETTERS, "z"], blank=0, layout="TV")
    for seed in range(10):
        matrix = random_matrix(seed, 40, len(LETTERS) + 1, sharpness=4)
        matrix[:, -1] = matrix[:, :-1].max(axis=1) - 6
        (found,) = plain.decode(matrix, hotwords={"za": -20}).nbest
        assert found._replace(hotwords=None) == plain.decode(matrix).nbest[0]


@pytest.mark.parametrize("on_mismatch", ["open", "force"])
def test_a_lexicon_looks_deep_where_a_word_leaves_it(on_mismatch):
    decoder = Decoder(vocab=ALPHABET, lexicon=["the", "bread"], on_mismatch=on_mismatch, mismatch_cost=20)
    assert decoder.decode(said("the " * 20 + "breat the", {84: {"d": -13}})).text == "the " * 20 + "bread the"


def test_a_long_forced_stream_that_ends_inside_a_word_keeps_the_words_before():
    stream = Decoder(vocab=ALPHABET, lexicon=["the", "bread"], on_mismatch="force").stream()
    stream.feed(said("the " * 20 + "b"))
    assert stream.finish().text == "the " * 19 + "the"


def test_a_decoder_that_cannot_use_hotwords_does_not_read_them(tmp_path):
    decoder = Decoder(vocab=ALPHABET, decoder="greedy", hotwords=tmp_path / "missing.txt")
    assert decoder.decode(said("call ada")).text == "call ada"


def test_a_huge_bonus_that_is_taken_back_leaves_the_text_unharmed():
    matrix = said("all the way home", {1: {"d": -3}, 2: {"a": -3}, 4: {"l": -4}})
    plain = Decoder(vocab=ALPHABET).decode(matrix).nbest[0]
    (found,) = Decoder(vocab=ALPHABET, hotwords={"ada lovelace": 1000}, beam_width=4).decode(matrix).nbest
    assert (found.text, found.bias, found.score) == (plain.text, 0, pytest.approx(plain.score))
    assert Decoder(vocab=ALPHABET, hotwords={"way": 1000}).decode(matrix).nbest[0].bias == 1000


def test_a_hotword_that_the_model_lacks_has_no_unknown_word_cost(tmp_path):
    model = ToyModel(["call", "all"])
    model.grams["<unk>",] = -1, 0  # likely enough to need no correction
    decoder = Decoder(vocab=ALPHABET, lm=model.write(tmp_path / "lm.arpa"), alpha=0.5, hotword_bonus=3)
    matrix = said("call ada lovelace")
    assert decoder.decode(matrix).nbest[0].bias < -3
    assert decoder.decode(matrix, hotwords=["ada lovelace"]).nbest[0].bias == 3
    assert decoder.decode(matrix, hotwords=["ada lovelaces"]).nbest[0].bias < 0


def test_other_spellings_are_written_in_the_main_form():
    decoder = Decoder(vocab=ALPHABET, hotwords=["GPT-4 | gee pee tea four :2"], timestamps=True)
    (found,) = decoder.decode(said("ask gee pee tea four now")).nbest
    assert (found.text, found.hotwords, found.bias) == ("ask GPT-4 now", ("GPT-4",), 2)
    assert [(word.word, word.start, word.end) for word in found.words] == [
        ("ask", 0, 5),
        ("GPT-4", 8, 39),
        ("now", 42, 47),
    ]


def test_hotwords_match_anywhere_in_a_script_without_spaces():
    labels = ["<blank>", *"换一首歌哥"]
    matrix = spoken(labels, ["换", "一", "首", {"哥": 0, "歌": -2}, "换"])
    (found,) = Decoder(vocab=labels, hotwords={"首歌": 3, "一首": 1}).decode(matrix).nbest
    assert (found.text, found.hotwords, found.bias) == ("换一首歌换", ("一首", "首歌"), 4)


def test_each_unspellable_hotword_is_named():
    with pytest.warns(UserWarning) as caught:
        found = Decoder(vocab=ALPHABET, hotwords=["зоя", "r2", "jean-luc"]).decode(said("jean luc")).nbest[0]
    assert [str(warning.message).split("'")[1] for warning in caught] == ["зоя", "r2"]
    assert found.hotwords == ("jean-luc",)


def test_hotword_lines(tmp_path):
    lines = [
        "# names",
        "ada",
        "",
        "ada lovelace :2.5",
        "um\t-3",
        "x,4",
        "apollo 11",
        "10:30",
        "y;1,5",
        "a | b|c: 7",
    ]
    (tmp_path / "hot.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    expected = [("ada",), ("ada lovelace", 2.5), ("um", -3), ("x", 4), ("apollo 11",), ("10:30",), ("y", 1.5)]
    assert read_phrases(tmp_path / "hot.txt") == [
        *itertools.starmap(Phrase, expected),
        Phrase("a", 7, ("b", "c")),
    ]


PHONES = ["<blank>", "T", "UW", "N"]
PRONUNCIATIONS = [
    ("two", "T UW"),
    ("too", "T UW"),
    ("tune", "T UW N"),
    ("new", "N UW"),
    ("new", "N"),
    ("ooh", "UW"),
]


def readings(phones):
    if not phones:
        yield ()
    for word, spelling in PRONUNCIATIONS:
        if phones[: len(spelling.split())] == spelling.split():
            yield from ((word, *rest) for rest in readings(phones[len(spelling.split()) :]))


def test_a_pronouncing_lexicon_equals_brute_force(tmp_path):
    model = ToyModel(["two", "too", "tune", "new"])
    lexicon = [f"{word}\t{spelling}" for word, spelling in PRONUNCIATIONS]
    options = {"lm": model.write(tmp_path / "lm.arpa"), "alpha": 0.7, "beta": 0.4, "unk_weight": 0}
    decoder = Decoder(
        vocab=PHONES, lexicon=lexicon, on_mismatch="force", hotwords={"too new": 2}, **options, **EXACT
    )
    for seed in range(6):
        matrix, acoustic = random_matrix(seed, 5, 4), {}
        for tokens, score in token_sequences(matrix, 0).items():
            for words in readings([PHONES[token] for token in tokens]):
                acoustic[words] = np.logaddexp(acoustic.get(words, -np.inf), score)
        expected = {
            " ".join(words): score
            + 0.7 * model.sentence(words)
            + 0.4 * len(words)
            + 2 * " ".join(words).count("too new")
            for words, score in acoustic.items()
            if words
        }
        assert_same_list(decoder.decode(matrix), expected)
        assert decoder.replace(decoder="prefix", nbest=1).decode(matrix).text == max(
            expected, key=expected.get
        )


def test_a_lexicon_for_another_vocabulary_is_refused():
    with pytest.raises(InputError, match="cannot spell 2 of the lexicon's 2 entries"):
        Decoder(vocab=ALPHABET, lexicon=["two T UW", "new N UW"]).decode(said("two"))


def test_the_published_word_list_gives_aircraft(data):
    folder = data / "public/ctcdecoder"
    matrix = np.genfromtxt(folder / "word/rnnOutput.csv", delimiter=";")[:, :-1]
    decoder = Decoder(vocab=folder / "labels.json")
    assert decoder.decode(matrix).text == "aircrapt"
    assert decoder.replace(lexicon=folder / "word/corpus.txt").decode(matrix).text == "aircraft"


def test_a_short_hotword_holds_the_default_bonus_down():
    lists = ["lovelace", "al"], ["lovelace", "anna"], ["lovelace"]
    assert [Decoder(hotwords=listed).resolved.hotword_bonus for listed in lists] == [7, 8, 10]


def test_the_default_bonus_falls_as_the_list_grows():
    words = ["a" + "".join(letters) for letters in itertools.product("abcdefghij", repeat=4)]
    counts = 1, 100, 1000, 10_000
    assert [Decoder(hotwords=words[:n]).resolved.hotword_bonus for n in counts] == [10, 9.3, 7, 4.7]
    decoder, matrix = Decoder(vocab=ALPHABET, hotwords=words), said("aaaaa")
    assert [decoder.decode(matrix, hotwords=words[:n]).nbest[0].bias for n in counts] == [10, 9.3, 7, 4.7]


def test_a_hotword_whose_accent_the_vocabulary_lacks_is_written_as_given():
    (found,) = Decoder(vocab=ALPHABET, hotwords={"José": 2}).decode(said("call jose now")).nbest
    assert (found.text, found.hotwords, found.bias) == ("call José now", ("José",), 2)


def test_any_overlapping_phrases_are_each_paid():
    """Without word marks a phrase counts wherever it stands, which tries every kind of failure link."""
    labels = ["<blank>", *"abбþ"]
    decoder, choose = Decoder(vocab=labels, word_marks="none"), random.Random(0)
    for _ in range(200):
        phrases = ("".join(choose.choices("abбþ", k=choose.randint(1, 4))) for _ in range(12))
        weights = {phrase: choose.choice([-2, 1, 3.5]) for phrase in phrases}
        text = "".join(choose.choices("abбþ", k=30))
        matrix = spoken(labels, [frame for letter in text for frame in (letter, "<blank>")], gap=np.inf)
        expected = sum(weight * len(re.findall(f"(?={phrase})", text)) for phrase, weight in weights.items())
        assert decoder.decode(matrix, hotwords=weights).nbest[0].bias == expected
