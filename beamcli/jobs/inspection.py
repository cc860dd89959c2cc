"""What was understood of some inputs and options, and what looks wrong."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from beamcli.core.errors import BeamError, InputError, UsageError
from beamcli.ctc.decoder import Decoder
from beamcli.ctc.frames import log_normalisers
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.output.nbest import hypothesis_record
from beamcli.jobs.job import Job, decoder_for
from beamcli.jobs.output import SILENT, Observer
from beamcli.jobs.utterances import Utterance
from beamcli.jobs.workers import decode_utterances
from beamcli.lm.mixture import load_models

_PREVIEWS = 3
_FAILURES_LISTED = 20
_LIKELIEST_TOKENS = 3
_SHOWN_SETTINGS = (
    "decoder",
    "alpha",
    "beta",
    "unk_weight",
    "hotword_bonus",
    "mismatch_cost",
    "frame_seconds",
)


@dataclass
class Inspection:
    input: dict[str, str] = field(default_factory=dict)
    scoring: dict[str, str] = field(default_factory=dict)
    search: dict[str, str] = field(default_factory=dict)
    preview: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    trace: Iterator[dict[str, Any]] | None = None  # the beam after each frame, searched as it is read


def inspect(
    inputs: PathLike | Iterable[PathLike] | None = None,
    *,
    id: str | None = None,
    trace: bool = False,
    top: int = 5,
    jobs: int | None = None,
    lengths: PathLike | None = None,
    observer: Observer = SILENT,
    **options: Any,
) -> Inspection:
    """Reads every matrix in the files and folders, so that a bad one is found before a long job meets it.

    `id` chooses the utterance to preview and trace. Other keywords are `Decoder`'s.
    """
    found = Inspection()
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        if inputs is not None:
            job = Job(inputs, options, jobs, lengths)
            chosen = _chosen(job, id)
            _examine_inputs(job, chosen, observer, found)
            _describe(job.decoder, found)
            found.trace = _trace(job.decoder, chosen[0], top) if trace else None
        elif trace or id is not None:
            raise UsageError("--trace and --id are about an utterance; give an input")
        else:
            _describe(decoder_for(None, options), found)
    found.warnings = list(dict.fromkeys(str(warning.message) for warning in caught or ()))
    return found


def _describe(decoder: Decoder, found: Inspection) -> None:
    settings = decoder.resolved
    if not found.input and settings.vocab is None and settings.lm is not None:
        model = load_models(settings.lm, settings.lm_weights, settings.unigrams)
        found.scoring = {"language model": f"{model.name} ({model.summary})", "LM coverage": "needs --vocab"}
        return
    found.input |= decoder.reader.describe()
    shown = {name: getattr(settings, name) for name in _SHOWN_SETTINGS}
    found.search = {name: str(value) for name, value in shown.items() if value is not None}
    try:
        found.scoring = decoder.describe()
        found.search |= decoder.plan.describe()
    except BeamError as error:
        found.errors.append(str(error))


def _chosen(job: Job, id: str | None) -> list[Utterance]:
    if id is None:
        return list(islice(job.utterances(), _PREVIEWS))
    if found := [utterance for utterance in job.utterances() if utterance.id == id]:
        return found
    raise UsageError(f"no utterance has the id {id!r}; the first are {', '.join(job.ids()[:_PREVIEWS])}")


def _examine_inputs(job: Job, chosen: list[Utterance], observer: Observer, found: Inspection) -> None:
    greedy = job.decoder.replace(decoder="greedy", nbest=1, timestamps=False, show_path=False)
    for utterance in chosen:
        try:
            matrix = utterance.load()
            text, frames = greedy.decode(matrix).text, len(greedy.reader.prepare(matrix))
        except InputError:
            continue  # it is listed below
        stored = f"{' x '.join(map(str, matrix.shape))} {matrix.dtype.name}"
        found.preview.append({"id": utterance.id, "stored": stored, "frames": frames, "greedy": text})
    count = failed = 0
    outcomes = decode_utterances(greedy, job.utterances(), job.threads, len(job))
    for _, outcome in observer.progress(outcomes, len(job)):
        count += 1
        failed += isinstance(outcome, BeamError)
        if isinstance(outcome, BeamError) and failed <= _FAILURES_LISTED:
            found.errors.append(str(outcome))
    if failed > _FAILURES_LISTED:
        found.errors.append(f"and {failed - _FAILURES_LISTED} more")
    found.input = {"files": f"{len(job.files):,}", "utterances": f"{count:,}"}


def _trace(decoder: Decoder, utterance: Utterance, top: int) -> Iterator[dict[str, Any]]:
    raw = utterance.load()
    matrix, labels = decoder.reader.prepare(raw), decoder.vocabulary.labels
    normalisers, blank = log_normalisers(matrix), decoder.vocabulary.blank
    for frame, beam in enumerate(decoder.trace(raw)):
        row = np.exp(matrix[frame].astype(np.float64) - normalisers[frame])
        likeliest = np.argsort(-row, kind="stable")[:_LIKELIEST_TOKENS].tolist()
        tokens = [
            {
                "token": token,
                "label": "<blank>" if token == blank else labels[token],
                "probability": row[token],
            }
            for token in likeliest
        ]
        shown = [hypothesis_record(hypothesis) for hypothesis in beam[:top]]
        yield {"frame": frame, "tokens": tokens, "beam_size": len(beam), "beam": shown}
