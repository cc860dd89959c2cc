"""What `decode` prints, and where."""

import csv
import json
import os
import stat

import numpy as np
import pytest

from tests.cli.running import beamcli, posix_only
from tests.jobs.spoken import LABELS, numbered, spoken, write_folder


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "in", {"a.npy": "HI THERE", "sub/b.npy": "BYE"})


def test_one_named_matrix_prints_the_bare_transcript(folder):
    assert beamcli("decode", folder / "a.npy") == (0, "HI THERE\n", "")
    assert beamcli("decode", folder / "a.npy", "--ids").out == "a HI THERE\n"
    assert beamcli("decode", folder / "sub").out == "b BYE\n"


def test_without_a_vocabulary_the_transcript_is_token_ids(folder):
    (folder / "vocab.json").unlink()
    assert beamcli("decode", folder / "sub/b.npy").out == "3 26 6\n"


def test_an_empty_matrix_gives_empty_text(folder):
    np.save(folder / "empty.npy", np.zeros((0, len(LABELS))))
    assert beamcli("decode", folder).out == "a HI THERE\nempty\nsub/b BYE\n"
    assert beamcli("decode", folder / "empty.npy") == (0, "\n", "")


def test_json_lines_have_the_documented_fields(folder):
    record = json.loads(beamcli("decode", folder / "sub", "--format", "jsonl", "--decoder", "greedy").out)
    score = pytest.approx(9 * np.log(0.99), abs=1e-4)
    hypothesis = {"text": "BYE", "tokens": [3, 26, 6], "score": score, "acoustic": score}
    assert record == {"id": "b", "text": "BYE", "nbest": [hypothesis | {"lm": 0, "word_count": 1, "bias": 0}]}


@pytest.mark.parametrize(
    ("options", "field"),
    [(["--nbest", 2], "score"), (["--timestamps"], "words"), (["--decoder", "beam", "--show-path"], "path")],
)
def test_what_text_cannot_show_is_never_dropped_silently(folder, options, field):
    assert field in json.loads(beamcli("decode", folder / "a.npy", *options).out)["nbest"][0]
    status, out, err = beamcli("decode", folder / "a.npy", *options, "--format", "text")
    assert (status, out) == (0, "HI THERE\n") and "--format jsonl" in err


def test_a_typed_option_without_effect_is_wrong_usage_and_a_stored_one_is_not(folder, tmp_path):
    status, out, err = beamcli("decode", folder, "--decoder", "greedy", "--beam-width", 5)
    assert (status, out) == (2, "") and "--beam-width has no effect" in err
    (tmp_path / "s.toml").write_text("beam_width = 5\nnbest = 3")
    assert (
        beamcli("decode", folder / "a.npy", "--decoder", "greedy", "--config", tmp_path / "s.toml").status
        == 0
    )


def test_a_stored_switch_can_be_turned_off(folder, tmp_path):
    (tmp_path / "s.toml").write_text("no_prune = true\ntimestamps = true")
    words = ["decode", folder / "a.npy", "--format", "jsonl", "--config", tmp_path / "s.toml"]
    added = {"log_p_blank", "words"}
    assert added <= json.loads(beamcli(*words).out)["nbest"][0].keys()
    assert not added & json.loads(beamcli(*words, "--prune", "--no-timestamps").out)["nbest"][0].keys()


def test_no_match_fails_in_text_and_is_an_empty_list_in_json(folder):
    words = ["decode", folder, "--regex", "[A-Z]{12}", "--on-mismatch", "force"]
    status, out, err = beamcli(*words)
    assert (status, [line.split()[0] for line in out.splitlines()]) == (1, ["a"]) and "sub/b: no match" in err
    status, out, _ = beamcli(*words, "--format", "jsonl")
    assert (status, json.loads(out.splitlines()[1])) == (0, {"id": "sub/b", "text": "", "nbest": []})


def test_output_is_the_same_on_any_number_of_threads(tmp_path):
    write_folder(tmp_path, numbered(150)[0])
    outputs = {beamcli("decode", tmp_path, "--nbest", 5, "--jobs", jobs).out for jobs in (1, 2, 5)}
    assert len(outputs) == 1 and outputs.pop().count("\n") == 150


