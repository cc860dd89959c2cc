"""`beamcli align`: the times and the probability of known transcripts."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from beamcli.cli.job import TerminalObserver
from beamcli.cli.options import (
    INPUT,
    LM,
    TIMES,
    Inputs,
    Jobs,
    Lengths,
    OutputOrFolder,
    Shard,
    format_option,
    with_settings,
)
from beamcli.jobs.alignment import align_files


@with_settings(INPUT, LM, TIMES, without=("timestamps", "split_pause"))
def command(
    inputs: Inputs,
    refs: Annotated[Path, Option(help="The transcripts: a file, or a folder of .txt files.")],
    options: dict[str, Any],
    skip_punctuation: Annotated[bool, Option(help="Leave out marks that the model cannot write.")] = False,
    output: OutputOrFolder = None,
    format: Annotated[
        Literal["jsonl", "tsv", "ctm", "srt", "vtt"] | None, format_option("by the suffix of -o, else jsonl")
    ] = None,
    jobs: Jobs = None,
    shard: Shard = None,
    lengths: Lengths = None,
) -> None:
    """Find when each word of a known transcript is said, and the transcript's exact log-probability.

    Example:
        beamcli align sample_data/eval.npz --refs sample_data/refs.txt
        beamcli align sample_data/eval.npz --refs sample_data/refs.txt --frame-seconds 0.02 --format ctm
    """
    observer = TerminalObserver("Aligning", output)
    tally = align_files(
        inputs,
        refs,
        output,
        format=format,
        skip_punctuation=skip_punctuation,
        jobs=jobs,
        shard=shard,
        lengths=lengths,
        observer=observer,
        **options,
    )
    observer.conclude(tally)
