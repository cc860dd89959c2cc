"""Fits the decoder's weights to a validation set, and estimates what they gain on unseen data."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from beamcli.core.errors import UsageError
from beamcli.core.settings import Settings
from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.metrics.figures import Report
from beamcli.evaluation.metrics.rates import ErrorCounter, rate
from beamcli.evaluation.metrics.statistics import LEVEL, bootstrap_interval
from beamcli.evaluation.sets import LoadedSet
from beamcli.evaluation.tuning.ladder import FIRST_REACH, LadderSearch, Point
from beamcli.jobs.workers import map_in_order

LADDERS: dict[str, tuple[float, ...]] = {
    "alpha": (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5),
    "beta": (-8, -6, -4, -3, -2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12),
    "unk_weight": (0, 0.125, 0.25, 0.5, 0.75, 1, 1.5, 2, 3),
    "hotword_bonus": (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20),
}
FOLDS = 5


def weights_of(settings: Settings) -> list[str]:
    """The weights that affect a decoding."""
    return [
        *(("alpha", "beta", "unk_weight") if settings.lm is not None else ()),
        *(("hotword_bonus",) if settings.has_hotwords else ()),
    ]


def check_tunable(settings: Settings, held: Collection[str]) -> None:
    if settings.decoder in ("greedy", "beam"):
        raise UsageError(f"--decoder {settings.decoder} has no weights to tune; use --decoder prefix")
    if not weights_of(settings):
        raise UsageError("there is no weight to tune; give --lm, --hotwords or both")
    if set(weights_of(settings)) <= set(held):
        raise UsageError("every weight was typed, and typed weights are held; leave out those to be tuned")


def tune(decoder: Decoder, data: LoadedSet, held: Collection[str]) -> Report:
    """The report's `tuning` section. Weights in `held` keep their values."""
    matrices, counter = data.matrices, data.counter(data.metric)
    start = {name: float(getattr(decoder.resolved, name)) for name in weights_of(decoder.settings)}
    names = list(start)
    ladders = [sorted({start[name], *(() if name in held else map(float, LADDERS[name]))}) for name in names]
    plane = (0, 1) if "alpha" in start else ()
    lines = [axis for axis, name in enumerate(names) if axis not in plane and name not in held]

    def weights(point: Point) -> dict[str, float]:
        return {name: ladder[rung] for name, ladder, rung in zip(names, ladders, point, strict=True)}

    latest = decoder.replace(timestamps=False)

    def measure(point: Point) -> np.ndarray:
        nonlocal latest
        # A decoder made from the last one keeps its hotword automaton while the bonus is unchanged.
        trial = latest.replace(**weights(point))
        results = trial.decode_batch(matrices, jobs=1)
        latest = trial
        return counter.count(result.text for result in results)

    search = LadderSearch(
        list(map(len, ladders)),
        [*filter(None, [plane]), *((axis,) for axis in lines)],
        tuple(ladder.index(start[name]) for name, ladder in zip(names, ladders, strict=True)),
        lambda points: data.watch(map_in_order(measure, points, data.threads), "Trying weights", len(points)),
    )

    def rates(points: Sequence[Point]) -> list[float]:
        return list(map(counter.rate, search.errors(points)))

    best = search.fit(np.ones(len(matrices), bool))

    def section(axes: tuple[int, ...]) -> tuple[list[list[float]], list[Any]]:
        """Each axis's values around the best point, and the rates there."""
        points = search.around(best, axes, FIRST_REACH + 1)
        values = [sorted({ladders[axis][point[axis]] for point in points}) for axis in axes]
        return values, np.reshape(rates(points), list(map(len, values))).tolist()

    surface, by_weight = None, {}
    if plane:
        (alphas, betas), grid = section(plane)
        surface = {"alphas": alphas, "betas": betas, "rates": grid}
    for axis in lines:
        (values,), line = section((axis,))
        by_weight[names[axis]] = {"values": values, "rates": line}
    return {
        "weights": weights(best),
        "rate": rates([best])[0],
        "start": start,
        "start_rate": rates([search.start])[0],
        "held": [name for name in names if name in held],
        "at_limit": [
            name
            for name, value in weights(best).items()
            if value != start[name] and value != 0 and value in (LADDERS[name][0], LADDERS[name][-1])
        ],
        "surface": surface,
        "lines": by_weight,
        "expected": _expected_gain(search, counter),
        "settings_tried": len(search.measured),
    }


def _expected_gain(search: LadderSearch, counter: ErrorCounter) -> Report | None:
    count = len(counter.lengths)
    if count < 2:
        return None
    # Folds are runs of neighbours, since ids that sort together tend to share a speaker.
    folds = np.arange(count) * min(FOLDS, count) // count
    gains = search.measured[search.start] - search.held_out_errors(folds)
    low, high = bootstrap_interval(gains, counter.lengths)
    return {
        "gain": rate(int(gains.sum()), int(counter.lengths.sum())),
        "interval": {"level": LEVEL, "low": low, "high": high},
        "folds": min(FOLDS, count),
    }
