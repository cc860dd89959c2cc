"""Accuracy against latency and memory, over decoders and beam widths."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.decoding import greedy_decoder, list_decoder
from beamcli.evaluation.metrics.figures import Report
from beamcli.evaluation.metrics.rates import ErrorCounter, Metric
from beamcli.evaluation.sets import LoadedSet
from beamcli.evaluation.tuning.memory import measure_memory
from beamcli.jobs.workers import map_in_order

USUAL_FRAME_SECONDS = 0.02

_PASSES, _ENOUGH_SECONDS = 3, 0.5
_MEGABYTE = 1e6


class Trial(NamedTuple):
    decoder: Decoder
    errors: dict[Metric, np.ndarray]
    oracle_errors: dict[Metric, np.ndarray]
    seconds: np.ndarray


def decoders_to_try(decoder: Decoder, names: Sequence[str] | None, widths: Sequence[int]) -> list[Decoder]:
    settings = decoder.settings
    if names is None:
        # The search over paths uses no scorer, so beside one it would only repeat greedy decoding.
        scored = settings.lm is not None or settings.has_hotwords or settings.has_constraint
        names = ["greedy", "prefix"] if scored else ["greedy", "beam", "prefix"]
    return [
        greedy_decoder(decoder) if name == "greedy" else decoder.replace(decoder=name, beam_width=width)
        for name in names
        for width in (widths if name in ("beam", "prefix") else [None])
    ]


def sweep(decoders: list[Decoder], data: LoadedSet) -> tuple[Report, Decoder]:
    """The report's `sweep` section, and the cheapest decoder that loses nothing."""
    matrices = data.matrices
    counters: dict[Metric, ErrorCounter] = {"wer": data.counter("wer"), "cer": data.counter("cer")}
    timed = data.watch(zip(decoders, _time(decoders, data), strict=True), "Scoring", len(decoders))
    trials = [_score(decoder, data, counters, seconds) for decoder, seconds in timed]
    measuring = map_in_order(lambda decoder: measure_memory(decoder, matrices), decoders, data.threads)
    memories = list(data.watch(measuring, "Measuring memory", len(decoders)))
    given = decoders[0].resolved.frame_seconds
    frame_seconds = given or USUAL_FRAME_SECONDS
    duration = frame_seconds * max(sum(len(decoders[0].reader.prepare(matrix)) for matrix in matrices), 1)
    chosen = _cheapest_lossless(trials, data.metric)
    rows = [
        {
            "decoder": trial.decoder.settings.decoder,
            "beam_width": trial.decoder.settings.beam_width,
            **{name: counter.rate(trial.errors[name]) for name, counter in counters.items()},
            **{
                f"oracle_{name}": counter.rate(trial.oracle_errors[name])
                for name, counter in counters.items()
            },
            "latency_median_ms": 1000 * float(np.median(trial.seconds)),
            "latency_p95_ms": 1000 * float(np.quantile(trial.seconds, 0.95)),
            "real_time_factor": float(trial.seconds.sum()) / duration,
            "peak_memory_mb": memory.process_bytes and memory.process_bytes / _MEGABYTE,
            "search_memory_mb": memory.search_bytes / _MEGABYTE,
            "recommended": trial is chosen,
        }
        for trial, memory in zip(trials, memories, strict=True)
    ]
    return {"frame_seconds": frame_seconds, "frame_seconds_assumed": not given, "rows": rows}, chosen.decoder


def _score(
    decoder: Decoder, data: LoadedSet, counters: dict[Metric, ErrorCounter], seconds: np.ndarray
) -> Trial:
    texts = [result.text for result in decoder.decode_batch(data.matrices, jobs=data.threads)]
    lister = list_decoder(decoder)
    results = lister.decode_batch(data.matrices, jobs=data.threads)
    lists = [
        [text, *(entry.text for entry in result.nbest if entry.text != text)][: lister.settings.nbest]
        for text, result in zip(texts, results, strict=True)
    ]
    errors = {name: counter.count(texts) for name, counter in counters.items()}
    oracle_errors = {name: counter.count_best(lists) for name, counter in counters.items()}
    return Trial(decoder, errors, oracle_errors, seconds)


def _time(decoders: list[Decoder], data: LoadedSet) -> np.ndarray:
    """Each decoder's quickest time for each utterance. They take turns, so a busy spell favours none."""
    seconds = np.full((len(decoders), len(data.matrices)), np.inf)
    turns = list(enumerate(decoders)) * _PASSES
    for row, decoder in data.watch(turns, "Timing", len(turns)):
        if _ENOUGH_SECONDS < seconds[row].sum() < np.inf:
            continue
        decoder.decode(data.matrices[0])
        for place, matrix in enumerate(data.matrices):
            started = time.perf_counter()
            decoder.decode(matrix)
            seconds[row, place] = min(seconds[row, place], time.perf_counter() - started)
    return seconds


def _cheapest_lossless(trials: list[Trial], metric: Metric) -> Trial:
    fewest = min(trial.errors[metric].sum() for trial in trials)
    # Where thresholds prune harder than the width, widths differ in time by noise alone: take the narrowest.
    narrowest: dict[str, Trial] = {}
    for trial in sorted(trials, key=lambda trial: trial.decoder.settings.beam_width or 0):
        if trial.errors[metric].sum() == fewest:
            narrowest.setdefault(trial.decoder.settings.decoder, trial)
    return min(narrowest.values(), key=lambda trial: trial.seconds.sum())
