"""Decodes a recording segment by segment. Each is a text of its own to the scorers.

Starting the language model afresh after a pause of half a second or more makes fewer errors than going on.
"""

from typing import TYPE_CHECKING

import numpy as np

from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Result, Segment
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.frames import likeliest_tokens
from beamcli.ctc.pauses import SPACE_AFTER, SPACE_BEFORE, SPEECH, PauseFinder, Span

if TYPE_CHECKING:
    from beamcli.ctc.searcher import Searcher

_BLOCK_VALUES = 1 << 20  # read at a time, so that working memory does not grow with the recording


class Splitter:
    """Finds pauses in posteriors: runs of frames whose likeliest token writes no letter."""

    def __init__(self, vocabulary: Vocabulary, settings: Settings) -> None:
        if settings.frame_seconds is None:
            raise UsageError(
                "--split-pause needs the length of a frame; give --frame-seconds (0.02 for wav2vec2)"
            )
        assert settings.split_pause is not None
        self.pauses = PauseFinder(settings.split_pause, settings.frame_seconds)
        self._frame_seconds, self._frames = settings.frame_seconds, 0
        self._flags = np.array(list(map(_flags_of, vocabulary.pieces)), np.uint8)

    def feed(self, matrix: np.ndarray) -> list[Span]:
        """Checks every row, since no search will see those between the segments."""
        best = likeliest_tokens(matrix, self._frames)
        self._frames += len(matrix)
        return self.pauses.feed(self._flags[best])

    def segment(self, span: Span, result: Result) -> Segment:
        return result.placed(*(round(frame * self._frame_seconds, 9) for frame in span))


def _flags_of(piece: bytes) -> int:
    return (
        SPEECH * bool(piece.strip())
        | SPACE_BEFORE * piece.startswith(b" ")
        | SPACE_AFTER * piece.endswith(b" ")
    )


def decode_segments(searcher: "Searcher", matrix: np.ndarray) -> Result | InputError:
    splitter = Splitter(searcher.scorers.vocabulary, searcher.settings)
    step = 1 + _BLOCK_VALUES // matrix.shape[1]
    segments: list[Segment] = []

    def decode(spans: list[Span]) -> None:
        pieces, starts = [matrix[start:end] for start, end in spans], [start for start, _ in spans]
        for span, outcome in zip(spans, searcher.decode_whole(pieces, starts), strict=True):
            if isinstance(outcome, InputError):
                raise outcome
            segments.append(splitter.segment(span, outcome))

    try:
        for start in range(0, len(matrix), step):
            decode(splitter.feed(matrix[start : start + step]))
        decode(splitter.pauses.finish())
    except InputError as error:
        return error
    return Result.of_segments(segments)
