"""The errors of N-best lists, and the fewest that choosing among them could leave."""

from collections.abc import Sequence
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from beamcli.evaluation.metrics.normalisation import join_units
from beamcli.evaluation.metrics.options import Metric
from beamcli.evaluation.metrics.references import Pair, Reference, cut_points
from beamcli.formats.transcripts.rows import Candidates

_REACH = 6  # how many units a segment's edge may move in the reference when another hypothesis is chosen


class ScoredList(NamedTuple):
    utterance: int  # which of the reference's it begins in
    reference: str  # the stretch that it covers
    candidates: Candidates
    errors: list[int]


class Oracle(NamedTuple):
    lists: list[ScoredList]
    gains: list[int]  # the errors mended by the best choice among the first 1, 2, ... of each list


def oracle_of(
    reference: Reference, pairs: list[Pair], lists: Sequence[Candidates], metric: Metric, depth: int | None
) -> Oracle:
    """`pairs` are those of the output, and `lists` hold one list for each of its segments."""
    lists = [each.first(depth) for each in lists if not reference.ignores(each.middle)]
    if not lists or not pairs:
        return Oracle([], [0])
    if len(lists) > 1 or reference.turns:
        return _oracle_of_segments(reference, pairs, lists, metric)
    (candidates,) = lists
    errors = reference.errors(candidates.texts, metric)
    fewest = list(accumulate(_transcript_first(errors, candidates), min))
    return Oracle(
        [ScoredList(0, pairs[0].reference, candidates, errors)], [fewest[0] - count for count in fewest]
    )


def _transcript_first(errors: Sequence[int] | np.ndarray, candidates: Candidates) -> list:
    return [errors[candidates.chosen], *errors[: candidates.chosen], *errors[candidates.chosen + 1 :]]


def _oracle_of_segments(
    reference: Reference, pairs: list[Pair], lists: Sequence[Candidates], metric: Metric
) -> Oracle:
    """Finds the best choices together with the best places to cut the reference between them."""
    rules = reference.rules

    def units(normalised: str) -> list[str]:
        """With a closing space, so that texts can stand end to end."""
        return list(rules.units(normalised and normalised + " ", metric))

    said = [units(pair.reference) for pair in pairs]
    whole, starts = [unit for each in said for unit in each], np.cumsum([0, *map(len, said[:-1])])
    texts = [[units(rules.apply(text)) for text in each.texts] for each in lists]
    cuts = cut_points([each[of.chosen] for each, of in zip(texts, lists, strict=True)], whole)
    depth = max(map(len, texts))
    fewest = np.zeros((depth, 1))  # for each depth, and each place where the last segment may have ended
    edges, scored = range(1), []
    for number, (start, end) in enumerate(pairwise(cuts)):
        candidates, reach = lists[number], _REACH * (number + 1 < len(lists))
        ends = range(max(end - reach, 0), min(end + reach, len(whole)) + 1)
        pieces = [whole[left:right] for left, right in product(edges, ends)]
        errors = cdist(texts[number], pieces, scorer=Levenshtein.distance).reshape(-1, len(edges), len(ends))
        utterance = int(np.searchsorted(starts, start, "right")) - 1
        covered = join_units(whole[start:end], metric).strip()
        own = errors[:, edges.index(start), ends.index(end)].tolist()
        scored.append(ScoredList(utterance, covered, candidates, own))
        best = np.minimum.accumulate(_transcript_first(errors, candidates)).take(range(depth), 0, mode="clip")
        fewest = (fewest[:, :, None] + np.where(np.less_equal.outer(edges, ends), best, np.inf)).min(axis=1)
        edges = ends
    return Oracle(scored, (fewest[0, 0] - fewest[:, 0]).astype(int).tolist())