def test_the_suffix_chooses_the_format_and_outputs_are_not_read_back(folder):
    for _ in range(2):
        for name in ("out.tsv", "out.json", "out.txt"):
            assert beamcli("decode", folder, "-o", folder / name) == (0, "", "")
    rows = list(csv.DictReader((folder / "out.tsv").read_text().splitlines(), delimiter="\t"))
    assert [tuple(row.values())[:4] for row in rows] == [
        ("a", "HI", "0", "4"),
        ("a", "THERE", "9", "22"),
        ("sub/b", "BYE", "0", "7"),
    ]
    assert [json.loads(line)["id"] for line in (folder / "out.json").read_text().splitlines()] == [
        "a",
        "sub/b",
    ]


def test_an_output_of_token_ids_is_not_taken_for_a_matrix(tmp_path):
    np.save(tmp_path / "1.npy", spoken("ABC"))
    for name in ("out.txt", "out.txt", "other.txt"):
        assert beamcli("decode", tmp_path, "-o", tmp_path / name) == (0, "", "")
        assert (tmp_path / name).read_text() == "1 2 3 4\n"


def test_an_empty_file_made_for_the_output_is_no_input(folder):
    (folder / "out.tsv").touch()
    assert beamcli("decode", folder, "-o", folder / "out.tsv").status == 0


@pytest.mark.parametrize("name", ["a.npy", "sub/b.npy", "vocab.json", "words.txt", "s.toml", "link.txt"])
def test_no_input_is_overwritten(folder, name):
    (folder / "words.txt").write_text("HI\n")
    (folder / "s.toml").write_text('hotwords = "words.txt"')
    (folder / "link.txt").hardlink_to(folder / "a.npy")
    before = (folder / name).read_bytes()
    status, _, err = beamcli(
        "decode", folder, "--config", folder / "s.toml", "--format", "text", "-o", folder / name
    )
    assert status == 2 and "would overwrite the input" in err
    assert (folder / name).read_bytes() == before


def test_an_earlier_output_survives_a_job_that_decodes_nothing(folder, tmp_path):
    (tmp_path / "out.txt").write_text("earlier\n")
    assert beamcli("decode", folder / "missing.npy", "-o", tmp_path / "out.txt").status == 1
    assert (tmp_path / "out.txt").read_text() == "earlier\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out.txt"]


@posix_only
def test_output_goes_through_a_link_and_keeps_its_permissions(folder, tmp_path):
    (tmp_path / "real.txt").touch(0o600)
    (tmp_path / "link.txt").symlink_to("real.txt")
    beamcli("decode", folder / "a.npy", "-o", tmp_path / "link.txt", "--resume")
    assert (tmp_path / "link.txt").is_symlink() and (tmp_path / "real.txt").read_text() == "HI THERE\n"
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("*real*")} == {0o600}


@posix_only
def test_devices_and_pipes_are_written_in_place(folder, tmp_path):
    assert beamcli("decode", folder, "-o", "/dev/null") == (0, "", "")
    assert beamcli("decode", folder / "a.npy", "-o", "/dev/stdout").out == "HI THERE\n"
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert beamcli("decode", folder / "a.npy", "-o", tmp_path / "pipe").status == 0
        assert pipe.read() == "HI THERE\n"


@pytest.mark.parametrize("name", ["ctm", "srt", "vtt"])
def test_formats_in_seconds_ask_for_the_frame_length(folder, name):
    status, _, err = beamcli("decode", folder / "a.npy", "--format", name)
    assert status == 2 and "--frame-seconds" in err


def test_subtitles_take_a_file_for_each_input_inside_the_folder(folder, tmp_path):
    np.savez(folder / "keys.npz", **{"../escape": spoken("OUT"), "/root": spoken("UP")})
    words = ["decode", folder, "--format", "srt", "--frame-seconds", 0.1]
    assert beamcli(*words).status == beamcli(*words, "-o", tmp_path / "one.srt").status == 2
    assert beamcli(*words, "-o", tmp_path / "subs").status == 0
    written = {path.relative_to(tmp_path / "subs").as_posix() for path in tmp_path.rglob("*.srt")}
    assert written == {"a.srt", "sub/b.srt", "%2E.%2Fescape.srt", "%2Froot.srt"}
    assert (tmp_path / "subs/sub/b.srt").read_text() == "1\n00:00:00,000 --> 00:00:01,000\nBYE\n\n"
