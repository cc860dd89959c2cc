import json

import numpy as np
import pytest

from beamcli import inspect
from tests.cli.running import beamcli
from tests.jobs.spoken import LABELS, spoken, write_folder


def test_every_inference_is_shown(tmp_path, sample):
    write_folder(tmp_path, {})
    np.save(tmp_path / "a.npy", np.exp(spoken("PUT THE BREAD IN THE OVEN")).T)
    status, out, err = beamcli("inspect", tmp_path, "--lm", sample / "lm.arpa", "--format", "json")
    report = json.loads(out)
    assert (status, err) == (0, "")
    assert (report["input"]["layout"], report["input"]["scale"]) == ("V x T", "probabilities")
    assert report["input"]["blank"].startswith("column 0") and report["input"]["word marks"] == "pipe"
    assert report["scoring"]["LM unit"] == "word" and "%" in report["scoring"]["LM coverage"]
    assert report["preview"] == [
        {"id": "a", "stored": "28 x 75 float32", "frames": 75, "greedy": "PUT THE BREAD IN THE OVEN"}
    ]


def test_what_looks_wrong_is_listed_once(tmp_path):
    write_folder(tmp_path, {"b.npy": "HELLO"})
    np.save(tmp_path / "a.npy", np.where(np.arange(9)[:, None] == 4, np.nan, spoken("BAD")))
    status, out, err = beamcli("inspect", tmp_path, "--hotword", "R2D2")
    assert (status, err) == (1, "")
    assert "HELLO" in out and out.count("a.npy") == 1 and out.count("R2D2") == 1


def test_a_contradicted_blank_is_reported_once_and_python_gets_the_same(sample):
    status, out, err = beamcli("inspect", sample / "eval.npz", "--blank", 5)
    assert (status, err, out.count("behaves as the blank")) == (0, "", 1)
    found = inspect(sample / "eval.npz", blank=5)
    assert found.warnings == ["column 0 behaves as the blank, but `blank` names column 5"]
    assert found.preview[0]["greedy"] in out and found.errors == []


def test_with_no_input_it_describes_the_options_or_the_current_folder(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(write_folder(tmp_path, {"a.npy": "HELLO"}))
    assert "HELLO" in beamcli("inspect").out
    status, out, _ = beamcli("inspect", "--vocab", "vocab.json", "--lm", sample / "lm.arpa")
    assert status == 0 and "3-gram" in out and "HELLO" not in out
    status, out, _ = beamcli("inspect", "--lm", sample / "lm.arpa")
    assert status == 0 and "3-gram" in out


def test_the_trace_follows_the_beam_frame_by_frame(tmp_path):
    write_folder(tmp_path, {"a.npy": "NO", "b.npy": "HI"})
    words = ["inspect", tmp_path, "--trace", "--id", "b", "--top", 2, "--no-prune"]
    frames = json.loads(beamcli(*words, "--format", "json").out)["trace"]
    assert [frame["beam"][0]["text"] for frame in frames] == ["H", "H", "H", "HI", "HI", "HI"]
    assert frames[3]["tokens"][0] == {
        "token": LABELS.index("I"),
        "label": "I",
        "probability": pytest.approx(0.99),
    }
    assert {len(frame["beam"]) for frame in frames} == {2}
    assert "frame 3: 'I' 0.990" in beamcli(*words).out
    assert beamcli("inspect", tmp_path, "--trace", "--id", "c").status == 2
