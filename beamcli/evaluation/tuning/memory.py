"""A decoder's memory, measured in a process that has done nothing else."""

import multiprocessing
import re
import signal
import sys
import tracemalloc
import warnings
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from beamcli.core.errors import BeamError
from beamcli.ctc.decoder import Decoder


class Memory(NamedTuple):
    process_bytes: int | None  # the peak resident size, with the pages of the language model that were read
    search_bytes: int  # the most that decoding one utterance held, above the loaded decoder and the matrix


def measure_memory(decoder: Decoder, matrices: Sequence[np.ndarray]) -> Memory:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_decode_what_comes, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        with ours:
            for message in (decoder, *matrices, None):
                ours.send(message)
            return ours.recv()
    except (EOFError, OSError):
        raise BeamError("the process that measures memory ended early; try smaller --widths") from None
    finally:
        process.join()


def _decode_what_comes(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent's closing of the pipe ends this process
    warnings.simplefilter("ignore")  # the parent has shown them
    with suppress(EOFError, OSError):
        decoder = connection.recv()
        # Loads the code and the models. A copy shares those, and starts without buffers.
        decoder.decode(np.empty((0, len(decoder.vocabulary.pieces)), np.float32))
        decoder = decoder.replace()
        # The kernels allocate nothing themselves, so all their buffers are NumPy's, which are traced.
        tracemalloc.start()
        search = 0
        while (matrix := connection.recv()) is not None:
            tracemalloc.reset_peak()
            decoder.decode(matrix)
            search = max(search, tracemalloc.get_traced_memory()[1] - matrix.nbytes)
        connection.send(Memory(_peak_resident_bytes(), search))


def _peak_resident_bytes() -> int | None:
    if sys.platform == "linux":
        # Here getrusage would give the parent's peak, which a child inherits.
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        return int(peak[1]) * 1024 if peak else None
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None
