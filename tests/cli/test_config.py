"""Whatever takes a report as its settings notices that the report's files have changed."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

from beamcli import Decoder, UsageError, inspect
from tests.cli.running import beamcli, posix_only, start

COMMANDS = {
    "decode": ["posteriors.npy"],
    "stream": ["posteriors.npy"],
    "inspect": ["posteriors.npy"],
    "align": ["posteriors.npy", "--refs", "refs.txt"],
    "eval": ["posteriors.npy", "--refs", "refs.txt"],
    "tune": ["posteriors.npy", "--refs", "refs.txt"],
    "sweep": ["posteriors.npy", "--refs", "refs.txt", "--widths", "2"],
    "lm": ["score", "refs.txt", "--no-ids"],
}


@pytest.fixture(autouse=True)
def report(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("posteriors.npy", "vocab.json", "lm.arpa"):
        shutil.copy(sample / name, name)
    (tmp_path / "refs.txt").write_text("posteriors PUT THE BREAD\n")
    assert beamcli("eval", *COMMANDS["eval"], "--lm", "lm.arpa", "--report", "report.json").status == 0


def change_model(folder):
    (folder / "lm.arpa").write_text((folder / "lm.arpa").read_text() + "\n")


def change_vocabulary(folder):
    vocabulary = json.loads((folder / "vocab.json").read_text())
    vocabulary["Q"], vocabulary["Z"] = vocabulary["Z"], vocabulary["Q"]
    (folder / "vocab.json").write_text(json.dumps(vocabulary))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_warns_once_of_a_changed_model(tmp_path, name):
    change_model(tmp_path)
    status, out, err = beamcli(name, *COMMANDS[name], "--config", "report.json")
    assert (
        status == 0
        and (out if name == "inspect" else err).count("lm.arpa has changed since report.json") == 1
    )


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "lm"])
def test_every_decoding_warns_once_of_a_changed_vocabulary(tmp_path, name):
    change_vocabulary(tmp_path)
    _, out, err = beamcli(name, *COMMANDS[name], "--config", "report.json")
    assert (out if name == "inspect" else err).count("--vocab has changed") == 1


@pytest.mark.parametrize(("change", "named"), [(change_model, "`lm`"), (change_vocabulary, "`vocab`")])
def test_python_is_warned_too(tmp_path, change, named):
    with warnings.catch_warnings(action="error"):
        Decoder(config="report.json").decode(np.load("posteriors.npy"))
    change(tmp_path)
    for make in (Decoder, Decoder(vocab="vocab.json").replace):
        with pytest.warns(UserWarning, match=f"{named}.* has changed"):
            make(config="report.json").decode(np.load("posteriors.npy"))


def test_a_file_that_was_typed_in_its_place_is_no_change(sample, tmp_path):
    change_model(tmp_path)
    change_vocabulary(tmp_path)
    typed = ["--lm", sample / "lm.arpa", "--vocab", shutil.copy("vocab.json", "other.json")]
    assert beamcli("decode", "posteriors.npy", "--config", "report.json", *typed).err == ""


@posix_only
def test_settings_may_come_through_a_pipe():
    process = start("decode", "posteriors.npy", "--config", "/dev/stdin", stdin=-1)
    assert process.communicate(b'lm = "%b/lm.arpa"' % bytes(Path.cwd()))[0].endswith(b"THE TEA\n")


def test_lists_of_hotwords_add_up(tmp_path):
    (tmp_path / "one.txt").write_text("bread\n")
    (tmp_path / "two.txt").write_text("oven\n")
    words = ["--hotwords", "one.txt", "--hotwords", "two.txt", "--hotword", "water", "--format", "jsonl"]
    best = json.loads(beamcli("decode", "posteriors.npy", *words).out)["nbest"][0]
    assert sorted(map(str.lower, best["hotwords"])) == ["bread", "oven", "water"]


@pytest.mark.parametrize("command", [["eval"], ["tune", "--lm", "lm.arpa"], ["sweep", "--widths", "8"]])
def test_a_report_repeats_its_manifest(tmp_path, command):
    manifest = tmp_path / "manifest.jsonl"
    manifest.write_text('{"id": "posteriors", "hotwords": ["Loaf | bread"]}')
    beamcli(*command, *COMMANDS["eval"], "--manifest", "manifest.jsonl", "--report", "hinted.html")
    again = ["--config", "hinted.html", "--decoder", "prefix"]
    assert beamcli("decode", "posteriors.npy", *again).out.startswith("PUT THE Loaf")
    assert beamcli("decode", "posteriors.npy", *again, "--manifest", "none").out.startswith("PUT THE BREAD")
    status, out, err = beamcli("decode", shutil.copy("posteriors.npy", "other.npy"), *again)
    assert (status, out[:13], err) == (0, "PUT THE BREAD", "")
    manifest.write_text('{"id": "posteriors", "hotwords": ["Bun | bread"]}')
    assert "manifest.jsonl has changed" in beamcli("decode", "posteriors.npy", *again).err


def test_a_context_file_that_a_manifest_names_is_never_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("Tea is at four.")
    (tmp_path / "manifest.jsonl").write_text('{"id": "posteriors", "context": {"file": "notes.txt"}}')
    assert beamcli("decode", "posteriors.npy", "--manifest", "manifest.jsonl", "-o", "notes.txt").status == 2
    assert (tmp_path / "notes.txt").read_text() == "Tea is at four."


def test_a_mixture_replaced_by_one_model_loses_its_shares():
    mixed = Decoder(vocab="vocab.json", lm=["lm.arpa", "lm.arpa"], lm_weights=[0.3, 0.7])
    assert mixed.replace(lm="lm.arpa").decode(np.load("posteriors.npy")).text.endswith("THE TEA")


def test_a_matrix_in_place_of_a_path_is_refused():
    with pytest.raises(UsageError, match="expected the paths"):
        inspect(np.load("posteriors.npy"))
