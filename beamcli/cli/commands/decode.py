"""`beamcli decode`: posteriors to transcripts and N-best lists."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from beamcli.cli.display import note, progress, report_error, safe, warn
from beamcli.cli.job import open_job
from beamcli.cli.options import JOB_PANEL, OUTPUT_PANEL, Inputs, Jobs, Lengths, Shard, with_settings
from beamcli.core.errors import BeamError, UsageError
from beamcli.core.results import Result
from beamcli.core.settings import option_name
from beamcli.formats.output.atomic import PathLike, is_replaceable, is_standard_output, remove_drafts
from beamcli.formats.output.writers import (
    FORMATS,
    FormatName,
    format_for,
    is_folder_output,
    open_writer,
    render,
)
from beamcli.jobs.job import Job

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


@with_settings()
def command(
    inputs: Inputs,
    options: dict[str, Any],
    output: OutputOrFolder = None,
    format: Format = None,
    ids: Annotated[
        bool, Option(help="Print the id even for a single matrix.", rich_help_panel=OUTPUT_PANEL)
    ] = False,
    jobs: Jobs = None,
    shard: Shard = None,
    resume: Annotated[
        bool, Option(help="Keep what an earlier run to the same -o finished.", rich_help_panel=JOB_PANEL)
    ] = False,
    lengths: Lengths = None,
) -> None:
    """Turn CTC posteriors into transcripts, N-best lists or subtitles.

    Example:
        beamcli decode sample_data/posteriors.npy
        beamcli decode sample_data/posteriors.npy --nbest 10 -o nbest.jsonl
    """
    name = _choose_format(format or format_for(output), options)
    if FORMATS[name].needs_times:
        options = options | {"timestamps": True}
    job = open_job(inputs, options, jobs, lengths, shard, output)
    require_seconds(name, job.decoder.resolved.frame_seconds)
    as_folder = is_folder_output(name, output, job.total)
    can_resume = output is not None and (as_folder or is_replaceable(output))
    if resume and not can_resume:
        raise UsageError("--resume goes on with a file, so it needs -o FILE")
    if job.decoder.settings.vocab is None and sys.stderr.isatty():
        note("no vocabulary lies beside the input, so these are token ids; give --vocab for text")
    bare = name == "text" and job.is_one_matrix and not ids and shard is None
    if output is not None and can_resume:
        _write_resumably(job, name, output, as_folder, bare, resume)
    else:
        write_results(job.decode(), output, name, job.sources, len(job), bare)


def require_seconds(name: FormatName, frame_seconds: float | None) -> None:
    if FORMATS[name].needs_seconds and frame_seconds is None:
        raise UsageError(
            f"{name} gives times in seconds, and the length of a frame is unknown;"
            " give --frame-seconds (0.02 for wav2vec2)"
        )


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
    to_terminal = is_standard_output(output) and sys.stdout.isatty()
    tally = _Tally()
    with open_writer(name, output, is_folder_output(name, output, count), inputs) as write:
        # Lines that scroll by are their own progress, and a bar would garble them.
        for id, outcome in outcomes if to_terminal else progress(outcomes, verb, count):
            if (text := tally.render(name, bare, id, outcome)) is not None:
                write(id, _for_terminal(text) if to_terminal else text)
        tally.stop_if_all_failed()
    tally.stop_if_any_failed()


def _write_resumably(
    job: Job, name: FormatName, output: str, as_folder: bool, bare: bool, resume: bool
) -> None:
    from beamcli.jobs.resume import Resumable

    tally = _Tally()
    target = Path(output, name) if as_folder else Path(output)  # a folder's journal lies inside it
    with (
        open_writer(name, output, as_folder, job.sources) as write,
        Resumable(job, target, {"--format": name, "--ids": not bare}, resume) as work,
    ):
        for id, outcome in progress(work.decode(), "Decoding", len(job)):
            if outcome is None:
                tally.done += 1
            elif (text := tally.render(name, bare, id, outcome)) is not None:
                work.keep(id, text)
        tally.stop_if_all_failed()
        for id, text in work.finished():
            write(id, text)
    remove_drafts(target)
    if resume:
        note(f"kept {work.reused} of {tally.done + tally.failed} from before")
    elif not tally.failed:
        work.retire()
    tally.stop_if_any_failed()


class _Tally:
    """Reports each failure as it comes, and counts them."""

    done = failed = 0

    def render(self, name: FormatName, bare: bool, id: str, outcome: Result | BeamError) -> str | None:
        try:
            if isinstance(outcome, BeamError):
                raise outcome
            text = render(name, id, outcome, bare)
        except BeamError as error:
            self.failed += 1
            report_error(str(error))
            return None
        self.done += 1
        return text

    def stop_if_all_failed(self) -> None:
        """An earlier output is then worth more than an empty one."""
        if not self.done:
            self.stop_if_any_failed()

    def stop_if_any_failed(self) -> None:
        if self.failed and self.failed + self.done > 1:
            note(f"{self.failed} of {self.failed + self.done} inputs failed")
        if self.failed:
            sys.exit(1)


def _choose_format(name: FormatName | None, typed: dict[str, Any]) -> FormatName:
    """Only typed options count: a report's `nbest = 10` is no reason to change what is printed."""
    asked = [option for option in ("show_path", "timestamps") if typed.get(option)]
    asked += ["nbest"] if typed.get("nbest", 1) > 1 else []
    if name is None:
        return "jsonl" if asked else "text"
    if FORMATS[name].needs_times and typed.get("timestamps") is False:
        raise UsageError(f"{name} is made of times, so it cannot go with --no-timestamps")
    hidden = [option_name(option) for option in asked if option != "timestamps" or name == "text"]
    if hidden and name != "jsonl":
        warn(f"the {name} format has no place for what {' and '.join(hidden)} adds; use --format jsonl")
    return name


def _for_terminal(text: str) -> str:
    return "\n".join("\t".join(map(safe, line.split("\t"))) for line in text.split("\n"))
