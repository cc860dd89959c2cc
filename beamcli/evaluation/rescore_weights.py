"""Fits the weights of rescoring to references."""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.results import Result, lists_of
from beamcli.evaluation.metrics.options import Metric, Scoring, checked_scoring
from beamcli.evaluation.metrics.scores import Outputs, Scores
from beamcli.evaluation.sets import pair_transcripts, row_of
from beamcli.evaluation.tuning.ladder import LadderSearch, folds_of
from beamcli.sequence.rescoring.rescorer import Weights, length_scale, rerank, with_word_counts

_MODEL_WEIGHTS = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.85, 1, 1.25, 1.5, 2, 3)
_WORD_BONUSES = (-4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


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
    **scoring: Unpack[Scoring],
) -> Fit:
    """The weights with the fewest errors around them. One that is given is held fixed.

    The scores of a result with segments are those of its segments' lists, end to end.
    """
    lists = [with_word_counts(part.nbest) for result in results for part in lists_of(result)]
    if all(len(nbest) < 2 for nbest in lists):
        raise InputError("no list has two hypotheses, so no weights could change it; decode with --nbest 10")
    truth, rows, _ = pair_transcripts(references, results, None, checked_scoring(scoring))
    scored = Scores(truth, Outputs(rows))
    # An empty list has its empty text among the scored, and nothing to rerank.
    listed = [each.errors for oracle in scored.oracles(scored.metric) for each in oracle.lists]
    errors = np.concatenate(
        [np.subtract(own, own[0]) for own, nbest in zip(listed, lists, strict=True) if nbest]
    )
    hypotheses = [hypothesis for nbest in lists for hypothesis in nbest]
    terms = np.column_stack(
        [np.concatenate(scores), [(h.lm, h.word_count, h.acoustic + h.bias) for h in hypotheses]]
    )
    terms = np.nan_to_num(terms, neginf=-1e30)  # so that 0 times log 0 is 0
    terms *= np.array([[length_scale(hypothesis)] for hypothesis in hypotheses])
    sizes = np.array([len(nbest) for nbest in lists if nbest])
    starts, folds = np.cumsum(sizes) - sizes, folds_of(len(sizes))

    def change_by_fold(weights: dict[str, float]) -> np.ndarray:
        totals = terms @ [*weights.values(), 1]
        best = np.flatnonzero(totals == np.maximum.reduceat(totals, starts).repeat(sizes))
        return np.bincount(folds, errors[best[np.searchsorted(best, starts)]]).astype(np.int64)

    has_lm = bool(terms[:, 1].any())
    given = {"weight": weight, "alpha": alpha if has_lm else alpha or 0, "beta": beta}
    ladders = {"weight": _MODEL_WEIGHTS, "alpha": _MODEL_WEIGHTS, "beta": _WORD_BONUSES}
    search = LadderSearch(
        {"weight": 0.0, "alpha": 0.3, "beta": 0.0}
        | {name: value for name, value in given.items() if value is not None},
        {name: ladder for name, ladder in ladders.items() if given[name] is None},
        list(ladders),
        lambda settings: map(change_by_fold, settings),
    )
    best = search.fit()
    weights, errors_before = Weights(**search.weights(best)), scored.aligned.errors.sum()
    # Segments were judged each against its own stretch of the reference, so the whole is scored again.
    reranked = {
        key: row_of(key, result.text)
        for key, result in zip(rows, rerank(results, scores, weights), strict=True)
    }
    errors_after = scored.align(reranked)[scored.metric].errors.sum()
    luck = search.held_out_errors(np.unique(folds)).sum() - search.measured[best].sum()
    before, after, held_out = map(scored.aligned.rate_of, (errors_before, errors_after, errors_after + luck))
    return Fit(weights, scored.metric, before, after, held_out, scored.oracle_rate(scored.metric))
