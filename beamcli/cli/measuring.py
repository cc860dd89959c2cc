"""What `eval`, `tune` and `sweep` share: their options, their inputs and the writing of a report."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from functools import wraps
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO

from typer import Context, Option

from beamcli.cli.display import note, progress, report_error, warned
from beamcli.cli.options import OUTPUT_PANEL, format_option
from beamcli.cli.signatures import Command, declare, keyword, parameters_of
from beamcli.core.errors import InputError, UsageError
from beamcli.core.wording import first_few
from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.metrics.options import RECORDED, Choice, Metric, Normaliser, Tags
from beamcli.evaluation.neighbours import posteriors_beside
from beamcli.evaluation.report.report import Report
from beamcli.evaluation.sets import Inputs
from beamcli.formats.output.atomic import PathLike, is_standard_output, refuse_overwriting
from beamcli.formats.output.writers import promised_format
from beamcli.formats.settings_file import read_table
from beamcli.formats.transcripts.files import possible_ids, rows_by_id
from beamcli.formats.transcripts.forms import Form, read_sheet
from beamcli.jobs.job import Job


def scoring_option(help: str, **others: Any) -> Any:
    return Option(help=help, rich_help_panel="Scoring", **others)


def _scoring(kind: Any, help: str, default: str | bool = False) -> Any:
    return Annotated[kind | None, scoring_option(help, show_default=default)]


Refs = Annotated[
    Path,
    scoring_option(
        "The true transcripts: `id text` or bare lines, TSV, CSV, JSON, TRN, STM, CTM or a folder."
    ),
]
ReportFormat = Annotated[
    Literal["table", "json", "html"] | None,
    format_option("by the suffix of -o, else table", "How to print the report."),
]
ReportFile = Annotated[
    Path | None,
    Option(
        help="Also write the report as one HTML page, or as JSON if named .json.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
_SCORING = {
    "normalise": _scoring(Normaliser, "Whisper's rules for both sides, as leaderboards use.", "none"),
    "replace": _scoring(Path, "Spellings to change on both sides, as lines such as `ok => okay`."),
    "groups": _scoring(Path, "Lines of `id speaker`, for a table by speaker."),
    "case": _scoring(Choice, "Letter case; auto counts it if both sides use it.", "auto"),
    "punctuation": _scoring(Choice, "Punctuation; auto counts it if both sides use it.", "auto"),
    "spaces": _scoring(Choice, "Spaces in CER; auto ignores them in scripts that have none.", "auto"),
    "tags": _scoring(Tags, "Noise tags and sentence marks in brackets.", "ignore"),
    "metric": _scoring(Metric, "The rate that leads.", "cer if spaces are ignored"),
    "subset": _scoring(bool, "Score only the ids on both sides. Otherwise a missing one counts as wrong."),
    "refs_format": _scoring(Form, "The form of the references.", "auto"),
}
_REPORT_SUFFIXES = {".html": "html", ".htm": "html", ".json": "json"}
_NOT_REPRODUCED = ("output", "report", "format", "quiet")


def with_scoring(command: Command) -> Command:
    """Adds the options of scoring. `scoring` receives those typed, over those of a --config report."""

    @wraps(command)
    def wrapper(**values: Any) -> Any:
        typed = {name: value for name in _SCORING if (value := values.pop(name)) is not None}
        stored = read_table(config, "scoring") if (config := values["options"].get("config")) else {}
        return command(scoring={name: stored.get(name) for name in RECORDED} | typed, **values)

    own = [parameter for parameter in parameters_of(command) if parameter.name != "scoring"]
    return declare(wrapper, [*own, *starmap(keyword, _SCORING.items())])


def report_format(format: str | None, output: Path | None, report: Path | None) -> str:
    """The format to print. Names that promise another are refused before the work."""
    promised_format(report, _REPORT_SUFFIXES)
    return format or promised_format(output, _REPORT_SUFFIXES | {".txt": "table"}) or "table"


def open_inputs(
    inputs: list[Path] | None,
    refs: Path,
    options: dict[str, Any],
    scoring: dict[str, Any],
    destinations: Sequence[Path | None],
    baseline: Path | None = None,
    **for_job: Any,
) -> tuple[Decoder, dict[str, Any]]:
    """The decoder, and the other arguments that `evaluate_decoder`, `tune` and `sweep` have in common."""
    sheet = read_sheet(refs, scoring.get("refs_format", "auto"))
    found = inputs or posteriors_beside(refs, possible_ids(sheet))
    job = Job(found, options, **for_job)
    try:
        job.require_matrices()
    except InputError as error:
        raise InputError(
            f"{error}\nINPUT is posteriors; `beamcli eval --hyps FILE` scores transcripts"
        ) from None
    check_destinations(destinations, [refs, baseline], scoring, job.sources)
    matrices = Inputs.of(job)
    if not inputs:
        note(f"decoding {first_few(list(map(str, found)))}")
        matrices = matrices.only(rows_by_id([sheet], matrices.ids))
    elif job.is_one_matrix:  # whoever names a single matrix wants it alone scored
        scoring = scoring | {"subset": True}
    return job.decoder, {
        "matrices": matrices,
        "refs": sheet,
        "jobs": job.threads,
        "progress": progress,
        **scoring,
    }


def check_destinations(
    destinations: Sequence[Path | None],
    texts: Iterable[Path | None],
    scoring: dict[str, Any],
    others: Iterable[PathLike],
) -> None:
    """Before the work, so that none is wasted."""
    files = [path for path in destinations if path and not is_standard_output(path)]
    if len({path.resolve() for path in files}) < len(files):
        raise UsageError(f"--output and --report both name {files[0]}; give each a file of its own")
    named = [path for path in (*texts, *scoring.values()) if isinstance(path, Path)]
    sources = [*others, *(file for path in named for file in (path, *path.rglob("*")))] if files else ()
    for path in files:
        if path.is_dir():
            raise UsageError(f"{path} is a folder; expected the name of a file to write")
        refuse_overwriting(path, sources)


def show(
    report: Report,
    ctx: Context,
    stream: TextIO,
    format: str,
    faults: Sequence[str] = (),
    added: Sequence[str] = (),
) -> None:
    """Prints the report, which now also holds the command and all that the terminal warned of."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    report.figures["command_line"] = join(["beamcli", report.figures["command"], *_typed_words(ctx), *added])
    report.figures["warnings"] = list(dict.fromkeys([*warned, *faults]))
    if format == "json":
        report.write_json(stream)
    elif format == "html":
        report.write_page(stream)
    else:
        from beamcli.cli.report_display import show_report

        show_report(stream, report.figures, report.scores)


