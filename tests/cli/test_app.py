import re

import pytest

from beamcli.cli.app import COMMANDS
from beamcli.core.version import __version__
from tests.cli.running import beamcli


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
