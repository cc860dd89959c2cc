import json
import shutil
import tomllib

import jiwer
import numpy as np
import pytest

from beamcli import rescore_files
from tests.cli.running import beamcli


@pytest.fixture(scope="module")
def lists(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    for name in ("tune", "eval"):
        assert (
            beamcli("decode", sample / f"{name}.npz", "--nbest", 20, "-o", folder / f"{name}.jsonl").status
            == 0
        )
    return folder


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def error_rate(sample, text):
    references = dict(line.split(" ", 1) for line in (sample / "refs.txt").read_text().splitlines())
    return jiwer.wer(*map(list, zip(*((references[r["id"]], r["text"]) for r in records(text)), strict=True)))


def test_weights_fitted_on_one_set_help_another_from_any_folder(sample, lists, tmp_path, monkeypatch):
    saved = tmp_path / "weights.toml"
    saved.write_text("alpha = 0.7\n")
    monkeypatch.chdir(sample)
    fitting = beamcli(
        "rescore", lists / "tune.jsonl", "--lm", "lm.arpa", "--refs", "tune.refs.txt", "--save-weights", saved
    )
    assert fitting.status == 0
    assert "WER on 25 lists" in fitting.err
    monkeypatch.chdir(tmp_path)
    assert beamcli("rescore", lists / "tune.jsonl", "--config", saved).out == fitting.out

    out = beamcli("rescore", lists / "eval.jsonl", "--config", saved).out
    assert error_rate(sample, out) < error_rate(sample, (lists / "eval.jsonl").read_text()) - 0.02
    document = tomllib.loads(saved.read_text())
    assert document["alpha"] == 0.7, "the file's decoding settings should be kept"
    weight, alpha, beta = (document["rescore"][name] for name in ("weight", "alpha", "beta"))
    for record in records(out):
        nbest = record["nbest"]
        sums = [
            h["acoustic"] + alpha * h["lm"] + beta * h["word_count"] + h["bias"] + weight * h["rescore"]
            for h in nbest
        ]
        assert [h["score"] for h in nbest] == pytest.approx(sorted(sums, reverse=True))
        assert record["text"] == nbest[0]["text"]


def test_a_pipe_of_another_tools_lists(sample):
    line = {
        "id": "a",
        "nbest": [{"text": "water the boil", "score": -1}, {"text": "boil the water", "score": -2}],
    }
    words = "rescore", "-", "--lm", sample / "lm.arpa", "--format", "text"
    assert beamcli(*words, stdin=json.dumps(line).encode()).out == "a boil the water\n"
    assert beamcli(*words, "--weight", 0, stdin=json.dumps(line).encode()).out == "a water the boil\n"


def test_a_config_names_its_model_from_its_own_folder(sample, lists, tmp_path):
    shutil.copy(sample / "lm.arpa", tmp_path / "near.arpa")
    (tmp_path / "w.toml").write_text('[rescore]\nlm = "near.arpa"\nweight = 2\nbeta = 1\n')
    typed = beamcli("rescore", lists / "eval.jsonl", "--lm", sample / "lm.arpa", "--weight", 0.5, "--beta", 1)
    assert typed.status == 0
    stored = beamcli("rescore", lists / "eval.jsonl", "--config", tmp_path / "w.toml", "--weight", 0.5)
    assert stored.out == typed.out


def test_segments_a_mixture_and_a_context_through_files_and_from_python(sample, tmp_path):
    recording, lists, saved = (tmp_path / name for name in ("talk.npy", "talk.jsonl", "weights.toml"))
    matrices = np.load(sample / "eval.npz")
    pause = np.tile(matrices["eval-01"][:1], (60, 1))
    np.save(recording, np.concatenate([part for id in matrices for part in (matrices[id], pause)]))
    said = dict(line.split(" ", 1) for line in (sample / "refs.txt").read_text().splitlines())
    reference = " ".join(said[id] for id in matrices)
    (tmp_path / "refs.txt").write_text(f"talk {reference}\n")
    splitting = "--split-pause", 1, "--frame-seconds", 0.02
    beamcli("decode", recording, "--vocab", sample / "vocab.json", *splitting, "--nbest", 9, "-o", lists)

    models = "--lm", sample / "lm.arpa", "--lm", shutil.copy(sample / "lm.arpa", tmp_path)
    fitting = "--lm-weights", "0.7,0.3", "--refs", tmp_path / "refs.txt", "--save-weights", saved
    status, out, _ = beamcli("rescore", lists, *models, *fitting, "--context", sample / "hotwords.txt")
    (before,), (after,) = records(lists.read_text()), records(out)
    assert status == 0 and len(after["segments"]) == len(before["segments"]) >= 25
    assert jiwer.wer(reference, after["text"]) < jiwer.wer(reference, before["text"]) - 0.02
    rescore_files(lists, tmp_path / "again.jsonl", config=saved, context=sample / "hotwords.txt")
    assert (tmp_path / "again.jsonl").read_text() == out


def test_ids_on_one_side_only_are_reported(sample, lists):
    words = "rescore", lists / "eval.jsonl", lists / "tune.jsonl", "--lm", sample / "lm.arpa", "--refs"
    status, out, err = beamcli(*words, sample / "refs.txt")
    assert (status, len(records(out))) == (0, 50)
    assert "lists with no reference: 25, such as 'tune-01'" in err
    assert "references with no list: 1, such as 'posteriors'" in err


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "either --model"),
        ("--lm lm.arpa --model any", 2, "either --model"),
        ("--lm lm.arpa --as-is", 2, "cannot affect --lm"),
        ("--lm lm.arpa --save-weights w.toml", 2, "needs --refs"),
        ("--lm lm.arpa -o eval.jsonl", 2, "would overwrite"),
        ("--lm lm.arpa --refs refs.txt --save-weights refs.txt", 2, "would overwrite"),
        ("--lm lm.arpa --refs refs.txt --save-weights w -o w", 2, "its own file"),
        ("--lm lm.arpa -o x.srt", 2, "no srt"),
        ("--model any --lm-weights 1", 2, "--lm-weights has no effect"),
        ("--config decoding.toml", 2, "no [rescore] table"),
        ("--config misspelt.toml", 2, "wieght"),
        ("--lm absent.arpa", 1, "absent.arpa"),
        ("eval.jsonl --lm lm.arpa --refs refs.txt", 1, "has several lists"),
        ("refs.txt --model any", 1, "refs.txt, line 1"),
    ],
)
def test_mistakes_are_named(sample, lists, tmp_path, monkeypatch, words, status, message):
    for path in (sample / "lm.arpa", sample / "refs.txt", lists / "eval.jsonl"):
        shutil.copy(path, tmp_path)
    (tmp_path / "decoding.toml").write_text("alpha = 1\n")
    (tmp_path / "misspelt.toml").write_text('[rescore]\nlm = "lm.arpa"\nwieght = 1\n')
    monkeypatch.chdir(tmp_path)
    outcome = beamcli("rescore", "eval.jsonl", *words.split())
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err


@pytest.mark.models
def test_a_causal_model_mends_errors_at_the_default_weight(sample, lists):
    pytest.importorskip("transformers")
    out = beamcli("rescore", lists / "eval.jsonl", "--model", "distilbert/distilgpt2").out
    assert error_rate(sample, out) < error_rate(sample, (lists / "eval.jsonl").read_text()) - 0.02
