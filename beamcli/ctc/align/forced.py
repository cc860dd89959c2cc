"""Forced alignment: how likely a known text is, and when each of its tokens is said.

`matrix` is always frames by columns of log-domain scores, as MatrixReader.prepare gives it.
"""

import struct
import threading
from collections.abc import Sequence

import numpy as np

from beamcli.core.characters import is_punctuation
from beamcli.core.errors import InputError
from beamcli.core.layouts import align as layout
from beamcli.core.layouts.align import SPAN, Alignment
from beamcli.core.layouts.status import BAD_ROW
from beamcli.core.layouts.structs import address_of
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.align.text import encoder_of
from beamcli.ctc.frames import bad_row_error, new_shortlist
from beamcli.runtime.loader import run

EXACT_FRAMES = 10_000
MAX_CELLS = 2_000_000_000
MAX_CELLS_PER_FRAME = 20_000
HISTORY_SIZE = 1_000_000
HISTORY_PER_FRAME = 50


class _Workspace(threading.local):
    """Each thread's job and buffers, kept since making them costs more than aligning an utterance."""

    vocabulary: Vocabulary | None = None

    def __init__(self) -> None:
        self.job = Alignment()

    def use(self, vocabulary: Vocabulary) -> None:
        if vocabulary is not self.vocabulary:
            self.encoder, self.vocabulary = encoder_of(vocabulary), vocabulary
            self.job.pieces, self.job.silent = self.encoder.trie, self.encoder.silent
            self.job.same_piece, self.job.blank = self.encoder.same_piece, vocabulary.blank
            self.job.shortlist = new_shortlist(len(vocabulary.pieces), reach=0, limit=1)

    def reserve(self, **sizes: int) -> None:
        for name, size in sizes.items():
            if len(buffer := getattr(self.job, name)) < size:
                setattr(self.job, name, np.empty(2 * size, buffer.dtype))

    def tokenise(self, text: str) -> None:
        job, transcript = self.job, self.encoder.transcript(text)
        encoded = self.encoder.encode(transcript)
        job.text_length = size = len(encoded)
        job.tokens_length = 0
        # A walk branches only where a letter has several encodings, or at a delimiter.
        self.reserve(text=size, nodes=size + 2, walks=size + self.encoder.longest_piece + 2)
        job.text.data[:size] = encoded
        while (status := run("align.graph.tokenise", job)) == layout.NEEDS_STATES:
            self.reserve(states=job.detail)
        if status == layout.UNSPELLABLE:
            letter, word = self.encoder.locate(transcript, job.detail)
            advice = "write the transcript as the model would"
            if is_punctuation(letter[0]):
                advice = "remove it, as `align --skip-punctuation` does"
            raise InputError(f"the vocabulary cannot spell {letter!r} in {word[:60]!r}; {advice}")

    def list_tokens(self, token_lists: Sequence[Sequence[int]]) -> None:
        flat: list[int] = []
        for tokens in token_lists:
            flat += (len(tokens), *tokens)
        job, size = self.job, len(flat)
        if size > len(job.tokens):  # only this sizes it, so the others then have room too
            self.reserve(tokens=size, spans=2 * size, nodes=2 * size + 1, states=4 * size)
        struct.pack_into(f"{size}i", job.tokens.data, 0, *flat)
        job.tokens_length = size

    def align(self, matrix: np.ndarray, summing: bool) -> None:
        job, (frames, columns) = self.job, matrix.shape
        if frames and columns != self.encoder.columns:
            raise InputError(f"the matrix has {columns} columns, and the vocabulary {self.encoder.columns}")
        job.summing, job.frames.data, job.frames.item_size = summing, address_of(matrix), matrix.itemsize
        job.frames.rows, job.frames.columns = frames, columns
        job.exact_frames, job.max_cells = EXACT_FRAMES, max(MAX_CELLS, MAX_CELLS_PER_FRAME * frames)
        if frames >= len(job.rows):
            self.reserve(rows=frames + 1, history=max(HISTORY_SIZE, HISTORY_PER_FRAME * frames))
        while (status := run("align.trellis.align", job)) == layout.NEEDS_HISTORY:
            self.reserve(history=2 * job.detail)
        if status == BAD_ROW:
            raise bad_row_error(matrix, job.detail)
        if status == layout.TOO_FEW_FRAMES:
            raise InputError(
                f"the transcript needs at least {job.detail:,} frames, and the matrix has {frames:,}; "
                "check that they belong together"
            )
        if status == layout.TOO_COSTLY:
            raise InputError(
                "long stretches of the transcript do not match the recording, so no alignment can be "
                "trusted; mend the transcript, or cut both into shorter parts"
            )
        if status == layout.IMPOSSIBLE:
            raise InputError("the transcript has probability zero: every alignment of it meets a zero")


_workspace = _Workspace()


def as_transcript(vocabulary: Vocabulary, text: str) -> str:
    """The text that gets aligned: in the vocabulary's case, with single spaces and composed accents."""
    _workspace.use(vocabulary)
    return _workspace.encoder.transcript(text)


def log_probability(matrix: np.ndarray, vocabulary: Vocabulary, text: str) -> float:
    """The log of the summed probability of all paths whose text this is, whatever their tokens."""
    _workspace.use(vocabulary)
    _workspace.tokenise(text)
    _workspace.align(matrix, summing=True)
    return _workspace.job.log_probability


def best_tokens(matrix: np.ndarray, vocabulary: Vocabulary, text: str) -> tuple[int, ...]:
    """The tokens of the likeliest of those paths."""
    _workspace.use(vocabulary)
    _workspace.tokenise(text)
    _workspace.reserve(spans=len(matrix))
    _workspace.align(matrix, summing=False)
    return tuple(_workspace.job.spans["token"][: _workspace.job.span_count].tolist())


def ctc_loss(matrix: np.ndarray, vocabulary: Vocabulary, tokens: Sequence[int]) -> float:
    """The negative log-probability of exactly these tokens, which is what training libraries compute."""
    _workspace.use(vocabulary)
    _workspace.list_tokens([tokens])
    _workspace.align(matrix, summing=True)
    return 0.0 - _workspace.job.log_probability


def token_spans(
    matrix: np.ndarray, vocabulary: Vocabulary, token_lists: Sequence[Sequence[int]]
) -> np.ndarray:
    """A SPAN for each token of each list in turn, on that list's likeliest path."""
    _workspace.use(vocabulary)
    _workspace.list_tokens(token_lists)
    _workspace.align(matrix, summing=False)
    spans = _workspace.job.spans[: _workspace.job.span_count]
    return np.frombuffer(bytearray(spans.tobytes()), SPAN)  # far quicker than copying records
