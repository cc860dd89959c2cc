"""The `beamcli` program: prepares the process, then hands over to the command line."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress

_NEURAL_COMMANDS = ("generate", "rescore", "posteriors", "transcribe")


def main() -> None:
    status = 1
    # Registered first, so that it runs last. Taking the modules apart would add a twentieth to a short run.
    atexit.register(lambda: _leave(status))
    # Importing makes many objects and no garbage, so collecting as often as usual only slows the start.
    gc.set_threshold(100_000)
    if not any(name in sys.argv[1:2] for name in _NEURAL_COMMANDS):
        # Nothing else multiplies matrices, and starting BLAS's threads takes longer than a decoding.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.stdout is None:  # closed by the caller, so only writing to it is to fail
        sys.stdout = io.TextIOWrapper(io.FileIO(os.open(os.devnull, os.O_RDONLY), "w"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # A scheduler's request to stop unwinds as Ctrl-C does, so that no draft is left behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from beamcli.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    if status > 128:
        _leave(status)  # without waiting for threads that are inside a kernel
    sys.exit(status)


def _leave(status: int) -> None:
    with suppress(OSError):  # a failure to write has been reported
        sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
