"""Finds a broad minimum of errors over weights that each take values from a fixed ladder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product

import numpy as np

Weights = dict[str, float]
Point = tuple[int, ...]  # a rung of each ladder
Measure = Callable[[Sequence[Weights]], Iterable[np.ndarray]]  # each setting's errors by utterance

FOLDS = 5
_FIRST_REACH = 2  # rungs either way in the first look along some axes, which later steps follow up


def folds_of(count: int) -> np.ndarray:
    """Folds are runs of neighbours, since ids that sort together tend to share a speaker."""
    return np.arange(count) * min(FOLDS, count) // count


class LadderSearch:
    """Moves one group of weights at a time. A point is judged with its neighbours, so luck averages out.

    The weights in `joint` form the first group, and each other is alone. One without a ladder is held.
    Errors are kept by utterance, so fitting again on part of the data measures few new points.
    """

    def __init__(
        self, start: Weights, ladders: Mapping[str, Sequence[float]], joint: Sequence[str], measure: Measure
    ):
        self.names, self._measure = list(start), measure
        self.ladders = [sorted({start[name], *map(float, ladders.get(name, ()))}) for name in start]
        self.start = tuple(
            ladder.index(value) for ladder, value in zip(self.ladders, start.values(), strict=True)
        )
        groups = [joint, *([name] for name in start if name in ladders and name not in joint)]
        self._groups = [tuple(map(self.names.index, group)) for group in groups if group]
        self.measured: dict[Point, np.ndarray] = {}

    def weights(self, point: Point) -> Weights:
        return {
            name: ladder[rung] for name, ladder, rung in zip(self.names, self.ladders, point, strict=True)
        }

    def errors(self, points: Sequence[Point]) -> list[np.ndarray]:
        new = [point for point in dict.fromkeys(points) if point not in self.measured]
        self.measured.update(zip(new, self._measure(list(map(self.weights, new))), strict=True))
        return [self.measured[point] for point in points]

    def section(self, centre: Point, names: Sequence[str]) -> tuple[list[list[float]], np.ndarray]:
        """Those weights' values around a point, and the total errors at each combination of them."""
        axes = tuple(map(self.names.index, names))
        points = self._around(centre, axes, _FIRST_REACH + 1)
        values = [sorted({self.ladders[axis][point[axis]] for point in points}) for axis in axes]
        return values, np.sum(self.errors(points), axis=1).reshape(list(map(len, values)))

    def fit(self, used: np.ndarray | slice = slice(None)) -> Point:
        """The best point for the utterances that `used` selects."""
        point = self.start
        for axes in self._groups:
            point = self._descend(point, axes, used, _FIRST_REACH)
        # The other weights may have moved the first group's optimum.
        return self._descend(point, self._groups[0], used, 1) if len(self._groups) > 1 else point

    def held_out_errors(self, folds: np.ndarray) -> np.ndarray:
        """Each utterance's errors under weights that were fitted without its fold."""
        errors = np.zeros(len(folds), np.int64)
        for fold in np.unique(folds):
            held = folds == fold
            errors[held] = self.errors([self.fit(~held)])[0][held]
        return errors

    def _around(self, centre: Point, axes: tuple[int, ...], reach: int) -> list[Point]:
        rungs = [
            range(max(rung - reach, 0), min(rung + reach + 1, len(ladder))) if axis in axes else (rung,)
            for axis, (rung, ladder) in enumerate(zip(centre, self.ladders, strict=True))
        ]
        return list(product(*rungs))

    def _descend(self, point: Point, axes: tuple[int, ...], used: np.ndarray | slice, reach: int) -> Point:
        while True:
            points = self._around(point, axes, reach + 1)
            totals = dict(
                zip(points, (int(errors[used].sum()) for errors in self.errors(points)), strict=True)
            )
            # Good neighbours never excuse a point that is itself worse than where the search began.
            ceiling = max(self.measured[self.start][used].sum(), totals[point])
            candidates = [near for near in self._around(point, axes, reach) if totals[near] <= ceiling]
            # Of equal points the nearest wins, so that data which shows nothing changes nothing.
            best = min(
                (self._smoothed(near, axes, totals), _steps(near, point), near) for near in candidates
            )[-1]
            if best == point:
                return point
            point, reach = best, 1

    def _smoothed(self, point: Point, axes: tuple[int, ...], totals: dict[Point, int]) -> float:
        weights = {near: 0.5 ** _steps(near, point) for near in self._around(point, axes, 1)}
        return sum(weight * totals[near] for near, weight in weights.items()) / sum(weights.values())


def _steps(one: Point, other: Point) -> int:
    return sum(abs(a - b) for a, b in zip(one, other, strict=True))
