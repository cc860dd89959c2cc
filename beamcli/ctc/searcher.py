"""Decodes prepared matrices with one vocabulary and one set of settings."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts.pieces import NONE
from beamcli.core.results import Hypothesis, Result
from beamcli.ctc.frames import bad_row_error
from beamcli.ctc.hypotheses import SearchOutput, ranked_by_length
from beamcli.ctc.plans import (
    Plan,
    check_exhaustive_size,
    depth_searched,
    plan_for,
    plans_for_a_forced_match,
    plans_for_more_hypotheses,
    with_pruning,
)
from beamcli.ctc.workspace import Workspace
from beamcli.scorers.assembly import TextScorer

# Up to here a forced word list is searched again as a grammar is. Past it a stream could never settle.
SHORT_INPUT_FRAMES = 100

Outcome = Result | InputError
Entries = tuple[SearchOutput, int, int]  # one matrix's start and end in an output
LazyList = Callable[[], Sequence[Hypothesis]]


def _count(entries: Entries) -> int:
    return entries[2] - entries[1]


def best_text(entries: Entries) -> str:
    return entries[0].texts[entries[1]]


def _merit(entries: Entries) -> tuple[float, int]:
    """The best score, then the length of the list. Scores that differ only by rounding are equal."""
    output, start, end = entries
    return round(output.found(start, end)["score"].max(initial=-np.inf), 4), end - start


class Searcher:
    def __init__(self, scorers: TextScorer) -> None:
        self.scorers, self.plan = scorers, plan_for(scorers.given, scorers.widening)
        settings = self.settings = with_pruning(scorers.settings, self.plan)
        self._idle: list[Workspace] = []
        self._has_grammar = settings.grammar is not None or settings.regex is not None
        self._prunes = settings.decoder == "prefix" and not settings.no_prune
        self.may_search_again = self._prunes and (settings.nbest > 1 or scorers.is_forced)
        self._rewrites = bool(settings.on_mismatch == "unk" or settings.length_penalty)
        self._reads_frames = settings.timestamps or settings.show_path

    def biased(self, hotwords: Any = None, context: Any = None) -> "Searcher":
        """A cheap copy with other hotwords or another context, which shares the workspaces."""
        if (hotwords is None and context is None) or self.settings.searches_paths:
            return self
        scorers, other = self.scorers.biased(hotwords, context), object.__new__(Searcher)
        vars(other).update(vars(self), scorers=scorers, plan=plan_for(scorers.given, scorers.widening))
        return other

    def decode(self, matrices: Sequence[np.ndarray]) -> list[Outcome]:
        if self.settings.split_pause is None:
            return self.decode_whole(matrices, [0] * len(matrices))
        from beamcli.ctc.segments import decode_segments

        return [decode_segments(self, matrix) for matrix in matrices]

    def decode_whole(self, matrices: Sequence[np.ndarray], first_frames: Sequence[int]) -> list[Outcome]:
        """Each matrix as one text, whose times count from its first frame's place in a recording."""
        if self.settings.decoder in ("beam", "exhaustive"):
            return list(map(self._decode_alone, matrices, first_frames))
        output, outcomes = self._run(matrices, self.plan)
        results: list[Outcome] = []
        start = 0
        for matrix, first_frame, (end, bad_row) in zip(matrices, first_frames, outcomes, strict=True):
            if bad_row != NONE:
                results.append(bad_row_error(matrix, bad_row))
            elif self.may_search_again:
                results.append(self.result(matrix, first_frame, *self.widened(matrix, output, start, end)))
            else:
                results.append(self.result(matrix, first_frame, output, start, end))
            start = end
        return results

    def result(
        self, matrix: np.ndarray, first_frame: int, output: SearchOutput, start: int, end: int
    ) -> Result:
        if start == end:
            return Result.of(())
        listed: LazyList = partial(output.hypotheses, start, end, self.scorers)
        if self._reads_frames:
            hypotheses = listed()
            if self.settings.show_path and self.settings.decoder == "greedy":
                hypotheses = [hypotheses[0]._replace(path=tuple(matrix.argmax(axis=1).tolist()))]
            steps = output.steps(start, end) if self.plan.margins else ()
            listed = self._timed(hypotheses, matrix, first_frame, steps)
        nbest, phrases = partial(self._finished, listed), self.scorers.phrases
        # Where the text is the kernel's own, the list can wait until someone reads it.
        if not (self._rewrites or (phrases is not None and phrases.longest_respelling)):
            return Result(output.texts[start], nbest)
        return Result.of(nbest()) if self.settings.split_pause is None else Result(nbest()[0].text, nbest)

    def may_doubt_match(self, frames: int) -> bool:
        """Whether a forced match far below the best path sends the search round again."""
        return self.scorers.is_forced and (self._has_grammar or frames <= SHORT_INPUT_FRAMES)

    def widened(self, matrix: np.ndarray, output: SearchOutput, start: int, end: int) -> Entries:
        """Searches again, ever more widely, until the list is full and a forced match is beyond doubt."""
        plan, kept = self.plan, (output, start, end)
        if self.scorers.is_forced:
            fan_out = matrix.shape[1] * self.scorers.scorer.branch_limit
            for wider in plans_for_a_forced_match(plan, len(matrix), fan_out, self._has_grammar):
                if self._is_beyond_doubt(matrix, plan, *kept):
                    break
                plan = wider
                kept = max(kept, self._search_again(matrix, plan), key=_merit)
            if self._has_grammar:
                return kept
        for wider in plans_for_more_hypotheses(plan):
            if not 0 < _count(kept) < self.settings.nbest:
                break
            longer = self._search_again(matrix, wider)
            # Segments are to be those of a stream, which has handed over their best text by now.
            if self.settings.split_pause is None or best_text(longer) == best_text(kept):
                kept = max(kept, longer, key=_count)
        return kept

    def _is_beyond_doubt(
        self, matrix: np.ndarray, plan: Plan, output: SearchOutput, start: int, end: int
    ) -> bool:
        # A grammar's other sentences may lie so far down that only the searches for a match reach them.
        if end - start < (self.settings.nbest if self._has_grammar else 1):
            return False
        best = output.found(start, end)[0]
        loss = -max(best["blank"], best["nonblank"])
        return not self.may_doubt_match(len(matrix)) or loss <= depth_searched(plan, matrix)

    def _search_again(self, matrix: np.ndarray, plan: Plan) -> Entries:
        output, [(count, _)] = self._run([matrix], plan)
        return output, 0, count

    def take_workspace(self, plan: Plan) -> Workspace:
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace(self.scorers, plan)
        workspace.use(self.scorers, plan)
        return workspace

    def give_back(self, workspace: Workspace) -> None:
        if not workspace.is_bloated:
            self._idle.append(workspace)

    def _run(self, matrices: Sequence[np.ndarray], plan: Plan) -> tuple[SearchOutput, list[tuple[int, int]]]:
        workspace = self.take_workspace(plan)
        outcomes = workspace.decode(matrices)
        output = workspace.output()
        self.give_back(workspace)
        return output, outcomes

    def _decode_alone(self, matrix: np.ndarray, first_frame: int) -> Outcome:
        from beamcli.ctc.paths import path_hypotheses

        try:
            if self.settings.decoder == "beam":
                hypotheses = path_hypotheses(matrix, self.scorers.vocabulary, self.settings)
                return Result.of(self._finished(self._timed(hypotheses, matrix, first_frame)))
            check_exhaustive_size(matrix, self.scorers.vocabulary.blank)
            output, [(end, bad_row)] = self._run([matrix], self.plan)
        except InputError as error:
            return error
        if bad_row != NONE:
            return bad_row_error(matrix, bad_row)
        return self.result(matrix, first_frame, output, 0, end)

    def _timed(
        self,
        hypotheses: Sequence[Hypothesis],
        matrix: np.ndarray,
        first_frame: int,
        steps: Sequence[np.ndarray] = (),
    ) -> LazyList:
        if not self.settings.timestamps:
            return lambda: hypotheses
        from beamcli.ctc.align.timing import with_words

        return with_words(hypotheses, matrix, self.scorers, steps, first_frame)

    def _finished(self, listed: LazyList) -> tuple[Hypothesis, ...]:
        hypotheses = listed()
        if self.scorers.phrases is not None or self.settings.on_mismatch == "unk":
            from beamcli.scorers.rewriting import rewritten_list

            hypotheses = rewritten_list(hypotheses, self.scorers.phrases)
        if self.settings.length_penalty:
            hypotheses = ranked_by_length(hypotheses, self.settings.length_penalty)
        return tuple(hypotheses[: self.settings.nbest])
