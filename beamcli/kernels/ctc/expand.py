"""Extends every hypothesis by the tokens of one frame.

A hypothesis is a text so far with its last token. It holds the mass of its alignments that end in a blank
apart from that of the rest, since only the former can take the same token again as a new one.
"""

import numpy as np

from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.search import Beam, Search
from beamcli.core.layouts.structs import Record
from beamcli.kernels.ctc.beam import beam_threshold, clear_table, find_or_add, release_slot, take_slot
from beamcli.kernels.ctc.history import add_node
from beamcli.kernels.scorers import scorer
from beamcli.kernels.scorers.language import prefetch_word_end
from beamcli.kernels.support import heap
from beamcli.kernels.support.jit import kernel
from beamcli.kernels.support.logmath import log_add
from beamcli.kernels.support.lookup import begins_with_space


@kernel
def adopt(search: Search, hypothesis: Record, parent_node: int, token: int, slot: int) -> None:
    state = search.beam.states[slot]
    hypothesis.fusion, hypothesis.safe_fusion = state.fusion, state.safe_fusion
    hypothesis.token, hypothesis.slot = token, slot
    hypothesis.node = add_node(search.history, parent_node, token, state)


@kernel
def _is_worth_trying(search: Search, hypothesis: Record, token: int, token_score: float) -> bool:
    """A token below the threshold is tried only as far as a hotword or a constraint calls for it.

    NONE stands for a blank or a repeat.
    """
    shortfall = -token_score - search.pruning.token_threshold
    state = search.beam.states[hypothesis.slot]
    return shortfall <= 0 or scorer.rescue(search.scorer, state, token) >= shortfall


@kernel
def wants_unlikely_tokens(search: Search) -> bool:
    """Whether any hypothesis has a use for a token after the first, all of which are below the threshold."""
    beam, shortlist = search.beam, search.shortlist
    for rank in range(1, shortlist.count):
        token = shortlist.tokens[rank]
        for index in range(beam.count):
            hypothesis = beam.hypotheses[index]
            may_stay = token.item == search.blank or (
                token.item == hypothesis.token and hypothesis.nonblank > -np.inf
            )
            if _is_worth_trying(search, hypothesis, NONE if may_stay else token.item, token.key):
                return True
    return False


@kernel
def _note_score(beam: Beam, mass: float, scores: Record) -> None:
    beam.best, beam.best_safe = (
        max(beam.best, mass + scores.fusion),
        max(beam.best_safe, mass + scores.safe_fusion),
    )


@kernel
def _has_hope(beam: Beam, mass: float, scores: Record, allowance: float) -> bool:
    """Whether pruning may keep it, by either ranking. Which way this goes is too random to branch on."""
    return (mass + scores.fusion + allowance >= beam.best - beam.margin) | (
        mass + scores.safe_fusion > beam.best_safe - beam.margin
    )


@kernel
def _stay(search: Search) -> None:
    """A blank or a repeat of the last token leaves the text as it is."""
    beam, shortlist, threshold = search.beam, search.shortlist, search.pruning.token_threshold
    has_rescued = shortlist.tokens[shortlist.count - 1].key < -threshold
    for rank in range(shortlist.count):
        beam.token_scores[shortlist.tokens[rank].item + 1] = shortlist.tokens[rank].key
    for index in range(beam.count):
        hypothesis = beam.hypotheses[index]
        blank, repeat = beam.token_scores[search.blank + 1], beam.token_scores[hypothesis.token + 1]
        if has_rescued:
            least = -threshold - scorer.rescue(search.scorer, beam.states[hypothesis.slot], NONE)
            blank, repeat = blank if blank >= least else -np.inf, repeat if repeat >= least else -np.inf
        hypothesis.next_blank = hypothesis.total + blank
        hypothesis.next_nonblank = hypothesis.nonblank + repeat
        mass = max(hypothesis.next_blank, hypothesis.next_nonblank)
        if mass > -np.inf:
            find_or_add(beam, hypothesis.identity, index)
            _note_score(beam, mass, hypothesis)
        beam.hopeful[index], hypothesis.origin = index, hypothesis.node
    for rank in range(shortlist.count):
        beam.token_scores[shortlist.tokens[rank].item + 1] = -np.inf


@kernel
def _keep_hopeful(beam: Beam, count: int, token_score: float, allowance: float) -> int:
    """Shortens the list of parents. One that cannot afford this token cannot afford a less likely one."""
    kept = 0
    for place in range(count):
        index = beam.hopeful[kept] = beam.hopeful[place]
        parent = beam.hypotheses[index]
        kept += _has_hope(beam, parent.total + token_score, parent, allowance)
    return kept


