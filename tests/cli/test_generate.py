import json
import math
import sys

import pytest

from beamcli import UsageError, generate_files
from tests.cli.running import beamcli, start


@pytest.fixture
def wazg(sample):
    return "generate", "--model", sample / "tables" / "wazg.json"


@pytest.fixture
def thanks(sample):
    return "generate", "--model", sample / "tables" / "greedy-loses.json"


def test_the_textbook_table(wazg):
    status, out, err = beamcli(*wazg, "--beam-width", 2, "--max-length", 4, "--nbest", 2)
    best = json.loads(out)["nbest"][0]
    assert (status, best["text"], best["truncated"]) == (0, "WAZG", True)
    assert math.exp(best["score"]) == pytest.approx(0.2304)
    assert "cut by --max-length" in err


def test_greedy_loses(thanks):
    assert beamcli(*thanks, "--decoder", "greedy") == (0, "the cat\n", "")
    assert beamcli(*thanks, "--decoder", "beam", "--ids") == (0, "1 thank you\n", "")
    assert beamcli(*thanks, "--decoder", "exhaustive").out == "thank you\n"
    assert beamcli(*thanks, "--decoder", "greedy", "--hotword", "dog").out == "the dog\n"


def test_lines_keep_their_numbers_and_a_bad_one_spares_the_rest(thanks, tmp_path):
    (tmp_path / "in.txt").write_bytes(b"\xef\xbb\xbfthe\r\n\r\nmouse\r\nthank \r\n")
    status, out, err = beamcli(*thanks, tmp_path / "in.txt")
    assert (status, out) == (1, "1 dog\n4 you\n")
    assert "input 3" in err and "'mouse'" in err


def test_several_sources_have_distinct_ids(thanks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("you\n")
    out = beamcli(*thanks, "a.txt", "--prompt", "you very", "--prefix", "thank ").out
    assert out == "prompt:1 much\na.txt:1\n"


def test_standard_input(thanks):
    assert beamcli(*thanks, "-", stdin=b"the\nthank\n").out == "1 dog\n2 you\n"


def test_eval_reads_the_lists(thanks, tmp_path):
    (tmp_path / "refs.txt").write_text("1 the dog\n")
    assert beamcli(*thanks, "--nbest", 3, "-o", tmp_path / "out.jsonl") == (0, "", "")
    out = beamcli(
        "eval", "--hyps", tmp_path / "out.jsonl", "--refs", tmp_path / "refs.txt", "--format", "json"
    ).out
    assert (json.loads(out)["wer"], json.loads(out)["oracle_wer"]) == (1, 0)


def test_the_output_never_overwrites_the_table(tmp_path):
    table = tmp_path / "table.json"
    table.write_text('{"": {"A": 1}}')
    assert beamcli("generate", "--model", table, "-o", table).status == 2
    assert table.read_text() == '{"": {"A": 1}}'


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--decoder", "greedy", "--beam-width", 3], "--beam-width has no effect"),
        (["--alpha", 1], "without --lm"),
        (["--length-norm", "gnmt"], "without --length-penalty"),
        (["--language", "en"], "Whisper"),
        (["-o", "out.srt"], "srt"),
        (["some sentence " * 40], "--prompt"),
    ],
)
def test_wrong_usage(wazg, words, named):
    status, out, err = beamcli(*wazg, *words)
    assert (status, out) == (2, "")
    assert named in err


def test_a_table_needs_no_torch_and_a_model_says_how_to_get_it(wazg, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    out, err = start(*wazg).communicate()
    assert out == b"WAZG\n"
    assert b"numpy" in err and b"torch" not in err
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[models]"' in beamcli("generate", "--model", "some/model", "--prompt", "Hi").err


@pytest.mark.models
def test_translation():
    words = "--model", "google-t5/t5-small", "--prefix", "translate English to German: "
    status, out, err = beamcli("generate", *words, "-", stdin=b"Good morning.\n" + b"house " * 600)
    assert (status, out) == (1, "1 Guten Morgen.\n")
    assert "input 2" in err and "takes 512" in err


@pytest.mark.models
def test_whisper_reports_a_bad_file_and_goes_on(data, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    (tmp_path / "good.flac").write_bytes((data / "librispeech/audio/1255-74899-0021.flac").read_bytes())
    status, out, err = beamcli("generate", "--model", "openai/whisper-tiny", tmp_path)
    assert (status, out.split()[0], len(out.splitlines())) == (1, "good", 1)
    assert "bad.wav" in err


def test_python_writes_what_the_command_does(tmp_path):
    table = tmp_path / "table.json"
    table.write_text(json.dumps({"": {"a": 0.6, "b": 0.4}, "a": {"b": 1.0}, "b": {"a": 0.3, "</s>": 0.7}}))
    tally = generate_files(output=tmp_path / "out.txt", model=table, prompt=["a", "c"], beam_width=2)
    assert (tally.done, list(tally.failed)) == (1, ["2"])
    assert (tmp_path / "out.txt").read_text() == "1 b\n"
    with pytest.raises(UsageError, match="`alpha` has no effect without `lm`"):
        generate_files(model=table, alpha=1.0)
