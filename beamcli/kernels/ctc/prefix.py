"""CTC prefix beam search, which looks for the text with the highest

    acoustic + alpha * lm + beta * word_count + bias

Each frame expands the beam, merging alignments of one text as it goes, prunes it, and then merges
hypotheses whose futures cannot differ.
"""

import numpy as np

from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.search import Search
from beamcli.kernels.ctc.beam import may_repeat, take_slot
from beamcli.kernels.ctc.expand import adopt, end_in_blank, expand, expand_in_place, wants_unlikely_tokens
from beamcli.kernels.ctc.merge import FUTURE, IDENTITY, NOTHING, TEXT, merge
from beamcli.kernels.ctc.prune import prune
from beamcli.kernels.scorers import scorer
from beamcli.kernels.support.jit import copy_record, kernel, routine


@kernel
def _is_sharp(search: Search) -> bool:
    """Whether only one of the frame's tokens is within the threshold."""
    return search.shortlist.count == 1 or search.shortlist.tokens[1].key < -search.pruning.token_threshold


@kernel
def _recombine(search: Search) -> None:
    beam, pruning = search.beam, search.pruning
    beam.frames_unmerged += 1
    # A full beam is losing hypotheses anyway, and those that differ only in old words are the least missed.
    is_full = beam.count == pruning.width and search.scorer.language.has_model and search.scorer.alpha > 0
    if not pruning.recombine or not (
        _is_sharp(search) or is_full or beam.frames_unmerged >= pruning.recombine
    ):
        return
    beam.frames_unmerged = 0
    # Each text gathers all its mass before it is weighed against another.
    if beam.count > 2 and beam.sole_token != NONE:
        merge(search, IDENTITY)
    if beam.count > 1 and search.scorer.has_variants:
        merge(search, FUTURE | TEXT)
    if beam.count > 1:
        merge(search, FUTURE)


@kernel
def step(search: Search) -> None:
    """Advances the beam over the frame whose tokens are in the shortlist."""
    beam, pruning, shortlist = search.beam, search.pruning, search.shortlist
    if shortlist.count > 1 and _is_sharp(search) and not wants_unlikely_tokens(search):
        shortlist.count = 1  # which makes a much cheaper frame
    earlier = beam.sole_token
    token = beam.sole_token = shortlist.tokens[0].item if shortlist.count == 1 and pruning.recombine else NONE
    if token != NONE and token == earlier:
        return
    if token == search.blank:
        end_in_blank(search)
        if earlier == NONE:
            _recombine(search)
        return
    moves_in_place = token != NONE and search.scorer.branch_limit == 1
    if moves_in_place and (earlier != NONE or not may_repeat(beam, token)):
        expand_in_place(search, token)
        if beam.count == 1 and beam.hypotheses[0].fusion > -np.inf:
            beam.frames_unmerged = 0
            return
    else:
        expand(search)
    prune(search)
    _recombine(search)


@kernel
def start(search: Search) -> None:
    beam, history = search.beam, search.history
    beam.count, beam.slots_used, beam.free_count = 1, 1, 0
    beam.sole_token, beam.frames_unmerged = search.blank, 0
    beam.is_detouring = search.pruning.detour_reach > 0
    history.count = history.rival_count = history.settled = search.held.count = 0
    scorer.start(search.scorer, beam.states[0])
    empty = beam.hypotheses[0]
    adopt(search, empty, NONE, NONE, 0)
    empty.blank, empty.nonblank, empty.total = 0.0, -np.inf, 0.0
    empty.identity = scorer.identity(beam.states[0], NONE)


@routine
def finish(search: Search) -> None:
    """Ends every hypothesis, and leaves only the best, with the others as its rivals."""
    beam, end = search.beam, search.scorer.end_piece
    parents = beam.count
    for index in range(parents):
        parent = beam.hypotheses[index]
        for branch in range(scorer.branches(search.scorer, beam.states[parent.slot], end)):
            slot = take_slot(beam)
            state = beam.states[slot]
            scorer.copy_state(search.scorer, state, beam.states[parent.slot])
            scorer.advance(search.scorer, state, end, branch)
            scorer.finish(search.scorer, state)
            if state.fusion > -np.inf:
                ended = beam.hypotheses[beam.count]
                copy_record(ended, parent)
                adopt(search, ended, parent.node, NONE, slot)
                ended.identity = scorer.identity(state, NONE)
                beam.count += 1
    beam.count -= parents
    for index in range(beam.count):
        beam.hypotheses[index] = beam.hypotheses[parents + index]
    merge(search, IDENTITY)
    merge(search, TEXT)
    merge(search, NOTHING)
