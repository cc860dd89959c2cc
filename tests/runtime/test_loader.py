import os
import shutil

import numpy as np
import pytest

from beamcli.core.layouts.frames import Normalising
from beamcli.ctc.frames import as_frames, new_shortlist
from beamcli.runtime.cache import PACKAGE
from beamcli.runtime.loader import run
from tests.runtime.processes import python

LARGE_PROGRAM = """
import numpy as np
from beamcli import Decoder

held = [np.empty(2**30, np.uint8) for _ in range(5)]  # never touched, so this takes only addresses
matrices = [np.load("posteriors.npy", mmap_mode="r") for _ in range(300)]
print(Decoder(vocab="vocab.json", lm="lm.arpa").decode(matrices[0]).text)
"""
SMALL_KERNEL = """
from beamcli.core.layouts.frames import Normalising
from beamcli.kernels.support.jit import routine
from numba.core.types import ExternalFunction, int64

absent = ExternalFunction("absent_function", int64())

@routine
def entry(job: Normalising) -> int:
    return {}
"""
SMALL_PROGRAM = """
from beamcli import BeamError
from beamcli.core.layouts.frames import Normalising
from beamcli.runtime.loader import run

try:
    print(run("new.folder.small.entry", Normalising()))
except BeamError as error:
    print(error)
"""


@pytest.fixture
def run_kernel(tmp_path):
    """Runs a kernel that returns the given expression, in a copy of the package."""
    shutil.copytree(PACKAGE, tmp_path / "beamcli")
    source = tmp_path / "beamcli/kernels/new/folder/small.py"
    source.parent.mkdir(parents=True)

    def run_it(expression):
        source.write_text(SMALL_KERNEL.format(expression))
        return python(["-c", SMALL_PROGRAM], tmp_path, BEAMCLI_CACHE_DIR=tmp_path / "cache")

    return run_it


def test_a_program_with_gigabytes_of_arrays_and_many_mapped_files_decodes(sample):
    assert python(["-c", LARGE_PROGRAM], sample).stdout.startswith("PUT THE BREAD IN THE OVEN")


def test_a_kernel_is_compiled_again_only_when_its_source_changes(run_kernel):
    runs = [run_kernel(number) for number in (7, 7, 42)]
    assert [done.stdout for done in runs] == ["7\n", "7\n", "42\n"]
    assert ["later runs skip this" in done.stderr for done in runs] == [True, False, True]


def test_the_kernels_import_only_source_that_their_key_covers():
    program = (
        "import importlib, pkgutil, sys, beamcli.kernels as kernels\n"
        "for module in pkgutil.walk_packages(kernels.__path__, 'beamcli.kernels.'):\n"
        "    importlib.import_module(module.name)\n"
        "print(*sys.modules)"
    )
    loaded = python(["-c", program], PACKAGE.parent).stdout.split()
    covered = "beamcli.kernels", "beamcli.core.layouts", "beamcli.core.version"
    others = [name for name in loaded if name.startswith("beamcli.") and not name.startswith(covered)]
    assert others == ["beamcli.core"]


def test_a_missing_symbol_is_an_error_and_nothing_is_stored(run_kernel, tmp_path):
    assert "absent_function" in run_kernel("absent()").stdout
    assert not list((tmp_path / "cache").iterdir())


def test_with_no_writable_cache_the_notice_says_so(run_kernel, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    done = run_kernel(7)
    assert done.stdout == "7\n"
    assert "BEAMCLI_CACHE_DIR" in done.stderr and "later runs skip" not in done.stderr


@pytest.mark.skipif(not os.environ["BEAMCLI_CHECK_BOUNDS"], reason="bounds checks are off")
def test_the_bounds_checks_catch_a_short_buffer():
    matrix = np.zeros((3, 4))
    job = Normalising(frames=as_frames(matrix), shortlist=new_shortlist(4, 0, 1), normalisers=np.empty(2))
    with pytest.raises(IndexError, match="went outside an array"):
        run("ctc.scan.normalisers", job)


def test_a_struct_refuses_an_array_that_the_kernel_would_misread():
    for wrong in np.empty(4, np.float32), np.empty(8)[::2], np.empty((2, 2)):
        with pytest.raises(TypeError, match="flat, contiguous array of float64"):
            Normalising(normalisers=wrong)
