"""The forward and Viterbi algorithms over a graph of tokens, in a band that is widened until it is safe.

A path's log-probability only falls. So a state that trails the frame's best by more than the best has yet
to lose cannot matter, and each pass checks afterwards that it pruned nothing closer than that.

On a long recording the losses add up and that band would be quadratic. There, the small losses of text
that fits are forgiven and the rest count double: the band stays narrow where text and speech agree, and
opens before and across any stretch where they do not.
"""

import math

from beamcli.core.layouts.align import (
    IMPOSSIBLE,
    NEEDS_HISTORY,
    SILENCE,
    TOO_COSTLY,
    TOO_FEW_FRAMES,
    Alignment,
)
from beamcli.core.layouts.status import BAD_ROW, DONE
from beamcli.core.layouts.structs import Record
from beamcli.kernels.align.graph import chain
from beamcli.kernels.ctc.scan import normaliser, score_at
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.logmath import log_add

NOTHING = -math.inf
NO_TOKEN = SILENCE - 1
PASSING_ROWS = 2  # the rows that are not kept take turns in so many
NEGLIGIBLE = 28.0  # nats below the total at which a state cannot change a sum
# The first pass over an utterance suffices if the text loses no more than this.
USUAL_LOSS = 30.0
USUAL_PATH_LOSS = 8.0  # of the best path, against the likeliest token of each frame
LONG_MARGIN = 100.0
LONG_LOSS_WEIGHT = 2.0
# Of what it costs to ignore the speech. The right text loses under a tenth of that, and a wrong one half.
FORGIVEN_SHARE = 0.15
MOST_COST_OF_SILENCE = 15.0  # keeps a blank of probability zero from excusing everything
FOUND_AGAIN = 300.0  # nats forgiven in a row: several seconds of speech that fits
WIDEST_SEARCH = 20_000  # bytes of text. Once lost by this much, the next pass would exceed max_cells.
PRUNED_PASSES = 8
WIDENING = 4.0  # of the beam, for each pass that has lost every path
# A wider pass finds other losses, so it is given more than the last one needed.
SPARE_SHARE = 0.1  # for each pass so far
SPARE_NATS = 10.0
LOWEST_FLOOR = -1e300  # finite, so that impossible states are dropped however wide the beam


@kernel
def larger(first: float, second: float) -> float:
    """One instruction, where `max` also looks for NaN."""
    return first if first > second else second


@kernel
def combine(summing: int, first: float, second: float) -> float:
    return log_add(first, second) if summing else larger(first, second)


@kernel
def log_p(job: Alignment, frame: int, token: int) -> float:
    return score_at(job.frames, frame, token) - job.rows[frame + 1].normaliser


@kernel
def node_best(job: Alignment, base: int, node: int) -> float:
    best = NOTHING
    for state in range(job.nodes[node].first, job.nodes[node + 1].first):
        best = larger(best, job.history[base + state])
    return best


@routine
def advance(job: Alignment, frame: int, low: int, high: int, deadline: int) -> float:
    """Scores nodes `low` to `high` after this frame, and returns the best score."""
    nodes, states, history, summing = job.nodes, job.states, job.history, job.summing
    before, row = job.rows[frame], job.rows[frame + 1]
    old, old_low, old_high, new = before.base, before.low, before.high, row.base
    best, frames_left, silence, normaliser = NOTHING, deadline - frame - 1, row.silence, row.normaliser
    for index in range(old_low, high + 1):
        first, end, was_scored = nodes[index].first, nodes[index + 1].first, index <= old_high
        total = NOTHING
        if was_scored:
            total = history[old + first]
            for number in range(first + 1, end):
                total = combine(summing, total, history[old + number])
        nodes[index].total = total
        if index < low:
            continue
        # Silence follows anything.
        score = total + silence if states[first].frames_needed <= frames_left else NOTHING
        history[new + first], best = score, larger(best, score)
        for number in range(first + 1, end):
            # A token goes on from the last frame, or starts after anything but itself.
            state = states[number]
            score = history[old + number] if was_scored else NOTHING
            if old_low <= state.source <= old_high:
                if state.doubled:
                    for other in range(nodes[state.source].first, nodes[state.source + 1].first):
                        if states[other].token != state.token:
                            score = combine(summing, score, history[old + other])
                else:
                    score = combine(summing, score, nodes[state.source].total)
            score += score_at(job.frames, frame, state.token) - normaliser
            score = score if state.frames_needed <= frames_left else NOTHING
            history[new + number], best = score, larger(best, score)
    return best


@kernel
def keep_row(job: Alignment, row: Record, low: int, high: int) -> bool:
    """Finds lasting room for a row's scores."""
    row.base = job.history_used - job.nodes[low].first
    job.history_used = job.detail = row.base + job.nodes[high + 1].first
    return job.history_used <= len(job.history)


