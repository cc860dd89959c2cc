"""`beamcli decode`: posteriors to transcripts and N-best lists."""

from collections.abc import Iterable
from typing import Annotated, Any

from typer import Option

from beamcli.cli.job import TerminalObserver
from beamcli.cli.options import JOB_PANEL, OUTPUT_PANEL, Inputs, Jobs, Lengths, Manifest, Shard, with_settings
from beamcli.core.errors import BeamError
from beamcli.core.results import Result
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.output.writers import FormatName
from beamcli.jobs.output import decode_files, require_seconds, write_outcomes

__all__ = ["require_seconds"]

# Kept as typed, since a closing slash says that a folder is meant.
OutputOrFolder = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        help="Write here, all or nothing. A folder for the subtitles of several inputs.",
        metavar="PATH",
        show_default="standard output",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
Format = Annotated[
    FormatName | None,
    Option(
        help="What to write.",
        show_default="by the suffix of -o, else text, or jsonl if text cannot show what was asked for",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
Ids = Annotated[bool, Option(help="Print the id even for a single input.", rich_help_panel=OUTPUT_PANEL)]
Resume = Annotated[
    bool, Option(help="Keep what an earlier run to the same -o finished.", rich_help_panel=JOB_PANEL)
]


@with_settings()
def command(
    inputs: Inputs,
    options: dict[str, Any],
    output: OutputOrFolder = None,
    format: Format = None,
    ids: Ids = False,
    jobs: Jobs = None,
    shard: Shard = None,
    resume: Resume = False,
    manifest: Manifest = None,
    lengths: Lengths = None,
) -> None:
    """Turn CTC posteriors into transcripts, N-best lists or subtitles.

    Example:
        beamcli decode sample_data/posteriors.npy
        beamcli decode sample_data/posteriors.npy --nbest 10 -o nbest.jsonl
    """
    observer = TerminalObserver("Decoding", output)
    tally = decode_files(
        inputs,
        output,
        format=format,
        ids=ids,
        jobs=jobs,
        shard=shard,
        resume=resume,
        manifest=manifest,
        lengths=lengths,
        observer=observer,
        **options,
    )
    observer.conclude(tally)


def write_results(
    outcomes: Iterable[tuple[str, Result | BeamError]],
    output: PathLike | None,
    name: FormatName,
    inputs: Iterable[PathLike],
    count: int | None,
    bare: bool = False,
    verb: str = "Decoding",
) -> None:
    """Writes the results and reports the failures; leaves with status 1 if there were any."""
    observer = TerminalObserver(verb, output)
    observer.conclude(write_outcomes(outcomes, output, name, inputs, count, bare, observer))
