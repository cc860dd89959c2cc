"""Opens a job for a command, and tells the user what deserves a word."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from beamcli.cli.display import warn
from beamcli.core.errors import UsageError
from beamcli.core.settings import Settings, unused_options
from beamcli.ctc.decoder import Decoder
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.settings_file import resolve_settings
from beamcli.jobs.files import InputFiles
from beamcli.jobs.job import Job
from beamcli.jobs.surroundings import settings_for


def open_job(
    inputs: Sequence[Path],
    options: dict[str, Any],
    jobs: int | None = None,
    lengths: Path | None = None,
    shard: str | None = None,
    output: PathLike | None = None,
) -> Job:
    """`output` is kept from being read as an input."""
    files = InputFiles(inputs, _listed_paths() if Path("-") in inputs else (), output)
    job = Job(files, _checked_settings(files, options), jobs, lengths, shard, options.get("config"))
    for message in job.warnings:
        warn(message)
    return job


def open_decoder(options: dict[str, Any], beside: Path | None = None) -> Decoder:
    """A decoder that has seen no matrix, for a command whose input is not a batch of files."""
    return Decoder(**vars(_checked_settings(InputFiles([beside]) if beside else None, options)))


def _checked_settings(files: InputFiles | None, options: dict[str, Any]) -> Settings:
    settings, warnings = settings_for(files, options) if files else (resolve_settings(options), [])
    if unused := unused_options(settings, [name for name in options if name != "config"]):
        raise UsageError("\n".join(unused))
    for message in warnings:
        warn(message)
    return settings


def _listed_paths() -> list[str]:
    """One a line, or ended by NUL as `find -print0` writes them."""
    listing = sys.stdin.buffer.read().removeprefix(b"\xef\xbb\xbf")
    if listing.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        raise UsageError("standard input holds an array, not a list of paths; `beamcli stream` reads arrays")
    lines = listing.split(b"\0") if b"\0" in listing else map(bytes.strip, listing.splitlines())
    return [os.fsdecode(line) for line in lines if line.strip()]
