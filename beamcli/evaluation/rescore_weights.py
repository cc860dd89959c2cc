"""Fits the weights of rescoring to references, by trying every point of a grid."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.results import Hypothesis, Result
from beamcli.evaluation.metrics.rates import Metric, choose_normalisation, rate
from beamcli.sequence.rescoring.rescorer import Weights, counted, length_scale

_MODEL_WEIGHTS = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.85, 1, 1.25, 1.5, 2, 3)
_WORD_BONUSES = (-4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
_FOLDS = 10
_HYPOTHESES_AT_ONCE = 200


class Fit(NamedTuple):
    """Error rates are fractions. `held_out` is cross-validated: what to expect on unseen lists."""

    weights: Weights
    metric: Metric
    before: float
    after: float
    held_out: float
    oracle: float


def fit_weights(
    results: Sequence[Result],
    scores: Sequence[Sequence[float]],
    references: Sequence[str],
    weight: float | None = None,
    alpha: float | None = None,
    beta: float | None = None,
) -> Fit:
    """The weights with the fewest errors around them. One that is given is held fixed."""
    lists = [counted(result.nbest) for result in results]
    if all(len(nbest) < 2 for nbest in lists):
        raise InputError("no list has two hypotheses, so no weights could change it; decode with --nbest 10")
    has_lm = any(hypothesis.lm for nbest in lists for hypothesis in nbest)
    axes = [
        _MODEL_WEIGHTS if weight is None else (weight,),
        (_MODEL_WEIGHTS if has_lm else (0,)) if alpha is None else (alpha,),
        _WORD_BONUSES if beta is None else (beta,),
    ]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).astype(np.float64)
    points = grid.reshape(-1, 3)
    rules = choose_normalisation(references, [result.text for result in results])

    folds = np.zeros((_FOLDS, len(points)), np.int64)
    before = oracle = length = 0
    for number, (nbest, terms, reference) in enumerate(zip(lists, scores, references, strict=True)):
        texts = [hypothesis.text for hypothesis in nbest] or [""]
        errors = np.array([rules.errors(reference, text, rules.metric) for text in texts])
        folds[number % _FOLDS] += errors[_winners(nbest, terms, points) if np.ptp(errors) else 0]
        before, oracle = before + int(errors[0]), oracle + int(errors.min())
        length += rules.length(reference, rules.metric)

    total = folds.sum(axis=0)
    best = _broad_minimum(total, grid)
    held_out = sum(int(fold[_broad_minimum(total - fold, grid)]) for fold in folds)
    rates = (rate(count, length) for count in (before, int(total[best]), held_out, oracle))
    return Fit(Weights(*points[best].tolist()), rules.metric, *rates)


def _winners(nbest: Sequence[Hypothesis], scores: Sequence[float], points: np.ndarray) -> np.ndarray:
    """The rank of the hypothesis that each (weight, alpha, beta) puts first."""
    rows = [(score, h.lm, h.word_count, h.acoustic + h.bias) for h, score in zip(nbest, scores, strict=True)]
    scales = np.array([[length_scale(hypothesis)] for hypothesis in nbest])
    terms = np.nan_to_num(rows, neginf=-1e30) * scales  # so that 0 times log 0 is 0
    blocks = np.array_split(points, 1 + len(nbest) // _HYPOTHESES_AT_ONCE)
    return np.concatenate([(block @ terms[:, :3].T + terms[:, 3]).argmax(axis=1) for block in blocks])


def _broad_minimum(errors: np.ndarray, grid: np.ndarray) -> int:
    """Averaging each point with its neighbours passes over lucky points. Ties go to the smallest weights."""
    surface: Any = errors.reshape(grid.shape[:-1])
    for axis, size in enumerate(surface.shape):
        places = np.arange(size)
        surface = sum(surface.take(places + step, axis, mode="clip") for step in (-1, 0, 0, 1))
    return int(np.lexsort((np.abs(grid).sum(axis=-1).ravel(), surface.ravel()))[0])
