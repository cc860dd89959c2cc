"""Turns the frames of tokens into timed words, each with its confidence."""

import threading
from itertools import repeat

import numpy as np

from beamcli.core.characters import compose, find_words
from beamcli.core.layouts.align import TIMED_TOKEN, WORD, Grouping
from beamcli.core.results import Token, Word
from beamcli.core.vocabulary import Vocabulary, to_text
from beamcli.runtime.loader import run

# Of the kernel's logistic model, by the evidence at hand. tests/benchmarks/confidence.py fits them.
WEIGHTS = {
    "lattice with LM": np.array([-1.83, 1.71, -0.54, 0.08, 0.23]),
    "lattice": np.array([-1.0, -1.56, -0.31, 0.14, 0.37]),
    "posteriors": np.array([-0.42, -5.65, -0.87, 0, 0]),
    "transducer": np.array([-0.43, 0, -0.94, 0, 0]),  # fitted by tests/benchmarks/transcribe.py
}
_KANA_VOICING_MARKS = "\u3099\u309a"

# Each word as it is written, and the number of bytes in which the tokens spell it
Spellings = tuple[list[str], list[int]]


class _Workspace(threading.local):
    vocabulary: Vocabulary | None = None

    def __init__(self) -> None:
        self.job = Grouping()

    def job_for(self, vocabulary: Vocabulary) -> Grouping:
        if vocabulary is not self.vocabulary:
            self.labels = np.array(vocabulary.labels, object)
            self.pieces = np.array(vocabulary.pieces, object)
            self.job.letters = np.array([len(piece) - piece.count(b" ") for piece in self.pieces], np.int32)
            self.vocabulary = vocabulary
        return self.job


_workspace = _Workspace()
_new = tuple.__new__  # three times as fast as calling a NamedTuple


def timed_words(
    vocabulary: Vocabulary,
    spans: np.ndarray,
    frame_seconds: float | None = None,
    first_frame: int = 0,
    evidence: str = "posteriors",
    spellings: Spellings | None = None,
) -> tuple[Word, ...]:
    """The words that an array of SPAN spells. Delimiters lie outside them."""
    job = _workspace.job_for(vocabulary)
    names, lengths = spellings or spellings_of(b"".join(_workspace.pieces.take(spans["token"]).tolist()))
    if len(job.tokens) < (size := max(len(spans), len(names))):
        job.tokens, job.words = np.empty(2 * size, TIMED_TOKEN), np.empty(2 * size, WORD)
    job.spans, job.word_lengths, job.weights = spans, np.array(lengths, np.int32), WEIGHTS[evidence]
    job.first_frame, job.frame_length = first_frame, frame_seconds or 1
    run("align.words.group", job)
    timed, groups = job.tokens[: job.token_count], job.words[: len(names)].tolist()
    ids, unit = timed["token"], float if frame_seconds else int
    starts, ends = timed["start"].astype(unit).tolist(), timed["end"].astype(unit).tolist()
    labels = _workspace.labels.take(ids).tolist()
    fields = zip(ids.tolist(), labels, starts, ends, timed["confidence"].tolist(), strict=True)
    tokens: tuple[Token, ...] = tuple(map(_new, repeat(Token), fields))
    words: list[Word] = []
    for name, (first, stop, share, confidence) in zip(names, groups, strict=True):
        start = starts[first]
        if share:  # a token that holds several words divides its time among them
            start += (ends[first] - start) * share
            words[-1] = words[-1]._replace(end=start)
        words.append(_new(Word, (name, start, ends[stop - 1], confidence, tokens[first:stop])))
    return tuple(words)


def spellings_of(text: bytes) -> Spellings:
    """Of joined pieces. In a script without spaces each character is a word."""
    decoded = text.decode(errors="surrogateescape")
    if decoded.isascii():
        names = list(filter(None, decoded.split(" ")))
        return names, list(map(len, names))
    spelled: list[bytes] = []
    for match in find_words(decoded):
        word = match[0].encode(errors="surrogateescape")
        last_two = decoded[max(0, match.start() - 1) : match.end()]
        if spelled and match[0] in _KANA_VOICING_MARKS and len(compose(last_two)) == 1:
            word = spelled.pop() + word
        spelled.append(word)
    return list(map(to_text, spelled)), list(map(len, spelled))
