"""`beamcli decode`: posteriors to transcripts and N-best lists."""

from typing import Any

from beamcli.cli.job import TerminalObserver
from beamcli.cli.options import (
    Format,
    Ids,
    Inputs,
    Jobs,
    Lengths,
    Manifest,
    OutputOrFolder,
    Resume,
    Shard,
    with_settings,
)
from beamcli.jobs.job import decode_files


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
