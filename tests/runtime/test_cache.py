import os
import subprocess
import sys

import numpy as np
import pytest

from beamcli.runtime.cache import cached_arrays
from tests.emulators import UNDER_WINE
from tests.runtime.processes import python


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BEAMCLI_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fetch(builds, version=1, identity="model"):
    def build():
        builds.append(version)
        return {"odd": np.arange(13, dtype=np.uint8), "floats": np.full(100, version, np.float64)}

    arrays = cached_arrays("test", identity, version, build)
    assert (arrays["odd"].tolist(), arrays["floats"].tolist()) == (list(range(13)), [version] * 100)


def test_an_entry_is_built_once_for_each_version_and_replaces_the_last(folder):
    builds = []
    for version in (1, 1, 2, 2):
        fetch(builds, version)
    assert (builds, len(list(folder.iterdir()))) == ([1, 2], 1)


def test_an_entry_is_built_again_when_the_source_below_its_builder_changes(folder, tmp_path):
    (tmp_path / "tables/deep").mkdir(parents=True)
    (tmp_path / "tables/build.py").write_text(
        "import numpy; from deep.value import VALUE; from beamcli.runtime.cache import cached_arrays\n"
        "print(cached_arrays('test', 'same', 'same', lambda: {'value': numpy.array([VALUE])})['value'][0])"
    )
    for value in 7, 42:
        (tmp_path / "tables/deep/value.py").write_text(f"VALUE = {value}")
        assert int(python(["tables/build.py"], tmp_path).stdout) == value


def test_a_damaged_entry_is_rebuilt(folder):
    fetch([])
    (path,) = folder.iterdir()
    sound = path.read_bytes()
    flipped = [
        sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :] for place in range(0, len(sound), 7)
    ]
    for damaged in (b"", sound[:9], sound[:-64], bytes(len(sound)), *flipped):
        path.unlink()
        path.write_bytes(damaged)
        fetch(builds := [])
        assert (builds, path.read_bytes()) == ([1], sound)


def test_work_goes_on_without_a_writable_folder(folder):
    folder.write_text("a file is in the way")
    builds = []
    fetch(builds)
    fetch(builds)
    assert builds == [1, 1]


@pytest.mark.skipif(UNDER_WINE, reason="Wine does not set the time of last access")
def test_only_long_unused_entries_of_ours_are_evicted(folder):
    fetch([], identity="old")
    (old,) = folder.iterdir()
    fetch([], identity="recent")
    (folder / "my-notes.bin").touch()
    for path in (old, folder / "my-notes.bin"):
        os.utime(path, (0, 0))
    fetch([], identity="new")
    assert not old.exists() and len(list(folder.iterdir())) == 3


def test_a_warm_run_imports_no_compiler_and_no_model_library(sample):
    script = (
        "import sys, numpy; from beamcli import Decoder\n"
        "Decoder(vocab=sys.argv[1] + '/vocab.json').decode(numpy.load(sys.argv[1] + '/posteriors.npy'))\n"
        "print(sorted({'numba', 'torch', 'transformers', 'jiwer', 'rich'} & sys.modules.keys()))"
    )
    command = [sys.executable, "-c", script, str(sample)]
    subprocess.run(command, check=True, cwd=sample.parent)
    warm = subprocess.run(command, check=True, cwd=sample.parent, capture_output=True, text=True)
    assert (warm.stdout, warm.stderr) == ("[]\n", "")