@routine
def sweep(job: Alignment, stride: int, scouting: bool) -> int:
    """One pass within each row's beam, which keeps the scores of every `stride`th row.

    A scouting pass also widens the beam for as long as it keeps losing, so as to find the text again.
    """
    nodes, rows, frames = job.nodes, job.rows, job.frames.rows
    state_count = nodes[job.last_node + 1].first
    job.history_used = PASSING_ROWS * state_count
    rows[0].low, rows[0].high, rows[0].best = 0, 0, 0.0
    if not keep_row(job, rows[0], 0, 0):
        return NEEDS_HISTORY
    for state in range(nodes[1].first):
        job.history[rows[0].base + state] = NOTHING if state else 0.0
    cells, next_kept, loss, worst_loss = 0, stride, 0.0, 0.0
    for frame in range(frames):
        row, low, high = rows[frame + 1], rows[frame].low, nodes[rows[frame].high].reach
        row.base = frame % PASSING_ROWS * state_count
        if frame + 1 == next_kept:
            next_kept += stride
            if not keep_row(job, row, low, high):
                return NEEDS_HISTORY
        cells += nodes[high + 1].first - nodes[low].first
        if cells > job.max_cells or (scouting and high - low > WIDEST_SEARCH):
            return TOO_COSTLY
        row.best = advance(job, frame, low, high, frames)
        if row.best == NOTHING:
            return IMPOSSIBLE
        if scouting:
            loss = larger(loss + rows[frame].best - row.best - row.allowance, 0.0)
            worst_loss = larger(worst_loss, loss)
            if loss < worst_loss - FOUND_AGAIN:
                loss = worst_loss = 0.0
            row.beam += LONG_LOSS_WEIGHT * loss
        floor = larger(row.best - row.beam, LOWEST_FLOOR)
        while node_best(job, row.base, low) < floor:
            low += 1
        while node_best(job, row.base, high) < floor:
            high -= 1
        row.low, row.high = low, high
    return DONE


@kernel
def allowance(job: Alignment, frame: int) -> float:
    """The loss at this frame that says nothing against the text: what the likeliest tokens could not
    avoid, and a share of the cost of silence."""
    silence = job.rows[frame + 1].silence
    first = second = third = NOTHING
    for token in range(job.frames.columns):
        score = log_p(job, frame, token)
        if score > third and token != job.blank:
            first, second, third = larger(first, score), min(first, larger(second, score)), min(second, score)
    likeliest = silence
    for score in first, second, third:
        likeliest = combine(job.summing, likeliest, score)
    return FORGIVEN_SHARE * min(larger(first - silence, 0.0), MOST_COST_OF_SILENCE) - min(likeliest, 0.0)


@routine
def read_frames(job: Alignment) -> int:
    for frame in range(job.frames.rows):
        row = job.rows[frame + 1]
        row.normaliser = normaliser(job.frames, frame, job.shortlist)
        if math.isnan(row.normaliser):
            job.detail = frame
            return BAD_ROW
        summary = job.shortlist.summaries[0]
        row.likeliest, row.silence = summary.sole_token, log_p(job, frame, job.blank)
        for index in range(1, 1 if job.tokens_length else len(job.silent)):
            row.silence = combine(job.summing, row.silence, log_p(job, frame, job.silent[index]))
        if job.frames.rows > job.exact_frames:
            row.allowance = allowance(job, frame)
        else:  # no single path does better than the frame's likeliest token
            row.allowance = 0.0 if job.summing else row.normaliser - summary.best
    return DONE


@kernel
def search(job: Alignment, stride: int) -> int:
    """Repeats passes until one has kept every state that could matter."""
    rows, frames = job.rows, job.frames.rows
    if job.nodes[0].frames_needed > frames:
        job.detail = job.nodes[0].frames_needed
        return TOO_FEW_FRAMES
    is_long = frames > job.exact_frames
    margin = LONG_MARGIN if is_long else NEGLIGIBLE if job.summing else 0.0
    first_beam = margin + (USUAL_LOSS if is_long or job.summing else USUAL_PATH_LOSS)
    loss_weight = LONG_LOSS_WEIGHT if is_long else 1.0
    status, attempt, beam = IMPOSSIBLE, 0, 0.0
    while beam < math.inf:
        afresh = status == IMPOSSIBLE or attempt == PRUNED_PASSES
        if afresh:
            beam = first_beam * WIDENING**attempt if attempt < PRUNED_PASSES else math.inf
            for index in range(frames + 1):
                rows[index].beam = beam
        status = sweep(job, stride, is_long and afresh)
        if status == DONE:
            safe, loss = True, 0.0
            for index in range(frames, 0, -1):
                row, needed = rows[index], margin + loss_weight * loss
                safe &= row.beam >= needed
                row.beam = needed * (1 + SPARE_SHARE * (1 + attempt)) + SPARE_NATS
                loss = larger(loss + rows[index - 1].best - row.best - row.allowance, 0.0)
            if safe:
                break
        elif status != IMPOSSIBLE:
            break
        attempt += 1
    return status


