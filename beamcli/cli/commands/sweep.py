"""`beamcli sweep`."""

import re
from typing import Annotated, Any, get_args

from typer import Option

from beamcli.cli import measuring
from beamcli.cli.display import progress
from beamcli.cli.options import PANELS, SEARCH, Jobs, Lengths, OptionalInputs, Output, with_settings
from beamcli.core.errors import UsageError
from beamcli.core.settings import MAX_BEAM_WIDTH, DecoderName
from beamcli.evaluation.decoding import list_decoder
from beamcli.evaluation.report.provenance import full_report, record_of
from beamcli.evaluation.sets import LoadedSet
from beamcli.evaluation.tuning.sweeping import decoders_to_try, sweep
from beamcli.formats.output.atomic import atomic_output

_WIDTHS = "1,2,4,8,16,32,64,128"


@with_settings(without=("decoder", "beam_width", "show_path", "keep_duplicates", "timestamps"))
def command(
    *,
    inputs: OptionalInputs = None,
    refs: measuring.Refs,
    widths: Annotated[
        list[str] | None,
        Option(
            "--widths",
            "--beam-width",
            help="Beam widths to try.",
            metavar="N,N",
            show_default=_WIDTHS,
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
    metric: measuring.LeadingMetric = None,
    case: measuring.Case = None,
    punctuation: measuring.Punctuation = None,
    spaces: measuring.Spaces = None,
    subset: measuring.Subset = False,
    refs_format: measuring.RefsFormat = "auto",
    format: measuring.ReportFormat = "table",
    output: Output = None,
    report: measuring.ReportFile = None,
    jobs: Jobs = None,
    lengths: Lengths = None,
    options: dict[str, Any],
) -> None:
    """Accuracy against latency and memory, for each decoder and beam width.

    Example:
        beamcli sweep --refs sample_data/refs.txt --lm sample_data/lm.arpa --widths 1,4,16
    """
    names, sizes = _read_decoders(decoders) if decoders else None, _read_widths(widths or [_WIDTHS])
    choices = measuring.choices_from(
        options, subset, case=case, punctuation=punctuation, spaces=spaces, metric=metric
    )
    frame_seconds = options.pop("frame_seconds", None)
    test_set = measuring.open_test_set(inputs, refs, refs_format, choices, options, jobs, lengths)
    measuring.check_destinations([output, report], [*measuring.text_sources([refs]), *test_set.job.sources])
    decoder = test_set.job.decoder
    tried = decoders_to_try(
        decoder.replace(frame_seconds=frame_seconds) if frame_seconds is not None else decoder, names, sizes
    )
    data = LoadedSet(test_set, progress)
    swept, chosen = sweep(tried, data)
    lister = list_decoder(chosen)
    scores = data.score(chosen, lister, check=report is not None)
    figures = full_report("sweep", scores, record_of(chosen, lister), sweep=swept)
    with atomic_output(output) as stream:
        measuring.write_report(stream, format, figures, scores)
    measuring.save_report(report, figures, scores)
    if measuring.tell_of_gaps(figures):
        raise SystemExit(1)


def _items(typed: list[str]) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^,\s]+", ",".join(typed)))) or [""]


def _read_widths(typed: list[str]) -> list[int]:
    for item in _items(typed):
        if not (re.fullmatch(r"[0-9]{1,9}", item) and 1 <= int(item) <= MAX_BEAM_WIDTH):
            raise UsageError(
                f"--widths has {item!r}; expected numbers from 1 to {MAX_BEAM_WIDTH}, as in 1,4,16"
            )
    return sorted(set(map(int, _items(typed))))


def _read_decoders(typed: list[str]) -> list[str]:
    for item in _items(typed):
        if item not in get_args(DecoderName):
            raise UsageError(f"--decoders has {item!r}; choose among {', '.join(get_args(DecoderName))}")
    return _items(typed)
