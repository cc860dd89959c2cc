"""How far an error rate can be trusted. Utterances are the units drawn, and the draws are seeded."""

import numpy as np

LEVEL = 0.95
RESAMPLES = 2000
PERMUTATIONS = 9999
_DRAWS = 250  # at a time, to bound memory


def bootstrap_interval(errors: np.ndarray, lengths: np.ndarray) -> tuple[float, float]:
    """The percentile interval of sum(errors) / sum(lengths). Errors may be differences between systems."""
    # Utterances with equal counts are interchangeable, so a draw only says how many of each kind it holds.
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
    """The chance of so large a total, either way, if each utterance's two outputs could be swapped."""
    sizes, counts = np.unique(np.abs(differences), return_counts=True)
    positive = np.random.default_rng(0).binomial(counts, 0.5, (PERMUTATIONS, len(sizes)))
    totals = (2 * positive - counts) @ sizes
    return float(((np.abs(totals) >= abs(differences.sum())).sum() + 1) / (PERMUTATIONS + 1))
