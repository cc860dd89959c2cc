"""`force` gives only an allowed text."""

import re

import numpy as np
import pytest

from beamcli import Decoder, InputError

CODES = ["K73", "M55"]
UNSPACED = ["<blank>", *"357.,KM"]
SPACED = [*UNSPACED, "|"]


def spoken(labels, text):
    columns = [column for letter in text for column in (labels.index(letter.replace(" ", "|")), 0)]
    return 6 * np.eye(len(labels), dtype=np.float32)[columns] - 20


@pytest.mark.parametrize(
    ("labels", "constraint", "allowed"),
    [
        (UNSPACED, "grammar", "K73|M55"),
        (UNSPACED, "lexicon", "(K73|M55)( (K73|M55))*"),
        (SPACED, "grammar", "[., ]*(K73|M55)[., ]*"),
        (SPACED, "lexicon", "[., ]*(K73|M55)([.,]* [., ]*(K73|M55))*[., ]*"),
    ],
)
def test_a_mark_is_never_inside_an_entry_or_the_whole_text(labels, constraint, allowed):
    decoder, rng = Decoder(vocab=labels, on_mismatch="force", **{constraint: CODES}), np.random.default_rng(0)
    texts = ["K7.3", "K73.M55", ".....", "K,7,3", "K7"]
    texts += ["".join(rng.choice(labels[1:], 8)) for _ in range(50)]
    for text in texts:
        assert re.fullmatch(allowed, decoder.decode(spoken(labels, text)).text), text
    assert decoder.decode(spoken(labels, ".")).nbest == ()


@pytest.mark.parametrize("constraint", [{"grammar": ["K73 M55"]}, {"lexicon": CODES}])
def test_marks_beside_words_are_passed_over(constraint):
    decoder = Decoder(vocab=SPACED, **constraint)
    best = decoder.decode(spoken(SPACED, ",K73, . M55.")).nbest[0]
    assert (best.text, best.bias, best.mismatch) == (",K73, . M55.", 0, False)
    assert decoder.score(spoken(SPACED, "K7.3 M55"), "K7.3 M55").mismatch


def test_a_grammar_that_allows_silence_does_not_allow_a_lone_mark():
    decoder = Decoder(vocab=SPACED, grammar="public <code> = [K73];", on_mismatch="force")
    assert decoder.decode(spoken(SPACED, ".")).text == ""


JSGF = "#JSGF V1.0;\ngrammar codes;\npublic <code> = (K | M) (3 | 5 | 7)+;\n"


@pytest.mark.parametrize("grammar", [JSGF, JSGF.splitlines(), JSGF.splitlines(True), JSGF.splitlines()[-1]])
def test_jsgf_as_text_or_lines_and_for_a_model_without_spaces(grammar):
    decoder = Decoder(vocab=UNSPACED, grammar=grammar, on_mismatch="force")
    assert decoder.decode(spoken(UNSPACED, "K7.35")).text == "K735"


def test_lines_of_another_format_are_refused():
    with pytest.raises(InputError, match="Sphinx FSG"):
        Decoder(vocab=SPACED, grammar=["FSG_BEGIN codes", "TRANSITION 0 1 1.0 K73", "FSG_END"])


def test_a_lexicon_of_single_tokens_allows_any_text():
    labels = ["<ctc>", "<space>", *"KM"]
    decoder = Decoder(vocab=labels, lexicon=[f"{label} {label}" for label in labels])
    best = decoder.decode(np.eye(4)[[2, 3, 1, 3, 2]]).nbest[0]
    assert (best.text, best.bias, best.mismatch) == ("KM MK", 0, False)


@pytest.mark.parametrize("entries", [["K73 K 7 3", "M55 M 5 5"], ["K73", "M55"]])
def test_a_stream_finds_the_match_in_rounded_probabilities(entries):
    decoder = Decoder(vocab=SPACED, lexicon=entries, on_mismatch="force", scale="probs")
    matched = 0
    for seed in range(30):
        scores = np.exp(
            4 * np.random.default_rng(seed).normal(size=(130, len(SPACED))) + 8 * np.eye(len(SPACED))[0]
        )
        matrix, stream = (scores / scores.sum(axis=1, keepdims=True)).round(3), decoder.stream()
        for chunk in np.array_split(matrix, 20):
            stream.feed(chunk)
        text = decoder.decode(matrix).text
        assert stream.finish().text == text
        matched += bool(text)
    assert matched > 10


def test_headwords_that_fill_every_frame_get_times():
    lexicon, options = ["a K |", "a M 3 |", "b K 7 7 |"], {"timestamps": True, "nbest": 10, "layout": "TV"}
    decoder = Decoder(vocab=SPACED, lexicon=lexicon, hotwords={"a": 1000}, scale="logits", **options)
    for seed in range(100):
        for hypothesis in decoder.decode(np.random.default_rng(seed).normal(size=(5, len(SPACED)))).nbest:
            assert [word.word for word in hypothesis.words] == hypothesis.text.split()


@pytest.mark.parametrize(("logit", "ending"), [(13, ["cat"]), (0, [])])
def test_a_long_input_that_ends_inside_a_word_keeps_every_word_before_it(logit, ending):
    labels = ["<blank>", "▁go", "▁", "▁ca", "t"]
    matrix = 20 * np.eye(len(labels), dtype=np.float32)[[1, 0] * 60 + [3, 0]]
    matrix[1, labels.index("▁")] = 15  # an explicit end of the first word, which the others lack
    matrix[-1, labels.index("t")] = logit
    matrix[-2, labels.index("▁go")] = -20
    decoder = Decoder(vocab=labels, lexicon=["go", "cat"], on_mismatch="force")
    words = decoder.decode(matrix).text.split()
    assert words[: 60 + len(ending)] == ["go"] * 60 + ending
