"""What must hold for any mixture of options, on posteriors that no model would give."""

import random
import re
import string

import numpy as np
import pytest

from beamcli import Decoder
from tests.ctc.oracles import random_matrix

LETTERS = ["<blank>", "|", *"theabrd"]
PIECES = ["▁the", "▁a", "t", "he", "▁bre", "ad", "▁", "e", "a", ".", "<blank>"]
MANY = ["<blank>", " ", *string.ascii_lowercase, *(a + b for a in "tbdh" for b in string.ascii_lowercase)]
WORDS, REGEX = ["the", "a", "bread", "tea"], "(the|a)( (bread|tea))+"
SPELLINGS = ["the t h e |", "thee t h e |", "a a |", "bread b r e d |"]


def checked(labels, matrix, **options):
    """The result, once its list is seen to be sound and a stream to agree with it."""
    decoder = Decoder(vocab=labels, blank="<blank>", layout="TV", scale="logits", **options)
    result = decoder.decode(matrix)
    scores = [hypothesis.score for hypothesis in result.nbest]
    assert scores == sorted(scores, reverse=True) and np.isfinite(scores).all()
    assert len({hypothesis.text for hypothesis in result.nbest}) == len(scores) > 0
    stream = decoder.stream()
    settled = "".join(stream.feed(chunk).settled for chunk in np.array_split(matrix, 5))
    assert stream.finish().text == settled + stream.tail
    assert settled + stream.tail == result.text or options.get("nbest", 1) > 1
    return result


def test_any_mixture_gives_a_sound_list(sample):
    for seed in range(200):
        choose = random.Random(seed).choice
        labels = choose([LETTERS, PIECES, MANY])
        options = choose([{}, {"lexicon": WORDS}, {"grammar": ["the bread", "a tea"]}, {"regex": REGEX}])
        options |= {"on_mismatch": choose(["open", "unk", "force"])} if options else {}
        options |= choose([{}, {"hotwords": {"the": choose([-1000, -5, 3, 1000]), "a bread": 6}}])
        options |= choose([{}, {"lm": sample / "lm.arpa"}]) if labels is MANY else {}
        options |= {"beam_width": choose([1, 3, None]), "nbest": choose([1, 30]), "timestamps": seed % 4 == 0}
        result = checked(
            labels, random_matrix(seed, choose([12, 40]), len(labels), choose([1e-3, 1, 30]), 0), **options
        )
        if options.get("on_mismatch") == "force" and "regex" in options:
            assert all(re.fullmatch(REGEX, hypothesis.text) for hypothesis in result.nbest)


@pytest.mark.parametrize("seed", range(20))
def test_the_narrowest_beam_survives_a_word_that_the_input_cuts_short(seed):
    checked(LETTERS, random_matrix(seed, 9, len(LETTERS), 4, 0), lexicon=SPELLINGS, beam_width=1)


def test_a_forced_stream_survives_frames_whose_likely_tokens_are_all_forbidden():
    matrix = random_matrix(0, 130, len(MANY), 1, 0)
    matrix[110:115] = [0 if re.search("[^theabrd ]", label) else -30 for label in MANY]
    matrix[:, 0] = -35
    assert set(checked(MANY, matrix, lexicon=WORDS, on_mismatch="force").text.split()) <= set(WORDS)


def test_texts_that_fill_every_frame_still_get_times():
    for seed in range(300):
        matrix = random_matrix(seed, 4, len(PIECES), 1, 0)
        result = checked(PIECES, matrix, hotwords={"a": 1000, "ee": 500}, nbest=30, timestamps=True)
        for hypothesis in result.nbest:
            assert [word.word for word in hypothesis.words] == hypothesis.text.split()
            assert all(0 <= word.start < word.end <= len(matrix) for word in hypothesis.words)
