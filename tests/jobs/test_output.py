"""What a job writes, and what it must never replace."""

import csv
import json
import os
import shutil

import pytest

from beamcli import UsageError, decode_files
from tests.cli.running import beamcli
from tests.jobs.spoken import LABELS, write_folder


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "in", {"a.npy": "HI THERE", "b.npy": "BYE", "c.csv": "OK"})


def test_python_runs_a_job_as_the_command_does(folder, tmp_path):
    (folder / "bad.npy").write_bytes(b"\x93NUMPY")
    tally = decode_files(folder, tmp_path / "out.txt", beam_width=4)
    assert (tally.done, list(tally.failed)) == (3, ["bad"])
    assert (tmp_path / "out.txt").read_text() == "a HI THERE\nb BYE\nc OK\n"
    assert decode_files([folder], tmp_path / "out.txt", resume=True, beam_width=4).kept == 3
    with pytest.raises(UsageError, match="`alpha` has no effect"):
        decode_files(folder, alpha=1)


def test_the_suffix_chooses_csv_or_trn(tmp_path):
    folder = write_folder(tmp_path / "in", {"x,y.npy": 'A, "B"', "z.npy": "=A"}, [*LABELS, ",", '"', "="])
    beamcli("decode", folder, "-o", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["id", "text"], ["x,y", 'A, "B"'], ["z", "'=A"]]
    beamcli("decode", folder, "-o", tmp_path / "out.trn")
    assert (tmp_path / "out.trn").read_text() == 'A, "B" (x,y)\n=A (z)\n'


@pytest.mark.parametrize("name", ["out.csv", "out.trn", "out.txt", "out.json", "out.hyp"])
def test_an_output_is_scored_and_can_be_written_again_beside_its_inputs(folder, tmp_path, name):
    (tmp_path / "refs.txt").write_text("a HI THERE\nb BYE\nc NO\n")
    assert [beamcli("decode", folder, "-o", folder / name).status for _ in range(2)] == [0, 0]
    report = beamcli("eval", "--hyps", folder / name, "--refs", tmp_path / "refs.txt", "--format", "json")
    assert json.loads(report.out)["wer"] == 1 / 4


@pytest.mark.parametrize("name", ["out.xlsx", "out.jsonl.gz", "out.NPY", "out.html"])
def test_a_name_that_promises_another_format_is_refused(folder, tmp_path, name):
    status, _, err = beamcli("decode", folder, "-o", tmp_path / name)
    assert status == 2 and ".jsonl" in err and not (tmp_path / name).exists()


@pytest.mark.parametrize("name", ["a.npy", "c.csv", "eval.npz", "speech.flac", "lm.arpa"])
@pytest.mark.parametrize("command", ["decode", "stream", "eval", "tune", "lm score"])
def test_no_output_replaces_posteriors_audio_or_a_model(folder, sample, command, name):
    if (sample / name).exists():
        shutil.copy(sample / name, folder)
    before = (folder / name).read_bytes()
    (folder / "refs.txt").write_text("b BYE\n")
    words = {
        "decode": ["decode", folder / "b.npy", "--format", "text"],
        "stream": ["stream", folder / "b.npy", "--format", "text"],
        "eval": ["eval", folder / "b.npy", "--refs", folder / "refs.txt", "--format", "table"],
        "tune": ["tune", folder / "b.npy", "--refs", folder / "refs.txt", "--lm", sample / "lm.arpa"],
        "lm score": ["lm", "score", sample / "corpus.txt", "--lm", sample / "lm.arpa", "--format", "text"],
    }
    status, _, err = beamcli(*words[command], "-o", folder / name)
    assert status == 2 and (folder / name).read_bytes() == before
    assert f"{name} {'is named as' if command == 'tune' else 'holds'}" in err


@pytest.mark.parametrize("command", ["eval", "sweep", "lm score"])
def test_the_suffix_holds_for_figures_too(folder, sample, tmp_path, command):
    refs = tmp_path / "refs.txt"
    refs.write_text("b BYE\n")
    given = (
        [refs, "--no-ids", "--lm", sample / "lm.arpa"]
        if " " in command
        else [folder / "b.npy", "--refs", refs]
    )
    assert beamcli(*command.split(), *given, "-o", tmp_path / "out.json").status == 0
    assert json.loads((tmp_path / "out.json").read_text())
    assert beamcli(*command.split(), *given, "-o", tmp_path / "out.csv").status == 2


def test_a_model_may_replace_a_model(sample, tmp_path):
    for order in (1, 2):
        words = ["lm", "train", sample / "corpus.txt", "--order", order, "-o", tmp_path / "lm.arpa"]
        assert beamcli(*words).status == 0
    assert "ngram 2=" in (tmp_path / "lm.arpa").read_text()


def test_any_id_gets_its_own_subtitles_or_fails_alone(tmp_path):
    texts = {"who?": "A", "nul": "B", "dot./x": "C", "x" * 300: "D", "Last": "E"}
    folder = write_folder(tmp_path / "in", {"all.npz": texts})
    status, _, err = beamcli(
        "decode", folder, "--frame-seconds", 0.02, "--format", "srt", "-o", tmp_path / "out"
    )
    written = {path.read_text().split()[-1]: path.name for path in (tmp_path / "out").rglob("*.srt")}
    assert status == 1 and "too long" in err and sorted(written) == ["A", "B", "C", "E"]
    assert written["A"] == ("who%3F.srt" if os.name == "nt" else "who?.srt")


def test_ids_that_differ_in_case_never_share_a_file_in_silence(tmp_path):
    folder = write_folder(tmp_path / "in", {"all.npz": {"a": "ONE", "A": "TWO"}})
    status, _, _ = beamcli(
        "decode", folder, "--frame-seconds", 0.02, "--format", "srt", "-o", tmp_path / "out"
    )
    assert "ONE" in (tmp_path / "out/a.srt").read_text()
    assert (status, len(list(tmp_path.glob("out/*.srt")))) in [(0, 2), (1, 1)]
