"""Decodes a test set in each of the ways that a report compares, reading every matrix once."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from beamcli.core.errors import BeamError, InputError
from beamcli.core.results import Hypothesis, Result
from beamcli.ctc.decoder import Decoder
from beamcli.ctc.hypotheses import ranked_by_length
from beamcli.evaluation.metrics.figures import Choices, Outputs
from beamcli.evaluation.metrics.rates import Normalisation
from beamcli.jobs.job import Utterance
from beamcli.jobs.workers import map_in_order

ORACLE_DEPTH = 10

_BATCH_UTTERANCES, _BATCH_BYTES = 512, 32 << 20
_UNCONSTRAINED = {"lexicon": None, "grammar": None, "regex": None, "on_mismatch": "open"}

Loaded = tuple[str, np.ndarray]


def load_matrices(
    utterances: Iterable[Utterance], references: dict[str, str], outputs: Outputs
) -> Iterator[Loaded]:
    """The matrices that have a reference. The others, and any that cannot be read, are noted in `outputs`."""
    for utterance in utterances:
        if utterance.id not in references:
            outputs.unreferenced.append(utterance.id)
            continue
        try:
            yield utterance.id, utterance.load()
        except BeamError as error:
            outputs.failed[utterance.id] = str(error)


def greedy_decoder(decoder: Decoder) -> Decoder:
    return decoder.replace(decoder="greedy", beam_width=None, nbest=1, length_penalty=0.0, timestamps=False)


def list_decoder(decoder: Decoder, changes: dict[str, Any] | None = None) -> Decoder:
    """What supplies the oracle's lists.

    Asking for more hypotheses widens the pruning, which may change the best text. So unless the user asked
    for them, they come from a search of their own, and never decide the transcript that is scored.
    """
    if decoder.settings.nbest > 1 or decoder.settings.decoder == "greedy":
        return decoder
    return decoder.replace(**{"nbest": ORACLE_DEPTH, "timestamps": False} | (changes or {}))


def decode_into(
    outputs: Outputs,
    matrices: Iterable[Loaded],
    decoder: Decoder,
    lister: Decoder,
    jobs: int,
    check: tuple[dict[str, str], Choices] | None = None,
) -> None:
    """Fills in `outputs`. Given references to `check`, also scores each against a wrong output."""
    outputs.phrases = decoder.phrases
    others = [] if decoder.settings.decoder == "greedy" else [(outputs.greedy, greedy_decoder(decoder))]
    if decoder.resolved.has_constraint:
        others.append((outputs.free, decoder.replace(**_UNCONSTRAINED)))
    rules = None
    for batch in _batches(matrices):
        decoded = decode_all(decoder, batch, jobs, outputs.failed)
        batch = [entry for entry in batch if entry[0] in decoded]
        lists = decoded if lister is decoder else decode_all(lister, batch, jobs, {})
        for key, result in decoded.items():
            outputs.texts[key] = result.text
            outputs.nbest[key] = tuple((entry.text, _rank(entry)) for entry in lists.get(key, result).nbest)
            if decoder.resolved.has_constraint and (not result.nbest or result.nbest[0].mismatch):
                outputs.left_constraint.add(key)
        for texts, other in others:
            texts |= {key: result.text for key, result in decode_all(other, batch, jobs, {}).items()}
        if check and batch:
            references, choices = check
            pairs = [(references[key], outputs.texts[key]) for key, _ in batch]
            rules = rules or choices.normalisation(*map(list, zip(*pairs, strict=True)))
            outputs.margins = outputs.margins or {}
            outputs.margins |= _margins(decoder, batch, pairs, rules, jobs)


def decode_all(decoder: Decoder, batch: list[Loaded], jobs: int, failed: dict[str, str]) -> dict[str, Result]:
    results = decoder.decode_batch([matrix for _, matrix in batch], jobs=jobs, errors="return")
    decoded = {}
    for (key, _), result in zip(batch, results, strict=True):
        if isinstance(result, BeamError):
            failed[key] = f"{key}: {result}"
        else:
            decoded[key] = result
    return decoded


def _batches(matrices: Iterable[Loaded]) -> Iterator[list[Loaded]]:
    batch, size = [], 0
    for entry in matrices:
        batch.append(entry)
        size += entry[1].nbytes
        if len(batch) == _BATCH_UTTERANCES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _rank(hypothesis: Hypothesis) -> float:
    return hypothesis.score if hypothesis.normalised_score is None else hypothesis.normalised_score


def _margins(
    decoder: Decoder, batch: list[Loaded], pairs: list[tuple[str, str]], rules: Normalisation, jobs: int
) -> dict[str, float | None]:
    """By how much each reference outscores a different output, both over all their alignments."""

    def score(matrix: np.ndarray, text: str) -> float:
        try:
            scored = decoder.score(matrix, text)
            power = decoder.resolved.length_penalty
            return _rank(ranked_by_length([scored], power)[0] if power else scored)
        except InputError:
            return -math.inf

    def margin(place: int) -> float | None:
        (_, matrix), (reference, output) = batch[place], pairs[place]
        if rules.apply(reference) == rules.apply(output):
            return 0.0
        wanted = score(matrix, as_decoded(reference, output, rules))
        if wanted == -math.inf:
            return None
        # An output that cannot be scored, as with an unknown-word mark, proves nothing against the search.
        found = score(matrix, output)
        return wanted - found if found > -math.inf else 0.0

    margins = map_in_order(margin, range(len(batch)), jobs)
    return dict(zip((key for key, _ in batch), margins, strict=True))


def as_decoded(reference: str, output: str, rules: Normalisation) -> str:
    """The reference as the model would write it: the output, with only its wrong words replaced.

    Case and punctuation that do not count as errors must not count against the reference's score.
    """
    wanted, written = rules.words(reference), output.split()
    words: list[str] = []
    for step in Levenshtein.opcodes(wanted, list(map(rules.apply, written))):
        same = step.tag == "equal"
        words += written[step.dest_start : step.dest_end] if same else wanted[step.src_start : step.src_end]
    return " ".join(words)
