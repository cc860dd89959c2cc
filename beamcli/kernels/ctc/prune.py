"""Keeps the hypotheses that are within the threshold and among the best `width`, without sorting."""

import numpy as np

from beamcli.core.layouts.search import Search
from beamcli.core.layouts.structs import Float64s, Record
from beamcli.kernels.ctc.beam import beam_threshold, score_of
from beamcli.kernels.support.jit import kernel, routine

# Finite, so that an impossible hypothesis is dropped however wide the search.
_LARGEST = np.finfo(np.float64).max
# The leader of the safe ranking outlives any number of hypotheses that tie for the other lead.
_EDGE = 1e-9


@kernel
def _standing(hypothesis: Record, best: float, best_safe: float) -> float:
    """How far the hypothesis trails, by whichever of its two rankings flatters it more."""
    safe = hypothesis.total + hypothesis.safe_fusion
    return max(score_of(hypothesis) - best, safe - best_safe + _EDGE if safe > -np.inf else -np.inf)


@routine
def _select(values: Float64s, count: int, rank: int) -> tuple[float, int]:
    """The `rank`th largest value, and how many of its equals fit in the rank. It overwrites the values.

    This is quickselect, in loops that do not branch on the data.
    """
    while True:
        pivot, above, equal = values[count >> 1], 0, 0
        for index in range(count):
            above += values[index] > pivot
            equal += values[index] == pivot
        if above < rank <= above + equal:
            return pivot, rank - above
        side, kept = 1.0 if rank <= above else -1.0, 0
        for index in range(count):
            value = values[kept] = values[index]
            kept += side * value > side * pivot
        count, rank = kept, rank if rank <= above else rank - above - equal


@kernel
def prune(search: Search) -> None:
    beam, width = search.beam, search.pruning.width
    best = best_safe = -np.inf
    for index in range(beam.count):
        hypothesis = beam.hypotheses[index]
        best, best_safe = (
            max(best, score_of(hypothesis)),
            max(best_safe, hypothesis.total + hypothesis.safe_fusion),
        )
    cutoff, ties, count = -min(beam_threshold(search), _LARGEST), beam.count, 0
    if beam.count > width:
        for index in range(beam.count):
            standing = beam.standings[count] = _standing(beam.hypotheses[index], best, best_safe)
            count += standing >= cutoff
        if count > width:
            cutoff, ties = _select(beam.standings, count, width)
    count, free_count = 0, beam.free_count
    for index in range(beam.count):
        hypothesis = beam.hypotheses[index]
        standing = _standing(hypothesis, best, best_safe)
        ties -= standing == cutoff
        is_kept = (standing > cutoff) | ((standing == cutoff) & (ties >= 0))
        # Both are written and one is counted, which costs less than a branch that is often guessed wrong.
        beam.free_slots[free_count], beam.hypotheses[count] = hypothesis.slot, hypothesis
        count, free_count = count + is_kept, free_count + (not is_kept)
    beam.count, beam.free_count = count, free_count
