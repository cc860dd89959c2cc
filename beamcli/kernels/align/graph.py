"""Builds the graph that a forced alignment walks: every tokenisation of a text, or one list of tokens."""

from beamcli.core.layouts.align import (
    CLOSE,
    NEEDS_STATES,
    OPEN,
    OR,
    SILENCE,
    UNSPELLABLE,
    Alignment,
)
from beamcli.core.layouts.pieces import NONE, ROOT
from beamcli.core.layouts.status import DONE
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.lookup import child

SPACE = 32
NEVER = 2**30


@kernel
def add_state(job: Alignment, node: int, token: int, source: int) -> None:
    """Fills a node's states from its last to its first."""
    job.nodes[node].first -= 1
    state = job.states[job.nodes[node].first]
    state.token, state.source = token, source


@kernel
def push_step(job: Alignment, depth: int, position: int, prefix: int, byte: int) -> int:
    """Queues a walk at `position` if some piece goes on with `byte`."""
    longer = child(job.pieces, prefix, byte)
    if longer == NONE:
        return depth
    if position < job.text_length and job.text[position] >= OR:
        while job.text[position] != CLOSE:
            position += 1
        position += 1
    job.walks[depth].position, job.walks[depth].prefix = position, longer
    return depth + 1


@routine
def match_pieces(job: Alignment, source: int, counting: bool) -> None:
    """Counts or adds a state for each piece that the text has at `source`."""
    text = job.text
    job.walks[0].position, job.walks[0].prefix, depth = source, ROOT, 1
    while depth:
        depth -= 1
        position, prefix = job.walks[depth].position, job.walks[depth].prefix
        token = job.pieces[prefix].value
        while token != NONE:
            if counting:
                job.nodes[position].first += 1
            else:
                add_state(job, position, token, source)
            token = job.same_piece[token]
        if position == 0 or text[position - 1] == SPACE:
            depth = push_step(job, depth, position, prefix, SPACE)  # a spare delimiter writes nothing
        if position < job.text_length and text[position] != OPEN:
            depth = push_step(job, depth, position + 1, prefix, text[position])
        elif position < job.text_length:
            while text[position] != CLOSE:
                if text[position] >= OPEN:
                    depth = push_step(job, depth, position + 2, prefix, text[position + 1])
                position += 1


@routine
def survey(job: Alignment, first_final: int) -> None:
    """Finds how far each node reaches, and the fewest frames in which each state can finish the text."""
    nodes, states = job.nodes, job.states
    for index in range(job.last_node + 1):
        node = nodes[index]
        node.reach, node.only_token = index, SILENCE
        node.frames_needed = 0 if index >= first_final else NEVER
    for index in range(job.last_node, -1, -1):
        node = nodes[index]
        states[node.first].frames_needed, states[node.first].doubled = node.frames_needed, False
        for arriving in range(node.first + 1, nodes[index + 1].first):
            state = states[arriving]
            source = nodes[state.source]
            source.reach = max(source.reach, index)
            # The same token twice needs a frame of silence between.
            state.frames_needed = node.frames_needed + (state.token == node.only_token)
            state.doubled = False
            for before in range(source.first + 1, nodes[state.source + 1].first):
                state.doubled |= states[before].token == state.token
            if state.frames_needed + 1 < source.frames_needed:
                source.frames_needed, source.only_token = state.frames_needed + 1, state.token
            elif state.frames_needed + 1 == source.frames_needed and source.only_token != state.token:
                source.only_token = SILENCE
    for index in range(job.last_node):
        nodes[index + 1].reach = max(nodes[index + 1].reach, nodes[index].reach)


@routine
def tokenise(job: Alignment) -> int:
    nodes, last = job.nodes, job.text_length
    job.last_node = last
    for index in range(last + 2):
        nodes[index].first = 0
    count = 0
    for index in range(last + 1):
        nodes[index].reach = index == 0 or nodes[index].first > 0  # for now: whether any token leads here
        if nodes[index].reach:
            match_pieces(job, index, True)
            job.detail = index
        count += nodes[index].first + 1
        nodes[index].first = count
    if job.detail < last - 1:
        return UNSPELLABLE
    if count > len(job.states):
        job.detail = count
        return NEEDS_STATES
    nodes[last + 1].first = count
    for index in range(last + 1):
        if nodes[index].reach:
            match_pieces(job, index, False)
        add_state(job, index, SILENCE, index)
    survey(job, last - 1)  # the last word's space is optional
    return DONE


@kernel
def chain(job: Alignment, start: int, length: int) -> None:
    """The graph of the tokens from `start`, in order."""
    job.last_node = length
    job.nodes[length + 1].first = 2 * length + 1
    for index in range(length + 1):
        job.nodes[index].first = 2 * index + 1
        if index:
            add_state(job, index, job.tokens[start + index - 1], index - 1)
        add_state(job, index, SILENCE, index)
    survey(job, length)
