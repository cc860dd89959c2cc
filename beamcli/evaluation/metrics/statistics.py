"""How far an error rate can be trusted. The draws are seeded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

LEVEL = 0.95
RESAMPLES = 2000
PERMUTATIONS = 9999
_DRAWS = 250  # at a time, to bound memory


def by_speaker(speakers: Sequence[str] | None, *counts: np.ndarray) -> tuple[str, Sequence[np.ndarray]]:
    """What to draw, and its counts. A speaker's utterances go wrong together, so they are drawn as one."""
    names, places = np.unique(speakers or [], return_inverse=True)
    if not 1 < len(names) < len(places):
        return "utterances", counts
    return "speakers", [np.bincount(places, each).astype(np.int64) for each in counts]


def interval(errors: np.ndarray, lengths: np.ndarray, speakers: Sequence[str] | None) -> dict[str, Any]:
    unit, (errors, lengths) = by_speaker(speakers, errors, lengths)
    low, high = bootstrap_interval(errors, lengths)
    return {"level": LEVEL, "low": low, "high": high, "unit": unit, "count": len(errors)}


def bootstrap_interval(errors: np.ndarray, lengths: np.ndarray) -> tuple[float, float]:
    """The percentile interval of sum(errors) / sum(lengths). Errors may be differences between systems."""
    # Those with equal counts are interchangeable, so a draw only says how many of each kind it holds.
    kinds, counts = np.unique(np.stack([errors, lengths], axis=1), axis=0, return_counts=True)
    random = np.random.default_rng(0)
    sums = np.concatenate(
        [
            random.multinomial(len(errors), counts / len(errors), _DRAWS) @ kinds
            for _ in range(RESAMPLES // _DRAWS)
        ]
    )
    low, high = np.quantile(sums[:, 0] / np.maximum(sums[:, 1], 1), [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)


def paired_p_value(differences: np.ndarray) -> float:
    """The chance of so large a total, either way, if each difference could have either sign."""
    sizes, counts = np.unique(np.abs(differences), return_counts=True)
    positive = np.random.default_rng(0).binomial(counts, 0.5, (PERMUTATIONS, len(sizes)))
    totals = (2 * positive - counts) @ sizes
    return float(((np.abs(totals) >= abs(differences.sum())).sum() + 1) / (PERMUTATIONS + 1))
