"""Reranking N-best lists with a second language model.

score = acoustic + alpha * lm + beta * word_count + bias + weight * rescore
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Hypothesis, Result
from beamcli.core.settings import MAX_WEIGHT, Settings
from beamcli.models.pretrained import ModelName

DEFAULT_WEIGHT = 0.5


@dataclass(frozen=True)
class Weights:
    """`weight` is the second model's. An `alpha` or `beta` of None stays as it was in the first pass."""

    weight: float = DEFAULT_WEIGHT
    alpha: float | None = None
    beta: float | None = None

    def __post_init__(self) -> None:
        Settings(alpha=self.alpha, beta=self.beta)
        weight: Any = self.weight
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= float(weight) <= MAX_WEIGHT:
            raise UsageError(f"--weight is {weight!r}; expected a number from 0 to {MAX_WEIGHT:g}")


class Rescorer:
    """Gives hypotheses their `rescore` term, from a causal `model` or an n-gram `lm`, and reranks them."""

    def __init__(
        self, model: ModelName | None = None, lm: Any = None, device: str = "auto", as_is: bool = False
    ):
        if (model is None) == (lm is None):
            raise UsageError("give either --model, a causal language model, or --lm, an n-gram model")
        if model is None:
            self._score: Callable[..., list[list[float]]] = partial(_ngram_scores, Settings(lm=lm))
        else:
            from beamcli.sequence.rescoring.causal_model import CausalModel

            self._score = CausalModel(model, device, as_is).score

    def score(self, results: Sequence[Result]) -> list[list[float]]:
        """The second model's log-probability of every hypothesis. Many lists at once are faster."""
        return self._score([[hypothesis.text for hypothesis in result.nbest] for result in results])

    def rescore(
        self,
        results: Sequence[Result],
        weight: float = DEFAULT_WEIGHT,
        alpha: float | None = None,
        beta: float | None = None,
    ) -> list[Result]:
        weights = Weights(weight, alpha, beta)
        return rerank(results, self.score(results), weights)


def rerank(results: Sequence[Result], scores: Sequence[Sequence[float]], weights: Weights) -> list[Result]:
    """The lists with `scores` as their `rescore` terms, replacing any earlier ones. Ties keep their order."""
    weights = complete(weights, results)
    reranked = []
    for result, terms in zip(results, scores, strict=True):
        pairs = zip(counted(result.nbest), terms, strict=True)
        rescored = [_rescored(hypothesis, term, weights) for hypothesis, term in pairs]
        reranked.append(Result.of(tuple(sorted(rescored, key=_rank, reverse=True))))
    return reranked


def complete(weights: Weights, results: Sequence[Result]) -> Weights:
    """With both alpha and beta, or with neither if the new term can just be added to each score."""
    if weights.alpha is not None and weights.beta is not None:
        return weights
    is_first_pass = all(h.rescore is None for result in results for h in result.nbest)
    if is_first_pass and weights.alpha is None and weights.beta is None:
        return weights
    alpha, beta = _weights_used([h for result in results for h in counted(result.nbest)])
    return Weights(
        weights.weight,
        alpha if weights.alpha is None else weights.alpha,
        beta if weights.beta is None else weights.beta,
    )


def counted(nbest: Sequence[Hypothesis]) -> Sequence[Hypothesis]:
    """Other tools' lists may come without word counts, and `beta` needs them."""
    if any(hypothesis.word_count for hypothesis in nbest):
        return nbest
    return [hypothesis._replace(word_count=len(hypothesis.text.split())) for hypothesis in nbest]


def length_scale(hypothesis: Hypothesis) -> float:
    """The factor by which the first pass's length penalty, of whatever kind, multiplied the score."""
    if hypothesis.normalised_score is None or hypothesis.score in (0, -math.inf):
        return 1.0
    return hypothesis.normalised_score / hypothesis.score


def _weights_used(hypotheses: Sequence[Hypothesis]) -> tuple[float, float]:
    """Lists do not record alpha and beta, but every hypothesis is an equation in them."""
    rows = [(h.lm, h.word_count, h.rescore or 0, h.score - h.acoustic - h.bias) for h in hypotheses]
    table = np.array(rows, np.float64).reshape(-1, 4)
    table = table[np.isfinite(table).all(axis=1)]
    terms, sums = table[:, :3], table[:, 3]
    solution, _, rank, _ = np.linalg.lstsq(terms, sums)
    if rank < terms.any(axis=0).sum() or not np.allclose(terms @ solution, sums, rtol=1e-4, atol=1e-3):
        raise InputError(
            "the lists' scores do not show one first-pass alpha and beta; give --alpha and --beta"
        )
    return max(0.0, round(float(solution[0]), 6)), round(float(solution[1]), 6)


def _rescored(old: Hypothesis, term: float, weights: Weights) -> Hypothesis:
    score = old.score
    if weights.alpha is not None and weights.beta is not None:
        score = old.acoustic + _weighed(weights.alpha, old.lm) + weights.beta * old.word_count + old.bias
    score += _weighed(weights.weight, term)
    normalised = None if old.normalised_score is None else score * length_scale(old)
    return old._replace(score=score, rescore=term, normalised_score=normalised)


def _weighed(weight: float, term: float) -> float:
    return weight * term if weight else 0.0  # the term may be -inf


def _rank(hypothesis: Hypothesis) -> float:
    return hypothesis.score if hypothesis.normalised_score is None else hypothesis.normalised_score


def _ngram_scores(settings: Settings, lists: Sequence[Sequence[str]]) -> list[list[float]]:
    from beamcli.scorers.assembly import score_texts

    scores = iter(score_texts([text for texts in lists for text in texts], settings)["lm"].tolist())
    return [list(islice(scores, len(texts))) for texts in lists]
