"""Sums hypotheses that have one text, and recombines those that have one future."""

import numpy as np

from beamcli.core.layouts.search import Search
from beamcli.core.layouts.structs import Record
from beamcli.kernels.ctc.beam import clear_table, find_or_add, release_slot, score_of
from beamcli.kernels.ctc.history import add_join
from beamcli.kernels.scorers import scorer
from beamcli.kernels.support.jit import copy_record, kernel, routine
from beamcli.kernels.support.logmath import log_add

# What hypotheses must share to be merged
NOTHING, IDENTITY, FUTURE, TEXT = 0, 1, 2, 4


@kernel
def _absorb(search: Search, kept: Record, other: Record, is_rival: bool) -> None:
    """Leaves the better of the two in `kept`. The same text adds its mass; another becomes a rival."""
    beam = search.beam
    winner, loser = (other, kept) if score_of(other) > score_of(kept) else (kept, other)
    if winner.identity == loser.identity:
        winner.blank = log_add(winner.blank, loser.blank)
        winner.nonblank = log_add(winner.nonblank, loser.nonblank)
        winner.total = log_add(winner.total, loser.total)
    elif is_rival and search.pruning.keep_lattice:
        add_join(search.history, beam, winner, loser)
    release_slot(beam, loser.slot)
    copy_record(kept, winner)


@routine
def merge(search: Search, shared: int) -> None:
    beam, count = search.beam, 0
    clear_table(beam, beam.count)
    for index in range(beam.count):
        hypothesis = beam.hypotheses[index]
        state = beam.states[hypothesis.slot]
        key = hypothesis.identity if shared & IDENTITY else np.uint64(0)
        if shared & FUTURE:
            key = scorer.future(search.scorer, state, hypothesis.token)
        if shared & TEXT:
            key ^= state.normalised_text if len(search.scorer.normalised_text.offsets) else state.text
        place = find_or_add(beam, key, count)
        if place == count:
            beam.hypotheses[count] = hypothesis
            count += 1
        else:
            _absorb(search, beam.hypotheses[place], hypothesis, not shared & TEXT)
    beam.count = count
