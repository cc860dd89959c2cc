import re

import pytest

from beamcli.cli.app import COMMANDS
from beamcli.core.version import __version__
from tests.cli.running import beamcli
from tests.jobs.spoken import write_folder


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(name):
    for words in [[name]] if name != "lm" else [["lm", "train"], ["lm", "score"]]:
        status, out, _ = beamcli(*words, "--help")
        assert status == 0 and f"beamcli {' '.join(words)} " in out.partition("Example")[2]
        assert "--quiet" in out and not re.search(r"<(bool|list|str|int|float|Path)|default: \(", out)


@pytest.mark.parametrize(
    "words", [["decod"], ["decode"], ["decode", "a", "--nbest", "x"], ["decode", "a", "--nope"]]
)
def test_mistakes_are_wrong_usage(words):
    status, out, err = beamcli(*words)
    assert (status, out) == (2, "") and "Usage" in err


def test_version():
    assert beamcli("--version") == (0, f"beamcli {__version__}\n", "")


@pytest.mark.parametrize("flag", ["--vocab", "--config", "--grammar", "--context", "--manifest", "--output"])
def test_a_second_file_is_never_dropped_in_silence(sample, flag):
    status, _, err = beamcli("decode", sample / "posteriors.npy", flag, "one", flag, "two")
    assert status == 2 and f"{flag} is given 2 times" in err


def test_quiet_leaves_only_errors(tmp_path):
    folder = write_folder(tmp_path, {"a.npy": "HI", "a.csv": "HO"})
    words = ["decode", folder, folder / "absent.npy"]
    assert len(beamcli(*words).err.splitlines()) == 3
    assert [line.split(": ")[1] for line in beamcli(*words, "--quiet").err.splitlines()] == ["error"]


def test_wildcards_are_expanded_in_inputs_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(write_folder(tmp_path / "[x]", {"b.npy": "HO", "a.npy": "HI"}))
    assert beamcli("decode", tmp_path / "[x]/*.npy", "--regex", ".*") == (0, "a HI\nb HO\n", "")
    assert "*.npz" in beamcli("decode", "*.npz").err


def test_the_shell_completes_commands_options_and_choices(monkeypatch):
    monkeypatch.setenv("_BEAMCLI_COMPLETE", "complete_bash")
    for line, expected in {
        "dec": "decode",
        "decode --beam-w": "--beam-width",
        "decode --format j": "jsonl",
    }.items():
        monkeypatch.setenv("COMP_WORDS", f"beamcli {line}")
        monkeypatch.setenv("COMP_CWORD", str(len(line.split())))
        assert beamcli().out.split() == [expected]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--hotword", "hotwords.txt"], "--hotwords a file"),
        (["--hotwords", "tea"], "--hotword a phrase"),
        (["--context", "some tea " * 99], "takes a file"),
        (["--lm", ""], "an empty name"),
        ([""], "an empty name"),
        (["--lm", "~nobody-at-all/lm.arpa"], "lm.arpa"),
        (["--lm", "lm.arpa", "--lm-weights", "a;b"], "such as 0.7,0.3"),
        (["--hotword", "tea", "../pot"], "pot: No such file"),
    ],
)
def test_a_slip_of_typing_is_named(sample, monkeypatch, words, advice):
    monkeypatch.chdir(sample)
    status, _, err = beamcli("decode", "posteriors.npy", *words)
    assert status and advice in err


@pytest.mark.parametrize(
    ("command", "name", "advice"),
    [("eval", "refs.txt", "--hyps"), ("align", "speech.flac", "`beamcli posteriors`")],
)
def test_an_input_of_the_wrong_kind_is_not_called_a_wrong_id(sample, command, name, advice):
    status, _, err = beamcli(command, sample / name, "--refs", sample / "refs.txt")
    assert status == 1 and advice in err
