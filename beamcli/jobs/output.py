"""Runs a job and writes its results. A bad input is reported and left out, and the rest go on."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from beamcli.core.errors import BeamError, InputError, UsageError, warn
from beamcli.core.settings import check_choice, option_name
from beamcli.formats.output.atomic import PathLike, is_replaceable, remove_drafts
from beamcli.formats.output.writers import (
    FORMATS,
    FormatName,
    Write,
    format_for,
    is_folder_output,
    open_writer,
    render,
)
from beamcli.jobs.base import BaseJob
from beamcli.jobs.workers import Outcome

T = TypeVar("T")


@dataclass
class Tally:
    done: int = 0
    kept: int | None = None  # of those done, how many an earlier run had finished; None unless resuming
    failed: dict[str, str] = field(default_factory=dict)  # the reason, by id


class Observer:
    """Hears of a job as it runs. This one shows nothing."""

    def progress(self, outcomes: Iterable[T], total: int | None) -> Iterable[T]:
        return outcomes

    def failure(self, message: str) -> None: ...

    def note(self, message: str) -> None: ...


SILENT = Observer()


class _AllFailed(Exception):
    """Abandons the draft, since an earlier output is worth more than an empty one."""


def choose_format(
    output: PathLike | None, format: FormatName | None, options: Mapping[str, Any]
) -> tuple[FormatName, dict[str, Any]]:
    """The format, and the options with what it needs.

    Only the options given count: a report's `nbest = 10` is no reason to change what is printed.
    """
    asked = [option for option in ("show_path", "timestamps") if options.get(option)]
    asked += ["nbest"] if options.get("nbest", 1) > 1 else []
    name = format or format_for(output) or ("jsonl" if asked else "text")
    check_choice("format", name, FormatName)
    has_times = FORMATS[name].needs_times
    if has_times and options.get("timestamps") is False:
        raise UsageError(f"{name} is made of times, so it cannot go with --no-timestamps")
    hidden = " and ".join(option_name(option) for option in asked if option != "timestamps" or not has_times)
    if hidden and name != "jsonl":
        message = f"the {name} format has no place for what {hidden} adds; use --format jsonl"
        warn(message)
    return name, {**options, "timestamps": True} if has_times else dict(options)


def require_seconds(name: FormatName, frame_seconds: float | None) -> None:
    if FORMATS[name].needs_seconds and frame_seconds is None:
        raise UsageError(
            f"{name} gives times in seconds, and the length of a frame is unknown;"
            " give --frame-seconds (0.02 for wav2vec2)"
        )


def write_job(
    job: BaseJob,
    output: PathLike | None,
    name: FormatName,
    ids: bool = False,
    resume: bool = False,
    observer: Observer = SILENT,
) -> Tally:
    """A job that writes to a file goes through a journal, so that it can be resumed."""
    as_folder = is_folder_output(name, output, job.total)
    bare = name == "text" and job.is_one_matrix and not ids
    if output is None or not (as_folder or is_replaceable(output)):
        if resume:
            raise UsageError("--resume goes on with a file, so it needs -o FILE")
        outcomes = ((utterance.id, outcome) for utterance, outcome in job.outcomes(job.utterances()))
        return write_outcomes(outcomes, output, name, job.sources, len(job), bare, observer)
    from beamcli.jobs.resume import Resumable

    recorder = _Recorder(name, bare, observer)
    target = Path(output, name) if as_folder else Path(output)  # a folder's journal lies inside it
    with (
        suppress(_AllFailed),
        open_writer(name, output, as_folder, job.sources) as write,
        Resumable(job, target, {"--format": name, "--ids": not bare}, resume) as work,
    ):
        recorder.run(work.decode(), len(job), work.keep)
        for id, pieces in work.finished():
            try:
                write(id, pieces)
            except InputError as error:
                recorder.tally.done -= 1
                recorder.fail(id, error)
    remove_drafts(target)
    if resume:
        recorder.tally.kept = work.reused
    elif not recorder.tally.failed:
        work.retire()
    return recorder.tally


def write_outcomes(
    outcomes: Iterable[tuple[str, Outcome]],
    output: PathLike | None,
    name: FormatName,
    inputs: Iterable[PathLike],
    count: int | None,
    bare: bool = False,
    observer: Observer = SILENT,
) -> Tally:
    """Writes results as they come. `bare` leaves the id out of a text line."""
    recorder = _Recorder(name, bare, observer)
    as_folder = is_folder_output(name, output, count)
    with suppress(_AllFailed), open_writer(name, output, as_folder, inputs) as write:
        recorder.run(outcomes, count, write)
    return recorder.tally


class _Recorder:
    def __init__(self, name: FormatName, bare: bool, observer: Observer):
        self._name, self._bare, self._observer = name, bare, observer
        self.tally = Tally()

    def run(self, outcomes: Iterable[tuple[str, Outcome | None]], total: int | None, write: Write) -> None:
        """An outcome of None stands for an utterance that an earlier run finished."""
        for id, outcome in self._observer.progress(outcomes, total):
            if outcome is None:
                self.tally.done += 1
            elif isinstance(outcome, BeamError):
                self.fail(id, outcome)
            else:
                try:
                    write(id, render(self._name, id, outcome, self._bare))
                    self.tally.done += 1
                except InputError as error:
                    self.fail(id, error)
        if self.tally.failed and not self.tally.done:
            raise _AllFailed

    def fail(self, id: str, error: BeamError) -> None:
        self.tally.failed[id] = str(error)
        self._observer.failure(str(error))
