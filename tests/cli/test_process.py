"""What only a whole process shows: signals, pipes, terminals and imports."""

import io
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest

from tests.cli.running import beamcli, posix_only, start
from tests.jobs.spoken import numbered, spoken, write_folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_folder(tmp_path_factory.mktemp("in"), numbered(400)[0])
    beamcli("stream", folder / "u0000.npy")  # compiles, so that the processes have nothing to say
    return folder


SLOW = ["--no-prune", "--beam-width", 300]


def on_terminal(*words, stream, until=None):
    """What a process writes to `stream` when that is a terminal."""
    ours, theirs = os.openpty()
    shown = b""
    with start(*words, **{stream: theirs}) as process, suppress(OSError):
        os.close(theirs)
        while not (until and until in shown) and (part := os.read(ours, 4096)):
            shown += part
        process.kill()
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@posix_only
def test_a_signal_leaves_no_output_and_no_traceback(folder, tmp_path, number):
    journal = tmp_path / ".out.txt.resume"
    heeds_ctrl_c = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start("decode", folder, *SLOW, "-o", tmp_path / "out.txt", **heeds_ctrl_c) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size):
            time.sleep(0.01)
        process.send_signal(number)
        err = process.communicate()[1].decode()
    assert process.returncode == 128 + number and "Traceback" not in err
    assert list(tmp_path.iterdir()) == [journal]


def test_a_closed_pipe_ends_quietly(folder):
    with start("decode", folder, "--format", "jsonl") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_full_disk_is_one_line_and_leaves_the_old_output(folder, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    resource = pytest.importorskip("resource")
    (tmp_path / "out.jsonl").write_text("old")
    small_disk = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))}
    process = start("decode", folder, "-o", tmp_path / "out.jsonl", **small_disk)
    assert (
        process.communicate()[1].decode()
        == f"beamcli: error: cannot write {tmp_path}/out.jsonl: File too large\n"
    )
    assert (process.returncode, (tmp_path / "out.jsonl").read_text()) == (1, "old")
    assert "kept 0 " not in beamcli("decode", folder, "-o", tmp_path / "out.jsonl", "--resume").err

    with (tmp_path / "redirected").open("w") as file:
        process = start("decode", folder, "--format", "jsonl", stdout=file, **small_disk)
    assert process.communicate()[1].decode().splitlines() == ["beamcli: error: cannot go on: File too large"]
    assert process.returncode == 1


def test_output_redirected_into_the_input_folder_is_not_read(tmp_path):
    write_folder(tmp_path, {"a.npy": "HI"})
    with (tmp_path / "out.csv").open("w") as file:
        assert start("decode", tmp_path, stdout=file, stderr=subprocess.DEVNULL).wait() == 0
    assert (tmp_path / "out.csv").read_text() == "a HI\n"


@posix_only
def test_a_terminal_gets_a_progress_bar(folder):
    assert "/400" in on_terminal("decode", folder, *SLOW, stream="stderr", until=b"/400")


@posix_only
def test_a_transcript_cannot_command_the_terminal(tmp_path):
    labels = ["<pad>", "|", "\x1b", "c"]
    write_folder(tmp_path, {"a.npy": "c\x1bc"}, labels)
    assert on_terminal("decode", tmp_path, stream="stdout") == "a c\\x1bc\r\n"


@posix_only
def test_a_stream_is_live_text_on_a_terminal(folder):
    shown = on_terminal("stream", folder / "u0123.npy", "--chunk-frames", 3, stream="stdout")
    assert "BCD OK" in shown and "settled" not in shown


def test_each_chunk_is_answered_before_the_next_is_sent(folder):
    with start("stream", "--vocab", folder / "vocab.json", stdin=subprocess.PIPE, bufsize=0) as process:
        text = ""
        for word in ("ONE ", "TWO "):
            chunk = io.BytesIO()
            np.save(chunk, spoken(word))
            process.stdin.write(chunk.getvalue())
            assert (
                os.name == "nt" or select.select([process.stdout], [], [], 60)[0]
            )  # Windows cannot ask a pipe
            line = json.loads(process.stdout.readline())
            text += line["settled"]
        assert text + line["pending"] == "ONE TWO"
        assert json.loads(process.communicate()[0])["final"] is True


def test_decoding_imports_nothing_slow(folder, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    out, err = start("decode", folder / "u0001.npy").communicate()
    imported = {line.split("|")[-1].strip() for line in err.decode().splitlines()}
    assert out == b"B OK\n" and "numpy" in imported
    assert not imported & {"pydantic", "rich", "numba", "jiwer", "torch", "tomlkit"}


@pytest.mark.skipif(os.name != "posix", reason="only a POSIX child can be started without a stream")
def test_a_closed_standard_output_matters_only_if_it_is_written_to(sample, tmp_path):
    for options, status in ([], 1), (["-o", tmp_path / "text.txt"], 0):
        command = [sys.executable, "-m", "beamcli", "decode", sample / "posteriors.npy", *options]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.close(1))
        assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert "BREAD" in (tmp_path / "text.txt").read_text()
