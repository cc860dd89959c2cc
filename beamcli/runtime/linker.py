"""This machine as LLVM sees it, and the linking of its object files into the process.

Code is generated and linked as Numba's own is, since llvmlite supports that on every platform. Its large
code model matters: in a big process, code, constants and the C library may lie gigabytes apart.
"""

import sys
from typing import Any, NamedTuple

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


class Processor(NamedTuple):
    triple: str
    name: str
    features: str

    def code_generator(self) -> Any:
        target = llvm.Target.from_triple(self.triple)
        reloc = "static" if target.name.startswith("x86") else "default"
        return target.create_target_machine(self.name, self.features, 3, reloc, "jitdefault", jit=True)


def host() -> Processor:
    return Processor(
        llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    )


def link(code: bytes, processor: Processor) -> Any:
    """An engine that holds the object file's functions for as long as it lives."""
    llvm.check_jit_execution()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), processor.code_generator())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


if __name__ == "__main__":
    # The loader's trial. LLVM reports a missing symbol only when it is next asked to link something.
    trial = link(sys.stdin.buffer.read(), host())
    trial.add_module(llvm.parse_assembly(""))
    trial.finalize_object()
