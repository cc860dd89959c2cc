"""Finds a broad minimum of errors over weights that each take values from a fixed ladder."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np

Point = tuple[int, ...]  # a rung of each ladder
Measure = Callable[[Sequence[Point]], Iterable[np.ndarray]]  # each point's errors by utterance

FIRST_REACH = 2  # rungs either way in the first look along some axes, which later steps follow up


class LadderSearch:
    """Moves along one group of axes at a time. A point is judged with its neighbours, so luck averages out.

    Errors are kept by utterance, so fitting again on part of the data measures few new points.
    """

    def __init__(
        self, sizes: Sequence[int], groups: Sequence[tuple[int, ...]], start: Point, measure: Measure
    ):
        self.sizes, self.groups, self.start, self._measure = sizes, groups, start, measure
        self.measured: dict[Point, np.ndarray] = {}

    def errors(self, points: Sequence[Point]) -> list[np.ndarray]:
        new = [point for point in dict.fromkeys(points) if point not in self.measured]
        self.measured.update(zip(new, self._measure(new), strict=True))
        return [self.measured[point] for point in points]

    def around(self, centre: Point, axes: tuple[int, ...], reach: int) -> list[Point]:
        rungs = [
            range(max(rung - reach, 0), min(rung + reach + 1, self.sizes[axis])) if axis in axes else (rung,)
            for axis, rung in enumerate(centre)
        ]
        return list(product(*rungs))

    def fit(self, used: np.ndarray) -> Point:
        """The best point for the utterances that `used` selects."""
        point = self.start
        for axes in self.groups:
            point = self._descend(point, axes, used, FIRST_REACH)
        # The other weights may have moved the first group's optimum.
        return self._descend(point, self.groups[0], used, 1) if len(self.groups) > 1 else point

    def held_out_errors(self, folds: np.ndarray) -> np.ndarray:
        """Each utterance's errors under weights that were fitted without its fold."""
        errors = np.zeros(len(folds), np.int64)
        for fold in np.unique(folds):
            held = folds == fold
            errors[held] = self.errors([self.fit(~held)])[0][held]
        return errors

    def _descend(self, point: Point, axes: tuple[int, ...], used: np.ndarray, reach: int) -> Point:
        while True:
            points = self.around(point, axes, reach + 1)
            totals = dict(
                zip(points, (int(errors[used].sum()) for errors in self.errors(points)), strict=True)
            )
            # Good neighbours never excuse a point that is itself worse than where the search began.
            ceiling = max(self.measured[self.start][used].sum(), totals[point])
            candidates = [near for near in self.around(point, axes, reach) if totals[near] <= ceiling]
            # Of equal points the nearest wins, so that data which shows nothing changes nothing.
            best = min(
                (self._smoothed(near, axes, totals), _steps(near, point), near) for near in candidates
            )[-1]
            if best == point:
                return point
            point, reach = best, 1

    def _smoothed(self, point: Point, axes: tuple[int, ...], totals: dict[Point, int]) -> float:
        weights = {near: 0.5 ** _steps(near, point) for near in self.around(point, axes, 1)}
        return sum(weight * totals[near] for near, weight in weights.items()) / sum(weights.values())


def _steps(one: Point, other: Point) -> int:
    return sum(abs(a - b) for a, b in zip(one, other, strict=True))
