"""One system's transcripts aligned with the references, and the counts that follow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from beamcli.evaluation.metrics.normalisation import Normalisation, join_units
from beamcli.evaluation.metrics.options import Metric
from beamcli.evaluation.metrics.references import Pair, distance

KINDS = ("substitutions", "deletions", "insertions")


def rate(errors: Any, length: Any) -> float:
    """Errors per reference unit. With no reference units at all it is the errors themselves, as in jiwer."""
    return int(errors) / max(int(length), 1)


class Edit(NamedTuple):
    """A run of errors of one kind: these reference units came out as those output units."""

    start: int
    end: int
    output_start: int
    output_end: int


class Piece(NamedTuple):
    """A stretch of an alignment. A deletion has no output, and an insertion no reference."""

    right: bool
    reference: Sequence[str]
    output: Sequence[str]


class Alignment:
    """Normalised references and outputs, in words or in characters."""

    def __init__(self, pairs: Sequence[Pair], rules: Normalisation, metric: Metric):
        self.rules, self.metric = rules, metric
        self.references, self.outputs = [pair.reference for pair in pairs], [pair.output for pair in pairs]
        self.lengths, self.errors = np.array(list(map(self._count, pairs)), np.int64).reshape(-1, 2).T

    def units(self, text: str) -> Sequence[str]:
        return self.rules.units(text, self.metric)

    def join(self, units: Sequence[str]) -> str:
        return join_units(units, self.metric)

    def rate_of(self, errors: Any) -> float:
        return rate(errors, self.lengths.sum())

    @property
    def rate(self) -> float:
        return self.rate_of(self.errors.sum())

    @cached_property
    def edits(self) -> list[tuple[Edit, ...]]:
        edits: list[tuple[Edit, ...]] = [()] * len(self.references)
        for place in np.flatnonzero(self.errors).tolist():
            steps = Levenshtein.opcodes(self.units(self.references[place]), self.units(self.outputs[place]))
            edits[place] = tuple([Edit(*step[1:]) for step in steps.as_list() if step[0] != "equal"])
        return edits

    @cached_property
    def kinds(self) -> np.ndarray:
        """Each utterance's count of each of KINDS."""
        counts = [[0, 0, 0] for _ in self.edits]
        for own, edits in zip(counts, self.edits, strict=True):
            for edit in edits:
                lost, added = edit.end - edit.start, edit.output_end - edit.output_start
                own[0 if lost and added else 1 if lost else 2] += max(lost, added)
        return np.array(counts, np.int64).reshape(-1, 3)

    def pieces(self, place: int) -> Iterator[Piece]:
        """An utterance as stretches that are right and wrong in turn, so that "a while" meets "awhile"."""
        reference, output = self.units(self.references[place]), self.units(self.outputs[place])
        runs: list[Edit] = []
        for edit in self.edits[place]:
            if runs and runs[-1].end == edit.start:
                runs[-1] = runs[-1]._replace(end=edit.end, output_end=edit.output_end)
            else:
                runs.append(edit)
        done = 0
        for run in runs:
            if run.start > done:
                yield Piece(True, reference[done : run.start], reference[done : run.start])
            yield Piece(False, reference[run.start : run.end], output[run.output_start : run.output_end])
            done = run.end
        if done < len(reference):
            yield Piece(True, reference[done:], reference[done:])

    @cached_property
    def confusions(self) -> Counter[tuple[str, str]]:
        """How often each stretch of a reference came out as each other text."""
        return Counter(
            (self.join(piece.reference), self.join(piece.output))
            for place in np.flatnonzero(self.errors).tolist()
            if self.outputs[place]
            for piece in self.pieces(place)
            if not piece.right
        )

    def worst_first(self) -> list[int]:
        """Most errors first, and of equal counts the shorter utterance."""
        return np.lexsort((self.lengths, -self.errors)).tolist()

    def _count(self, pair: Pair) -> tuple[int, int]:
        reference = self.units(pair.reference)
        length = (
            pair.length if pair.length is not None and self.metric == self.rules.metric else len(reference)
        )
        return length, 0 if pair.reference == pair.output else distance(reference, self.units(pair.output))
