"""The CTC decoder that the API and every command use."""

import copy
import dataclasses
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from beamcli.core.defaults import with_defaults
from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Hypothesis, Result
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.searcher import Outcome, Searcher
from beamcli.formats.posteriors.matrices import MatrixReader
from beamcli.formats.settings_file import resolve_settings, settings_paths
from beamcli.scorers.assembly import Parts, TextScorer

if TYPE_CHECKING:
    from beamcli.ctc.stream import Stream
    from beamcli.scorers.hotwords import Phrases

_READER_SETTINGS = ("vocab", "blank", "word_marks", "scale", "layout")
# A call of the kernel takes about this many values: enough to hide its cost, few enough to share out.
_GROUP_VALUES = 2_000_000
_GROUPS_PER_THREAD = 6
_FITTING_SAMPLE = 16


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Decoder:
    """Turns posterior matrices into text. Keywords are the command line's options, with underscores.

    One decoder may serve many threads at once.
    """

    def __init__(self, config: str | os.PathLike[str] | None = None, **options: Any) -> None:
        settings = resolve_settings({"config": config, **options})
        self._set_up(settings, MatrixReader(settings), Parts())

    def decode(self, matrix: Any, hotwords: Any = None) -> Result:
        """`matrix` holds probabilities, log-probabilities or logits. `hotwords` replace the decoder's own."""
        decoder = self if hotwords is None else self._with_hotwords(hotwords)
        prepared = self.reader.prepare(matrix)
        (outcome,) = decoder._searcher().decode((prepared,))
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def decode_batch(
        self,
        matrices: Any,
        jobs: int | None = None,
        hotwords: Any = None,
        lengths: Any = None,
        errors: Literal["raise", "return"] = "raise",
    ) -> list[Any]:
        """A Result for each of a list of matrices or of a padded 3-D array, on `jobs` threads (all cores).

        With `errors="return"`, a matrix that cannot be decoded gives its InputError in place of a Result.
        """
        if jobs is not None and jobs < 1:
            raise UsageError(f"jobs is {jobs!r}; expected 1 or more")
        decoder = self if hotwords is None else self._with_hotwords(hotwords)
        arrays = self._utterances(matrices, lengths)
        if not self.reader.fitted:
            self.reader.fit(arrays[:: 1 + len(arrays) // _FITTING_SAMPLE])
        threads = min(jobs or usable_cores(), len(arrays))
        if self.reader.fitted:
            decoder._searcher()  # a fault in the scorers is not one matrix's
        outcomes = decoder._decode_shared(arrays, threads)
        for index, outcome in enumerate(outcomes if errors == "raise" else ()):
            if isinstance(outcome, InputError):
                raise InputError(f"matrix {index}: {outcome}")
        return outcomes

    def stream(self, hotwords: Any = None) -> "Stream":
        from beamcli.ctc.stream import Stream

        decoder = self if hotwords is None else self._with_hotwords(hotwords)

        def prepare(chunk: Any) -> tuple[np.ndarray, Searcher]:
            if chunk is None:
                return np.empty((0, len(self.vocabulary.pieces)), np.float32), decoder._searcher()
            return self.reader.prepare_chunk(chunk), decoder._searcher()

        return Stream(prepare)

    def score(self, matrix: Any, text: str) -> Hypothesis:
        """The exact score of a known transcript, over all its tokenisations and alignments."""
        from beamcli.ctc.align.transcript import scored

        return scored(self.reader.prepare(matrix), text, self._searcher())

    def align(self, matrix: Any, text: str) -> Hypothesis:
        """As `score`, with the times of the transcript's words and tokens."""
        from beamcli.ctc.align.transcript import aligned

        return aligned(self.reader.prepare(matrix), text, self._searcher())

    def trace(self, matrix: Any) -> Iterator[list[Hypothesis]]:
        """The beam after each frame, best first. Its scores include look-ahead, as part of `bias`."""
        from beamcli.ctc.trace import trace

        return trace(self.reader.prepare(matrix), self._searcher())

    def replace(self, **changes: Any) -> "Decoder":
        """A decoder with some settings changed, which shares all that they do not touch."""
        given = vars(self.settings)
        settings = resolve_settings(given | changes)
        reads_alike = changes.keys().isdisjoint(_READER_SETTINGS) and (
            (settings.lexicon is None) == (self.settings.lexicon is None)
        )
        reader = self.reader if reads_alike else MatrixReader(settings)
        other = object.__new__(type(self))
        other._set_up(settings, reader, Parts(self._parts))
        return other

    @property
    def vocabulary(self) -> Vocabulary:
        return self.reader.vocabulary

    @property
    def phrases(self) -> "Phrases | None":
        return self._searcher().scorers.phrases

    @property
    def warnings(self) -> list[str]:
        return self._searcher().scorers.warnings

    def describe(self) -> dict[str, str]:
        """What was understood of the language model, hotwords and constraints."""
        return self._searcher().scorers.describe()

    def __getstate__(self) -> tuple[Settings, MatrixReader]:
        # The process that unpickles it may work in another folder.
        paths: dict[str, Any] = {
            name: path.absolute() for name, path in settings_paths(self.settings).items()
        }
        return dataclasses.replace(self.settings, **paths), self.reader

    def __setstate__(self, state: tuple[Settings, MatrixReader]) -> None:
        self._set_up(*state, Parts())

    def _set_up(self, settings: Settings, reader: MatrixReader, parts: Parts) -> None:
        self.settings, self.reader = settings, reader
        self.resolved = with_defaults(settings, parts.hotword_weights)
        self._parts, self._lock = parts, threading.Lock()
        self._built: Searcher | None = None
        self._last_hotwords: tuple[Any, Decoder] | None = None
        parts.language_model(self.resolved)  # now, so that a bad file is named at once

    def _searcher(self) -> Searcher:
        """Built on first use, since the matrices may settle which column is the blank."""
        built, vocabulary = self._built, self.reader.vocabulary
        if built is not None and built.scorers.vocabulary is vocabulary:
            return built
        with self._lock:
            if self._built is None or self._built.scorers.vocabulary is not vocabulary:
                self._built = Searcher(TextScorer(vocabulary, self.resolved, self._parts))
                told = self._parts.get("warnings", (), set[str])
                for message in self._built.scorers.warnings:
                    if message not in told:
                        told.add(message)
                        warnings.warn(message, stacklevel=3)
            return self._built

    def _with_hotwords(self, hotwords: Any) -> "Decoder":
        last = self._last_hotwords
        if last is None or last[0] != hotwords:
            hotwords = copy.copy(hotwords)  # the caller may go on to change its list
            last = self._last_hotwords = hotwords, self.replace(hotwords=hotwords, hotword=())
        return last[1]

    def _utterances(self, matrices: Any, lengths: Any) -> Sequence[Any]:
        if getattr(matrices, "ndim", None) == 3:
            return self.reader.split(matrices, lengths)
        if getattr(matrices, "ndim", 1) == 2:
            raise UsageError(
                "decode_batch takes a list of matrices or a 3-D array; use decode for one matrix"
            )
        arrays = list(matrices)
        if lengths is None:
            return arrays
        if len(lengths) != len(arrays):
            raise UsageError(f"there are {len(lengths)} lengths for {len(arrays)} matrices")
        return list(map(self.reader.cut, arrays, lengths))

    def _decode_shared(self, arrays: Sequence[Any], threads: int) -> list[Any]:
        """Each thread takes the next group of matrices until none is left."""
        outcomes: list[Any] = [None] * len(arrays)
        if not arrays:
            return outcomes
        share = len(arrays) if threads == 1 else len(arrays) // (_GROUPS_PER_THREAD * threads)
        size = max(1, min(_GROUP_VALUES // max(1, np.size(arrays[0])), share, 256))
        starts, failures = iter(range(0, len(arrays), size)), []

        def work() -> None:
            try:
                for start in starts:
                    outcomes[start : start + size] = self._decode_group(arrays[start : start + size])
            except BaseException as error:
                failures.append(error)
                for _ in starts:  # stops the other threads
                    pass

        others = [threading.Thread(target=work) for _ in range(threads - 1)]
        for thread in others:
            thread.start()
        work()
        for thread in others:
            thread.join()
        if failures:
            raise failures[0]
        return outcomes

    def _decode_group(self, arrays: Sequence[Any]) -> list[Outcome]:
        try:
            prepared = list(map(self.reader.prepare, arrays))
            return self._searcher().decode(prepared)
        except InputError as error:
            return [error] if len(arrays) == 1 else [self._decode_group([array])[0] for array in arrays]
