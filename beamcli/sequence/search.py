"""Beam search over a step model.

    score = acoustic + alpha * lm + beta * word_count + bias

`acoustic` is the model's log-probability. Live hypotheses all have one length and compete by score. Finished
ones are ranked by score / length_scale(tokens, the end token included), and ties go to the lower token ids.
Greedy search is width 1, and exhaustive search has no width.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from beamcli.core.characters import normalise
from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Hypothesis, Result
from beamcli.core.settings import MAX_BEAM_WIDTH
from beamcli.scorers.rewriting import from_state
from beamcli.sequence.repeats import MATCH, withhold_repeats
from beamcli.sequence.selection import tokens_above, top_tokens
from beamcli.sequence.step_model import LogProbs, StepModel

if TYPE_CHECKING:
    from beamcli.sequence.fusion import Fusion

UNLIMITED = 1 << 60
MAX_EXHAUSTIVE_CANDIDATES = 5_000_000
_LONGEST_UNSEEN_RUN = 4
_CANDIDATES_AT_ONCE = 1 << 19


class Plan(NamedTuple):
    width: int
    nbest: int
    length_scale: Callable[[int], float] | None  # positive and monotonic
    merge_key: Callable[[str], str]
    fusion: "Fusion | None" = None
    pays_once: bool = False  # for each phrase
    unseen: np.ndarray | None = None  # tokens that may not follow one another for long
    threshold: float = np.inf  # how far a live score may fall short of the N-best list
    stop_early: bool = True
    ends_only_if_likeliest: bool = False  # else a short text may win merely by having less to pay for


class Candidates(NamedTuple):
    """Live hypotheses, each followed by one more token."""

    parents: np.ndarray
    tokens: np.ndarray
    acoustic: np.ndarray
    scores: np.ndarray
    ended: np.ndarray
    states: Any = None  # the fusion's
    matches: Any = None  # the phrases that the token completed

    def take(self, chosen: np.ndarray) -> "Candidates":
        """Those that a mask or a list of indices picks."""
        at = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Candidates._make(None if field is None else field.take(at) for field in self)


def search(model: StepModel, inputs: Sequence[Any], limits: Sequence[int], plan: Plan) -> list[Result]:
    """Steps all the inputs' hypotheses together. `limits` are the most tokens that each may have."""
    beams = [Beam(model, plan, limit) for limit in limits]
    running = beams
    state, log_probs = model.start(inputs)
    while True:
        # So many that `width` are left when the end tokens are set aside.
        tokens, values = top_tokens(log_probs, plan.width + len(model.end_tokens))
        if np.isnan(values).any():
            raise InputError("the model gave NaN for a probability; its weights may be damaged")
        parents, first = [], 0
        for beam in running:
            rows = slice(first, first + len(beam.prefixes))
            parents.append(first + beam.step(tokens[rows], values[rows], log_probs[rows]))
            first = rows.stop
        running = [beam for beam in running if len(beam.prefixes)]
        if not running:
            return [beam.result() for beam in beams]
        newest = np.concatenate([beam.prefixes[:, -1] for beam in running])
        state, log_probs = model.step(state, np.concatenate(parents), newest)


