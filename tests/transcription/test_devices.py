"""Every neural command on a GPU, where there is one, and on one that is full."""

import json

import numpy as np
import pytest

from tests.cli.running import beamcli

pytestmark = pytest.mark.models
COMMANDS = ["transcribe ctc", "transcribe rnnt", "transcribe tdt", "generate", "rescore", "posteriors"]


def best_of(line):
    return line.get("segments", [line])[0]["nbest"][0]


@pytest.fixture
def run(tiny, sample, tmp_path):
    lists = tmp_path / "lists.jsonl"
    nbest = [{"text": text, "score": -1, "acoustic": -1} for text in ("a bad cafe", "a bag", "fed")]
    lists.write_text(json.dumps({"id": "x", "text": "a bad cafe", "nbest": nbest}) + "\n")

    def run(command, device):
        name, _, kind = command.partition(" ")
        audio, jsonl = sample / "speech.flac", ("--format", "jsonl")
        words = {
            "transcribe": (audio, "--model", tiny.get(kind), "--dtype", "float32", "--hotword", "ab", *jsonl),
            "generate": ("--prompt", "abc", "--model", tiny["gpt2"], "--max-length", 8, *jsonl),
            "rescore": (lists, "--model", tiny["gpt2"], *jsonl),
            "posteriors": (audio, "--model", tiny["ctc"], "-o", tmp_path / device),
        }
        return beamcli(name, *words[name], "--device", device)

    return run


@pytest.mark.parametrize("device", ["cuda", "mps"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_gpu_agrees_with_the_cpu(run, monkeypatch, tmp_path, command, device):
    import torch

    if not getattr(torch, device).is_available():
        pytest.skip(f"needs a {device} device")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    ours, theirs = run(command, "cpu"), run(command, device)
    assert (ours.status, theirs.status) == (0, 0)
    if command == "posteriors":
        np.testing.assert_allclose(
            *(np.load(tmp_path / each / "speech.npy") for each in ("cpu", device)), atol=1e-2
        )
    else:
        expected, found = (best_of(json.loads(each.out)) for each in (ours, theirs))
        assert (found["text"], found["score"]) == (
            expected["text"],
            pytest.approx(expected["score"], abs=0.05),
        )


@pytest.mark.parametrize("failing", ["Module.to", "LayerNorm.forward"], ids=["loading", "running"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_gpu_is_a_clear_error(run, monkeypatch, command, failing):
    import torch

    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    assert run(command, "cpu").status == 0
    monkeypatch.setattr(f"torch.nn.{failing}", full)
    status, _, err = run(command, "cpu")
    assert (status, "the GPU ran out of memory" in err) == (1, True)
