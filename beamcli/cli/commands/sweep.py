"""`beamcli sweep`."""

import re
from typing import Annotated, Any

from typer import Context, Option

from beamcli.cli import measuring
from beamcli.cli.options import PANELS, SEARCH, Jobs, Lengths, Manifest, OptionalInputs, Output, with_settings
from beamcli.evaluation.tuning.sweeping import WIDTHS, sweep
from beamcli.formats.output.atomic import atomic_output


@with_settings(without=("decoder", "beam_width", "show_path", "keep_duplicates"))
@measuring.with_scoring
def command(
    *,
    ctx: Context,
    inputs: OptionalInputs = None,
    refs: measuring.Refs,
    widths: Annotated[
        list[str] | None,
        Option(
            "--widths",
            "--beam-width",
            help="Beam widths to try.",
            metavar="N,N",
            show_default=",".join(map(str, WIDTHS)),
            rich_help_panel=PANELS[SEARCH],
        ),
    ] = None,
    decoders: Annotated[
        list[str] | None,
        Option(
            "--decoders",
            "--decoder",
            help="Decoders to try.",
            metavar="NAME,NAME",
            show_default="greedy, prefix, and beam if no model or list is in use",
            rich_help_panel=PANELS[SEARCH],
        ),
    ] = None,
    format: measuring.ReportFormat = None,
    output: Output = None,
    report: measuring.ReportFile = None,
    jobs: Jobs = None,
    lengths: Lengths = None,
    manifest: Manifest = None,
    scoring: dict[str, Any],
    options: dict[str, Any],
) -> None:
    """Accuracy against latency and memory, for each decoder and beam width.

    Example:
        beamcli sweep --refs sample_data/refs.txt --lm sample_data/lm.arpa --widths 1,4,16
    """
    printed = measuring.report_format(format, output, report)
    decoder, arguments = measuring.open_inputs(
        inputs, refs, options, scoring, [output, report], jobs=jobs, lengths=lengths, manifest=manifest
    )
    rows = sweep(
        decoder,
        widths=_items(widths) if widths else WIDTHS,
        decoders=_items(decoders) if decoders else None,
        **arguments,
    )
    with atomic_output(output) as stream:
        measuring.show(rows.report, ctx, stream, printed)
    measuring.conclude(rows.report, report)


def _items(typed: list[str]) -> list[Any]:
    items = re.findall(r"[^,\s]+", ",".join(typed))
    return [int(item) if re.fullmatch("[0-9]{1,9}", item) else item for item in items]
