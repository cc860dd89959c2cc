"""The search through one utterance of a stream, whose frames are still arriving."""

import numpy as np

from beamcli.core.characters import find_words
from beamcli.core.errors import UsageError
from beamcli.core.results import Partial, Result
from beamcli.ctc.frames import likeliest_tokens
from beamcli.ctc.searcher import Searcher, best_text
from beamcli.ctc.settled_history import SettledHistory
from beamcli.ctc.settling import Settler

# How often settled tokens leave the kernel
HISTORY_FRAMES = 1 << 14


class LiveSearch:
    def __init__(self, searcher: Searcher, first_frame: int = 0) -> None:
        self._searcher, settings = searcher, searcher.settings
        self._workspace = searcher.take_workspace(searcher.plan)
        self._workspace.start_stream()
        self._settler = Settler(searcher.scorers, first_frame)
        self._first_frame = self._next_frame = first_frame
        self._decodes_at_end = settings.decoder in ("beam", "exhaustive")
        self._is_forced = searcher.scorers.is_forced
        reads_frames = self._decodes_at_end or settings.timestamps or settings.show_path
        self._chunks: list[np.ndarray] | None = [] if reads_frames or searcher.may_search_again else None
        self._holds_back = bool(settings.length_penalty)  # whether the end may overturn the whole beam
        self._history: SettledHistory | None = None
        self._has_switched = False
        self._is_usable = True  # not once an error has stopped it part of the way through a step

    def switch(self, searcher: Searcher) -> None:
        """Goes on with other hotwords or another context."""
        if searcher is self._searcher:
            return
        self._check_usable()
        self._workspace.switch(searcher.scorers, searcher.plan)
        self._settler.use(searcher.scorers)
        self._searcher, self._has_switched = searcher, True

    def feed(self, matrix: np.ndarray) -> Partial:
        self._check_usable()
        searcher, self._is_usable = self._searcher, False
        is_searched = searcher.settings.decoder != "exhaustive"
        is_taken = is_searched and self._workspace.feed(matrix)
        self._is_usable = True
        if not is_taken:
            likeliest_tokens(matrix, self._next_frame)  # names any bad row
        self._next_frame += len(matrix)
        if self._chunks is not None:
            self._chunks.append(matrix := matrix.copy())
        if not is_searched:
            return Partial("", "")
        holds_back = self._holds_back
        if self._is_forced:
            # A blank of probability zero can end every hypothesis, and a match then needs a wider search.
            self._holds_back |= bool(np.isneginf(matrix[:, searcher.scorers.vocabulary.blank]).any())
            holds_back = self._holds_back or searcher.may_doubt_match(self._next_frame - self._first_frame)
        partial = self._settler.add(matrix, self._workspace.search.output, holds_back)
        if (
            self._next_frame % HISTORY_FRAMES < len(matrix)
            and not self._workspace.search.pruning.keep_lattice
        ):
            self._history = self._history or SettledHistory(self._workspace)
            self._history.take()
        return partial

    def finish(self) -> tuple[Result, Partial]:
        """The result, and the part of it that had not settled."""
        self._check_usable()
        self._is_usable = False
        result, spelled = self._result()
        settler, given = self._settler, "".join(self._settler.written)
        words = result.nbest[0].words or () if self._searcher.settings.timestamps and result.nbest else ()
        if result.text.startswith(given) and not (given and self._has_switched):
            return result, Partial(result.text[len(given) :], "", words[len(settler.words) :])
        # Other hotwords wrote the settled text, or the search for a match has overturned it.
        count = len(find_words("".join(settler.spelled)))
        ends = [0] + [word.end() for word in find_words(spelled)[:count]]
        later = tuple(word for word in words if word.start >= settler.words[-1].end)
        rest = Partial(settler.edited(spelled[ends[-1] :]), "", later)
        if self._has_switched and result.nbest:
            best, *others = result.nbest
            best = best._replace(text=given + rest.settled, words=best.words and (*settler.words, *later))
            result = Result.of((best, *(other for other in others if other.text != best.text)))
        return result, rest

    def _check_usable(self) -> None:
        if not self._is_usable:
            raise UsageError(
                "this stream failed within an earlier chunk; start another with Decoder.stream()"
            )

    def _result(self) -> tuple[Result, str]:
        """With the best text as its tokens spell it."""
        searcher, workspace = self._searcher, self._workspace
        no_frames = np.empty((0, len(searcher.scorers.vocabulary.pieces)), np.float32)
        matrix = np.concatenate(self._chunks) if self._chunks else no_frames
        count = workspace.end_stream()
        output = self._history.whole() if self._history and count else workspace.output()
        entries = output, 0, count
        searcher.give_back(workspace)
        if self._decodes_at_end:
            (outcome,) = searcher.decode_whole([matrix], [self._first_frame])
            if isinstance(outcome, Exception):
                raise outcome
            return outcome, outcome.text
        # A second search would take the last hotwords for all frames, and must not revise settled text.
        if searcher.may_search_again and not (count and self._has_switched):
            wider = searcher.widened(matrix, *entries)
            if not count or best_text(wider).startswith("".join(self._settler.spelled)):
                entries = wider
        return searcher.result(matrix, self._first_frame, *entries), best_text(entries)
