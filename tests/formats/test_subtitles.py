import re
from itertools import pairwise

import numpy as np
import pytest

from beamcli import Hypothesis, Result, Word
from beamcli.formats.output.subtitles import Cues, subtitles


def said(text, start=0.0, seconds=0.3):
    """Each _ is a tenth of a second of silence."""
    words = []
    for word in text.split():
        length = 0.1 * len(word) if "_" in word else seconds
        words += [] if "_" in word else [Word(word, round(start, 3), round(start + length, 3), 1.0)]
        start += length
    return Result.of((Hypothesis(" ".join(word.word for word in words), (), 0, 0, words=tuple(words)),))


def cues(result):
    found = re.findall(r"00:(..):(\S+) --> 00:(..):(\S+)\n(.*?)\n\n", subtitles("vtt", result), re.DOTALL)
    return [(60 * int(a) + float(b), 60 * int(c) + float(d), text) for a, b, c, d, text in found]


def test_a_short_cue_lasts_into_the_silence_or_joins_its_neighbour():
    assert cues(said("yes __________ no. never mind that now. so")) == [
        (0, 1, "yes"),
        (1.3, 2.8, "no. never mind that now."),
        (2.8, 3.8, "so"),
    ]


@pytest.mark.parametrize("mark", [",", " ___", ",”"])
def test_cues_and_lines_break_where_a_phrase_ends(mark):
    phrases = [
        "when the result is achieved",
        "the invention makes its appeal",
        "on the score of economy of effort",
    ]
    found = cues(said(f"{mark} ".join(phrases)))
    assert [re.sub("[,”]", "", text) for _, _, text in found] == ["\n".join(phrases[:2]), phrases[2]]


def test_spaces_are_those_of_the_text():
    words = tuple(
        Word(word, n / 4, n / 4 + 0.2, 1) for n, word in enumerate(["我", "用", "New", "York", "了"])
    )
    assert cues(Result.of((Hypothesis("我用New York了", (), 0, 0, words=words),))) == [
        (0, 1.2, "我用New York了")
    ]


def test_a_segment_ends_its_cue_at_once():
    first, second = said("one two three four"), said("five six seven eight", start=1.5)
    live = Cues("srt")
    written = live.add(first.text, first.nbest[0].words, [1.3])
    assert written == "1\n00:00:00,000 --> 00:00:01,200\none two three four\n\n"
    whole = subtitles("srt", Result.of_segments([first.placed(0, 1.3), second.placed(1.4, 3)]))
    assert whole == written + "2\n00:00:01,500 --> 00:00:02,700\nfive six seven eight\n\n"


@pytest.mark.parametrize("seed", range(10))
def test_every_cue_can_be_read_and_no_word_is_lost(seed):
    choices = ["a", "word", "longer", "extraordinary", "end.", "so,", "_", "___", "_" * 9, "_" * 30]
    result = said(" ".join(np.random.default_rng(seed).choice(choices, 400)), seconds=0.15 + seed / 20)
    found = cues(result)
    assert " ".join(text for _, _, text in found).split() == result.text.split()
    assert all(0.999 < end - start <= 7 for start, end, _ in found)
    assert all(text.count("\n") < 2 and max(map(len, text.split("\n"))) <= 42 for _, _, text in found)
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(found))
