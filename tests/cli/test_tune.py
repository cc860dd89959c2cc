import json
import tomllib

import numpy as np
import pytest

from beamcli import Decoder, UsageError, evaluate, tune
from beamcli.formats.transcripts.files import read_transcripts
from tests.cli.running import beamcli


def run(*words):
    outcome = beamcli(*words, "--format", "json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


@pytest.fixture
def tuning_set(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [sample / "tune.npz", "--refs", sample / "tune.refs.txt"]


def test_saved_settings_give_the_tuned_rate_from_any_folder(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(sample)
    saved = tmp_path / "settings.toml"
    options = ["--lm", "lm.arpa", "--hotwords", "hotwords.txt"]
    tuning = run("tune", "--refs", "tune.refs.txt", *options, "-o", saved)["tuning"]
    assert list(tuning["weights"]) == ["alpha", "beta", "unk_weight", "hotword_bonus"]
    assert tuning["rate"] < tuning["start_rate"] == run("eval", "--refs", "tune.refs.txt", *options)["wer"]
    assert tomllib.loads(saved.read_text()).items() >= (tuning["weights"] | {"version": 1}).items()
    monkeypatch.chdir(tmp_path)
    again = ["eval", "--refs", sample / "tune.refs.txt", "--config", saved]
    assert run(*again)["wer"] == tuning["rate"]
    alpha, beta = tuning["surface"]["alphas"][0], tuning["surface"]["betas"][-1]
    assert run(*again, "--alpha", alpha, "--beta", beta)["wer"] == tuning["surface"]["rates"][0][-1]


def test_a_typed_weight_is_held_and_threads_change_nothing(sample, tuning_set):
    options = [*tuning_set, "--lm", sample / "lm.arpa", "--alpha", 0.33, "--metric", "cer", "-o", "a.toml"]
    report = run("tune", *options, "--jobs", 1)
    assert (report["tuning"]["weights"]["alpha"], report["tuning"]["rate"]) == (0.33, report["cer"])
    assert run("tune", *options, "--jobs", 3) | {"command_line": report["command_line"]} == report


def test_the_terminal_and_the_page_show_the_surface(sample, tuning_set, tmp_path):
    out = beamcli("tune", *tuning_set, "--lm", sample / "lm.arpa", "--report", "page.html").out
    assert "by alpha (down) and beta (across)" in out
    assert "On unseen data" in out
    assert '<rect class="chosen"' in (tmp_path / "page.html").read_text()
    outcome = beamcli("tune", *tuning_set, "--lm", sample / "lm.arpa")
    assert (outcome.status, "settings.toml exists" in outcome.err) == (2, True)


def test_hotwords_alone_tune_their_bonus(sample, tuning_set):
    tuning = run("tune", *tuning_set, "--hotwords", sample / "hotwords.txt")["tuning"]
    assert (list(tuning["weights"]), tuning["surface"]) == (["hotword_bonus"], None)


def test_python_tunes_from_the_decoders_weights_and_holds_some(sample):
    decoder = Decoder(vocab=sample / "vocab.json", lm=sample / "lm.arpa", alpha=2.2, beta=0.7)
    matrices = list(np.load(sample / "tune.npz").values())
    refs = list(read_transcripts(sample / "tune.refs.txt").values())
    tuned = tune(decoder, matrices, sample / "tune.refs.txt", hold=["beta"])
    before, after = (evaluate(refs, each.decode_batch(matrices)).wer for each in (decoder, tuned.decoder))
    assert tuned.report.figures["tuning"]["start_rate"] == before > after == tuned.report.wer
    assert tuned.decoder.settings.beta == 0.7 and tuned.weights["alpha"] < 2.2
    with pytest.raises(UsageError, match="hold has 'lm_weight'"):
        tune(decoder, matrices, refs, hold=["lm_weight"])


def test_the_shares_of_a_mixture_are_fitted_unless_typed(sample, tuning_set, tmp_path):
    beamcli("lm", "train", sample / "corpus.txt", "--order", 1, "-o", "words.arpa")
    (tmp_path / "own.txt").write_text("\n".join(read_transcripts(tuning_set[2]).values()))
    beamcli("lm", "train", "own.txt", "-o", "own.arpa")
    models = [
        "--lm",
        "words.arpa",
        "--lm",
        "own.arpa",
        "--lm",
        sample / "lm.arpa",
        "--alpha",
        0.2,
        "--beta",
        1,
    ]
    tuning = run("tune", *tuning_set, *models, "--report", "page.html")["tuning"]
    shares = tuning["weights"]["lm_weights"]
    assert tuning["start"]["lm_weights"] == pytest.approx([1 / 3] * 3)
    assert sum(shares) == pytest.approx(1) and shares[1] > 0.5
    assert (
        run("eval", *tuning_set, "--config", "settings.toml")["wer"] == tuning["rate"] < tuning["start_rate"]
    )
    held = run("tune", *tuning_set, *models, "--lm-weights", "1,2,1", "-o", "held.toml")["tuning"]
    assert held["weights"]["lm_weights"] == [0.25, 0.5, 0.25]


def test_a_manifests_hotwords_tune_their_bonus(sample, tuning_set, tmp_path):
    lines = [{"id": key, "hotwords": text.split()} for key, text in read_transcripts(tuning_set[2]).items()]
    (tmp_path / "hints.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    tuning = run("tune", *tuning_set, "--manifest", "hints.jsonl")["tuning"]
    assert list(tuning["weights"]) == ["hotword_bonus"]
    assert (
        tuning["rate"]
        == run("eval", *tuning_set, "--manifest", "hints.jsonl", "--config", "settings.toml")["wer"]
    )


def test_nothing_to_tune(tuning_set):
    outcome = beamcli("tune", *tuning_set)
    assert (outcome.status, "give --lm" in outcome.err) == (2, True)


@pytest.mark.parametrize(("model", "most"), [("wav2vec2", 0.0707), ("parakeet", 0.0390)])
def test_real_posteriors_with_tuned_settings(data, tmp_path, model, most):
    saved, lm = tmp_path / "settings.toml", data / "lm/books4.trie-q8.bin"
    run("tune", "--refs", data / model / "tune.refs.txt", "--lm", lm, "-o", saved)
    assert run("eval", "--refs", data / model / "eval.refs.txt", "--config", saved)["wer"] <= most


def test_an_empty_hotword_file_leaves_the_other_weights_to_tune(sample, tuning_set, tmp_path):
    (tmp_path / "none.txt").write_text("\n")
    tuning = run("tune", *tuning_set, "--lm", sample / "lm.arpa", "--hotwords", "none.txt")["tuning"]
    assert list(tuning["weights"]) == ["alpha", "beta", "unk_weight"]


def test_held_weights_and_groups_may_be_iterators(sample):
    decoder = Decoder(vocab=sample / "vocab.json", lm=sample / "lm.arpa")
    matrices = [np.load(sample / "posteriors.npy")] * 2
    report = tune(decoder, matrices, ["tea"] * 2, hold=iter(["alpha", "beta"]), groups=iter("ab")).report
    assert report.figures["tuning"]["held"] == ["alpha", "beta"]
    assert [group["name"] for group in report.by_group] == ["a", "b"]
