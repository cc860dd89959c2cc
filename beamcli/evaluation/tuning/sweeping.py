"""Accuracy against latency and memory, over decoders and beam widths."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Unpack, get_args

import numpy as np

from beamcli.core.errors import UsageError
from beamcli.core.parallel import map_in_order
from beamcli.core.settings import MAX_BEAM_WIDTH, DecoderName
from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.decoding import LoadedSet, Progress, greedy_decoder, no_progress
from beamcli.evaluation.metrics.options import Scoring, checked_scoring
from beamcli.evaluation.metrics.scores import METRICS
from beamcli.evaluation.report.report import Report
from beamcli.evaluation.sets import Texts, pair_inputs
from beamcli.evaluation.tuning.memory import measure_memory
from beamcli.formats.output.atomic import PathLike

WIDTHS = (1, 2, 4, 8, 16, 32, 64, 128)
USUAL_FRAME_SECONDS = 0.02

_PASSES, _ENOUGH_SECONDS = 3, 0.5


class SweepRow(NamedTuple):
    decoder: str
    beam_width: int | None
    wer: float
    cer: float
    oracle_wer: float
    oracle_cer: float
    latency_median_ms: float
    latency_p95_ms: float
    real_time_factor: float
    peak_memory_mb: float | None
    search_memory_mb: float | None
    recommended: bool = False


class Sweep(list[SweepRow]):
    decoder: Decoder  # the cheapest that loses nothing
    report: Report  # of that decoder, with the rows under "sweep"


def sweep(
    decoder: Decoder,
    matrices: Any,
    refs: Texts,
    *,
    widths: Iterable[int] = WIDTHS,
    decoders: Iterable[str] | None = None,
    manifest: PathLike | None = None,
    jobs: int | None = None,
    progress: Progress = no_progress,
    **scoring: Unpack[Scoring],
) -> Sweep:
    """A row for each decoder and beam width. Inputs are as in `evaluate_decoder`."""
    truth, inputs = pair_inputs(decoder, matrices, refs, checked_scoring(scoring), manifest)
    if decoders is None:
        # The search over paths uses no scorer, so beside one it would only repeat greedy decoding.
        is_biased = any(any(each.biases) for each in inputs.utterances())
        decoders = (
            ["greedy", "prefix"]
            if decoder.settings.has_scorers or is_biased
            else ["greedy", "beam", "prefix"]
        )
    tried = _decoders_to_try(decoder, list(dict.fromkeys(decoders)), list(widths))
    data = LoadedSet(decoder, truth, inputs, jobs, progress)
    times = _time(tried, data)
    calls = [(entry.matrix, *entry.biases) for entry in data.loaded]
    memories = map_in_order(lambda each: measure_memory(each, calls), tried, data.threads)
    given = decoder.resolved.frame_seconds
    frames = max(sum(len(decoder.reader.prepare(entry.matrix)) for entry in data.loaded), 1)
    rows = Sweep()
    for each, seconds, memory in progress(zip(tried, times, memories, strict=True), "Scoring", len(tried)):
        scores = data.score(each, explain=False)
        rates = [*(scores.by_metric[name].rate for name in METRICS), *map(scores.oracle_rate, METRICS)]
        latencies = (1000 * np.quantile(seconds, [0.5, 0.95])).tolist()
        speed = float(seconds.sum()) / (frames * (given or USUAL_FRAME_SECONDS))
        rows.append(
            SweepRow._make(
                [each.settings.decoder, each.settings.beam_width, *rates, *latencies, speed, *memory, False]
            )
        )
    chosen = _cheapest_lossless(rows, data.first.metric)
    rows[chosen] = rows[chosen]._replace(recommended=True)
    rows.decoder = best = tried[chosen]
    section = {
        "frame_seconds": given or USUAL_FRAME_SECONDS,
        "frame_seconds_assumed": not given,
        "rows": [row._asdict() for row in rows],
    }
    rows.report = data.report("sweep", best, sweep=section)
    return rows


def _decoders_to_try(decoder: Decoder, names: Sequence[str], widths: Sequence[Any]) -> list[Decoder]:
    for name in names or [""]:
        if name not in get_args(DecoderName):
            raise UsageError(f"--decoders has {name!r}; choose among {', '.join(get_args(DecoderName))}")
    for width in widths or [""]:
        if width not in range(1, MAX_BEAM_WIDTH + 1):
            raise UsageError(f"--widths has {width!r}; expected whole numbers from 1 to {MAX_BEAM_WIDTH}")
    return [
        greedy_decoder(decoder) if name == "greedy" else decoder.replace(decoder=name, beam_width=width)
        for name in names
        for width in (sorted(set(map(int, widths))) if name in ("beam", "prefix") else [None])
    ]


def _time(decoders: list[Decoder], data: LoadedSet) -> np.ndarray:
    """Each decoder's quickest time for each utterance. They take turns, so a busy spell favours none."""
    seconds = np.full((len(decoders), len(data.loaded)), np.inf)
    turns = list(enumerate(decoders)) * _PASSES
    for row, decoder in data.progress(turns, "Timing", len(turns)):
        if _ENOUGH_SECONDS < seconds[row].sum() < np.inf:
            continue
        decoder.decode(data.loaded[0].matrix)
        for place, (_, matrix, (hotwords, context)) in enumerate(data.loaded):
            started = time.perf_counter()
            decoder.decode(matrix, hotwords, context)
            seconds[row, place] = min(seconds[row, place], time.perf_counter() - started)
    return seconds


def _cheapest_lossless(rows: list[SweepRow], metric: str) -> int:
    lowest = min(getattr(row, metric) for row in rows)
    # Where thresholds prune harder than the width, widths differ in time by noise alone: take the narrowest.
    narrowest: dict[str, int] = {}
    for place, row in enumerate(rows):
        if getattr(row, metric) == lowest:
            narrowest.setdefault(row.decoder, place)
    return min(narrowest.values(), key=lambda place: rows[place].real_time_factor)
