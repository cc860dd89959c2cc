"""Runs the command line for tests."""

import io
import os
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from beamcli.cli.app import run

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links, pipes, signals or terminals")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def beamcli(*words, stdin=b""):
    """Runs in this process, which is quick."""
    out, err = io.StringIO(), io.StringIO()
    source = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)), encoding="utf-8")
    with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", source):
        status = run([str(word) for word in words])
    # Which test is the first to need a kernel depends on the cache.
    return Outcome(status, out.getvalue(), re.sub(r"beamcli: compiling .*\n", "", err.getvalue()))


def start(*words, **popen_options):
    """Starts a process of its own, for signals, pipes and terminals."""
    folders = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment} | popen_options
    return subprocess.Popen([sys.executable, "-m", "beamcli", *map(str, words)], **options)
