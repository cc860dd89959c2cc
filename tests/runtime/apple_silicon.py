"""Runs beamcli on aarch64 Linux with Apple silicon's Mach-O kernels, which is as near as Linux gets to macOS.

    python -m tests.runtime.apple_silicon COMPILING_PYTHON decode ...

Under an emulator, the Python that compiles may be a native one.
"""

import ctypes
import os
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np

from beamcli.__main__ import main
from beamcli.runtime import linker, loader

APPLE = linker.Processor("arm64-apple-darwin23", "generic", "")
COMPILE = f"""
import sys, llvmlite.binding as llvm
from beamcli.runtime.compiler import Processor, compile_entry
llvm.initialize_all_targets(), llvm.initialize_all_asmprinters()
sys.stdout.buffer.write(compile_entry(sys.argv[1], {APPLE}))
"""


def cross_compile(name):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    code = subprocess.check_output([compiling_python, "-c", COMPILE, name], env=environment)
    assert code.startswith(bytes.fromhex("cffaedfe")), "this is no Mach-O object"
    return {"code": np.frombuffer(code, np.uint8)}


if __name__ == "__main__":
    compiling_python = sys.argv.pop(1)
    # Mach-O puts an underscore before the C library's names.
    for name in "bzero", "exp", "expf", "log", "logf", "log1p", "memcpy", "memmove", "memset":
        llvm.add_symbol("_" + name, ctypes.cast(ctypes.CDLL(None)[name], ctypes.c_void_p).value)
    linker.host, loader._compile = lambda: APPLE, cross_compile
    main()
