"""One system's transcripts aligned with the references, and the counts that follow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from beamcli.evaluation.metrics.rates import Metric, Normalisation, distance, rate

_BATCH = 2000  # utterances per call of jiwer, which holds every word of a call as an object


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

    def __init__(self, references: list[str], outputs: list[str], rules: Normalisation, metric: Metric):
        self.references, self.outputs, self.rules, self.metric = references, outputs, rules, metric
        self.lengths = np.array([len(self.units(text)) for text in references], np.int64)
        pairs = zip(references, outputs, strict=True)
        self.errors = np.array([self.distance(*pair) for pair in pairs], np.int64)

    def units(self, text: str) -> Sequence[str]:
        return self.rules.units(text, self.metric)

    def join(self, units: Sequence[str]) -> str:
        return (" " if self.metric == "wer" else "").join(units)

    def distance(self, reference: str, output: str) -> int:
        return 0 if reference == output else distance(self.units(reference), self.units(output))

    def rate_of(self, errors: Any) -> float:
        return rate(int(errors), int(self.lengths.sum()))

    @property
    def rate(self) -> float:
        return self.rate_of(self.errors.sum())

    @cached_property
    def edits(self) -> list[tuple[Edit, ...]]:
        import jiwer

        process = jiwer.process_words if self.metric == "wer" else jiwer.process_characters
        edits: list[tuple[Edit, ...]] = [()] * len(self.references)
        wrong = np.flatnonzero(self.errors).tolist()
        for first in range(0, len(wrong), _BATCH):
            places = wrong[first : first + _BATCH]
            sides = (
                [self.join(self.units(texts[place])) for place in places]
                for texts in (self.references, self.outputs)
            )
            for place, chunks in zip(places, process(*sides).alignments, strict=True):  # type: ignore[arg-type]
                edits[place] = tuple(
                    Edit(chunk.ref_start_idx, chunk.ref_end_idx, chunk.hyp_start_idx, chunk.hyp_end_idx)
                    for chunk in chunks
                    if chunk.type != "equal"
                )
        return edits

    def kinds(self) -> dict[str, int]:
        counts = {"substitutions": 0, "deletions": 0, "insertions": 0}
        for edits in self.edits:
            for edit in edits:
                lost, added = edit.end - edit.start, edit.output_end - edit.output_start
                counts["substitutions" if lost and added else "deletions" if lost else "insertions"] += max(
                    lost, added
                )
        return counts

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

    def confusions(self, count: int) -> list[dict[str, Any]]:
        pairs = Counter(
            (self.join(piece.reference), self.join(piece.output))
            for place in np.flatnonzero(self.errors).tolist()
            if self.outputs[place]
            for piece in self.pieces(place)
            if not piece.right
        )
        ranked = sorted(pairs.items(), key=lambda entry: (-entry[1], len("".join(entry[0])), entry[0]))[
            :count
        ]
        return [{"reference": pair[0], "output": pair[1], "count": times} for pair, times in ranked]

    def worst_first(self) -> list[int]:
        """Most errors first, and of equal counts the shorter utterance."""
        return np.lexsort((self.lengths, -self.errors)).tolist()
