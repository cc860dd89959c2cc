"""A user's file that kernels read in place, and that another program may overwrite or cut short meanwhile."""

import ctypes
import mmap
import os
import signal
import sys
import threading
import weakref
from functools import cache
from pathlib import Path

import numpy as np

from beamcli.core.errors import InputError

_MAP_FIXED = 0x10
_SIGACTION_BYTES = 256  # more than the struct takes on any platform

_files: "weakref.WeakSet[MappedFile]" = weakref.WeakSet()


class MappedFile:
    """Reading `data` never crashes, but what was read holds only if `check` passes afterwards."""

    def __init__(self, path: Path) -> None:
        self.path, self._descriptor = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._first_stamp = self._stamp()
        self._faulted_threads: set[int] = set()
        self.data = np.frombuffer(mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ), np.uint8)
        _files.add(self)
        _catch_bus_errors()

    def check(self) -> None:
        if self._faulted_threads or self._stamp() != self._first_stamp:
            raise InputError(
                f"{self.path} was overwritten while in use, so load it again; "
                "to replace a model safely, write the new one elsewhere and rename it"
            )

    def _stamp(self) -> tuple[int, int]:
        # Renaming, deleting and chmod leave the mapped bytes alone, and change neither of these.
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def _may_have_faulted(self) -> bool:
        return threading.get_ident() not in self._faulted_threads and self._stamp() != self._first_stamp


@cache
def _catch_bus_errors() -> object:
    """Reading past a cut raises SIGBUS. Zeros then take the file's place, so that the reader can finish."""
    if sys.platform == "win32":
        return None  # Windows does not let a mapped file be cut.
    libc, earlier = ctypes.CDLL(None), ctypes.create_string_buffer(_SIGACTION_BYTES)
    libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
    flags = _MAP_FIXED | mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS

    @ctypes.CFUNCTYPE(None, ctypes.c_int)
    def handle(number: int) -> None:
        suspects = [file for file in _files if file._may_have_faulted()]
        for file in suspects:
            file._faulted_threads.add(threading.get_ident())
            libc.mmap(file.data.ctypes.data, len(file.data), mmap.PROT_READ, flags, -1, 0)
        if not suspects:
            # The fault is someone else's. It happens again on return, and goes where it would have gone.
            libc.sigaction(number, earlier, None)

    # Python's own handlers run too late, when the fault has already been retried.
    libc.sigaction(signal.SIGBUS, None, earlier)
    libc.signal(signal.SIGBUS, handle)
    return handle  # the cache keeps it alive
