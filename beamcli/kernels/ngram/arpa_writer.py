"""Formats the lines of an ARPA section."""

import numpy as np

from beamcli.core.layouts.arpa import ArpaLines
from beamcli.core.layouts.structs import Bytes
from beamcli.kernels.ngram.probing import signed
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.machine import peek, poke

_TAB, _NEWLINE, _MINUS, _POINT, _ZERO = b"\t\n-.0"
_DECIMALS = 6
_SCALE = 10**_DECIMALS


@routine
def write_lines(job: ArpaLines) -> int:
    """Returns the length of the text."""
    text, position = job.text, signed(0)
    for line in range(len(job.probabilities)):
        position = _write_number(text, position, job.probabilities[line])
        for place in range(line * job.order, (line + 1) * job.order):
            start, end = job.word_starts[job.ids[place]], job.word_starts[job.ids[place] + 1]
            for offset in range(0, end - start, 8):
                poke(text, position + offset, peek(job.words, start + offset, np.int64))
            position += end - start
        if len(job.backoffs):
            text[position - 1] = _TAB
            position = _write_number(text, position, job.backoffs[line])
        text[position - 1] = _NEWLINE
    return position


@kernel
def _write_number(text: Bytes, position: int, value: float) -> int:
    """Writes a number that is not positive, and a tab."""
    rest = signed(0.5 - np.float64(value) * _SCALE)
    if rest == 0:
        text[position], text[position + 1] = _ZERO, _TAB
        return position + 2
    point = position + (3 if rest >= 10 * _SCALE else 2)
    end = point + _DECIMALS + 1
    for place in range(end - 1, position, -1):
        if place != point:
            text[place], rest = _ZERO + rest % 10, rest // 10
    text[position], text[point], text[end] = _MINUS, _POINT, _TAB
    return end + 1
