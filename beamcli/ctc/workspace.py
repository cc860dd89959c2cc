"""The buffers of one running search, which grow when the kernel asks."""

from collections.abc import Sequence

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts.frames import HEAP_ENTRY, Frames, Shortlist
from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.search import FEED, HELD_TOKENS, OUTCOME, PATH, Output, Pruning, Search
from beamcli.core.layouts.status import (
    BAD_ROW,
    DONE,
    GROW_BEAM,
    GROW_FOUND,
    GROW_HISTORY,
    GROW_STEPS,
    GROW_TEXT,
)
from beamcli.core.layouts.structs import Struct, address_of
from beamcli.ctc.frames import new_shortlist
from beamcli.ctc.hypotheses import SearchOutput
from beamcli.ctc.plans import Plan
from beamcli.runtime.loader import run
from beamcli.scorers.assembly import TextScorer
from beamcli.scorers.phrase_automaton import carry_over

MAX_CANDIDATES = 8_000_000
# Rival paths may turn out to have a text that is listed already.
_SPARE_PATHS = 32


class Workspace:
    def __init__(self, scorers: TextScorer, plan: Plan) -> None:
        self._callback = scorers.new_callback()
        self._columns = columns = len(scorers.vocabulary.pieces)
        self._has_lattice = plan.nbest > 1 or plan.margins
        paths = 2 * plan.nbest + _SPARE_PATHS
        self.search = Search(
            blank=scorers.vocabulary.blank,
            frames=Frames(columns=columns),
            held=Shortlist(tokens=np.empty(HELD_TOKENS, HEAP_ENTRY)),
            output=Output(
                nbest=plan.nbest,
                mark_mismatches=scorers.settings.on_mismatch == "unk",
                paths=np.empty(paths, PATH),
                queue=np.empty(2 * paths, HEAP_ENTRY),
                turns=np.empty(paths, np.int32),
            ),
            finish=True,
        )
        self._set_scorers(scorers, plan)
        self._set_plan(plan)
        self.search.beam.token_scores = np.full(columns + 1, -np.inf)
        for status, size in (GROW_BEAM, max(256, plan.nbest)), (GROW_HISTORY, 4096):
            self._grow(status, size)

    def use(self, scorers: TextScorer, plan: Plan) -> None:
        """Between utterances, takes other hotwords or context, and other limits for the same kind of list."""
        if scorers is not self._scorers or plan.heuristic_weight != self._plan.heuristic_weight:
            self._set_scorers(scorers, plan)
        if plan != self._plan:
            self._set_plan(plan)

    def switch(self, scorers: TextScorer, plan: Plan) -> None:
        """The same within an utterance. What has been earned stays, and phrases under way in both go on."""
        beam = self.search.beam
        hypotheses = beam.hypotheses[: beam.count if self.search.phase == FEED else 0]
        states = beam.states[hypotheses["slot"]]
        for part in "hotwords", "context":
            old, new = getattr(self._scorers.scorer, part), getattr(scorers.scorer, part)
            if old is not new:
                credit = carry_over(states, part, old, new)
                states["fusion"] += credit
                hypotheses["fusion"] += credit
        beam.states[hypotheses["slot"]] = states
        self.use(scorers, plan)

    @property
    def is_bloated(self) -> bool:
        """Whether one unusual input has grown it too large to keep."""
        return len(self.search.beam.hypotheses) + len(self.search.history.nodes) > 1 << 18

    def decode(self, matrices: Sequence[np.ndarray]) -> list[tuple[int, int]]:
        """Runs the search over prepared matrices. Gives the end of each one's hypotheses, and its bad row."""
        search, count = self.search, len(matrices)
        if count > len(search.outcomes):
            search.outcomes, search.matrices = np.empty(count, OUTCOME), np.empty(3 * count, np.int64)
        table: list[int] = []
        for matrix in matrices:
            rows, columns = matrix.shape
            if columns != self._columns:
                raise InputError(
                    f"the matrix has {columns:,} columns, and those decoded with it {self._columns:,}"
                )
            table += address_of(matrix), matrix.itemsize, rows
        search.matrices[: len(table)] = table
        search.matrix_count = count
        self.call("ctc.search.decode")
        if self._callback and search.finish:
            self._callback.forget()
        return search.outcomes[:count].tolist()

    def start_stream(self) -> None:
        search = self.search
        search.outcomes, search.matrices, search.matrix_count = np.empty(1, OUTCOME), np.empty(3, np.int64), 1
        search.finish, search.settles = False, True
        self._table = search.matrices.data

    def feed(self, chunk: np.ndarray) -> bool:
        """Takes a stream's chunk and writes what has settled, unless the chunk has a bad row."""
        table, (rows, columns) = self._table, chunk.shape
        if columns != self._columns:
            raise InputError(f"the chunk has {columns:,} columns, and the stream {self._columns:,}")
        table[0], table[1], table[2] = address_of(chunk), chunk.itemsize, rows
        return self.call("ctc.search.decode") == DONE

    def end_stream(self) -> int:
        """Writes the list, and gives its length."""
        self.search.finish, self.search.settles = True, False
        return self.decode([np.empty((0, self._columns), np.float32)])[0][0]

    def call(self, entry: str) -> int:
        while (status := run(entry, self.search)) > BAD_ROW:
            self._grow(status, self.search.needs)
        if self._callback:
            self._callback.raise_any_error()
        return status

    def output(self) -> SearchOutput:
        output = self.search.output
        found, steps = output.found[: output.count], output.steps[: output.step_count]
        return SearchOutput.of(output.text[: output.text_size].tobytes(), found, steps)

    def _set_scorers(self, scorers: TextScorer, plan: Plan) -> None:
        scorer = scorers.bound_to(self._callback)
        if scorers.alpha == 0 and not self._has_lattice:
            # The model then cannot change the ranking, so the search is the very one without it.
            scorer = scorer.replace(history_matters=False)
        if plan.heuristic_weight:
            look_ahead = -plan.heuristic_weight * scorers.bytes_to_end
            scorer = scorer.replace(grammar=scorer.grammar.replace(look_ahead=look_ahead))
        self._scorers, self.search.scorer = scorers, scorer

    def _set_plan(self, plan: Plan) -> None:
        self._plan = plan
        self.search.pruning = Pruning(
            width=plan.width,
            token_threshold=plan.token_threshold,
            beam_threshold=plan.beam_threshold,
            detour_reach=max(plan.detour_reach, plan.reach) if plan.detour_reach else 0,
            detour_threshold=max(plan.detour_threshold, plan.beam_threshold),
            lift=plan.lift,
            recombine=plan.recombine,
            keep_lattice=self._has_lattice,
            holds_boundaries=plan.recombine > 0 and not plan.detour_reach,
            trims_diffuse_frames=plan.recombine > 0 and not self._scorers.is_forced,
        )
        # A forced constraint may forbid every token of a frame but the blank.
        kept_column = self.search.blank if self._scorers.is_forced else NONE
        self.search.shortlist = new_shortlist(self._columns, plan.reach, plan.max_tokens, kept_column)

    def _grow(self, status: int, needed: int) -> None:
        beam, history, output = self.search.beam, self.search.history, self.search.output
        size = 1 << (needed - 1).bit_length()
        if status == GROW_BEAM:
            if needed > MAX_CANDIDATES:
                raise InputError(
                    f"one frame has {needed:,} candidates, and the limit is {MAX_CANDIDATES:,}; "
                    "lower --beam-width, or let the search prune"
                )
            _enlarge(beam, size, "hypotheses", "states", "free_slots", used=beam.slots_used)
            _enlarge(beam, size, "ranking", "hopeful", "standings", used=0)
            beam.buckets = np.zeros(2 * size, beam.buckets.dtype)
        elif status == GROW_HISTORY:
            _enlarge(history, size, "nodes", "scratch", used=history.count)
            _enlarge(history, size * self._has_lattice, "rivals", used=history.rival_count)
            _enlarge(history, size * self._plan.margins, "slack", "margins", used=0)
        else:
            _enlarge(
                output, max(size, 1024), {GROW_TEXT: "text", GROW_STEPS: "steps", GROW_FOUND: "found"}[status]
            )


def _enlarge(struct: Struct, size: int, *names: str, used: int | None = None) -> None:
    """Room for the worst case costs no memory until it is touched, so only what is in use is copied."""
    for name in names:
        old = getattr(struct, name)[:used]
        new = np.empty(size, old.dtype)
        new[: len(old)].view(np.uint8)[:] = old.view(np.uint8)
        setattr(struct, name, new)
