"""A decoder's memory, measured in a process that has done nothing else."""

import ctypes
import json
import os
import pickle
import re
import subprocess
import sys
import tracemalloc
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.errors import warn
from beamcli.ctc.decoder import Decoder

_MEGABYTE = 1e6


class Memory(NamedTuple):
    process_mb: float | None  # the peak resident size, with the pages of the language model that were read
    search_mb: float | None  # the most that decoding one utterance held, above the decoder and the matrix


def measure_memory(decoder: Decoder, calls: Iterable[tuple[Any, ...]]) -> Memory:
    """Each call is the arguments of `decode`."""
    # Not multiprocessing, which would run the caller's whole script again.
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
    ) as child:
        assert child.stdin
        with suppress(OSError, pickle.PicklingError, AttributeError, TypeError):
            for message in (decoder, *calls, None):
                pickle.dump(message, child.stdin)
        answer = child.communicate()[0]
    if child.returncode:
        warn("memory was not measured: a fresh process could not repeat the decoding")
        return Memory(None, None)
    return Memory(*json.loads(answer.splitlines()[-1]))


def _decode_what_comes() -> Memory:
    """Standard input is a pipe from `measure_memory`, and never a user's file."""
    decoder = pickle.load(sys.stdin.buffer)
    # Loads the code and the models. A copy shares those, and starts without buffers.
    decoder.decode(np.empty((0, len(decoder.vocabulary.pieces)), np.float32))
    decoder = decoder.replace()
    # The kernels allocate nothing themselves, so all their buffers are NumPy's, which are traced.
    tracemalloc.start()
    search = 0
    while (call := pickle.load(sys.stdin.buffer)) is not None:
        tracemalloc.reset_peak()
        decoder.decode(*call)
        search = max(search, tracemalloc.get_traced_memory()[1] - getattr(call[0], "nbytes", 0))
    return Memory(_peak_resident_bytes() / _MEGABYTE, search / _MEGABYTE)


def _peak_resident_bytes() -> int:
    if sys.platform == "win32":
        # PROCESS_MEMORY_COUNTERS: two 32-bit fields, then PeakWorkingSetSize. The handle -1 is this process.
        counters = (ctypes.c_uint64 * 9)()
        ctypes.windll.psapi.GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, ctypes.sizeof(counters))
        return counters[1]
    if sys.platform == "linux":
        # Here getrusage would give the parent's peak, which a child inherits.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    print(json.dumps(_decode_what_comes()))
