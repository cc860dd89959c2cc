"""Reranking N-best lists with a second language model.

score = acoustic + alpha * lm + beta * word_count + bias + weight * rescore
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from numbers import Real
from typing import Any

import numpy as np

from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Hypothesis, NBest, Result, lists_of
from beamcli.core.settings import MAX_WEIGHT, Settings, option_name
from beamcli.formats.settings_file import resolve_settings
from beamcli.models.pretrained import ModelName

DEFAULT_WEIGHT = 0.5
NGRAM_OPTIONS = ("lm_weights", "lm_unit", "unigrams", "score_boundary", "vocab")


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
    """Gives hypotheses their `rescore` term, from a causal `model` or an n-gram `lm`, and reranks them.

    `context` adds to their `bias`. Other keywords describe `lm` as they do for `Decoder`.
    """

    def __init__(
        self,
        model: ModelName | None = None,
        lm: Any = None,
        device: str = "auto",
        as_is: bool = False,
        context: Any = None,
        **options: Any,
    ):
        if (model is not None and lm is not None) or (model is None and lm is None and context is None):
            raise UsageError("give either --model, a causal language model, or --lm, an n-gram model")
        for name in options:
            if lm is None or name not in NGRAM_OPTIONS:
                raise UsageError(f"{option_name(name)} has no effect on this rescoring; leave it out")
        self._rewards = None
        if context is not None:
            from beamcli.sequence.rescoring.context import ContextRewards

            over_words = {} if options.get("vocab") else {"lm": lm, **options}
            self._rewards = ContextRewards(Settings(context=context, unk_weight=0, **over_words))
        self._score: Callable[[list[list[str]]], list[list[float]]] = partial(_by_list, _no_terms)
        if lm is not None:
            from beamcli.lm.perplexity import SentenceScorer

            sentences = SentenceScorer(resolve_settings({"lm": lm, **options}))
            self._score = partial(_by_list, lambda texts: [each.lm for each in sentences.score(texts)])
        elif model is not None:
            from beamcli.sequence.rescoring.causal_model import CausalScorer

            self._score = CausalScorer(model, device, as_is).score

    def score(self, results: Iterable[Result]) -> list[list[float]]:
        """The second model's log-probability of every hypothesis, with segments' lists end to end.

        Many lists at once are faster.
        """
        return _per_result(self._score, list(results))

    def with_context(self, results: Sequence[Result]) -> Sequence[Result]:
        """The lists in their order, with what the context's words earn added to `bias` and `score`."""
        if self._rewards is None:
            return results
        pairs = zip(results, _per_result(partial(_by_list, self._rewards), results), strict=True)
        return [_with_lists(result, terms, _rewarded) for result, terms in pairs]

    def rescore(
        self,
        results: Iterable[Result],
        weight: float = DEFAULT_WEIGHT,
        alpha: float | None = None,
        beta: float | None = None,
    ) -> list[Result]:
        # A segment's list is otherwise built on each reading.
        built = [_with_lists(result, (), lambda nbest, _: list(nbest)) for result in results]
        return rerank(self.with_context(built), self.score(built), Weights(weight, alpha, beta))


def rerank(results: Sequence[Result], scores: Sequence[Sequence[float]], weights: Weights) -> list[Result]:
    """The lists with `scores` as their `rescore` terms, replacing any earlier ones. Ties keep their order."""
    weights = complete(weights, results)

    def reranked(nbest: NBest, terms: Sequence[float]) -> list[Hypothesis]:
        rescored = [
            _rescored(old, term, weights) for old, term in zip(with_word_counts(nbest), terms, strict=True)
        ]
        return sorted(rescored, key=lambda hypothesis: hypothesis.ranking_score, reverse=True)

    return [_with_lists(result, terms, reranked) for result, terms in zip(results, scores, strict=True)]


def complete(weights: Weights, results: Sequence[Result]) -> Weights:
    """With both alpha and beta, or with neither if the new term can just be added to each score."""
    if weights.alpha is not None and weights.beta is not None:
        return weights
    hypotheses = [h for result in results for each in lists_of(result) for h in with_word_counts(each.nbest)]
    is_first_pass = all(hypothesis.rescore is None for hypothesis in hypotheses)
    if is_first_pass and weights.alpha is None and weights.beta is None:
        return weights
    alpha, beta = _weights_used(hypotheses)
    return Weights(
        weights.weight,
        alpha if weights.alpha is None else weights.alpha,
        beta if weights.beta is None else weights.beta,
    )


def with_word_counts(nbest: Sequence[Hypothesis]) -> Sequence[Hypothesis]:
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
    return _with_score(old, score + _weighed(weights.weight, term))._replace(rescore=term)


def _rewarded(nbest: NBest, rewards: Sequence[float]) -> list[Hypothesis]:
    pairs = zip(nbest, rewards, strict=True)
    return [_with_score(old, old.score + reward)._replace(bias=old.bias + reward) for old, reward in pairs]


def _with_score(old: Hypothesis, score: float) -> Hypothesis:
    normalised = None if old.normalised_score is None else score * length_scale(old)
    return old._replace(score=score, normalised_score=normalised)


def _weighed(weight: float, term: float) -> float:
    return weight * term if weight else 0.0  # the term may be -inf


def _with_lists(
    result: Result, terms: Sequence[float], change: Callable[[NBest, Sequence[float]], list[Hypothesis]]
) -> Result:
    """The result with each of its lists changed, given that list's share of the terms."""
    if not result.segments:
        return Result.of(tuple(change(result.nbest, terms)))
    remaining, segments = iter(terms), []
    for segment in result.segments:
        nbest = segment.nbest
        changed = Result.of(tuple(change(nbest, list(islice(remaining, len(nbest))))))
        segments.append(changed.placed(segment.start, segment.end))
    return Result.of_segments(segments)


def _per_result(
    score: Callable[[list[list[str]]], list[list[float]]], results: Sequence[Result]
) -> list[list[float]]:
    lists = [
        [hypothesis.text for hypothesis in each.nbest] for result in results for each in lists_of(result)
    ]
    scores = iter(score(lists))
    return [list(chain.from_iterable(islice(scores, len(lists_of(result))))) for result in results]


def _by_list(score: Callable[[list[str]], list[float]], lists: list[list[str]]) -> list[list[float]]:
    scores = iter(score([text for texts in lists for text in texts]))
    return [list(islice(scores, len(texts))) for texts in lists]


def _no_terms(texts: list[str]) -> list[float]:
    return [0.0] * len(texts)
