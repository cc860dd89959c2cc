"""Checks and normalises rows, and shortlists their tokens."""

import math

import numpy as np

from beamcli.core.layouts.frames import LANES, Frames, Normalising, Shortlist
from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.status import BAD_ROW, DONE
from beamcli.core.layouts.structs import Record
from beamcli.kernels.support import heap, lanes
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.logmath import log_add
from beamcli.kernels.support.machine import count_ones, lowest_one, prefetch, span_at

# Finite, so that a token of probability zero is out of reach however wide the search.
_FURTHEST_REACH = 1e30
_PREFETCH_DISTANCE = 2048
# A frame is diffuse once the tokens left out have this much mass, beside the best one's.
_DIFFUSE_MASS = 0.15
_SHARE_OF_DIFFUSE_MASS = 1 / 8


@kernel
def _row_address(frames: Frames, row: int) -> int:
    return frames.data + row * frames.columns * frames.item_size


@kernel
def score_at(frames: Frames, row: int, column: int) -> float:
    address = _row_address(frames, row) + column * frames.item_size
    if frames.item_size == 4:
        return np.float64(span_at(address, 1, np.float32)[0])
    if frames.item_size == 8:
        return span_at(address, 1, np.float64)[0]
    return np.float64(lanes.largest(lanes.load(span_at(address, 1, np.uint16), 0)))


@kernel
def _widened(frames: Frames, address: int, shortlist: Shortlist) -> np.ndarray:
    """A float32 or float16 row as float32."""
    if frames.item_size == 4:
        return span_at(address, frames.columns, np.float32)
    halves = span_at(address, frames.columns, np.uint16)
    for start in range(0, frames.columns, LANES):
        prefetch(halves, start + max(frames.columns, 2 * _PREFETCH_DISTANCE))
        lanes.store(shortlist.widened_row, start, lanes.load(halves, start))
    return shortlist.widened_row


@kernel
def _prefetch_ahead(scores: np.ndarray, start: int) -> None:
    """Lanes of float32 span two cache lines."""
    ahead = start + max(len(scores), _PREFETCH_DISTANCE)
    prefetch(scores, ahead)
    prefetch(scores, ahead + LANES // 2)


@kernel
def _summarise(scores: np.ndarray, reach: float, summary: Record) -> None:
    """Nothing here branches on the scores, so the processor can overlap one row with the next."""
    peaks = lanes.load(scores, 0)
    for start in range(LANES, len(scores), LANES):
        peaks = lanes.larger(lanes.load(scores, start), peaks)
    best = lanes.largest(peaks)
    bests, sums, floor = lanes.filled(scores, best), lanes.filled(scores, 0.0), lanes.filled(scores, -reach)
    count = place = 0
    for start in range(0, len(scores), LANES):
        # The arithmetic below hides the wait for the rows to come.
        _prefetch_ahead(scores, start)
        gaps = lanes.minus(lanes.load(scores, start), bests)
        sums = lanes.add_exp(sums, gaps)
        hits = lanes.at_least(gaps, floor)
        count += count_ones(hits)
        place += start * count_ones(hits) + (lowest_one(hits | 1 << LANES) & (LANES - 1))
    summary.best, summary.mass, summary.sole_token = best, lanes.total(sums), place if count == 1 else NONE


@kernel
def summarise_row(frames: Frames, row: int, shortlist: Shortlist, summary: Record) -> None:
    address, reach = _row_address(frames, row), min(shortlist.reach, _FURTHEST_REACH)
    if frames.item_size == 8:
        _summarise(span_at(address, frames.columns, np.float64), reach, summary)
    else:
        _summarise(_widened(frames, address, shortlist), reach, summary)


@kernel
def _list_tokens(scores: np.ndarray, best: float, shortlist: Shortlist, reach: float) -> None:
    bests, floor = lanes.filled(scores, best), lanes.filled(scores, -min(reach, _FURTHEST_REACH))
    tokens, limit, count = shortlist.tokens, shortlist.limit, 0
    for start in range(0, len(scores), LANES):
        hits = lanes.at_least(lanes.minus(lanes.load(scores, start), bests), floor)
        while hits:
            column = start + lowest_one(hits)
            hits &= hits - 1
            count = heap.offer(tokens, count, limit, np.float64(scores[column]) - best, column)
            if count == limit:
                floor = lanes.filled(scores, tokens[0].key)
    heap.sort_best_first(tokens, count)
    shortlist.count = count


@routine
def _keep_column(frames: Frames, row: int, best: float, shortlist: Shortlist) -> None:
    key = score_at(frames, row, shortlist.kept_column) - best
    for rank in range(shortlist.count):
        if shortlist.tokens[rank].item == shortlist.kept_column:
            return
    if key > -_FURTHEST_REACH:
        shortlist.count = min(shortlist.count + 1, shortlist.limit)
        last = shortlist.tokens[shortlist.count - 1]
        last.key, last.item = key, shortlist.kept_column


@kernel
def list_tokens(frames: Frames, row: int, summary: Record, shortlist: Shortlist, reach: float) -> None:
    """`reach` is the shortlist's own, for which the summary was made, or more."""
    address = _row_address(frames, row)
    if summary.sole_token != NONE and reach == shortlist.reach:
        shortlist.count, shortlist.tokens[0].item, shortlist.tokens[0].key = 1, summary.sole_token, 0.0
    elif frames.item_size == 8:
        _list_tokens(span_at(address, frames.columns, np.float64), summary.best, shortlist, reach)
    else:
        _list_tokens(_widened(frames, address, shortlist), summary.best, shortlist, reach)
    if shortlist.kept_column != NONE:
        _keep_column(frames, row, summary.best, shortlist)


@kernel
def trim_diffuse(shortlist: Shortlist, summary: Record) -> None:
    """Drops the tokens that hardly stand out from the mass of those left out.

    A flat model's noise is within any fixed threshold, and a language model would choose freely from it.
    """
    if summary.mass < 1 + _DIFFUSE_MASS:
        return
    listed = 0.0
    for rank in range(1, shortlist.count):
        listed = log_add(listed, shortlist.tokens[rank].key)
    left_out = summary.mass - math.exp(listed)
    if left_out >= _DIFFUSE_MASS:
        floor = math.log(_SHARE_OF_DIFFUSE_MASS * left_out)
        while shortlist.count > 1 and shortlist.tokens[shortlist.count - 1].key < floor:
            shortlist.count -= 1


@kernel
def normaliser(frames: Frames, row: int, shortlist: Shortlist) -> float:
    """The row's log-sum-exp, or NaN for a bad row."""
    summary = shortlist.summaries[0]
    summarise_row(frames, row, shortlist, summary)
    return summary.best + math.log(summary.mass)


@routine
def normalisers(job: Normalising) -> int:
    for row in range(job.frames.rows):
        job.normalisers[row] = normaliser(job.frames, row, job.shortlist)
        if math.isnan(job.normalisers[row]):
            return BAD_ROW
    return DONE
