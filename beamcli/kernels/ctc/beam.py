"""The live hypotheses: room for their states, and a table that finds those with equal keys."""

import numpy as np

from beamcli.core.layouts.search import Beam, Search
from beamcli.core.layouts.structs import Record
from beamcli.kernels.support.jit import kernel


@kernel
def take_slot(beam: Beam) -> int:
    if beam.free_count:
        beam.free_count -= 1
        return beam.free_slots[beam.free_count]
    beam.slots_used += 1
    return beam.slots_used - 1


@kernel
def release_slot(beam: Beam, slot: int) -> None:
    beam.free_slots[beam.free_count] = slot
    beam.free_count += 1


@kernel
def clear_table(beam: Beam, entries: int) -> None:
    """Uses no more of the table than these entries need, so that it stays in the processor's cache."""
    size = 64
    while size < 2 * entries:
        size *= 2
    beam.bucket_mask = size - 1
    beam.stamp += 1


@kernel
def find_or_add(beam: Beam, key: np.uint64, index: int) -> int:
    """The index stored under the key, which is `index` if the key is new."""
    place = np.int64(key) & beam.bucket_mask
    while beam.buckets[place].stamp == beam.stamp:
        if beam.buckets[place].key == key:
            return beam.buckets[place].index
        place = (place + 1) & beam.bucket_mask
    bucket = beam.buckets[place]
    bucket.stamp, bucket.key, bucket.index = beam.stamp, key, index
    return index


@kernel
def beam_threshold(search: Search) -> float:
    return search.pruning.detour_threshold if search.beam.is_detouring else search.pruning.beam_threshold


@kernel
def score_of(hypothesis: Record) -> float:
    return hypothesis.total + hypothesis.fusion


@kernel
def may_repeat(beam: Beam, token: int) -> bool:
    """Whether some alignment has just taken the token, so that taking it again adds nothing to the text."""
    found = False
    for index in range(beam.count):
        found |= (beam.hypotheses[index].token == token) & (beam.hypotheses[index].nonblank > -np.inf)
    return found


@kernel
def best_index(beam: Beam) -> int:
    best = 0
    for index in range(1, beam.count):
        if score_of(beam.hypotheses[index]) > score_of(beam.hypotheses[best]):
            best = index
    return best
