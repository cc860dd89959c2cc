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
from beamcli.runtime.cache import PACKAGE, Arrays, cache_folder, cache_is_writable, cached_arrays

# Numba's own convention: places for the result and an exception, then the arguments. 0 is a clean return.
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_Outcome = ctypes.c_int64 * 1

_lock = threading.Lock()
_entries: dict[str, tuple[Callable[..., int], Any]] = {}


def run(name: str, argument: Struct) -> int:
    """Runs `module.function` of the kernels on its one argument and returns its status."""
    if name not in _entries:
        with _lock:
            _entries[name] = _entries.get(name) or _load(name)
    status, exception = _Outcome(), _Outcome()
    failed = _entries[name][0](status, exception, argument.address)
    for check in argument.checks:
        check()
    if failed:
        raise IndexError(f"the kernel {name} went outside an array")
    return status[0]


def _load(name: str) -> tuple[Callable[..., int], Any]:
    from beamcli.runtime.linker import host, link

    processor = host()
    identity = name, processor, _toolchain()
    try:
        stored = cached_arrays("kernel", identity, (), lambda: _compile(name))
        engine = link(stored["code"].tobytes(), processor)
    except OSError as error:
        raise BeamError(f"could not load the kernel {name}: {error}") from None
    return _PROTOTYPE(engine.get_function_address("entry")), engine


@cache
def _toolchain() -> tuple[object, ...]:
    """All that shapes the machine code, apart from the processor and beamcli's own source."""
    import llvmlite

    numba = find_spec("numba")
    assert numba is not None and numba.origin is not None
    numba_version = Path(numba.origin).with_name("_version.py").read_bytes()
    checked = bool(os.environ.get("BEAMCLI_CHECK_BOUNDS"))
    return numba_version, llvmlite.__version__, sys.version_info[:2], checked


def _compile(name: str) -> Arrays:
    outlook = (
        "later runs skip this"
        if cache_is_writable()
        else f"every run will, as {cache_folder()} cannot be written; set BEAMCLI_CACHE_DIR to another folder"
    )
    print(f"beamcli: compiling {name} for this machine; {outlook}", file=sys.stderr)
    code = _in_new_process("compiler", name, b"")
    # LLVM aborts on code that it cannot link, so only what has linked elsewhere is linked here or stored.
    # That process lacks Numba's helpers, so a kernel that allocates fails there.
    _in_new_process("linker", name, code)
    return {"code": np.frombuffer(code, np.uint8)}


def _in_new_process(tool: str, name: str, given: bytes) -> bytes:
    import subprocess

    # A user's settings for their own Numba code must not reach ours.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    environment["PYTHONPATH"] = os.pathsep.join([str(PACKAGE.parent), *filter(None, sys.path)])
    command = [sys.executable, "-P", "-m", f"beamcli.runtime.{tool}", name]
    done = subprocess.run(command, env=environment, input=given, capture_output=True, check=False)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
        raise BeamError(f"the {tool} failed on the kernel {name}:\n{reason}")
    return done.stdout