def conclude(report: Report, path: Path | None, faults: Sequence[str] = ()) -> None:
    """Saves the report. Leaves with status 1 on a fault, or if an utterance was not scored as usual."""
    if path:
        report.save(path)
    coverage, baseline = report.figures["coverage"], report.figures.get("baseline", {})
    errors = [*coverage["failed"].values(), *faults]
    for message in errors:
        report_error(message)
    unpaired = (coverage["missing"] or coverage["extra"] or baseline.get("missing")) and not coverage[
        "subset"
    ]
    if unpaired:
        note("give --subset to score only the ids that are on both sides")
    if errors or unpaired:
        raise SystemExit(1)


def _typed_words(ctx: Context) -> Iterator[str]:
    """With absolute paths, so that they work from any folder."""
    for parameter in ctx.command.params:
        name = str(parameter.name)
        source = ctx.get_parameter_source(name)
        if name in _NOT_REPRODUCED or source is None or source.name != "COMMANDLINE":
            continue
        given = ctx.params[name]
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, bool):
                yield (parameter.opts if value else parameter.secondary_opts)[0]
                continue
            if parameter.metavar in ("PATH", "INPUT") and (path := Path(value).expanduser()).exists():
                value = path.absolute()
            yield from ([str(value)] if name == "inputs" else [parameter.opts[0], str(value)])
