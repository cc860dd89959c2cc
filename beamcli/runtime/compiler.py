"""Writes a kernel's machine code to standard output.

This runs in a process of its own, and only on a cache miss: Numba is large, slow to import, and set up
here in a way that would not suit a program that uses it too.
"""

import importlib
import sys
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, types

from beamcli.kernels.support.jit import numba_type
from beamcli.runtime.linker import Processor, host


def _only_translate() -> None:
    """Numba would optimise and assemble each function again within every one of its callers.

    Doing both once, for the entry point, takes a quarter of the time.
    """

    def skip(library: Any) -> None:
        pass

    def mark_finished(library: Any) -> None:
        library._finalized = True

    codegen.JITCodeLibrary._optimize_final_module = skip
    codegen.JITCodeLibrary._finalize_final_module = mark_finished
    codegen.JITCPUCodegen.set_env = lambda *_: None


def compile_entry(name: str, processor: Processor) -> bytes:
    """The object file of `module.function` in the kernels, which takes one Struct and returns an int."""
    _only_translate()
    module_name, function_name = name.rsplit(".", 1)
    function = getattr(importlib.import_module(f"beamcli.kernels.{module_name}"), function_name)
    layout = next(iter(function.py_func.__annotations__.values()))
    signature = types.int64(numba_type(layout))
    function.compile(signature)
    compiled = function.overloads[signature.args]
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    for defined in module.functions:
        if defined.name == compiled.fndesc.llvm_func_name:
            defined.name, defined.linkage = "entry", "external"
        elif not defined.is_declaration:
            defined.linkage = "internal"
    machine = processor.code_generator()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    # The kernels' loops are short, and the long ones are vectorised by hand.
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.loop_interleaving = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


if __name__ == "__main__":
    sys.stdout.buffer.write(compile_entry(sys.argv[1], host()))
