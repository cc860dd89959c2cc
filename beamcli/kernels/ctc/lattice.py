"""Draws the best distinct texts from the lattice, and writes them out."""

import numpy as np

from beamcli.core.layouts.constraints import LEFT_AFTER, LEFT_BEFORE, LEFT_WITHIN
from beamcli.core.layouts.pieces import NONE, SPACE, Spelling
from beamcli.core.layouts.search import FRAGMENT_START, JOIN, MISMATCH_MARK, TEXT_END, Output, Search
from beamcli.core.layouts.status import DONE, GROW_FOUND, GROW_STEPS, GROW_TEXT
from beamcli.core.layouts.structs import Record
from beamcli.kernels.ctc.beam import clear_table, find_or_add, score_of
from beamcli.kernels.ctc.history import weigh_rivals
from beamcli.kernels.scorers.scorer import hash_text
from beamcli.kernels.support import heap
from beamcli.kernels.support.jit import kernel, routine


@kernel
def clear(output: Output) -> None:
    output.count = output.text_size = output.step_count = 0


@kernel
def _put(output: Output, letter: int) -> None:
    output.text[output.text_size] = letter
    output.text_size += 1


@kernel
def _write_piece(output: Output, spelling: Spelling, piece: int, mark: bool, text_start: int) -> None:
    for index in range(spelling.offsets[piece], spelling.offsets[piece + 1]):
        letter = spelling.data[index]
        if letter != SPACE:
            if mark:
                _put(output, MISMATCH_MARK)
                mark = False
            _put(output, letter)
        elif output.text_size > text_start and output.text[output.text_size - 1] != SPACE:
            _put(output, SPACE)


@kernel
def _piece_size(spelling: Spelling, piece: int) -> int:
    return 0 if piece == NONE else spelling.offsets[piece + 1] - spelling.offsets[piece]


@routine
def write_walk(search: Search, length: int, is_whole: bool) -> int:
    """Writes the nodes in `history.scratch`, which run backwards, as the text and tokens of the next entry.

    Only a whole text loses the spaces at its ends.
    """
    output, history, spelling = search.output, search.history, search.scorer.text
    size = 2
    for place in range(length):
        node = history.nodes[history.scratch[place]]
        size += 3 + _piece_size(spelling, node.closing_piece) + _piece_size(spelling, node.piece)
    if output.text_size + size > len(output.text):
        search.needs = output.text_size + size
        return GROW_TEXT
    if output.step_count + length > len(output.steps):
        search.needs = output.step_count + length
        return GROW_STEPS
    found, text_start = output.found[output.count], output.text_size
    found.step_start, found.mismatch = output.step_count, 0
    if not is_whole:
        _put(output, FRAGMENT_START)
    for place in range(length - 1, -1, -1):
        node = history.nodes[history.scratch[place]]
        marks = node.left * output.mark_mismatches
        found.mismatch |= node.left
        if node.closing_piece != NONE:
            _write_piece(output, spelling, node.closing_piece, False, text_start)
        if marks & LEFT_BEFORE:
            _put(output, MISMATCH_MARK)
        if node.piece != NONE:
            _write_piece(output, spelling, node.piece, marks & LEFT_WITHIN != 0, text_start)
        if marks & LEFT_AFTER:
            _put(output, MISMATCH_MARK)
        step = output.steps[output.step_count]
        step.token, step.closing_piece = node.token, node.closing_piece
        step.margin = history.margins[history.scratch[place]] if len(history.margins) else 0.0
        output.step_count += 1
    if is_whole and output.text_size > text_start and output.text[output.text_size - 1] == SPACE:
        output.text_size -= 1
    _put(output, TEXT_END)
    found.step_end = output.step_count
    return DONE


@kernel
def make_room(search: Search, entries: int) -> int:
    if search.output.count + entries > len(search.output.found):
        search.needs = search.output.count + entries
        return GROW_FOUND
    return DONE


