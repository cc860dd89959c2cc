"""Gives hypotheses their words, with times and confidence."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts.align import SPAN
from beamcli.core.layouts.pieces import NONE
from beamcli.core.results import Hypothesis, Word
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.align.forced import token_spans
from beamcli.ctc.align.words import Spellings, spellings_of, timed_words
from beamcli.scorers.assembly import TextScorer

_LOWEST_SCORE = -1e4


def with_words(
    hypotheses: Sequence[Hypothesis],
    matrix: np.ndarray,
    scorers: TextScorer,
    steps: Sequence[np.ndarray] = (),
    first_frame: int = 0,
) -> Callable[[], list[Hypothesis]]:
    """Aligns them now, since the matrix may change. The function that it returns makes the many objects.

    `steps` are the lattice's records of each hypothesis, one for each token and each end.
    """
    spans = fitted_spans(matrix, scorers.vocabulary, [hypothesis.tokens for hypothesis in hypotheses])
    # A long recording's lists are the bulk of its result, and the entries of each are much alike.
    is_packed = scorers.settings.split_pause is not None and len(hypotheses) > 1
    recipes, start = [], 0
    for hypothesis, lattice_steps in zip_longest(hypotheses, steps):
        own = slice(start, start := start + len(hypothesis.tokens))
        kept = hypothesis._replace(tokens=()) if is_packed else hypothesis
        recipes.append((kept, own, *read_lattice(spans[own], lattice_steps, scorers)))

    def timed(spans: np.ndarray) -> list[Hypothesis]:
        return [
            hypothesis._replace(
                tokens=hypothesis.tokens or tuple(spans["token"][own].tolist()),
                words=words_in(spans[own], scorers, first_frame, evidence, spellings),
            )
            for hypothesis, own, evidence, spellings in recipes
        ]

    if not is_packed:
        return partial(timed, spans)
    packed = zlib.compress(spans.tobytes(), 1)
    return lambda: timed(np.frombuffer(zlib.decompress(packed), SPAN))


def read_lattice(
    spans: np.ndarray, steps: np.ndarray | None, scorers: TextScorer
) -> tuple[str, Spellings | None]:
    """Gives the spans their margins. Returns the evidence for confidence, and the words of any lexicon."""
    if steps is None:
        return "posteriors", None
    spans["margin"] = steps["margin"][1:-1]
    evidence = "lattice with LM" if scorers.alpha > 0 else "lattice"
    return evidence, _headwords(steps, scorers) if len(scorers.scorer.pronunciations.nodes) else None


def words_in(
    spans: np.ndarray, scorers: TextScorer, first_frame: int, evidence: str, spellings: Spellings | None
) -> tuple[Word, ...]:
    seconds = scorers.settings.frame_seconds
    return timed_words(scorers.vocabulary, spans, seconds, first_frame, evidence, spellings)


def fitted_spans(matrix: np.ndarray, vocabulary: Vocabulary, lists: Sequence[Sequence[int]]) -> np.ndarray:
    """As `token_spans`, for lists that a search gave.

    Such tokens may have no alignment of their own, since they stand for other tokens with the same text, or
    borrow the winner's alignments in the lattice. They are then squeezed into parts of frames.
    """
    try:
        return token_spans(matrix, vocabulary, lists)
    except InputError:
        if len(lists) > 1:
            return np.concatenate(
                [fitted_spans(matrix, vocabulary, [tokens]) for tokens in lists], dtype=SPAN
            )
    parts = 1 + 2 * len(lists[0]) // len(matrix)
    spans = token_spans(np.maximum(matrix, _LOWEST_SCORE).repeat(parts, axis=0), vocabulary, lists)
    spans["start"], spans["end"] = spans["start"] // parts, -(-spans["end"] // parts)
    return spans


def _headwords(steps: np.ndarray, scorers: TextScorer) -> Spellings:
    """The words of a pronouncing lexicon, each of which is closed by the token after it."""
    tokens, start = steps["token"][1:-1].tolist(), 0
    pieces = [scorers.vocabulary.pieces[token] for token in tokens]
    has_sound = np.diff(scorers.scorer.pronunciations.spelling.offsets)[tokens] > 0
    as_spelled = scorers.scorer.end_piece  # closes what is no headword, or what a stream has yet to end
    names: list[str] = []
    lengths: list[int] = []
    *closing_pieces, last = steps["closing_piece"][1:].tolist()
    for end, piece in enumerate([*closing_pieces, as_spelled if last == NONE else last]):
        if piece == NONE:
            continue
        # Marks between words are not written, and their time goes to the next word.
        first = next((at for at in range(start, end) if has_sound[at] and pieces[at].strip()), end)
        spelled, sizes = spellings_of(b"".join(pieces[first:end]))
        if spelled:
            sizes[0] += len(b"".join(pieces[start:first]).replace(b" ", b""))
            names += spelled if piece == as_spelled else [scorers.text_of(piece)]
            lengths += sizes if piece == as_spelled else [sum(sizes)]
        start = end
    return names, lengths
