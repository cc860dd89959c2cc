"""Entry points of the prefix search. Offline decoding is a stream that is fed once."""

import math

from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.search import DRAW, FEED, JOIN, OPEN, Search
from beamcli.core.layouts.status import BAD_ROW, DONE, GROW_BEAM, GROW_HISTORY
from beamcli.core.layouts.structs import Record
from beamcli.kernels.ctc import boundaries, prefix
from beamcli.kernels.ctc.beam import best_index
from beamcli.kernels.ctc.history import common_ancestor, reclaim, weigh_rivals
from beamcli.kernels.ctc.lattice import clear, draw, make_room, set_terms, write_walk
from beamcli.kernels.ctc.scan import list_tokens, summarise_row, trim_diffuse
from beamcli.kernels.scorers import scorer
from beamcli.kernels.support.jit import kernel, routine

# A row of one value throughout is padding, unless it is as short as a worked example's.
_FEWEST_PADDED_COLUMNS = 5


@kernel
def _make_room(search: Search, tokens: int) -> int:
    """Checks that the next step cannot overrun anything, so that the step itself need not."""
    beam, history = search.beam, search.history
    search.needs = beam.count * (1 + tokens * search.scorer.branch_limit) + 1
    if search.needs > len(beam.hypotheses):
        return GROW_BEAM
    search.needs *= 2
    if history.count + search.needs > len(history.nodes):
        reclaim(history, beam)
        # Leaving half of it free keeps the cost of reclaiming linear.
        search.needs = 2 * (history.count + search.needs)
        if search.needs > len(history.nodes):
            return GROW_HISTORY
    return DONE


@routine
def _needs_detour(search: Search) -> bool:
    """Whether the frame's best token leads the best hypothesis towards a cost."""
    beam, token = search.beam, search.shortlist.tokens[0].item
    if not beam.count:
        return False
    leader = beam.hypotheses[best_index(beam)]
    stays = token == search.blank or (token == leader.token and leader.nonblank > leader.blank)
    return scorer.nears_cost(search.scorer, beam.states[leader.slot], NONE if stays else token)


@routine
def _list_detours(search: Search, summary: Record) -> None:
    list_tokens(search.frames, search.row, summary, search.shortlist, search.pruning.detour_reach)


@kernel
def _list_frame(search: Search, summary: Record) -> None:
    frames, shortlist = search.frames, search.shortlist
    list_tokens(frames, search.row, summary, shortlist, shortlist.reach)
    if summary.sole_token == NONE and search.pruning.recombine:
        if summary.mass == frames.columns >= _FEWEST_PADDED_COLUMNS:
            shortlist.count, shortlist.tokens[0].item = 1, search.blank
        elif search.pruning.trims_diffuse_frames:
            trim_diffuse(shortlist, summary)


@kernel
def _wants_step(search: Search, summary: Record) -> bool:
    """Shortlists the frame, unless it can be held or a held one has to be searched first."""
    beam = search.beam
    # A run of one certain token moves no mass after its first frame.
    is_run = (summary.sole_token != NONE) & (summary.sole_token == beam.sole_token)
    if is_run & ((search.held.count | beam.is_detouring) == 0):
        return False
    _list_frame(search, summary)
    if search.held.count:
        boundaries.resolve(search)
    if search.held.count:
        return True
    beam.is_detouring = search.pruning.detour_reach > 0 and _needs_detour(search)
    if beam.is_detouring:
        _list_detours(search, summary)
    return not boundaries.hold(search)


@kernel
def _feed(search: Search) -> int:
    """One loop with one step in it, since entering so large a function costs as much as a usual frame."""
    frames, shortlist, held = search.frames, search.shortlist, search.held
    index = block = 0
    while search.row < frames.rows or (search.finish and held.count):
        if index == block:
            index, block = 0, min(len(shortlist.summaries), frames.rows - search.row)
            for ahead in range(block):
                summarise_row(frames, search.row + ahead, shortlist, shortlist.summaries[ahead])
        summary = shortlist.summaries[index]
        if block and math.isnan(summary.mass):
            return BAD_ROW
        if not block or _wants_step(search, summary):
            if held.count:
                boundaries.release(search)
            status = _make_room(search, shortlist.count)
            if status != DONE:
                return status
            prefix.step(search)
            if held.count:
                held.count = 0
                continue
        search.mass *= summary.mass
        if search.mass > 1e200:
            search.mass, search.log_mass = 1.0, search.log_mass + math.log(search.mass)
        search.row, index = search.row + 1, index + 1
    return _make_room(search, 1)


