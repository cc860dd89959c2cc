"""Hands a prepared matrix to the kernels."""

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts.frames import HEAP_ENTRY, LANES, SUMMARY, Frames, Normalising, Shortlist
from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.status import BAD_ROW
from beamcli.core.layouts.structs import address_of
from beamcli.runtime.loader import run

_BLOCK_VALUES = 1024


def as_frames(matrix: np.ndarray) -> Frames:
    """The caller keeps the matrix alive."""
    rows, columns = matrix.shape
    return Frames(data=address_of(matrix), item_size=matrix.itemsize, rows=rows, columns=columns)


def new_shortlist(columns: int, reach: float, limit: int, kept_column: int = NONE) -> Shortlist:
    limit = min(limit, columns)
    widened_row = np.empty(columns + -columns % LANES, np.float32)
    summaries = np.empty(1 + _BLOCK_VALUES // columns, SUMMARY)
    return Shortlist(
        reach=reach,
        limit=limit,
        kept_column=kept_column,
        tokens=np.empty(limit, HEAP_ENTRY),
        widened_row=widened_row,
        summaries=summaries,
    )


def log_normalisers(matrix: np.ndarray) -> np.ndarray:
    """The log-sum-exp of each row."""
    shortlist = new_shortlist(matrix.shape[1], reach=0, limit=1)
    job = Normalising(frames=as_frames(matrix), shortlist=shortlist, normalisers=np.empty(len(matrix)))
    if run("ctc.scan.normalisers", job) == BAD_ROW:
        raise bad_row_error(matrix, int(np.isnan(job.normalisers).argmax()))
    return job.normalisers


def likeliest_tokens(matrix: np.ndarray, earlier_frames: int = 0) -> np.ndarray:
    """The best column of each row. A bad row is an error."""
    best = matrix.argmax(axis=1)
    for row in np.flatnonzero(~np.isfinite(matrix[np.arange(len(matrix)), best])):
        raise bad_row_error(matrix, int(row), earlier_frames)
    return best


def bad_row_error(matrix: np.ndarray, row: int, earlier_frames: int = 0) -> InputError:
    frame = earlier_frames + row
    for column in np.flatnonzero(~(matrix[row] < np.inf)):
        found = "NaN" if np.isnan(matrix[row, column]) else "+inf"
        return InputError(f"frame {frame}, column {column} is {found}; expected a number or -inf")
    return InputError(f"frame {frame} gives every token probability zero; expected at least one above it")