@kernel
def best_state(job: Alignment, row: Record, node: int, other_than: int, best: int) -> int:
    """The better of `best` and the node's states in that row, leaving out one token."""
    if row.low <= node <= row.high:
        for state in range(job.nodes[node].first, job.nodes[node + 1].first):
            if job.states[state].token != other_than and (
                best < 0 or job.history[row.base + state] > job.history[row.base + best]
            ):
                best = state
    return best


@kernel
def rescore(job: Alignment, start: int, stop: int, node: int, deadline: int) -> bool:
    """Scores again, from the row kept at `start`, the states that can still reach `node` at `stop`."""
    for frame in range(start, stop):
        row = job.rows[frame + 1]
        low, high = max(row.low, job.rows[frame].low), min(row.high, node)
        if not keep_row(job, row, low, high):
            return False
        advance(job, frame, low, high, deadline)
        while node_best(job, row.base, low) == NOTHING:
            low += 1
        row.low, row.high = low, high
    return True


@kernel
def likeliest_silence(job: Alignment, frame: int) -> int:
    token = job.blank
    for index in range(1, 1 if job.tokens_length else len(job.silent)):
        if log_p(job, frame, job.silent[index]) > log_p(job, frame, token):
            token = job.silent[index]
    return token


@kernel
def trace_back(job: Alignment, stride: int) -> bool:
    """Writes each frame's token on the best path into its row. False if the history is too small."""
    rows, states, frames = job.rows, job.states, job.frames.rows
    node = rows[frames].high
    while node_best(job, rows[frames].base, node) < rows[frames].best:
        node -= 1
    state, kept = best_state(job, rows[frames], node, NO_TOKEN, -1), job.history_used
    for frame in range(frames - 1, -1, -1):
        if stride > 1 and (frame + 1 == frames or (frame + 1) % stride == 0):
            job.history_used = kept
            if not rescore(job, frame - frame % stride, frame, node, frame + 1 + states[state].frames_needed):
                return False
        token, source, before = states[state].token, states[state].source, rows[frame]
        if token == SILENCE:
            rows[frame + 1].token = likeliest_silence(job, frame)
            state = best_state(job, before, node, NO_TOKEN, -1)
        else:
            rows[frame + 1].token = token
            staying = state if before.low <= node <= before.high else -1
            state = best_state(job, before, source, token, staying)
            node = node if state == staying else source
    return True


@kernel
def is_greedy(job: Alignment, start: int, length: int) -> bool:
    """Writes the best of all paths into the rows. If it has these tokens, no search is needed."""
    count, previous = 0, job.blank
    for frame in range(job.frames.rows):
        token = job.rows[frame + 1].token = job.rows[frame + 1].likeliest
        if token != previous and token != job.blank:
            if count == length or token != job.tokens[start + count]:
                return False
            count += 1
        previous = token
    return count == length


@kernel
def collect_spans(job: Alignment) -> None:
    start, probability = 0, 0.0
    for frame in range(job.frames.rows):
        token = job.rows[frame + 1].token
        if token != job.blank:
            probability += math.exp(min(log_p(job, frame, token), 0.0))
            if frame + 1 < job.frames.rows and job.rows[frame + 2].token == token:
                continue
            span = job.spans[job.span_count]
            span.token, span.start, span.end = token, start, frame + 1
            span.confidence = probability / (frame + 1 - start)
            job.span_count += 1
        start, probability = frame + 1, 0.0


@routine
def align_graph(job: Alignment) -> int:
    frames = job.frames.rows
    # Where all rows might not fit, some are kept and the rest are scored again on the way back.
    fits = (frames + 1 + PASSING_ROWS) * job.nodes[job.last_node + 1].first <= len(job.history)
    stride = 2 + int(2 * math.sqrt(frames))
    if job.summing or fits:
        stride = frames + 1 if job.summing else 1
    status, job.log_probability = search(job, stride), NOTHING
    if status != DONE:
        return DONE if job.summing and status == IMPOSSIBLE else status
    if job.summing:
        row = job.rows[frames]
        for state in range(job.nodes[row.low].first, job.nodes[row.high + 1].first):
            job.log_probability = log_add(job.log_probability, job.history[row.base + state])
    elif trace_back(job, stride):
        collect_spans(job)
    else:
        return NEEDS_HISTORY
    return DONE


@routine
def align(job: Alignment) -> int:
    """Aligns each list of tokens or, if there is none, the text that `graph.tokenise` has read."""
    status, start, job.span_count = read_frames(job), 0, 0
    if status == DONE and not job.tokens_length:
        return align_graph(job)
    while status == DONE and start < job.tokens_length:
        length = job.tokens[start]
        if not job.summing and is_greedy(job, start + 1, length):
            collect_spans(job)
        else:
            chain(job, start + 1, length)
            status = align_graph(job)
        start += 1 + length
    return status
