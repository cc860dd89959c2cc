"""Fits the decoder's weights to a validation set, and estimates what they gain on unseen data."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Unpack

import numpy as np

from beamcli.core.errors import UsageError
from beamcli.core.parallel import map_in_order
from beamcli.core.results import Result
from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.decoding import LoadedSet, Progress, decode_all, no_progress
from beamcli.evaluation.metrics.alignment import Alignment
from beamcli.evaluation.metrics.figures import Figures
from beamcli.evaluation.metrics.options import Scoring, checked_scoring
from beamcli.evaluation.metrics.scores import Scores
from beamcli.evaluation.metrics.statistics import interval
from beamcli.evaluation.report.report import Report
from beamcli.evaluation.sets import Texts, pair_inputs, row_of
from beamcli.evaluation.tuning.ladder import LadderSearch, Weights, folds_of
from beamcli.formats.output.atomic import PathLike

LADDERS: dict[str, tuple[float, ...]] = {
    "alpha": (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5),
    "beta": (-8, -6, -4, -3, -2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12),
    # Each later model has an axis, "lm_weights 2" and so on: its share among itself and those before it.
    "lm_weights": (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99),
    "unk_weight": (0, 0.125, 0.25, 0.5, 0.75, 1, 1.5, 2, 3),
    "hotword_bonus": (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20),
}


class Tuned(NamedTuple):
    decoder: Decoder
    weights: dict[str, Any]
    report: Report  # at those weights, with the search for them under "tuning"


def tune(
    decoder: Decoder,
    matrices: Any,
    refs: Texts,
    *,
    hold: Iterable[str] = (),
    manifest: PathLike | None = None,
    jobs: int | None = None,
    progress: Progress = no_progress,
    **scoring: Unpack[Scoring],
) -> Tuned:
    """Starts from the decoder's weights, and keeps those in `hold`. Inputs are as in `evaluate_decoder`."""
    hold = {hold} if isinstance(hold, str) else set(hold)
    if unknown := hold - LADDERS.keys():
        raise UsageError(f"hold has {min(unknown)!r}; the weights are {', '.join(LADDERS)}")
    if decoder.settings.searches_paths:
        raise UsageError(f"--decoder {decoder.settings.decoder} has no weights to tune; use --decoder prefix")
    truth, inputs = pair_inputs(decoder, matrices, refs, checked_scoring(scoring), manifest)
    start = _starting_weights(decoder, (each.biases.hotwords for each in inputs.utterances()))
    if not start:
        raise UsageError("there is no weight to tune; give --lm, --hotwords or both")
    ladders = {axis: LADDERS[name] for axis in start if (name := axis.split()[0]) not in hold}
    if not ladders:
        raise UsageError("every weight is held, as typed weights are; leave out those to be tuned")
    data = LoadedSet(decoder, truth, inputs, jobs, progress)
    counter = _ErrorCounter(data.first)
    latest = decoder.replace(timestamps=decoder.settings.timestamps and counter.reads_times)

    def measure(weights: Weights) -> np.ndarray:
        nonlocal latest
        # A decoder made from the last one keeps its hotword automaton while the bonus is unchanged.
        trial = latest.replace(**_keywords(weights))
        results = decode_all(trial, data.loaded, 1, {})
        latest = trial
        return counter.count(results)

    search = LadderSearch(
        start,
        ladders,
        ("alpha", "beta") if "alpha" in start else (),
        lambda settings: progress(
            map_in_order(measure, settings, data.threads), "Trying weights", len(settings)
        ),
    )
    tuning = _tuning(search, list(ladders), data.first)
    tuned = decoder.replace(**tuning["weights"])
    return Tuned(tuned, tuning["weights"], data.report("tune", tuned, tuning=tuning))


class _ErrorCounter:
    """Errors by utterance, for many settings. Most give the same texts, so each is compared only once."""

    def __init__(self, first: Scores):
        self._first = first
        self._known: dict[tuple[str, str], list[int]] = {}
        self.reads_times = any(reference.turns for reference in first.references.values())

    def count(self, results: dict[str, Result]) -> np.ndarray:
        return np.array(
            [count for key in self._first.keys for count in self._errors(key, results.get(key))], np.int32
        )

    def _errors(self, key: str, result: Result | None) -> list[int]:
        first, text = self._first, result.text if result else ""
        if (key, text) not in self._known:
            pairs = first.references[key].pairs(row_of(key, result if result and self.reads_times else text))
            self._known[key, text] = Alignment(pairs, first.rules, first.metric).errors.tolist()
        return self._known[key, text]


def _starting_weights(decoder: Decoder, own_hotwords: Iterable[Any]) -> Weights:
    """The weights that affect the decoding."""
    settings: Any = decoder.resolved
    start = {}
    if settings.lm is not None:
        start = {"alpha": settings.alpha, "beta": settings.beta}
        shares = settings.lm_weights or [1] * (len(settings.lm) if isinstance(settings.lm, tuple) else 1)
        for number, (share, total) in list(enumerate(zip(shares, accumulate(shares), strict=True), 1))[1:]:
            start[f"lm_weights {number}"] = round(share / (total or 1), 12)
        start["unk_weight"] = settings.unk_weight
    if decoder.hotwords:
        start["hotword_bonus"] = settings.hotword_bonus
    elif hotwords := next(filter(None, own_hotwords), None):
        start["hotword_bonus"] = decoder.replace(hotwords=hotwords).resolved.hotword_bonus
    return {name: float(value) for name, value in start.items()}


def _keywords(weights: Weights) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for axis, value in weights.items():
        if axis.startswith("lm_weights"):
            earlier = [share * (1 - value) for share in keywords.get("lm_weights", [1])]
            keywords["lm_weights"] = [round(share, 12) for share in (*earlier, value)]
        else:
            keywords[axis] = value
    return keywords


def _tuning(search: LadderSearch, free: Sequence[str], first: Scores) -> Figures:
    best, rate_of = search.fit(), first.aligned.rate_of
    start, weights = search.weights(search.start), search.weights(best)
    surface, lines = None, {}
    if "alpha" in start:
        (alphas, betas), errors = search.section(best, ("alpha", "beta"))
        surface = {"alphas": alphas, "betas": betas, "rates": [list(map(rate_of, row)) for row in errors]}
    for axis in free:
        if axis not in ("alpha", "beta"):
            (values,), errors = search.section(best, [axis])
            lines[axis] = {"values": values, "rates": list(map(rate_of, errors)), "chosen": weights[axis]}
    ends = {axis: (ladder[0], ladder[-1]) for axis, ladder in zip(search.names, search.ladders, strict=True)}
    return {
        "weights": _keywords(weights),
        "rate": rate_of(search.measured[best].sum()),
        "start": _keywords(start),
        "start_rate": rate_of(search.measured[search.start].sum()),
        "held": list(_keywords({axis: value for axis, value in start.items() if axis not in free})),
        "at_limit": [
            axis for axis in free if weights[axis] in ends[axis] and weights[axis] not in (0, start[axis])
        ],
        "surface": surface,
        "lines": lines,
        "expected": _expected_gain(search, first),
        "settings_tried": len(search.measured),
    }


def _expected_gain(search: LadderSearch, first: Scores) -> Figures | None:
    if len(first.ids) < 2:
        return None
    folds = folds_of(len(first.ids))
    gains = search.measured[search.start] - search.held_out_errors(folds)
    return {
        "gain": first.aligned.rate_of(gains.sum()),
        "interval": interval(gains, first.aligned.lengths, first.groups),
        "folds": int(folds[-1]) + 1,
    }
