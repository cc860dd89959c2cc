"""`beamcli tune`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from beamcli.cli import measuring
from beamcli.cli.display import note
from beamcli.cli.options import OUTPUT_PANEL, Jobs, Lengths, Manifest, OptionalInputs, with_settings
from beamcli.core.errors import UsageError
from beamcli.core.version import __version__
from beamcli.evaluation.metrics.figures import Figures
from beamcli.evaluation.report import summary
from beamcli.evaluation.tuning.weights import LADDERS, tune
from beamcli.formats.output.atomic import is_standard_output
from beamcli.formats.output.writers import promised_format
from beamcli.formats.settings_file import write_settings

_USUAL_OUTPUT = Path("settings.toml")


@with_settings(without=("show_path", "keep_duplicates"))
@measuring.with_scoring
def command(
    *,
    ctx: Context,
    inputs: OptionalInputs = None,
    refs: measuring.Refs,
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
    format: measuring.ReportFormat = None,
    report: measuring.ReportFile = None,
    jobs: Jobs = None,
    lengths: Lengths = None,
    manifest: Manifest = None,
    scoring: dict[str, Any],
    options: dict[str, Any],
) -> None:
    """Fit the weights of language models and hotwords on validation data.

    A weight that you type is held. One from --config is the starting point.

    Example:
        beamcli tune sample_data/tune.npz --refs sample_data/tune.refs.txt --lm sample_data/lm.arpa -o my.toml
    """
    printed = measuring.report_format(format, None, report)
    promised_format(output, {".toml": "settings", ".txt": "settings"})
    if output is None and _USUAL_OUTPUT.exists():
        raise UsageError(f"{_USUAL_OUTPUT} exists; give `-o {_USUAL_OUTPUT}` to replace it, or another name")
    output = output or _USUAL_OUTPUT
    decoder, arguments = measuring.open_inputs(
        inputs, refs, options, scoring, [output, report], jobs=jobs, lengths=lengths, manifest=manifest
    )
    tuned = tune(decoder, hold=options.keys() & LADDERS, **arguments)
    write_settings(output, tuned.decoder.settings, _comment(tuned.report.figures, refs))
    if is_standard_output(output):
        measuring.show(tuned.report, ctx, sys.stderr, printed, added=["--output", "-"])
    else:
        measuring.show(tuned.report, ctx, sys.stdout, printed, added=["--output", str(output.absolute())])
        note(f"saved the settings; use them with --config {output}")
    measuring.conclude(tuned.report, report)


def _comment(report: Figures, refs: Path) -> str:
    before, after = (summary.percent(report["tuning"][name]) for name in ("start_rate", "rate"))
    return (
        f"Tuned by beamcli {__version__} on {refs.name}: {summary.extent(report)}.\n"
        f"{summary.metric_name(report)} there went from {before} to {after}.\n"
        "Give this file as --config. Options typed beside it override it."
    )
