"""Turns the frames of tokens into timed words, each with its confidence."""

import threading
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from beamcli.core.characters import find_words
from beamcli.core.layouts.align import TIMED_TOKEN, WORD, Grouping
from beamcli.core.results import Token, Word
from beamcli.core.vocabulary import Vocabulary, to_text
from beamcli.runtime.loader import run

# Of the kernel's logistic model, by the evidence at hand. tests/benchmarks/confidence.py fits them.
WEIGHTS = {
    "lattice with LM": np.array([-1.55, 1.22, -0.42, 0.1, 0.28]),
    "lattice": np.array([-0.91, -1.72, -0.26, 0.16, 0.39]),
    "posteriors": np.array([-0.42, -5.65, -0.87, 0, 0]),
}
_KANA_VOICING_MARKS = "\u3099\u309a"

# Each word as it is written, and the number of bytes in which the tokens spell it
Spellings = tuple[list[str], list[int]]


class _Workspace(threading.local):
    vocabulary: Vocabulary | None = None

    def __init__(self) -> None:
        self.job = Grouping()

    def job_for(self, vocabulary: Vocabulary, spans: int, words: int) -> Grouping:
        job = self.job
        if vocabulary is not self.vocabulary:
            job.letters = np.array([len(piece) - piece.count(b" ") for piece in vocabulary.pieces], np.int32)
            self.vocabulary = vocabulary
        if len(job.tokens) < (size := max(spans, words)):
            job.tokens, job.words = np.empty(2 * size, TIMED_TOKEN), np.empty(2 * size, WORD)
        return job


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
    names, lengths = spellings or spellings_of(vocabulary, spans["token"].tolist())
    job = _workspace.job_for(vocabulary, len(spans), len(names))
    job.spans, job.word_lengths, job.weights = spans, np.array(lengths, np.int32), WEIGHTS[evidence]
    job.first_frame, job.frame_length = first_frame, frame_seconds or 1
    run("align.words.group", job)
    timed, groups = job.tokens[: job.token_count], job.words[: len(names)].tolist()
    ids, confidences = timed["token"].tolist(), timed["confidence"].tolist()
    unit = float if frame_seconds else int
    starts, ends = timed["start"].astype(unit).tolist(), timed["end"].astype(unit).tolist()
    labels = vocabulary.labels
    fields = zip(ids, [labels[id] for id in ids], starts, ends, confidences, strict=True)
    tokens: tuple[Token, ...] = tuple(map(_new, repeat(Token), fields))
    words: list[Word] = []
    for name, (first, stop, share, confidence) in zip(names, groups, strict=True):
        start = starts[first]
        if share:  # a token that holds several words divides its time among them
            start += (ends[first] - start) * share
            words[-1] = words[-1]._replace(end=start)
        words.append(_new(Word, (name, start, ends[stop - 1], confidence, tokens[first:stop])))
    return tuple(words)


def spellings_of(vocabulary: Vocabulary, tokens: Sequence[int]) -> Spellings:
    """In a script without spaces each character is a word."""
    pieces = vocabulary.pieces
    text = b"".join([pieces[token] for token in tokens]).decode(errors="surrogateescape")
    if text.isascii():
        names = list(filter(None, text.split(" ")))
        return names, list(map(len, names))
    spelled: list[bytes] = []
    for match in find_words(text):
        word = match[0].encode(errors="surrogateescape")
        if spelled and match[0] in _KANA_VOICING_MARKS and len(to_text(spelled[-1] + word)) == 1:
            word = spelled.pop() + word
        spelled.append(word)
    return list(map(to_text, spelled)), list(map(len, spelled))
