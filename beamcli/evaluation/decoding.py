"""Decodes a test set in each of the ways that a report compares, reading every matrix once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from beamcli.core.errors import BeamError, InputError
from beamcli.core.parallel import usable_cores
from beamcli.core.results import Hypothesis, Result, Segment
from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.metrics.figures import Figures
from beamcli.evaluation.metrics.scores import Outputs, Rows, Scores, Truth
from beamcli.evaluation.report.provenance import record_of
from beamcli.evaluation.report.report import Report
from beamcli.evaluation.search_errors import reference_margins
from beamcli.evaluation.sets import Inputs, Loaded, row_of

ORACLE_DEPTH = 10

_BATCH_UTTERANCES, _BATCH_BYTES = 512, 32 << 20
_UNCONSTRAINED = {"lexicon": None, "grammar": None, "regex": None, "on_mismatch": "open"}

Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]  # is given items, their task and their count


def no_progress(items: Iterable[Any], task: str, count: int) -> Iterable[Any]:
    return items


class LoadedSet:
    """Matrices held to be decoded many times. Every setting is scored by the rules that fit the first."""

    def __init__(self, decoder: Decoder, truth: Truth, inputs: Inputs, jobs: int | None, progress: Progress):
        self.truth, self.threads, self.progress = truth, jobs or usable_cores(), progress
        self._manifest = inputs.manifest
        self._gaps = outputs = Outputs()
        loaded = list(load_matrices(inputs, truth, outputs, progress, "Reading"))
        results = decode_all(decoder, loaded, self.threads, outputs.failed)
        if not results:
            raise InputError(f"no utterance could be decoded: {next(iter(outputs.failed.values()))}")
        self.loaded = [entry for entry in loaded if entry.id in results]
        outputs.rows = _rows(results)
        self.first = Scores(truth, outputs)

    def score(self, decoder: Decoder, explain: bool = True) -> Scores:
        """As `evaluate_decoder` would."""
        outputs = Outputs(failed=self._gaps.failed, unreferenced=self._gaps.unreferenced)
        lister = list_decoder(decoder)
        decode_into(outputs, self.loaded, decoder, lister, self.threads, self.truth if explain else None)
        return Scores(self.truth, outputs, lister.settings.nbest, self.first.rules)

    def report(self, command: str, decoder: Decoder, **sections: Figures) -> Report:
        recorded = record_of(decoder, list_decoder(decoder), self._manifest)
        return Report(command, self.score(decoder), recorded, **sections)


def load_matrices(
    inputs: Inputs, truth: Truth, outputs: Outputs, progress: Progress, task: str
) -> Iterator[Loaded]:
    """The matrices that have a reference. The others, and any that cannot be read, are noted in `outputs`."""
    for utterance in progress(inputs.utterances(), task, len(inputs.ids)):
        if utterance.id not in truth.references:
            outputs.unreferenced.append(utterance.id)
            continue
        try:
            yield Loaded(utterance.id, utterance.load(), utterance.biases)
        except BeamError as error:
            outputs.failed[utterance.id] = str(error)


def greedy_decoder(decoder: Decoder) -> Decoder:
    return decoder.replace(decoder="greedy", beam_width=None, nbest=1, length_penalty=0.0)


def list_decoder(decoder: Decoder, **changes: Any) -> Decoder:
    """What supplies the oracle's lists.

    Asking for more hypotheses widens the pruning, which may change the best text. So unless the user asked
    for them, they come from a search of their own, and never decide the transcript that is scored.
    """
    if decoder.settings.nbest > 1 or decoder.settings.decoder == "greedy":
        return decoder
    return decoder.replace(nbest=ORACLE_DEPTH, timestamps=False, **changes)


def decode_into(
    outputs: Outputs,
    matrices: Iterable[Loaded],
    decoder: Decoder,
    lister: Decoder,
    jobs: int,
    truth: Truth | None,
) -> None:
    """Given the `truth`, it adds what explains the errors: other decodings, and the references' scores."""
    outputs.phrases, settings = decoder.phrases, decoder.resolved
    others = []
    if truth and settings.decoder != "greedy":
        others.append((outputs.greedy, greedy_decoder(decoder)))
    if truth and settings.has_constraint:
        others.append((outputs.free, decoder.replace(**_UNCONSTRAINED)))
    for batch in _batches(matrices):
        decoded = decode_all(decoder, batch, jobs, outputs.failed)
        batch = [entry for entry in batch if entry.id in decoded]
        lists = {} if lister is decoder else decode_all(lister, batch, jobs, {})
        for key, result in decoded.items():
            row = row_of(key, result)
            if key in lists:
                row = row._replace(lists=row_of(key, _with_list(result, lists[key])).lists)
            outputs.rows[key] = row
            if settings.has_constraint and (not result.nbest or result.nbest[0].mismatch):
                outputs.left_constraint.add(key)
        outputs.hotwords |= {entry.id: entry.biases.hotwords for entry in batch if entry.biases.hotwords}
        for rows, other in others:
            rows |= _rows(decode_all(other, batch, jobs, {}))
        if truth and not settings.split_pause:
            outputs.margins |= reference_margins(decoder, batch, truth, outputs.rows, jobs)


def decode_all(
    decoder: Decoder, batch: Sequence[Loaded], jobs: int, failed: dict[str, str]
) -> dict[str, Result]:
    hotwords, context = [entry.biases.hotwords for entry in batch], [entry.biases.context for entry in batch]
    matrices = [entry.matrix for entry in batch]
    results = decoder.decode_batch(matrices, jobs, hotwords, errors="return", context=context)
    decoded = {}
    for entry, result in zip(batch, results, strict=True):
        if isinstance(result, BeamError):
            failed[entry.id] = f"{entry.id}: {result}"
        else:
            decoded[entry.id] = result
    return decoded


def _rows(results: dict[str, Result]) -> Rows:
    return {key: row_of(key, result) for key, result in results.items()}


def _batches(matrices: Iterable[Loaded]) -> Iterator[list[Loaded]]:
    batch, size = [], 0
    for entry in matrices:
        batch.append(entry)
        size += getattr(entry.matrix, "nbytes", 0)
        if len(batch) == _BATCH_UTTERANCES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _with_list(result: Result, listed: Result) -> Result:
    """The result's text with the other's lists, in which it stands where its score puts it."""

    def merged(own: Result, other: Result) -> tuple[Hypothesis, ...]:
        lacking = own.nbest[:1] if all(entry.text != own.text for entry in other.nbest) else ()
        return tuple(
            sorted((*other.nbest, *lacking), key=lambda hypothesis: hypothesis.ranking_score, reverse=True)
        )

    if not result.segments:
        return Result(result.text, merged(result, listed))
    pairs = zip(result.segments, listed.segments, strict=True)
    return Result.of_segments(
        Segment(own.start, own.end, own.text, merged(own, other)) for own, other in pairs
    )
