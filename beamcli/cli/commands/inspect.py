"""`beamcli inspect`: what was understood of the inputs, and what looks wrong."""

import sys
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from typer import Option

from beamcli.cli.display import progress, safe
from beamcli.cli.job import open_decoder, open_job
from beamcli.cli.options import OUTPUT_PANEL, Jobs, Lengths, OptionalInputs, with_settings
from beamcli.core.errors import BeamError, InputError, UsageError
from beamcli.core.settings import Settings
from beamcli.ctc.decoder import Decoder
from beamcli.ctc.frames import log_normalisers
from beamcli.formats.output.nbest import hypothesis_record, json_line
from beamcli.jobs.job import Job, sample_of
from beamcli.jobs.utterances import Utterance
from beamcli.lm.ngram import load_ngram

_PREVIEWS = 3
_PREVIEW_LENGTH = 400
_FAILURES_LISTED = 20
_LIKELIEST_TOKENS = 3
_TRACED_TEXT_LENGTH = 60
_SHOWN_SETTINGS = (
    "decoder",
    "beam_width",
    "token_threshold",
    "beam_threshold",
    "max_tokens",
    "alpha",
    "beta",
    "unk_weight",
    "hotword_bonus",
    "mismatch_cost",
    "frame_seconds",
)


@with_settings(without=("timestamps", "show_path"))
def command(
    options: dict[str, Any],
    inputs: OptionalInputs = None,
    trace: Annotated[bool, Option(help="Show the beam after each frame of one utterance.")] = False,
    id: Annotated[
        str | None, Option(help="The utterance to show.", metavar="ID", show_default="the first")
    ] = None,
    top: Annotated[int, Option(help="Hypotheses shown for each traced frame.", metavar="N", min=1)] = 5,
    format: Annotated[
        Literal["text", "json"], Option(help="What to write.", rich_help_panel=OUTPUT_PANEL)
    ] = "text",
    jobs: Jobs = None,
    lengths: Lengths = None,
) -> None:
    """Show how the inputs are understood, a greedy preview, and what looks wrong.

    With no input, it describes the vocabulary and language model given, or else the current folder.

    Example:
        beamcli inspect sample_data/eval.npz --lm sample_data/lm.arpa
        beamcli inspect sample_data/posteriors.npy --trace --top 3
    """
    if not inputs and (trace or not options.keys() & {"vocab", "lm", "config"}):
        inputs = [Path()]
    job = open_job(inputs, options, jobs, lengths) if inputs else None
    decoder = job.decoder if job else open_decoder(options)
    report = _examine(decoder, job, id)
    if format == "text":
        _print_report(report)
    frames = _trace(decoder, _chosen(job, id)[0], top) if job and trace else None
    if format == "json":
        sys.stdout.write(json_line(report | ({"trace": list(frames)} if frames else {})))
    elif frames:
        _print_trace(frames)
    if report["errors"]:
        sys.exit(1)


def _examine(decoder: Decoder, job: Job | None, id: str | None) -> dict[str, Any]:
    report: dict[str, Any] = {
        "input": {},
        "scoring": {},
        "search": {},
        "preview": [],
        "warnings": [],
        "errors": [],
    }
    if job:
        _examine_inputs(job, id, report)
    elif decoder.settings.vocab is None and decoder.settings.lm is not None:
        return report | {"scoring": _describe_model(decoder.settings)}
    report["input"] |= decoder.reader.describe()
    settings = vars(decoder.resolved)
    report["search"] = {name: str(settings[name]) for name in _SHOWN_SETTINGS if settings[name] is not None}
    try:
        with warnings.catch_warnings(action="ignore"):  # they are part of the report
            report["scoring"] = decoder.describe()
            report["warnings"] += decoder.warnings
    except BeamError as error:
        report["errors"].append(str(error))
    return report


def _describe_model(settings: Settings) -> dict[str, str]:
    """The little that can be said without a vocabulary."""
    model = load_ngram(settings.lm, settings.unigrams)
    counts = {f"{order}-grams": f"{count:,}" for order, count in enumerate(model.counts, 1)}
    return {"language model": f"{settings.lm} ({model.storage})", **counts, "LM coverage": "needs --vocab"}


def _examine_inputs(job: Job, id: str | None, report: dict[str, Any]) -> None:
    """Every matrix is read, so that a bad one is found before a long job meets it."""
    greedy = job.decoder.replace(decoder="greedy", nbest=1, timestamps=False, show_path=False)
    for utterance in _chosen(job, id):
        try:
            matrix = utterance.load()
            text, frames = greedy.decode(matrix).text, len(greedy.reader.prepare(matrix))
        except InputError:
            continue  # it is listed below
        stored = f"{' x '.join(map(str, matrix.shape))} {matrix.dtype.name}"
        report["preview"].append({"id": utterance.id, "stored": stored, "frames": frames, "greedy": text})
    count = failed = 0
    for _, outcome in progress(job.decode(greedy), "Checking", len(job)):
        count += 1
        failed += isinstance(outcome, BeamError)
        if isinstance(outcome, BeamError) and failed <= _FAILURES_LISTED:
            report["errors"].append(str(outcome))
    if failed > _FAILURES_LISTED:
        report["errors"].append(f"and {failed - _FAILURES_LISTED} more")
    report["input"] = {"files": f"{len(job.files):,}", "utterances": f"{count:,}"}
    symptoms = job.decoder.reader.warnings(sample_of(job.files))
    report["warnings"] += [each for each in symptoms if not any(each in error for error in report["errors"])]


def _chosen(job: Job, id: str | None) -> list[Utterance]:
    if id is None:
        return list(islice(job.utterances(), _PREVIEWS))
    if found := [utterance for utterance in job.utterances() if utterance.id == id]:
        return found
    raise UsageError(f"no utterance has the id {id!r}; the first are {', '.join(job.ids()[:_PREVIEWS])}")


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


def _print_report(report: dict[str, Any]) -> None:
    facts = {title: report[title.lower()] for title in ("Input", "Scoring", "Search")}
    width = max(len(name) for section in facts.values() for name in section)
    sections = {
        title: [f"{name.replace('_', ' '):{width}}  {value}" for name, value in section.items()]
        for title, section in facts.items()
    }
    sections["Greedy preview"] = [
        f"{each['id']} ({each['stored']}, {each['frames']} frames): {_shortened(each['greedy'])}"
        for each in report["preview"]
    ]
    problems = [f"{kind}: {message}" for kind in ("error", "warning") for message in report[kind + "s"]]
    sections["Problems"] = problems or ["none found"]
    for title, lines in sections.items():
        if lines:
            print(title, *map(safe, lines), sep="\n  ")


def _shortened(text: str) -> str:
    return text if len(text) <= _PREVIEW_LENGTH else text[:_PREVIEW_LENGTH] + "..."


def _print_trace(frames: Iterator[dict[str, Any]]) -> None:
    print(f"\n{'score':>11} {'acoustic':>9} {'lm':>9} {'bias':>9}  text")
    for frame in frames:
        tokens = ", ".join(f"{each['label']!r} {each['probability']:.3f}" for each in frame["tokens"])
        print(safe(f"frame {frame['frame']}: {tokens}; {frame['beam_size']} in the beam"))
        for entry in frame["beam"]:
            terms = (entry[name] for name in ("score", "acoustic", "lm", "bias"))
            numbers = " ".join(f"{-np.inf if term is None else term:9.3f}" for term in terms)
            cut = "..." if len(entry["text"]) > _TRACED_TEXT_LENGTH else ""
            print(safe(f"  {numbers}  {cut}{entry['text'][-_TRACED_TEXT_LENGTH:]}"))
