"""The utterances and N-best lists, in the form that the page's script reads."""

from collections import defaultdict
from itertools import groupby
from typing import Any

import numpy as np

from beamcli.evaluation.metrics.alignment import Alignment
from beamcli.evaluation.metrics.oracle import ScoredList
from beamcli.evaluation.metrics.scores import Scores
from beamcli.formats.transcripts.rows import TERMS

_IN_NUMBERS = {"one", "point", "dollar", "dollars", "pounds", "cents", "percent"}


class PageData:
    def __init__(self, scores: Scores):
        self._scores = scores
        self._compared = {place: other for other, place in enumerate(scores.compared)}
        self._respells = scores.rules.normalise != "none" or bool(scores.rules.replacements)
        self._lists: dict[int, list[ScoredList]] = defaultdict(list)
        first = 0
        for reference, oracle in zip(scores.references.values(), scores.oracles(scores.metric), strict=True):
            for each in oracle.lists:
                self._lists[first + each.utterance].append(each)
            first += len(reference.utterances)

    def row(self, place: int) -> dict[str, Any]:
        scores, outputs = self._scores, self._scores.outputs
        key, errors = scores.owners[place], int(scores.aligned.errors[place])
        flags = {
            "failed": key in outputs.failed,
            "missing": key not in outputs.rows and key not in outputs.failed,
            "search error": scores.is_search_error(place),
            "left the constraint": key in outputs.left_constraint,
            "not in the baseline": outputs.baseline is not None and key not in outputs.baseline,
        }
        row = {
            "id": scores.ids[place],
            "pieces": _pieces(scores.aligned, place),
            "length": int(scores.aligned.lengths[place]),
            "errors": errors,
            "oracle": scores.fewest_errors[place],
            "listed": max((len(each.errors) for each in self._lists[place]), default=0),
            "tags": [name for name, raised in flags.items() if raised],
        }
        if scores.groups:
            row["speaker"] = scores.groups[place]
        if place in self._compared:
            baseline, other = scores.baseline[scores.metric], self._compared[place]
            row |= {"baseline": _pieces(baseline, other), "change": errors - int(baseline.errors[other])}
        return row

    def lists(self, place: int) -> list[dict[str, Any]]:
        """Each with its terms as columns, less those that are not given or are always zero."""
        lists = []
        for each in self._lists[place]:
            terms = each.candidates.terms.round(2)
            is_known = np.isfinite(terms)
            columns = np.where(is_known, terms, None).T.tolist()  # type: ignore[call-overload]
            is_used = (is_known & (terms != 0)).any(axis=0).tolist()
            lists.append(
                {
                    "reference": each.reference,
                    "texts": list(map(self._scores.rules.apply, each.candidates.texts)),
                    "errors": each.errors,
                    "chosen": each.candidates.chosen,
                    "terms": {
                        name: column
                        for name, column, used in zip(TERMS, columns, is_used, strict=True)
                        if used
                    },
                }
            )
        return lists

    def spellings(self) -> list[tuple[str, str]]:
        """What normalising makes of the words and phrases that it changes, so that a search can follow."""
        if not self._respells:
            return []
        scores, rules = self._scores, self._scores.rules
        rows = [*scores.utterances, *scores.outputs.rows.values()]
        spellings = {old.lower(): rules.apply(old) for old in rules.replacements}
        spellings |= {
            word: rules.apply(word)
            for word in sorted({word for row in rows for word in row.text.lower().split()})
        }
        # Numbers are rewritten across several words, as "twenty five dollars" is.
        numeric = {
            word for word, normalised in spellings.items() if any(map(str.isdigit, normalised))
        } | _IN_NUMBERS
        for row in rows:
            for is_numeric, words in groupby(row.text.lower().split(), numeric.__contains__):
                if is_numeric and (phrase := " ".join(words)) not in spellings:
                    spellings[phrase] = rules.apply(phrase)
        return [(written, normalised) for written, normalised in spellings.items() if written != normalised]


def _pieces(aligned: Alignment, place: int) -> list[str | list[str]]:
    """The texts that are right, and [reference, output] pairs where they are not."""
    return [
        aligned.join(piece.reference)
        if piece.right
        else [aligned.join(piece.reference), aligned.join(piece.output)]
        for piece in aligned.pieces(place)
    ]
