"""Decodes a test set in each of the ways that a report compares, reading every matrix once."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from beamcli.core.errors import BeamError, InputError
from beamcli.core.parallel import map_in_order, usable_cores
from beamcli.core.results import Hypothesis, Result, Segment
from beamcli.ctc.decoder import Decoder
from beamcli.ctc.hypotheses import ranked_by_length
from beamcli.evaluation.metrics.figures import Figures
from beamcli.evaluation.metrics.normalisation import Normalisation, choose_normalisation
from beamcli.evaluation.metrics.scores import Outputs, Rows, Scores, Truth
from beamcli.evaluation.report.provenance import record_of
from beamcli.evaluation.report.report import Report
from beamcli.evaluation.sets import Inputs, row_of
from beamcli.formats.transcripts.rows import Row
from beamcli.scorers.biases import Biases

ORACLE_DEPTH = 10

_BATCH_UTTERANCES, _BATCH_BYTES = 512, 32 << 20
_UNCONSTRAINED = {"lexicon": None, "grammar": None, "regex": None, "on_mismatch": "open"}

Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]  # is given items, their task and their count


def no_progress(items: Iterable[Any], task: str, count: int) -> Iterable[Any]:
    return items


class Loaded(NamedTuple):
    id: str
    matrix: np.ndarray
    biases: Biases


class LoadedSet:
    """Matrices held to be decoded many times. Every setting is scored by the rules that fit the first."""

    def __init__(self, decoder: Decoder, truth: Truth, inputs: Inputs, jobs: int | None, progress: Progress):
        self.truth, self.threads, self.progress = truth, jobs or usable_cores(), progress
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
        return Report(command, self.score(decoder), record_of(decoder, list_decoder(decoder)), **sections)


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
            outputs.margins |= _margins(decoder, batch, truth, outputs.rows, jobs)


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


def _margins(
    decoder: Decoder, batch: list[Loaded], truth: Truth, rows: Rows, jobs: int
) -> dict[str, float | None]:
    """By how much each reference outscores a different output, both over all their alignments."""
    # A reference with alternatives, or with many utterances, is no one text that the search could have found.
    batch = [entry for entry in batch if _is_one_text(truth.references[entry.id])]
    references, outputs = ([side[entry.id].text for entry in batch] for side in (truth.references, rows))
    # The model would not write what a normaliser makes of a text.
    rules = choose_normalisation(truth.scoring | {"normalise": "none", "replace": {}}, references, outputs)

    def score(scorer: Decoder, matrix: np.ndarray, text: str) -> float:
        try:
            scored = scorer.score(matrix, text)
            power = decoder.resolved.length_penalty
            return (ranked_by_length([scored], power)[0] if power else scored).ranking_score
        except InputError:
            return -math.inf

    def margin(place: int) -> float | None:
        entry, reference, output = batch[place], references[place], outputs[place]
        if rules.apply(reference) == rules.apply(output):
            return 0.0
        changes = entry.biases.as_settings()
        scorer = decoder.replace(**changes) if changes else decoder
        wanted = score(scorer, entry.matrix, _as_decoded(reference, output, rules))
        if wanted == -math.inf:
            return None
        # An output that cannot be scored, as with an unknown-word mark, proves nothing against the search.
        found = score(scorer, entry.matrix, output)
        return wanted - found if found > -math.inf else 0.0

    margins = map_in_order(margin, range(len(batch)), jobs)
    return dict(zip((entry.id for entry in batch), margins, strict=True))


def _is_one_text(reference: Row) -> bool:
    return not reference.markup and not reference.turns


def _as_decoded(reference: str, output: str, rules: Normalisation) -> str:
    """The reference as the model would write it: the output, with only its wrong words replaced.

    Case and punctuation that do not count as errors must not count against the reference's score.
    """
    wanted, written = rules.apply(reference).split(), output.split()
    words: list[str] = []
    for step in Levenshtein.opcodes(wanted, list(map(rules.apply, written))):
        same = step.tag == "equal"
        words += written[step.dest_start : step.dest_end] if same else wanted[step.src_start : step.src_end]
    return " ".join(words)
