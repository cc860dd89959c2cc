import json
import shutil
from itertools import pairwise

import numpy as np
import pytest

from beamcli import UsageError, align_files
from tests.cli.running import beamcli


def records(out):
    return {record["id"]: record["nbest"][0] for record in map(json.loads, out.splitlines())}


@pytest.fixture
def folder(tmp_path):
    """Three copies of `HI`, `|`, `IT`, with a blank after each token."""
    (tmp_path / "in").mkdir()
    (tmp_path / "in/vocab.json").write_text(json.dumps({"<pad>": 0, "|": 1, "H": 2, "I": 3, "T": 4}))
    matrix = np.eye(5)[[2, 0, 3, 0, 1, 0, 3, 0, 4, 0]] * 0.95 + 0.01
    for name in "abc":
        np.save(tmp_path / f"in/{name}.npy", matrix)
    return tmp_path


def align(folder, refs, *words, source="in"):
    (folder / "refs.txt").write_text(refs, encoding="utf-8")
    return beamcli("align", folder / source, "--refs", folder / "refs.txt", *words)


def test_the_sample_gets_its_references_words_in_order(sample):
    words = ["align", sample / "eval.npz", "--refs", sample / "refs.txt", "--lm", sample / "lm.arpa"]
    status, out, _ = beamcli(*words)
    references = dict(line.split(" ", 1) for line in (sample / "refs.txt").read_text().splitlines())
    del references["posteriors"]
    assert status == 0 and out == beamcli(*words, "--jobs", 1).out
    assert {
        id: " ".join(word["word"] for word in best["words"]) for id, best in records(out).items()
    } == references
    for best in records(out).values():
        assert all(a["start"] < a["end"] <= b["start"] for a, b in pairwise(best["words"]))
        assert best["lm"] < 0 and -best["ctc_loss"] <= best["acoustic"] + 1e-9 < 0


def test_published_loss(data, tmp_path):
    source = data / "public/ctcdecoder"
    shutil.copy(source / "line/rnnOutput.csv", tmp_path / "line.csv")
    truth = "the fake friend of the family, like the"
    best = records(align(tmp_path, truth, "--vocab", source / "labels.json", source="line.csv").out)["line"]
    assert best["ctc_loss"] == pytest.approx(28.0907, abs=1e-3)


def test_formats(folder):
    refs = "a hi it\nb hi it\nc hi it\n"
    rows = [line.split("\t")[:4] for line in align(folder, refs, "--format", "tsv").out.splitlines()]
    assert rows[1:3] == [["a", "HI", "0", "3"], ["a", "IT", "6", "9"]]
    seconds = "--frame-seconds", "0.1"
    assert "\na 1 0.600 0.300 IT 0." in align(folder, refs, "--format", "ctm", *seconds).out
    assert align(folder, refs, "--format", "srt").status == 2
    assert align(folder, refs, "--format", "vtt", *seconds, "-o", folder / "out").status == 0
    assert "HI IT" in (folder / "out/c.vtt").read_text()


def test_failures_are_named_and_the_rest_are_aligned(folder):
    status, out, err = align(folder, "a hi 1t\nb hi it\nc hit it hit it\n")
    assert (status, list(records(out))) == (1, ["b"])
    assert "a.npy: the vocabulary cannot spell '1' in '1T'" in err
    assert "c.npy: the transcript needs at least 13 frames" in err


def test_ids_on_one_side_only_are_reported(folder):
    status, out, err = align(folder, "a hi\nb it\nz hit\n")
    assert (status, list(records(out))) == (1, ["a", "b"])
    assert "no transcript has the id 'c'" in err and "such as 'z'" in err


def test_bare_lines_pair_with_the_whole_job_in_every_shard(folder):
    status, out, err = align(folder, "hi\nit\nhit\n", "--shard", "2/2")
    assert (status, records(out)["b"]["text"], len(records(out))) == (0, "IT", 1) and "warning" not in err


def test_one_recording_takes_a_page_of_prose(folder):
    prose = "“Hi,\n\nit!”\n"
    assert "--skip-punctuation" in align(folder, prose, source="in/a.npy").err
    assert records(align(folder, prose, "--skip-punctuation", source="in/a.npy").out)["a"]["text"] == "HI IT"


def test_the_transcripts_are_never_overwritten(folder):
    assert align(folder, "hi\nit\nhit\n", "-o", folder / "refs.txt").status == 2
    assert (folder / "refs.txt").read_text() == "hi\nit\nhit\n"


def test_python_is_told_of_an_unknown_format(sample):
    with pytest.raises(UsageError, match="`format` is 'xml'"):
        align_files(sample / "eval.npz", sample / "refs.txt", format="xml")
