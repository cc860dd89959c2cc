"""Sums of probabilities that are held as logs, so that no gap or bonus can underflow them."""

import numpy as np
from numpy.polynomial import Polynomial

from beamcli.kernels.support.jit import kernel

_STEPS_PER_NAT = 8
_NEGLIGIBLE_GAP = 32
_TERMS = 6


def _taylor_table() -> np.ndarray:
    """Coefficients of log(1 + exp(-gap)) around the middle of each step."""
    gaps = (np.arange(_NEGLIGIBLE_GAP * _STEPS_PER_NAT) + 0.5) / _STEPS_PER_NAT
    # Every derivative is a polynomial in the smaller term's share s, and ds/dgap = s * s - s.
    shares, derivative = 1 / (1 + np.exp(gaps)), Polynomial([0, -1])
    columns = [np.log1p(np.exp(-gaps))]
    for term in range(1, _TERMS):
        columns.append(derivative(shares))
        derivative = derivative.deriv() * Polynomial([0, -1, 1]) / (term + 1)
    return np.stack(columns, axis=1)


_TABLE = _taylor_table()


@kernel
def log_add(first: float, second: float) -> float:
    """log(exp(first) + exp(second)) to 1e-10, at a fraction of the cost of exp and log1p."""
    larger = max(first, second)
    gap = abs(first - second)
    if not gap < _NEGLIGIBLE_GAP:  # two -inf give NaN
        return larger
    step = np.uint64(np.int64(gap * _STEPS_PER_NAT))
    offset = gap - (np.int64(step) + 0.5) / _STEPS_PER_NAT
    square = offset * offset
    low = _TABLE[step, 0] + offset * _TABLE[step, 1]
    middle = _TABLE[step, 2] + offset * _TABLE[step, 3]
    high = _TABLE[step, 4] + offset * _TABLE[step, 5]
    return larger + (low + square * (middle + square * high))
