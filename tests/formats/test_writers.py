import csv
import json
import math

import pytest

from beamcli.core.errors import InputError
from beamcli.core.results import Hypothesis, Result, Token, Word
from beamcli.formats.output import writers
from beamcli.formats.output.atomic import atomic_output
from beamcli.formats.output.nbest import read_nbest, result_pieces


def render(*arguments):
    return "".join(writers.render(*arguments))


def timed(*words, space=" "):
    listed = tuple(Word(word, start, end, 0.5) for word, start, end in words)
    return Result.of((Hypothesis(space.join(word.word for word in listed), (), 0, 0, words=listed),))


def test_lists_survive_a_round_trip_as_strict_json(tmp_path):
    word = Word("é\u2028", 0, 2, 0.5, (Token(3, "é", 0, 2, 0.25),))
    full = Hypothesis(
        "é\u2028", (3,), -1.5, -1, log_p_blank=-math.inf, path=(0, 3), words=(word,), mismatch=False
    )
    results = [
        ("a\nb", Result.of((full, Hypothesis("", (), -math.inf, -math.inf)))),
        ("none", Result("", ())),
    ]
    text = "".join(piece for each in results for piece in result_pieces(*each))
    assert [json.loads(line, parse_constant=pytest.fail)["id"] for line in text.splitlines()] == [
        "a\nb",
        "none",
    ]
    (tmp_path / "n.jsonl").write_bytes(("\ufeff" + text.replace("\n", "\r\n\r\n")).encode())
    assert list(read_nbest(tmp_path / "n.jsonl")) == results


@pytest.mark.parametrize(
    "line",
    [
        "a HI",
        '{"id": "a", "text": "", "score": NaN}',
        "[]",
        '{"nbest": []}',
        '{"id": "a", "nbest": [{"text": 1}]}',
        '{"id": "a"',
    ],
)
def test_a_bad_list_names_its_line(tmp_path, line):
    (tmp_path / "n.jsonl").write_text('{"id": "a", "text": "HI", "later": 1}\n' + line)
    with pytest.raises(InputError, match=r"n\.jsonl, line 2"):
        list(read_nbest(tmp_path / "n.jsonl"))


def test_ctm_gives_start_and_duration():
    assert render("ctm", "my id", timed(("HI", 1.5, 1.75))) == "my%20id 1 1.500 0.250 HI 0.5000\n"


def test_tsv_cells_stay_text_in_a_spreadsheet():
    rows = csv.reader(
        render("tsv", "@id", timed(("=1+1", 0, 1), ('"a\tb', 1, 2))).splitlines(), delimiter="\t"
    )
    assert [row[:2] for row in rows] == [["'@id", "'=1+1"], ["'@id", '"a b']]


def test_cues_break_at_pauses_and_sentence_ends():
    result = timed(("a", 0, 1), ("b.", 1, 2), ("c", 2, 3), ("<d>&", 3661.5, 3662.0004))
    assert render("vtt", "id", result) == (
        "00:00:00.000 --> 00:00:02.000\na b.\n\n"
        "00:00:02.000 --> 00:00:03.000\nc\n\n"
        "01:01:01.500 --> 01:01:02.500\n&lt;d&gt;&amp;\n\n"
    )


@pytest.mark.parametrize(
    ("word", "space", "seconds"), [("word", " ", 0.1), ("word", " ", 1), ("字", "", 0.01)]
)
def test_cues_are_short_and_lose_no_word(word, space, seconds):
    result = timed(*((word, n * seconds, (n + 1) * seconds) for n in range(200)), space=space)
    cues = [cue.split("\n") for cue in render("srt", "id", result).strip().split("\n\n")]
    assert [cue[0] for cue in cues] == [str(number + 1) for number in range(len(cues))]
    assert all(len(cue) <= 4 and max(map(len, cue)) <= 42 for cue in cues) and len(cues) >= 200 * seconds / 7
    assert space.join(line for cue in cues for line in cue[2:]) == result.text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "out") as stream:
        stream.write("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
