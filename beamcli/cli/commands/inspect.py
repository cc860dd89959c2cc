"""`beamcli inspect`: what was understood of the inputs, and what looks wrong."""

import sys
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from beamcli.cli.job import TerminalObserver
from beamcli.cli.options import OUTPUT_PANEL, Jobs, Lengths, OptionalInputs, with_settings
from beamcli.formats.output.nbest import json_line
from beamcli.formats.output.terminal import safe
from beamcli.jobs.inspection import Inspection, inspect

_PREVIEW_LENGTH = 400
_TRACED_TEXT_LENGTH = 60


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
    if not inputs and (trace or id or not options.keys() & {"vocab", "lm", "config"}):
        inputs = [Path()]
    observer = TerminalObserver("Checking", None)
    found = inspect(
        inputs or None, id=id, trace=trace, top=top, jobs=jobs, lengths=lengths, observer=observer, **options
    )
    if format == "json":
        report = {name: value for name, value in vars(found).items() if name != "trace"}
        sys.stdout.write(json_line(report | ({"trace": list(found.trace)} if found.trace else {})))
    else:
        _print_report(found)
        if found.trace:
            _print_trace(found.trace)
    if found.errors:
        sys.exit(1)


def _print_report(found: Inspection) -> None:
    facts = {"Input": found.input, "Scoring": found.scoring, "Search": found.search}
    width = max(len(name) for section in facts.values() for name in section)
    sections = {
        title: [f"{name.replace('_', ' '):{width}}  {value}" for name, value in section.items()]
        for title, section in facts.items()
    }
    sections["Greedy preview"] = [
        f"{each['id']} ({each['stored']}, {each['frames']} frames): {_shortened(each['greedy'])}"
        for each in found.preview
    ]
    problems = [f"error: {each}" for each in found.errors] + [f"warning: {each}" for each in found.warnings]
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
            numbers = " ".join(f"{-inf if term is None else term:9.3f}" for term in terms)
            cut = "..." if len(entry["text"]) > _TRACED_TEXT_LENGTH else ""
            print(safe(f"  {numbers}  {cut}{entry['text'][-_TRACED_TEXT_LENGTH:]}"))
