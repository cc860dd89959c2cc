"""What `eval`, `tune` and `sweep` share: their options, their test set and the writing of a report."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO, get_args

from typer import Option

from beamcli.cli.display import note, report_error, warn
from beamcli.cli.job import open_job
from beamcli.cli.options import OUTPUT_PANEL
from beamcli.core.errors import UsageError
from beamcli.evaluation.metrics.figures import Choices, Report, Scores, check_overlap
from beamcli.evaluation.metrics.rates import Choice, Metric
from beamcli.evaluation.neighbours import posteriors_beside
from beamcli.evaluation.report.summary import counted
from beamcli.evaluation.sets import EvaluationSet
from beamcli.formats.output.atomic import PathLike, atomic_output, is_standard_output, refuse_overwriting
from beamcli.formats.settings_file import read_table
from beamcli.formats.transcripts.files import is_bare, possible_ids, rows_by_id, settle, texts_of
from beamcli.formats.transcripts.forms import Form, read_sheet

SCORING_PANEL = "Scoring"
_NAMED_IDS = 5

Refs = Annotated[
    Path,
    Option(
        help="The true transcripts: `id text` or bare lines, TSV, CSV, JSON Lines, .trn, or a folder.",
        metavar="PATH",
        rich_help_panel=SCORING_PANEL,
    ),
]
RefsFormat = Annotated[Form, Option(help="The form of the references.", rich_help_panel=SCORING_PANEL)]
Case = Annotated[
    Choice | None,
    Option(
        help="Letter case; auto counts it if both sides use it.",
        show_default="auto",
        rich_help_panel=SCORING_PANEL,
    ),
]
Punctuation = Annotated[
    Choice | None,
    Option(
        help="Punctuation; auto counts it if both sides use it.",
        show_default="auto",
        rich_help_panel=SCORING_PANEL,
    ),
]
Spaces = Annotated[
    Choice | None,
    Option(
        help="Spaces in CER; auto ignores them in scripts that have none.",
        show_default="auto",
        rich_help_panel=SCORING_PANEL,
    ),
]
LeadingMetric = Annotated[
    Metric | None,
    Option(
        help="The rate that leads.", show_default="cer if spaces are ignored", rich_help_panel=SCORING_PANEL
    ),
]
Subset = Annotated[
    bool,
    Option(
        help="Score only the ids on both sides. Otherwise a missing one counts as wrong.",
        rich_help_panel=SCORING_PANEL,
    ),
]
ReportFormat = Annotated[
    Literal["table", "json"], Option(help="How to print the report.", rich_help_panel=OUTPUT_PANEL)
]
ReportFile = Annotated[
    Path | None,
    Option(
        help="Also write the report as one HTML page, or as JSON if named .json.",
        metavar="PATH",
        rich_help_panel=OUTPUT_PANEL,
    ),
]


def choices_from(options: dict[str, Any], subset: bool, **typed: Any) -> Choices:
    """The scoring options typed, over those that a report given as --config was made with."""
    stored = read_table(options["config"], "scoring") if options.get("config") else {}
    for name, kind in {"case": Choice, "punctuation": Choice, "spaces": Choice, "metric": Metric}.items():
        if typed.get(name) is None and stored.get(name) in get_args(kind):
            typed[name] = stored[name]
    return Choices(subset=subset, **{name: value for name, value in typed.items() if value is not None})


def open_test_set(
    inputs: list[Path] | None,
    refs: Path,
    form: Form,
    choices: Choices,
    options: dict[str, Any],
    jobs: int | None,
    lengths: Path | None,
) -> EvaluationSet:
    sheet = read_sheet(refs, form)
    found = inputs or posteriors_beside(refs, possible_ids(sheet))
    job = open_job(found, options, jobs, lengths)
    ids = job.ids()
    sheet = settle(sheet, ids)
    references = texts_of(rows_by_id([sheet], ids))
    check_overlap(list(references), ids)
    if not inputs:
        note(f"decoding {_some([str(path) for path in found])}")
    # Whoever names a single matrix wants it alone scored.
    alone = bool(inputs) and job.is_one_matrix
    choices = choices._replace(subset=choices.subset or alone)
    return EvaluationSet(job, references, choices, is_bare(sheet), only_referenced=not inputs)


def text_sources(paths: Sequence[Path]) -> list[Path]:
    return [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path])]


def check_destinations(destinations: Sequence[Path | None], sources: Iterable[PathLike]) -> None:
    """Before the work, so that none is wasted."""
    files = [path for path in destinations if path and not is_standard_output(path)]
    if len({path.resolve() for path in files}) < len(files):
        raise UsageError(f"--output and --report both name {files[0]}; give each a file of its own")
    sources = list(sources) if files else ()
    for path in files:
        if path.is_dir():
            raise UsageError(f"{path} is a folder; expected the name of a file to write")
        refuse_overwriting(path, sources)


def warn_of_changes(config: Path | None, report: Report, typed: dict[str, Any]) -> None:
    """A report that is run again should meet the files that it was made with."""
    for name, digest in (read_table(config, "fingerprints") if config else {}).items():
        if name != "references" and name not in typed and report["fingerprints"].get(name, digest) != digest:
            warn(f"--{name} has changed since {config} was made, so the transcripts may differ")


def write_report(stream: TextIO, format: str, report: Report, scores: Scores) -> None:
    if format == "json":
        print(json.dumps(report, indent=2, allow_nan=False), file=stream)
    elif format == "html":
        from beamcli.evaluation.report.page import write_page

        write_page(stream, report, scores)
    else:
        from beamcli.cli.report_display import show_report

        show_report(stream, report, scores)


def save_report(path: Path | None, report: Report, scores: Scores) -> None:
    if path:
        with atomic_output(path) as stream:
            write_report(stream, "json" if path.suffix.lower() == ".json" else "html", report, scores)


def tell_of_gaps(report: Report) -> bool:
    """Names the utterances that were not scored as usual. Returns whether that makes the run a failure."""
    coverage, baseline = report["coverage"], report.get("baseline", {})
    for message in coverage["failed"].values():
        report_error(message)
    subset = coverage["subset"]
    gaps = [
        (
            coverage["missing"],
            "reference",
            "no utterance, left out" if subset else "no utterance, counted as deleted",
        ),
        (coverage["extra"], "utterance", "no reference, left out"),
        (baseline.get("missing"), "reference", "no transcript in the baseline, counted as deleted there"),
        (baseline.get("extra"), "baseline transcript", "nothing to compare with, left out"),
    ]
    for ids, noun, outcome in gaps:
        if ids:
            warn(f"{counted(len(ids), noun)} had {outcome}: {_some(ids)}")
    unpaired = bool(coverage["missing"] or coverage["extra"]) and not subset
    if unpaired:
        note("give --subset to score only the ids that are on both sides")
    return bool(coverage["failed"] or unpaired or baseline.get("missing"))


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED_IDS:,} more" if len(names) > _NAMED_IDS else ""
    return ", ".join(names[:_NAMED_IDS]) + more
