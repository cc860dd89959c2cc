"""Decoding chunk by chunk, with words and segments handed over as they settle."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from beamcli.core.errors import BeamError, InputError, UsageError
from beamcli.core.results import Partial, Result, Word, separator
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.live import LiveSearch
from beamcli.ctc.searcher import Searcher
from beamcli.ctc.segments import Splitter
from beamcli.formats.posteriors.matrices import MatrixReader
from beamcli.scorers.biases import Biases


class Stream:
    """`feed` each chunk of frames, then `finish`. Together they give what `decode` gives for the whole.

    Calls from several threads take turns.
    """

    def __init__(
        self, reader: MatrixReader, searcher_for: Callable[..., Searcher], hotwords: Any, context: Any
    ) -> None:
        self._reader, self._searcher_for = reader, searcher_for
        self._biases = Biases().updated(hotwords, context)
        self._search: LiveSearch | _SplitSearch | None = None
        self._lock, self._is_finished = threading.Lock(), False
        # After `finish`: what had not settled
        self.tail = ""
        self.tail_words: tuple[Word, ...] = ()

    def feed(self, chunk: Any, hotwords: Any = None, context: Any = None) -> Partial:
        """`hotwords` and `context` replace the earlier ones from this chunk on."""
        with self._lock:
            if self._is_finished:
                raise _finished_error()
            if hotwords is not None or context is not None:
                self._change_biases(self._biases.updated(hotwords, context))
            matrix = self._reader.prepare_chunk(chunk)
            if self._search is None and not len(matrix):
                return Partial("", "")
            search = self._search or self._start()
            if self._reader.vocabulary is not self._vocabulary:
                raise _other_columns_error(self._vocabulary, self._reader.vocabulary)
            return search.feed(matrix)

    def finish(self) -> Result:
        """With `split_pause`, the result has only the segments that `feed` has not handed over."""
        with self._lock:
            if self._is_finished:
                raise _finished_error()
            search, self._is_finished, self._search = self._search or self._start(), True, None
            result, (self.tail, _, self.tail_words, _) = search.finish()
            return result

    def _start(self) -> "LiveSearch | _SplitSearch":
        """Not before the first frames, which may settle which column is the blank."""
        searcher = self._searcher_for(*self._biases)
        self._vocabulary = searcher.scorers.vocabulary
        self._search = (
            LiveSearch(searcher) if searcher.settings.split_pause is None else _SplitSearch(searcher)
        )
        return self._search

    def _change_biases(self, biases: Biases) -> None:
        if self._search is not None and biases != self._biases:
            searcher = self._searcher_for(*biases)
            if searcher.scorers.vocabulary is self._vocabulary:  # otherwise the chunk is about to be refused
                self._search.switch(searcher)
        self._biases = biases


def _other_columns_error(earlier: Vocabulary, now: Vocabulary) -> BeamError:
    if len(earlier.labels) != len(now.labels):
        return UsageError("this chunk's columns differ from those of the stream's earlier chunks")
    return InputError(
        f"the stream began with column {earlier.blank} as the blank, but later frames show that it is column"
        f" {now.blank}; start again with --blank {now.blank}"
    )


def _finished_error() -> UsageError:
    return UsageError("this stream has finished; start another with Decoder.stream()")


class _SplitSearch:
    """A search for each segment in turn, which gets each frame once it is certain to be that segment's."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher, self._splitter = searcher, Splitter(searcher.scorers.vocabulary, searcher.settings)
        self._search: LiveSearch | None = None
        self._waiting: deque[tuple[np.ndarray, Searcher]] = deque()  # each chunk with its own hotwords
        self._first_waiting = 0
        self._parts: list[Partial] = []
        self._pending = ""
        self._before = ""  # the last segment's text, until the next one has given some

    def switch(self, searcher: Searcher) -> None:
        self._searcher = searcher

    def feed(self, matrix: np.ndarray) -> Partial:
        spans, pauses = self._splitter.feed(matrix), self._splitter.pauses
        self._waiting.append((matrix.copy(), self._searcher))
        for span in spans:
            self._end_segment(*span)
        self._advance(pauses.start, pauses.certain)
        return self._answer()

    def finish(self) -> tuple[Result, Partial]:
        for span in self._splitter.pauses.finish():
            self._end_segment(*span)
        rest = self._answer()
        return Result.of_segments(rest.segments), rest

    def _advance(self, start: int, end: int) -> None:
        """Drops the waiting frames before `start`, and searches the others up to `end`."""
        while (first := self._first_waiting) < end:
            matrix, searcher = self._waiting.popleft()
            if first + len(matrix) > end:
                self._waiting.appendleft((matrix[end - first :], searcher))
            self._first_waiting = min(end, first + len(matrix))
            if len(frames := matrix[max(0, start - first) : end - first]):
                self._search = self._search or LiveSearch(searcher, start)
                self._search.switch(searcher)
                self._note(self._search.feed(frames))

    def _end_segment(self, start: int, end: int) -> None:
        self._advance(start, end)
        assert self._search is not None
        (result, rest), self._search = self._search.finish(), None
        self._note(rest._replace(segments=(self._splitter.segment((start, end), result),)))
        self._before = result.text or self._before

    def _note(self, part: Partial) -> None:
        self._parts.append(part._replace(settled=separator(self._before, part.settled) + part.settled))
        self._before = "" if part.settled else self._before
        self._pending = separator(self._before, part.pending) + part.pending

    def _answer(self) -> Partial:
        parts, self._parts = self._parts, []
        words = tuple(word for part in parts for word in part.words)
        segments = tuple(segment for part in parts for segment in part.segments)
        return Partial("".join(part.settled for part in parts), self._pending, words, segments)
