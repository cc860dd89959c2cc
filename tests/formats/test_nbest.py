import json
import pickle

import pytest

from beamcli import Hypothesis, InputError, Result, Segment, Word
from beamcli.formats.output.nbest import read_nbest, result_pieces


def segment(start, end, *texts):
    nbest = tuple(
        Hypothesis(text, (rank,), -1.0 - rank, -0.5, word_count=1, words=(Word(text, start, end, 0.5),))
        for rank, text in enumerate(texts)
    )
    return Segment(start, end, texts[0] if texts else "", nbest)


def test_a_recording_joins_the_best_of_each_segment():
    result = Result.of_segments([segment(0, 1, "one", "won"), segment(2, 3), segment(4, 5, "two", "too")])
    (best,) = result.nbest
    assert (result.text, best.text, best.score, best.word_count) == ("one two", "one two", -2, 2)
    assert [word.start for word in best.words] == [0, 4]
    assert Result.of_segments([segment(0, 1, "你"), segment(2, 3, "好")]).text == "你好"
    assert Result.of_segments([]).nbest[0].text == ""
    assert Result.of_segments([segment(0, 1)]).nbest == ()


def test_segments_survive_a_file_and_a_pickle(tmp_path):
    split = Result.of_segments([segment(0.5, 1, "one", "won"), segment(2, 3), segment(4, 5.25, "two")])
    whole = Result.of(split.nbest)
    (tmp_path / "n.jsonl").write_text("".join([*result_pieces("a", split), *result_pieces("b", whole)]))
    assert dict(read_nbest(tmp_path / "n.jsonl")) == {"a": split, "b": whole}
    assert pickle.loads(pickle.dumps(split)) == split != whole
    assert "segments" not in json.loads("".join(result_pieces("b", whole)))


@pytest.mark.parametrize("times", [{"start": 2, "end": 1}, {"start": "0", "end": "1"}, {"start": 0}])
def test_a_segment_with_bad_times_is_refused(tmp_path, times):
    (tmp_path / "n.jsonl").write_text(json.dumps({"id": "a", "segments": [{"text": "x", **times}]}))
    with pytest.raises(InputError, match="line 1"):
        list(read_nbest(tmp_path / "n.jsonl"))
