"""The tree of tokens behind the beam, which joins turn into a lattice."""

import numpy as np

from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.search import JOIN, Beam, History
from beamcli.core.layouts.structs import Record
from beamcli.kernels.support.jit import kernel, routine


@kernel
def add_node(history: History, parent: int, token: int, state: Record) -> int:
    node = history.nodes[history.count]
    node.parent, node.token = parent, token
    node.closing_piece, node.piece, node.left = state.closing_piece, state.piece, state.left
    history.count += 1
    return history.count - 1


@routine
def add_join(history: History, beam: Beam, winner: Record, loser: Record) -> None:
    """Records the loser as another way to reach all that follows the winner."""
    ahead, behind = beam.states[winner.slot], beam.states[loser.slot]
    rival = history.rivals[history.rival_count]
    rival.loss = (winner.total + winner.fusion) - (loser.total + loser.fusion)
    rival.lm, rival.bias = behind.lm - ahead.lm, behind.bias - ahead.bias
    rival.word_count = behind.word_count - ahead.word_count
    rival.node, rival.blank, rival.nonblank = loser.node, loser.blank, loser.nonblank
    node = history.nodes[history.count]
    node.parent, node.token, node.piece = winner.node, JOIN, history.rival_count
    winner.node = history.count
    history.count += 1
    history.rival_count += 1


@routine
def reclaim(history: History, beam: Beam) -> None:
    """Drops the nodes that no live hypothesis can reach, and closes the gaps."""
    nodes, moved = history.nodes, history.scratch
    for index in range(history.count):
        moved[index] = NONE
    for index in range(beam.count):
        moved[beam.hypotheses[index].node] = 0
    for index in range(history.count - 1, -1, -1):
        if moved[index] != NONE:
            if nodes[index].parent != NONE:
                moved[nodes[index].parent] = 0
            if nodes[index].token == JOIN:
                moved[history.rivals[nodes[index].piece].node] = 0
    count = rival_count = 0
    for index in range(history.count):
        if moved[index] == NONE:
            continue
        moved[index], nodes[count] = count, nodes[index]
        node = nodes[count]
        count += 1
        if node.parent != NONE:
            node.parent = moved[node.parent]
        if node.token == JOIN:
            history.rivals[rival_count] = history.rivals[node.piece]
            history.rivals[rival_count].node = moved[history.rivals[rival_count].node]
            node.piece = rival_count
            rival_count += 1
    for index in range(beam.count):
        beam.hypotheses[index].node = moved[beam.hypotheses[index].node]
    history.count, history.rival_count, history.settled = count, rival_count, moved[history.settled]


@kernel
def common_ancestor(history: History, first: int, second: int) -> int:
    while first != second:
        if first > second:
            first = history.nodes[first].parent
        else:
            second = history.nodes[second].parent
    return first


@kernel
def _tokens_since(history: History, node: int, ancestor: int, place: int) -> int:
    """Lists the token nodes after the ancestor, backwards, in the scratch array. Returns where they end."""
    while node != ancestor:
        if history.nodes[node].token >= 0:
            history.scratch[place] = node
            place += 1
        node = history.nodes[node].parent
    return place


@kernel
def _is_same_token(history: History, first: int, second: int) -> bool:
    ours, theirs = history.nodes[history.scratch[first]], history.nodes[history.scratch[second]]
    return ours.token == theirs.token and ours.closing_piece == theirs.closing_piece


@kernel
def _contest(history: History, winner: int, rival: int, deficit: float) -> None:
    """Caps the margins of the winner's tokens where the rival differs from it."""
    ancestor = common_ancestor(history, winner, rival)
    ours_end = _tokens_since(history, winner, ancestor, 0)
    theirs_end = _tokens_since(history, rival, ancestor, ours_end)
    ours, theirs = 0, ours_end
    while ours < ours_end and theirs < theirs_end and _is_same_token(history, ours, theirs):
        ours, theirs = ours + 1, theirs + 1
    while ours < ours_end and theirs < theirs_end and _is_same_token(history, ours_end - 1, theirs_end - 1):
        ours_end, theirs_end = ours_end - 1, theirs_end - 1
    # A rival that only adds tokens casts doubt on the token after them.
    for place in range(max(0, min(ours, ours_end - 1)), ours_end):
        node = history.scratch[place]
        history.margins[node] = min(history.margins[node], deficit)


@routine
def weigh_rivals(history: History, after: int, root: int) -> None:
    """Gives each later token its lead over the best path that differs there, or its deficit if it trails."""
    slack, margins = history.slack, history.margins
    for index in range(after, root + 1):
        slack[index] = margins[index] = np.inf
    slack[root] = 0
    for index in range(root, after, -1):
        node = history.nodes[index]
        if slack[index] == np.inf:
            continue
        slack[node.parent] = min(slack[node.parent], slack[index])
        if slack[index] > 0:
            margins[index] = -slack[index]
        if node.token == JOIN:
            rival = history.rivals[node.piece]
            slack[rival.node] = min(slack[rival.node], slack[index] + rival.loss)
            _contest(history, node.parent, rival.node, slack[index] + rival.loss)
