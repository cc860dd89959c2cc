"""Scores a known transcript by the same formula as the search."""

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.results import Hypothesis
from beamcli.ctc.align.forced import as_transcript, best_tokens, ctc_loss, log_probability
from beamcli.ctc.align.timing import with_words
from beamcli.ctc.plans import Plan
from beamcli.ctc.searcher import Searcher
from beamcli.ctc.workspace import Workspace
from beamcli.scorers.assembly import TextScorer


def scored(matrix: np.ndarray, text: str, searcher: Searcher) -> Hypothesis:
    """A text that a forced constraint forbids, or that has probability zero, scores -inf."""
    scorers = searcher.scorers
    vocabulary = scorers.vocabulary
    text, acoustic = as_transcript(vocabulary, text), log_probability(matrix, vocabulary, text)
    if acoustic == -np.inf:
        return Hypothesis(text, (), acoustic, acoustic)
    tokens = best_tokens(matrix, vocabulary, text)
    lm, word_count, bias, mismatch = _terms(tokens, scorers)
    score = acoustic + scorers.alpha * lm + scorers.beta * word_count + bias
    return Hypothesis(
        text,
        tokens,
        score,
        acoustic,
        lm,
        word_count,
        bias,
        hotwords=None if scorers.phrases is None else tuple(scorers.phrases.find(text)),
        mismatch=mismatch if scorers.settings.has_constraint else None,
    )


def aligned(matrix: np.ndarray, text: str, searcher: Searcher) -> Hypothesis:
    hypothesis = scored(matrix, text, searcher)
    if hypothesis.acoustic == -np.inf:
        raise InputError("the transcript has probability zero: every alignment of it meets a zero")
    (timed,) = with_words([hypothesis], matrix, searcher.scorers)()
    return timed._replace(ctc_loss=ctc_loss(matrix, searcher.scorers.vocabulary, timed.tokens))


def _terms(tokens: tuple[int, ...], scorers: TextScorer) -> tuple[float, int, float, bool]:
    if scorers.scorer.branch_limit == 1:
        (terms,) = scorers.score_tokens([tokens])
        is_allowed = terms["fusion"] > -np.inf
    else:
        found = _search_branches(tokens, scorers)
        terms, is_allowed = found[0] if len(found) else None, len(found) > 0
    if not is_allowed:
        return 0.0, 0, -np.inf, True
    return float(terms["lm"]), int(terms["word_count"]), float(terms["bias"]), bool(terms["mismatch"])


def _search_branches(tokens: tuple[int, ...], scorers: TextScorer) -> np.ndarray:
    """Where the words are cut is the search's to find, so it is run on frames that are sure of the tokens."""
    vocabulary, workspace = scorers.vocabulary, Workspace(scorers, Plan(width=256, recombine=1))
    workspace.search.finish = False
    frames = np.empty((2, len(vocabulary.pieces)), np.float32)
    for token in tokens:
        frames[:] = -np.inf
        frames[0, token] = frames[1, vocabulary.blank] = 0
        workspace.decode([frames])
    workspace.search.finish = True
    [(count, _)] = workspace.decode([frames[:0]])
    return workspace.output().found(0, count)
