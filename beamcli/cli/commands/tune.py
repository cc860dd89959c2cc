"""`beamcli tune`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from beamcli.cli import measuring
from beamcli.cli.display import note, progress
from beamcli.cli.options import (
    BIAS,
    INPUT,
    LM,
    OUTPUT_PANEL,
    SEARCH,
    Jobs,
    Lengths,
    OptionalInputs,
    with_settings,
)
from beamcli.core.errors import UsageError
from beamcli.core.version import __version__
from beamcli.evaluation.decoding import list_decoder
from beamcli.evaluation.metrics.figures import Report
from beamcli.evaluation.report import summary
from beamcli.evaluation.report.provenance import full_report, record_of
from beamcli.evaluation.sets import LoadedSet
from beamcli.evaluation.tuning.weights import check_tunable, tune
from beamcli.formats.output.atomic import is_standard_output
from beamcli.formats.settings_file import write_settings

_USUAL_OUTPUT = Path("settings.toml")


@with_settings(INPUT, SEARCH, LM, BIAS, without=("show_path", "keep_duplicates"))
def command(
    *,
    inputs: OptionalInputs = None,
    refs: measuring.Refs,
    metric: measuring.LeadingMetric = None,
    case: measuring.Case = None,
    punctuation: measuring.Punctuation = None,
    spaces: measuring.Spaces = None,
    subset: measuring.Subset = False,
    refs_format: measuring.RefsFormat = "auto",
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="Where to save the settings.",
            show_default=_USUAL_OUTPUT,
            rich_help_panel=OUTPUT_PANEL,
        ),
    ] = None,
    format: measuring.ReportFormat = "table",
    report: measuring.ReportFile = None,
    jobs: Jobs = None,
    lengths: Lengths = None,
    options: dict[str, Any],
) -> None:
    """Fit alpha, beta, the unknown-word cost and the hotword bonus on validation data.

    A weight that you type is held. One from --config is the starting point.

    Example:
        beamcli tune sample_data/tune.npz --refs sample_data/tune.refs.txt --lm sample_data/lm.arpa -o my.toml
    """
    if output is None and _USUAL_OUTPUT.exists():
        raise UsageError(f"{_USUAL_OUTPUT} exists; give `-o {_USUAL_OUTPUT}` to replace it, or another name")
    output = output or _USUAL_OUTPUT
    choices = measuring.choices_from(
        options, subset, case=case, punctuation=punctuation, spaces=spaces, metric=metric
    )
    test_set = measuring.open_test_set(inputs, refs, refs_format, choices, options, jobs, lengths)
    check_tunable(test_set.job.decoder.settings, options)
    measuring.check_destinations([output, report], [*measuring.text_sources([refs]), *test_set.job.sources])
    data = LoadedSet(test_set, progress)
    tuning = tune(test_set.job.decoder, data, options)
    tuned = test_set.job.decoder.replace(**tuning["weights"])
    lister = list_decoder(tuned)
    scores = data.score(tuned, lister, check=report is not None)
    figures = full_report("tune", scores, record_of(tuned, lister), tuning=tuning)
    write_settings(output, tuned.settings, _comment(figures, refs))
    measuring.write_report(sys.stderr if is_standard_output(output) else sys.stdout, format, figures, scores)
    measuring.save_report(report, figures, scores)
    if not is_standard_output(output):
        note(f"saved the settings; use them with --config {output}")
    if measuring.tell_of_gaps(figures):
        raise SystemExit(1)


def _comment(report: Report, refs: Path) -> str:
    before, after = (summary.percent(report["tuning"][name]) for name in ("start_rate", "rate"))
    return (
        f"Tuned by beamcli {__version__} on {refs.name}: {summary.extent(report)}.\n"
        f"{summary.metric_name(report)} there went from {before} to {after}.\n"
        "Give this file as --config. Options typed beside it override it."
    )