@kernel
def _extend(search: Search, parent: Record, token: int, branch: int, mass: float, is_rescued: bool) -> bool:
    """Adds the mass to the hypothesis that has the longer text, making one if need be. Returns if it did."""
    beam, slot = search.beam, take_slot(search.beam)
    state = beam.states[slot]
    scorer.copy_state(search.scorer, state, beam.states[parent.slot])
    scorer.advance(search.scorer, state, token, branch)
    if state.fusion == -np.inf or (is_rescued and state.left) or not _has_hope(beam, mass, state, 0.0):
        release_slot(beam, slot)
        return False
    _note_score(beam, mass, state)
    identity = scorer.identity(state, token)
    index = find_or_add(beam, identity, beam.count)
    hypothesis = beam.hypotheses[index]
    if index == beam.count:
        beam.count += 1
        hypothesis.identity, hypothesis.next_blank, hypothesis.next_nonblank = identity, -np.inf, mass
        adopt(search, hypothesis, parent.origin, token, slot)
        return True
    # The larger share decides which tokens stand for the text.
    if mass > max(hypothesis.next_blank, hypothesis.next_nonblank):
        release_slot(beam, hypothesis.slot)
        adopt(search, hypothesis, parent.origin, token, slot)
    else:
        release_slot(beam, slot)
    hypothesis.next_nonblank = log_add(hypothesis.next_nonblank, mass)
    return False


@kernel
def expand(search: Search) -> None:
    beam, pruning, shortlist = search.beam, search.pruning, search.shortlist
    parents, ranked = beam.count, 0
    clear_table(beam, parents * (1 + shortlist.count * search.scorer.branch_limit))
    beam.best, beam.best_safe, beam.margin = -np.inf, -np.inf, beam_threshold(search)
    _stay(search)
    # Once the beam could be filled, anything worse than all of those need not be scored.
    is_crowded = pruning.recombine > 0 and parents * shortlist.count > 2 * pruning.width
    for rank in range(shortlist.count):
        token, token_score = shortlist.tokens[rank].item, shortlist.tokens[rank].key
        if token == search.blank:
            continue
        shortfall = max(0.0, -token_score - pruning.token_threshold)
        allowance = np.inf if len(search.scorer.grammar.look_ahead) else min(shortfall, pruning.lift)
        parents = _keep_hopeful(beam, parents, token_score, allowance)
        if not parents:
            break
        if begins_with_space(search.scorer.language.spelling, token):
            # All these words are about to be looked up, and their waits for memory can overlap.
            for place in range(1, parents):
                slot = beam.hypotheses[beam.hopeful[place]].slot
                prefetch_word_end(search.scorer.language, beam.states[slot])
        for place in range(parents):
            parent = beam.hypotheses[beam.hopeful[place]]
            # The same token again is a new one only after a blank.
            mass = token_score + (parent.blank if token == parent.token else parent.total)
            if mass == -np.inf or not _is_worth_trying(search, parent, token, token_score):
                continue
            state = beam.states[parent.slot]
            if shortfall > 0 and not scorer.may_keep_to_constraints(search.scorer, state, token):
                continue
            for branch in range(scorer.branches(search.scorer, state, token)):
                if _extend(search, parent, token, branch, mass, shortfall > 0) and is_crowded:
                    score = mass + beam.hypotheses[beam.count - 1].fusion
                    ranked = heap.offer(beam.ranking, ranked, pruning.width, score, 0)
                if ranked == pruning.width:
                    beam.margin = min(beam_threshold(search), beam.best - beam.ranking[0].key)
    for index in range(beam.count):
        hypothesis = beam.hypotheses[index]
        hypothesis.blank, hypothesis.nonblank = hypothesis.next_blank, hypothesis.next_nonblank
        hypothesis.total = log_add(hypothesis.blank, hypothesis.nonblank)


@kernel
def expand_in_place(search: Search, token: int) -> None:
    """The usual frame of a sharp model: every hypothesis has this one way to go on."""
    beam = search.beam
    if beam.count > 1 and begins_with_space(search.scorer.language.spelling, token):
        for index in range(beam.count):
            prefetch_word_end(search.scorer.language, beam.states[beam.hypotheses[index].slot])
    for index in range(beam.count):
        hypothesis = beam.hypotheses[index]
        state = beam.states[hypothesis.slot]
        scorer.advance(search.scorer, state, token, 0)
        adopt(search, hypothesis, hypothesis.node, token, hypothesis.slot)
        hypothesis.identity = scorer.identity(state, token)
        hypothesis.blank, hypothesis.nonblank = -np.inf, hypothesis.total


@kernel
def end_in_blank(search: Search) -> None:
    """After a certain blank, the last token no longer matters."""
    beam = search.beam
    for index in range(beam.count):
        hypothesis = beam.hypotheses[index]
        hypothesis.blank, hypothesis.nonblank, hypothesis.token = hypothesis.total, -np.inf, NONE
        hypothesis.identity = scorer.identity(beam.states[hypothesis.slot], NONE)
