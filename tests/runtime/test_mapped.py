import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from beamcli import Decoder, InputError

MODELS = Path(__file__).parents[1] / "lm/models"
LABELS = ["<blank>", " ", *"abcdefghijklmnopqrstuvwxyz"]
MATRIX = np.random.default_rng(0).normal(size=(60, len(LABELS))) * 4

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody cut or replace a mapped file")


@pytest.fixture(params=["probing.bin", "trie-qa.bin"])
def model(request, tmp_path):
    return Path(shutil.copyfile(MODELS / request.param, tmp_path / "model.bin"))


def overwrite(path):
    with path.open("r+b") as file:
        file.write(np.random.default_rng(0).bytes(path.stat().st_size))


def cut(path):
    path.write_bytes(b"")


@pytest.mark.parametrize("damage", [overwrite, pytest.param(cut, marks=posix)])
@pytest.mark.parametrize("others", [[], [MODELS / "trie.bin"]], ids=["alone", "mixed"])
def test_a_model_that_changes_in_use_is_an_error_in_every_call(model, damage, others):
    decoder = Decoder(vocab=LABELS, lm=[*others, model], scale="logits")
    decoder.decode(MATRIX)
    damage(model)
    calls = (
        lambda: decoder.decode_batch([MATRIX] * 8, jobs=2),
        lambda: decoder.decode(MATRIX),
        lambda: decoder.decode(MATRIX, hotwords=["ada"]),
        lambda: decoder.stream().feed(MATRIX),
        lambda: decoder.score(MATRIX, "a b"),
    )
    for call in calls:
        with pytest.raises(InputError, match=r"model\.bin was overwritten while in use"):
            call()


@posix
def test_a_model_may_be_replaced_by_renaming_and_then_loaded_again(model):
    decoder = Decoder(vocab=LABELS, lm=model, scale="logits")
    before = decoder.decode(MATRIX)
    model.chmod(0o600)
    Path(shutil.copyfile(MODELS / "trie.bin", model.with_suffix(".new"))).replace(model)
    assert decoder.decode(MATRIX) == before
    renewed = (Decoder(vocab=LABELS, lm=path, scale="logits") for path in (model, MODELS / "trie.bin"))
    assert len({each.decode(MATRIX) for each in renewed}) == 1


@posix
def test_a_bus_error_in_another_file_is_not_hidden(model, tmp_path):
    program = (
        "import pathlib, sys, numpy; from beamcli.runtime.mapped import MappedFile\n"
        "ours = MappedFile(pathlib.Path(sys.argv[1]))\n"
        "theirs = numpy.memmap(sys.argv[2], mode='w+', shape=9999)\n"
        "for path in sys.argv[1:]: open(path, 'w')\n"
        "print(ours.data.sum(), flush=True); theirs.sum()"
    )
    command = [sys.executable, "-c", program, model, tmp_path / "theirs"]
    done = subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[2])
    assert (done.stdout, done.returncode) == (b"0\n", -signal.SIGBUS)
