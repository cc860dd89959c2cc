"""Frames that only leave open when a token starts or stops, not which tokens are said.

Between a certain A and a certain B, a frame of A, blank or B spells AB whichever it is. Two thirds of a
sharp model's doubtful frames are like that. Each is held until the next frame shows whether it is, and
then its mass is shared by the whole beam and no hypothesis has to branch.
"""

from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.search import HELD_TOKENS, Search
from beamcli.kernels.ctc.beam import may_repeat
from beamcli.kernels.support.jit import kernel
from beamcli.kernels.support.logmath import log_add


@kernel
def hold(search: Search) -> bool:
    """Sets the shortlisted frame aside if it may be such a frame."""
    beam, shortlist, held = search.beam, search.shortlist, search.held
    if not (search.pruning.holds_boundaries and 1 < shortlist.count <= HELD_TOKENS):
        return False
    coming = NONE
    for rank in range(shortlist.count):
        token = shortlist.tokens[rank].item
        if token != search.blank and token != beam.sole_token:
            if coming != NONE:
                return False
            coming = token
        held.tokens[rank] = shortlist.tokens[rank]
    # After a doubtful frame, it may be the repeat of a token that has already begun.
    if beam.sole_token == NONE and may_repeat(beam, coming):
        return False
    held.count, search.coming_token = shortlist.count, coming
    return True


@kernel
def resolve(search: Search) -> None:
    """Lets the held frame go if, with the shortlisted one after it, it spells only one thing."""
    shortlist, held = search.shortlist, search.held
    if search.coming_token != NONE:
        if shortlist.count > 1 or shortlist.tokens[0].item != search.coming_token:
            return
    else:
        for rank in range(shortlist.count):
            if shortlist.tokens[rank].item == search.beam.sole_token:
                return
    mass = 0.0
    for rank in range(1, held.count):
        mass = log_add(mass, held.tokens[rank].key)
    search.log_mass -= mass
    held.count = 0


@kernel
def release(search: Search) -> None:
    """Shortlists the held frame, which has to be searched after all."""
    for rank in range(search.held.count):
        search.shortlist.tokens[rank] = search.held.tokens[rank]
    search.shortlist.count = search.held.count