@routine
def _has_bad_row(search: Search) -> bool:
    summary = search.shortlist.summaries[0]
    for row in range(search.frames.rows):
        summarise_row(search.frames, row, search.shortlist, summary)
        if math.isnan(summary.mass):
            return True
    return False


@routine
def decode(search: Search) -> int:
    """Feeds each matrix to the beam and, if it ends an utterance, writes that one's N-best list."""
    frames, output = search.frames, search.output
    if search.matrix == 0:
        clear(output)
    while search.matrix < search.matrix_count:
        frames.data = search.matrices[3 * search.matrix]
        frames.item_size = search.matrices[3 * search.matrix + 1]
        frames.rows = search.matrices[3 * search.matrix + 2]
        outcome = search.outcomes[search.matrix]
        outcome.bad_row = NONE
        if search.settles and search.row == 0 and _has_bad_row(search):
            return BAD_ROW
        if search.phase == OPEN:
            prefix.start(search)
            search.mass, search.log_mass, search.phase = 1.0, 0.0, FEED
        if search.phase == FEED:
            status = _feed(search)
            if status == BAD_ROW:
                outcome.bad_row, search.phase = search.row, OPEN
            elif status != DONE:
                return status
            elif search.finish:
                prefix.finish(search)
                search.phase = DRAW
            elif search.settles:
                return _settle(search)
        if search.phase == DRAW:
            status = draw(search)
            if status != DONE:
                return status
            search.phase = OPEN
        outcome.found_end = output.count
        search.matrix, search.row = search.matrix + 1, 0
    search.matrix = 0
    return DONE


@routine
def _write_between(search: Search, ancestor: int, node: int) -> int:
    history, length = search.history, 0
    while node != ancestor:
        if history.nodes[node].token != JOIN:
            history.scratch[length] = node
            length += 1
        node = history.nodes[node].parent
    status = write_walk(search, length, False)
    search.output.count += 1
    return status


@kernel
def _last_agreed(search: Search, best: int) -> int:
    beam, history, agreed = search.beam, search.history, best
    for index in range(beam.count):
        agreed = common_ancestor(history, agreed, beam.hypotheses[index].node)
    if len(history.margins):
        # A rival that joined since then loses an amount that is not yet known, so it leaves margins open.
        for index in range(agreed + 1, history.count):
            if history.nodes[index].token == JOIN:
                agreed = common_ancestor(history, agreed, history.rivals[history.nodes[index].piece].node)
    return max(agreed, history.settled)


@routine
def _settle(search: Search) -> int:
    """Writes what the whole beam has newly come to agree on, then the rest of the best hypothesis."""
    beam, history = search.beam, search.history
    agreed = best = history.settled
    if beam.count:
        best = beam.hypotheses[best_index(beam)].node
        agreed = _last_agreed(search, best)
    if len(history.margins) and agreed != history.settled:
        weigh_rivals(history, history.settled, best)
    status = make_room(search, 2)
    if status == DONE:
        status = _write_between(search, history.settled, agreed)
    if status == DONE:
        status = _write_between(search, agreed, best)
    if status == DONE:
        history.settled, search.row = agreed, 0
    return status


@routine
def list_beam(search: Search) -> int:
    """Writes every live hypothesis."""
    beam, output = search.beam, search.output
    clear(output)
    status = make_room(search, beam.count)
    for index in range(beam.count):
        if status == DONE:
            set_terms(search, beam.hypotheses[index])
            status = _write_between(search, NONE, beam.hypotheses[index].node)
    return status
