"""Reads alternatives and optional words in the way that fits the other side best."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from beamcli.core.errors import InputError
from beamcli.formats.transcripts.rows import Mark, Markup, OptionalWord


class _Costs(NamedTuple):
    substitution: Any
    gap: Any
    optional_gap: Any
    empty_alternative: Any


# In single precision as there, since its rounding settles ties between readings of different lengths.
_SCLITE = _Costs(*np.array([4, 3, 2, 0.001], np.float32))
_FEWEST_ERRORS = _Costs(10**9 + 4000, 10**9 + 3000, 2000, 1)  # and of those, sclite's choice

# A long text is cut where both sides share a run of this many words, so that time grows with its length.
_ANCHOR, _SHORTEST_STRETCH = 4, 60
_MOST_CELLS = 4_000_000


class Reading(NamedTuple):
    reference: list[str]
    output: list[str]
    length: int  # the reference's words as sclite counts them, with optional words that were left out


class _Arc(NamedTuple):
    word: str  # empty at the start, and for an empty alternative
    before: list[int]


def best_reading(reference: Markup, output: Markup) -> Reading:
    """The words with the fewest errors between them."""
    read: tuple[list[str], list[str]] = [], []
    length = 0
    for stretch in _stretches(reference, output):
        networks = _network(stretch[0]), _network(stretch[1])
        for pair in _align(*networks, _FEWEST_ERRORS):
            for words, word, other in zip(read, pair, reversed(pair), strict=True):
                if word and (other or not isinstance(word, OptionalWord)):
                    words.append(word)
        length += sum(
            bool(said) or isinstance(heard, OptionalWord) for said, heard in _align(*networks, _SCLITE)
        )
    return Reading(*read, length)


def _network(markup: Markup) -> list[_Arc]:
    """Each arc follows its predecessors. The last is empty, and ends every path."""
    arcs, last = [_Arc("", [])], [0]
    braces: list[tuple[list[int], list[int]]] = []  # for each that is open, the arcs before it and at its end
    for token in markup:
        if token is Mark.OPEN:
            braces.append((last, []))
            continue
        if isinstance(token, str) or last is braces[-1][0]:
            arcs.append(_Arc(token if isinstance(token, str) else "", last))
            last = [len(arcs) - 1]
        if not isinstance(token, str):
            braces[-1][1].extend(last)
            last = braces[-1][0] if token is Mark.OR else braces.pop()[1]
    return [*arcs, _Arc("", last)]


def _align(reference: list[_Arc], output: list[_Arc], costs: _Costs) -> list[tuple[str, str]]:
    """The cheapest path, as pairs of words with "" for a gap. Ties fall as sclite's do."""
    if len(reference) * len(output) > _MOST_CELLS:
        raise InputError(
            f"{len(reference):,} words with alternatives have too little in common with their transcript "
            "to be aligned; check that the ids pair the right texts, or cut them into shorter utterances"
        )

    def gap(word: str) -> float:
        if isinstance(word, OptionalWord):
            return costs.optional_gap
        return costs.gap if word else costs.empty_alternative

    columns = [(*arc, gap(arc.word)) for arc in output[:-1]]
    cells: list[list[tuple[float, int, int]]] = []  # a cost, and the cell that it came from
    for row, (said, above) in enumerate(reference[:-1]):
        cells.append([])
        here, deletion = cells[row], gap(said)
        for column, (heard, left, insertion) in enumerate(columns):
            best: tuple[float, int, int] = (math.inf if row or column else 0, 0, 0)
            if said and heard:
                substitution = 0 if said == heard else costs.substitution
                for i in above:
                    for j in left:
                        if (cost := cells[i][j][0] + substitution) < best[0]:
                            best = cost, i, j
            for j in left:
                if (cost := here[j][0] + insertion) < best[0]:
                    best = cost, row, j
            for i in above:
                if (cost := cells[i][column][0] + deletion) < best[0]:
                    best = cost, i, column
            here.append(best)
    ends = [(i, j) for i in reference[-1].before for j in output[-1].before]
    row, column = min(ends, key=lambda end: cells[end[0]][end[1]][0])
    path = []
    while row or column:
        _, i, j = cells[row][column]
        path.append((reference[row].word if i != row else "", output[column].word if j != column else ""))
        row, column = i, j
    return path[::-1]


def _stretches(reference: Markup, output: Markup) -> Iterator[tuple[Markup, Markup]]:
    cuts = [(0, 0)]
    if len(reference) > _SHORTEST_STRETCH:
        for run in Levenshtein.opcodes(_certain(reference), _certain(output)).as_matching_blocks():
            for step in range(_ANCHOR // 2, run.size - _ANCHOR // 2 + 1):
                if run.a + step - cuts[-1][0] >= _SHORTEST_STRETCH:
                    cuts.append((run.a + step, run.b + step))
    for (start, output_start), (end, output_end) in pairwise([*cuts, (len(reference), len(output))]):
        yield reference[start:end], output[output_start:output_end]


def _certain(markup: Markup) -> list[object]:
    """The words that every reading has. In place of each other token stands one that equals nothing."""
    tokens: list[object] = []
    depth = 0
    for token in markup:
        depth += (token is Mark.OPEN) - (token is Mark.CLOSE)
        tokens.append(token if type(token) is str and not depth else object())
    return tokens
