import json

import numpy as np
import pytest

from tests.cli.running import beamcli
from tests.jobs.spoken import spoken, write_folder


@pytest.fixture
def folder(tmp_path):
    """Three utterances that sound like MARC ANN, and nearly as much like MARK ENN."""
    folder = write_folder(tmp_path / "in", {})
    unsure = np.log(0.55 * np.exp(spoken("MARC ANN")) + 0.45 * np.exp(spoken("MARK ENN")))
    for name in ("a", "b", "c d"):
        np.save(folder / name, unsure)
    return folder


def decode(folder, lines, *words):
    manifest = folder / "manifest.jsonl"
    manifest.write_text(
        "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
    )
    return beamcli("decode", folder, "--manifest", manifest, *words)


@pytest.mark.parametrize(
    "hints",
    [
        {"hotwords": ["Mark"]},
        {"hotwords": {"mark": 3}},
        {"context": "Mark, mark!"},
        {"context": {"file": "notes.md"}},
    ],
)
def test_an_utterance_has_its_own_hints(folder, hints):
    (folder / "notes.md").write_text("Mark, mark!")
    status, out, err = decode(folder, [{"id": "b", "text": "ignored", **hints}, "", {"id": "a"}])
    assert (status, out.upper(), err) == (0, "A MARC ANN\nB MARK ANN\nC%20D MARC ANN\n", "")


def test_a_manifest_adds_to_the_hotwords_of_the_job(folder):
    out = decode(folder, [{"id": "c d", "hotwords": ["MARK"]}], "--hotword", "ENN").out
    assert out == "a MARC ENN\nb MARC ENN\nc%20d MARK ENN\n"


def test_an_id_that_matches_no_input_is_reported_whatever_the_shard(folder):
    lines = [{"id": id, "hotwords": ["MARK"]} for id in ("a", "b", "zed")]
    status, out, err = decode(folder, lines, "--shard", "1/3", "--hotword-bonus", 3)
    assert (status, out) == (0, "a MARK ANN\n") and err.endswith("1 of its ids: zed\n")


def test_resuming_redoes_only_what_the_manifest_changed(folder, tmp_path):
    words = ["-o", tmp_path / "out.txt", "--resume"]
    decode(folder, [{"id": "a", "hotwords": ["MARK"]}], *words)
    assert "kept 2 of 3" in decode(folder, [{"id": "a", "hotwords": ["ENN"]}], *words).err
    assert (tmp_path / "out.txt").read_text().startswith("a MARC ENN\n")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["a MARK"], "line 1: expected a JSON object"),
        ([{"hotwords": ["MARK"]}], "with an id"),
        ([{"id": "a", "hotwords": "MARK, ENN"}], "expected a list"),
        ([{"id": "a", "hotwords": [1]}], "line 1"),
        ([{"id": "a", "hotword": ["MARK"]}], 'name it "hotwords"'),
        ([{"id": "a", "context": "notes.txt"}], '{"file": "notes.txt"}'),
        ([{"id": "a", "context": {"file": "absent"}}], "absent"),
        ([{"id": "a", "context": "x"}] * 2, "line 2: the id 'a'"),
        ([{"id": "a", "text": "MARK"}], "no hotwords and no context"),
        ([{"id": "a.npy", "context": "x"}], "expected ids such as 'a'"),
    ],
)
def test_a_bad_manifest_is_named(folder, lines, cause):
    status, out, err = decode(folder, lines)
    assert (status, out) == (1, "") and "manifest.jsonl" in err and cause in err


def test_a_decoder_without_scorers_refuses_a_manifest(folder):
    assert decode(folder, [{"id": "a", "context": "x"}], "--decoder", "greedy").status == 2
