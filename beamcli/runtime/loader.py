"""Calls kernels from cached machine code, without importing Numba and without the interpreter lock."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from beamcli.core.errors import BeamError
from beamcli.core.layouts.structs import Struct
from beamcli.runtime.cache import Arrays, cached_arrays, digest

# Numba's own convention: places for the result and an exception, then the arguments. 0 is a clean return.
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_Outcome = ctypes.c_int64 * 1
_PACKAGE = Path(__file__).parent.parent

_lock = threading.Lock()
_entries: dict[str, tuple[Callable[..., int], Any]] = {}


def run(name: str, argument: Struct) -> int:
    """Runs `module.function` of the kernels on its one argument and returns its status."""
    if name not in _entries:
        with _lock:
            _entries[name] = _entries.get(name) or _load(name)
    status, exception = _Outcome(), _Outcome()
    if _entries[name][0](status, exception, argument.address):
        raise IndexError(f"the kernel {name} went outside an array")
    return status[0]


@cache
def _toolchain() -> tuple[Any, str]:
    """The linker, and a key for all that the machine code depends on."""
    import llvmlite
    import llvmlite.binding as llvm

    from beamcli.runtime.target import host

    machine, processor = host()
    numba = find_spec("numba")
    assert numba is not None and numba.origin is not None
    sources = [Path(numba.origin).with_name("_version.py")]
    for pattern in ("kernels/**/*.py", "core/layouts/**/*.py", "runtime/compiler.py", "runtime/target.py"):
        sources += sorted(_PACKAGE.glob(pattern))
    checked = bool(os.environ.get("BEAMCLI_CHECK_BOUNDS"))
    key = digest([processor, llvmlite.__version__, checked], *map(Path.read_bytes, sources))
    return llvm.create_lljit_compiler(machine), key


def _compile(name: str) -> Arrays:
    import subprocess

    print(f"beamcli: compiling {name} for this machine; later runs skip this", file=sys.stderr)
    # A user's settings for their own Numba code must not reach ours.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    environment["PYTHONPATH"] = os.pathsep.join([str(_PACKAGE.parent), *filter(None, sys.path)])
    command = [sys.executable, "-P", "-m", "beamcli.runtime.compiler", name]
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode:
        raise BeamError(f"could not compile {name}:\n{done.stderr.decode(errors='replace')}")
    return {"code": np.frombuffer(done.stdout, np.uint8)}


def _load(name: str) -> tuple[Callable[..., int], Any]:
    import llvmlite.binding as llvm

    linker, key = _toolchain()
    code = cached_arrays("kernel", (name, key), key, lambda: _compile(name))["code"].tobytes()
    # This linker sees the C library but not Numba's helpers, so a kernel that allocates fails here.
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol("entry")
    library = builder.link(linker, name)
    return _PROTOTYPE(library["entry"]), library