class Beam:
    """One input's live hypotheses, best first, and its finished ones."""

    def __init__(self, model: StepModel, plan: Plan, limit: int):
        self._model, self._plan, self._fusion, self._limit = model, plan, plan.fusion, limit
        self.prefixes = np.zeros((1, 0), np.int64)
        self._acoustic = np.zeros(1)
        self._states: Any = plan.fusion.start(1) if plan.fusion else None
        self._matches = np.zeros((1, 0), MATCH)
        self._finished: dict[str, Hypothesis] = {}
        self._bar = -np.inf  # what a hypothesis must reach to enter the N-best list

    def step(self, tokens: np.ndarray, values: np.ndarray, log_probs: LogProbs) -> np.ndarray:
        """Takes each row's likeliest tokens, and returns the parents of the hypotheses that go on."""
        width = self._plan.width
        length = self.prefixes.shape[1] + 1
        found = self._expand(tokens, values, log_probs)
        if self._plan.ends_only_if_likeliest:
            likeliest = tokens[np.arange(len(tokens)), values.argmax(axis=1)]
            found = found.take(~found.ended | (found.tokens == likeliest[found.parents]))

        leaders = self._best(found)
        self._finish(leaders if self._is_last_step else leaders.take(leaders.ended), length)

        # Others take the places of those that ended, except in greedy search, which follows one path.
        pool = leaders if width == 1 else found
        live = self._best(pool.take(~pool.ended & (not self._is_last_step)))
        live = live.take(live.scores >= self._bar * self._scale(length) - self._plan.threshold)
        if self._plan.stop_early:
            live = live.take(self._worth_keeping(live, length))
        if width == UNLIMITED:
            _check_exhaustive_size(len(live.tokens), log_probs.shape[1], length)

        self.prefixes = np.column_stack([self.prefixes[live.parents], live.tokens])
        if self._plan.pays_once:
            self._matches = np.column_stack([self._matches[live.parents], live.matches])
        self._acoustic, self._states = live.acoustic, live.states
        return live.parents

    def result(self) -> Result:
        return Result.of(tuple(self._finished.values()))

    def _expand(self, tokens: np.ndarray, values: np.ndarray, log_probs: LogProbs) -> Candidates:
        """Best first, every candidate that could be among the best `width`, with or without the end token."""
        parents = np.repeat(np.arange(len(tokens)), tokens.shape[1])
        found = _ranked(self._score(parents, tokens.ravel(), values.ravel(), -np.inf))
        columns = log_probs.shape[1]
        if self._fusion is None or tokens.shape[1] == columns:
            return found

        # A hotword or a grammar can lift any token, so each that might be lifted far enough is scored.
        reach = self._acoustic + self._fusion.next_ceiling(self._states, self._is_last_step)
        likeliest, at_once = parents * columns + tokens.ravel(), max(1, _CANDIDATES_AT_ONCE // columns)
        for first in range(0, len(tokens), at_once):
            rows, floor = slice(first, first + at_once), self._cut(found)
            parents, more, more_values = tokens_above(log_probs[rows], floor - reach[rows])
            new = ~np.isin((first + parents) * columns + more, likeliest)
            if new.any():
                scored = self._score(first + parents[new], more[new], more_values[new], floor)
                scored = scored.take(scored.scores >= self._cut(scored))
                found = _ranked(Candidates._make(map(np.concatenate, zip(found, scored, strict=True))))
        return found

    def _score(self, parents: np.ndarray, tokens: np.ndarray, values: np.ndarray, floor: float) -> Candidates:
        """Those of them that reach the floor."""
        acoustic = self._acoustic[parents] + values
        ended = (tokens[:, None] == np.array(self._model.end_tokens)).any(axis=1)
        if self._fusion is None:
            return Candidates(parents, tokens, acoustic, acoustic, ended)
        states, matches = self._fused(self._fusion, parents, tokens, ended)
        scores = acoustic + states["fusion"]
        if (unseen := self._plan.unseen) is not None:
            # Words cost something and marks do not, so a model could otherwise hide in ". . . ." for ever.
            is_stalled = unseen[self.prefixes[:, -_LONGEST_UNSEEN_RUN:]].sum(axis=1) == _LONGEST_UNSEEN_RUN
            scores[is_stalled[parents] & unseen[tokens] & ~ended] = -np.inf
        found = Candidates(parents, tokens, acoustic, scores, ended, states, matches)
        return found.take((scores >= floor) & (scores > -np.inf))

    def _fused(
        self, fusion: "Fusion", parents: np.ndarray, tokens: np.ndarray, ended: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scorers' state after each token, and the phrases that it completed."""
        states = fusion.extend(self._states.take(parents), tokens, ended)
        matches = np.zeros(len(tokens), MATCH)
        if self._plan.pays_once:
            withhold_repeats(fusion.scorer, states, matches, self._matches, parents)
        if self._is_last_step:
            states[~ended] = fusion.finish(states[~ended])
            if self._plan.pays_once:
                withhold_repeats(fusion.scorer, states, matches, self._matches, parents)
        return states, matches

    @property
    def _is_last_step(self) -> bool:
        return self.prefixes.shape[1] + 1 == self._limit

    def _cut(self, found: Candidates) -> float:
        """The score below which no candidate can take a place from these."""
        spare = found.ended if self._plan.unseen is None else found.ended | self._plan.unseen[found.tokens]
        scores, width = found.scores[~spare], self._plan.width
        return np.partition(scores, -width)[-width] if len(scores) >= width else -np.inf

    def _best(self, ranked: Candidates) -> Candidates:
        width = self._plan.width
        chosen = np.arange(len(ranked.tokens)) < width
        if self._fusion is not None and width > 1:
            for scores in self._other_rankings(ranked, self._fusion):
                leading = np.argsort(-scores, kind="stable")[:width]
                chosen[leading[scores[leading] > -np.inf]] = True
        return ranked.take(chosen)

    def _other_rankings(self, found: Candidates, fusion: "Fusion") -> Iterator[np.ndarray]:
        """The leaders by these are kept too, since those by score may owe their lead to a false promise."""
        # Credit for half a hotword may be taken back, and half a grammar's sentence may lead nowhere.
        yield found.acoustic + found.states["safe_fusion"]
        # A cost or a bonus falls due at one token, which rival hypotheses reach at different steps.
        if not fusion.is_forced:
            yield found.acoustic
        if self._plan.unseen is not None:
            yield np.where(self._plan.unseen[found.tokens], -np.inf, found.scores)

    def _finish(self, closing: Candidates, length: int) -> None:
        """Adds them to the N-best list, where the best of those with one text stands for them all."""
        scale = self._scale(length)
        for index, score in enumerate(closing.scores.tolist()):
            if score / scale < self._bar:
                break
            tokens = (*self.prefixes[closing.parents[index]].tolist(), int(closing.tokens[index]))
            text = self._model.text(tokens)
            hypothesis = Hypothesis(
                text,
                tokens,
                score,
                float(closing.acoustic[index]),
                word_count=len(normalise(text).split()),
                normalised_score=score / scale if self._plan.length_scale else None,
                truncated=None if closing.ended[index] else True,
            )
            if self._fusion is not None:
                hypothesis = from_state(hypothesis, closing.states[index], self._fusion)
            key = self._plan.merge_key(hypothesis.text)
            self._finished[key] = min(hypothesis, self._finished.get(key, hypothesis), key=_order)
            if len(self._finished) >= 2 * self._plan.nbest:
                self._trim()
        if len(closing.scores):
            self._trim()

    def _trim(self) -> None:
        best = sorted(self._finished.items(), key=lambda entry: _order(entry[1]))[: self._plan.nbest]
        self._finished = dict(best)
        if len(best) == self._plan.nbest:
            self._bar = -_order(best[-1][1])[0]

    def _worth_keeping(self, live: Candidates, length: int) -> np.ndarray:
        """Which could still enter the N-best list, were every token to come certain and paid in full."""
        best = live.acoustic
        if self._fusion is not None:
            best = best + self._fusion.ceiling(live.states, self._limit - length)
        hopeful = np.maximum(best / self._scale(length + 1), best / self._scale(self._limit)) >= self._bar
        # With look-ahead a hopeless hypothesis can outrank a hopeful one, so dropping it alone would
        # hand its place to another and could change the result.
        if self._fusion is not None and self._plan.width != UNLIMITED:
            hopeful[:] = hopeful.any()
        return hopeful

    def _scale(self, length: int) -> float:
        return self._plan.length_scale(length) if self._plan.length_scale else 1.0


def _ranked(found: Candidates) -> Candidates:
    order = np.lexsort((found.tokens, found.parents, -found.scores))
    return found.take(order[found.scores[order] > -np.inf])


def _order(hypothesis: Hypothesis) -> tuple[float, tuple[int, ...]]:
    return -hypothesis.ranking_score, hypothesis.tokens


def _check_exhaustive_size(prefixes: int, columns: int, length: int) -> None:
    if prefixes > MAX_BEAM_WIDTH or prefixes * columns > MAX_EXHAUSTIVE_CANDIDATES:
        raise UsageError(
            f"exhaustive search has {prefixes:,} prefixes of length {length} to extend by {columns:,} "
            f"tokens, and takes at most {MAX_BEAM_WIDTH:,} prefixes and {MAX_EXHAUSTIVE_CANDIDATES:,} "
            "extensions; use --decoder beam, or a lower --max-length"
        )