@kernel
def set_terms(search: Search, hypothesis: Record) -> Record:
    """Starts the next entry with the scores of a live hypothesis."""
    found, state = search.output.found[search.output.count], search.beam.states[hypothesis.slot]
    found.score, found.lm, found.bias, found.word_count = (
        score_of(hypothesis),
        state.lm,
        state.bias,
        state.word_count,
    )
    found.blank, found.nonblank = hypothesis.blank, hypothesis.nonblank
    found.normaliser = search.log_mass + np.log(search.mass)
    return found


@kernel
def _enqueue(output: Output, score: float, earlier: int, join: int) -> None:
    """Queues a path. The heap has the best on top, since its keys are losses."""
    queue, limit = output.queue, len(output.paths)
    if output.queued == len(queue):
        # No more than `limit` will ever be taken. Popped in order, those form a heap again.
        for size in range(len(queue), len(queue) - limit, -1):
            heap.pop(queue, size)
        for index in range(limit):
            queue[index] = queue[len(queue) - 1 - index]
        output.queued, output.worst_wanted = limit, -queue[limit - 1].key
    if score > output.worst_wanted:
        heap.push(queue, output.queued, -score, -(join << 32 | earlier))
        output.queued += 1


@kernel
def _walk_path(search: Search, path: int, found: Record) -> int:
    """Lists the path's tokens backwards, adds its rivals' terms, and queues the paths that turn once more."""
    output, history = search.output, search.history
    turns, earlier = 0, path
    while earlier:
        output.turns[turns] = output.paths[earlier].join
        earlier = output.paths[earlier].earlier
        turns += 1
    length, index = 0, search.beam.hypotheses[0].node
    while index != NONE:
        node = history.nodes[index]
        if node.token != JOIN:
            history.scratch[length] = index
            length += 1
        elif turns and output.turns[turns - 1] == index:
            rival = history.rivals[node.piece]
            found.lm += rival.lm
            found.bias += rival.bias
            found.word_count += rival.word_count
            found.blank, found.nonblank = rival.blank, rival.nonblank
            turns, index = turns - 1, rival.node
            continue
        elif not turns and output.nbest > 1:
            _enqueue(output, found.score - history.rivals[node.piece].loss, path, index)
        index = node.parent
    return length


@kernel
def _is_new_text(search: Search, length: int) -> bool:
    history, scorer = search.history, search.scorer
    spelling = scorer.normalised_text if len(scorer.normalised_text.offsets) else scorer.text
    digest, in_word = np.uint64(0), False
    for place in range(length - 1, -1, -1):
        node = history.nodes[history.scratch[place]]
        for piece in (node.closing_piece, node.piece):
            if piece != NONE:
                digest, in_word = hash_text(spelling, piece, digest, in_word)
    return find_or_add(search.beam, digest, search.output.count) == search.output.count


@routine
def draw(search: Search) -> int:
    """Writes the N-best list of a finished search. Paths are taken best first, as in Eppstein's method."""
    output, beam = search.output, search.beam
    if not beam.count:
        return DONE
    status = make_room(search, output.nbest)
    if status != DONE:
        return status
    if len(search.history.margins):
        weigh_rivals(search.history, 0, beam.hypotheses[0].node)
    first, text_size, step_count = output.count, output.text_size, output.step_count
    output.queued, output.worst_wanted = 0, -np.inf
    clear_table(beam, output.nbest)
    for path in range(len(output.paths)):
        found = set_terms(search, beam.hypotheses[0])
        if path:
            heap.pop(output.queue, output.queued)
            output.queued -= 1
            found.score, item = -output.queue[output.queued].key, -output.queue[output.queued].item
            output.paths[path].join, output.paths[path].earlier = item >> 32, item & 0xFFFFFFFF
        length = _walk_path(search, path, found)
        if output.nbest == 1 or _is_new_text(search, length):
            status = write_walk(search, length, True)
            if status != DONE:
                output.count, output.text_size, output.step_count = first, text_size, step_count
                return status
            output.count += 1
        if output.count - first == output.nbest or not output.queued:
            break
    return DONE
