"""`beamcli eval`."""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Context

from beamcli.cli import measuring
from beamcli.cli.measuring import scoring_option
from beamcli.cli.options import Jobs, Lengths, Manifest, OptionalInputs, Output, with_settings
from beamcli.core.errors import UsageError
from beamcli.core.settings import option_name
from beamcli.evaluation.decoding import list_decoder
from beamcli.evaluation.evaluating import evaluate, evaluate_decoder
from beamcli.evaluation.report.summary import percent
from beamcli.formats.output.atomic import atomic_output
from beamcli.formats.phrases import listed_phrases
from beamcli.formats.settings_file import read_table, resolve_settings
from beamcli.formats.transcripts.forms import Form
from beamcli.jobs.base import files_behind

_SCORING_SETTINGS = ("config", "nbest", "hotword", "hotwords")
_LIST_SETTINGS = ("beam_width", "token_threshold", "beam_threshold", "max_tokens")


def _limit_option(name: str) -> Any:
    return scoring_option(f"Exit with status 1 above this {name}, as 8%, 8 or 0.08.", metavar="RATE")


@with_settings(without=("show_path", "keep_duplicates"))
@measuring.with_scoring
def command(
    *,
    ctx: Context,
    inputs: OptionalInputs = None,
    refs: measuring.Refs,
    hyps: Annotated[
        list[Path] | None,
        scoring_option("Score these transcripts instead of decoding; repeat it for shards."),
    ] = None,
    baseline: Annotated[
        Path | None, scoring_option("Another system's transcripts, for a paired test.")
    ] = None,
    hyps_format: Annotated[Form, scoring_option("The form of --hyps and --baseline.")] = "auto",
    max_wer: Annotated[str | None, _limit_option("WER")] = None,
    max_cer: Annotated[str | None, _limit_option("CER")] = None,
    worst: Annotated[int, scoring_option("Utterances to show aligned.", min=0)] = 5,
    format: measuring.ReportFormat = None,
    output: Output = None,
    report: measuring.ReportFile = None,
    jobs: Jobs = None,
    lengths: Lengths = None,
    manifest: Manifest = None,
    scoring: dict[str, Any],
    options: dict[str, Any],
) -> None:
    """Error rates, oracle error rates, and what to change.

    With no INPUT and no --hyps, it decodes the posteriors beside the references whose ids they name.

    Example:
        beamcli eval --refs sample_data/refs.txt --report report.html
    """
    printed = measuring.report_format(format, output, report)
    limits = {
        name: _read_limit(name, typed)
        for name, typed in (("wer", max_wer), ("cer", max_cer))
        if typed is not None
    }
    scoring |= {"hyps_format": hyps_format, "worst": worst}
    if hyps:
        for_decoding = [name for name, path in (("lengths", lengths), ("manifest", manifest)) if path]
        hyps = _with_globbed(hyps, inputs or [], [*options, *for_decoding])
        settings = resolve_settings(options)
        sources = files_behind(settings, options.get("config"))
        measuring.check_destinations([output, report], [refs, baseline, *hyps], scoring, sources)
        hotwords = listed_phrases(settings) or None
        found = evaluate(
            refs, hyps, baseline=baseline, nbest=options.get("nbest"), hotwords=hotwords, **scoring
        )
    else:
        decoder, arguments = measuring.open_inputs(
            inputs,
            refs,
            options,
            scoring,
            [output, report],
            baseline,
            jobs=jobs,
            lengths=lengths,
            manifest=manifest,
        )
        lister = decoder if "nbest" in options else list_decoder(decoder, **_recorded_lists(options))
        found = evaluate_decoder(decoder, baseline=baseline, lister=lister, **arguments)
    faults = [
        f"{name.upper()} is {percent(rate)}, above the limit of {percent(limit)}"
        for name, limit in limits.items()
        if (rate := found.figures[name]) > limit and not math.isclose(rate, limit)
    ]
    with atomic_output(output) as stream:
        measuring.show(found, ctx, stream, printed, faults)
    measuring.conclude(found, report, faults)


def _recorded_lists(options: dict[str, Any]) -> dict[str, Any]:
    """A report fixes the pruning of its transcripts, so it also records how its lists widened that."""
    recorded = read_table(options["config"], "oracle").get("settings") if options.get("config") else None
    if not isinstance(recorded, dict) or "decoder" in options:
        return {}
    kept = {name: recorded[name] for name in _LIST_SETTINGS if name in recorded and name not in options}
    return {name: math.inf if value == "inf" else value for name, value in kept.items()}


def _with_globbed(hyps: list[Path], inputs: list[Path], options: list[str]) -> list[Path]:
    """The shell turns `--hyps part*.jsonl` into one value and some inputs."""
    if stray := [
        path for path in inputs if path.suffix != hyps[-1].suffix or path.is_dir() != hyps[-1].is_dir()
    ]:
        raise UsageError(
            f"--hyps scores existing transcripts, so {stray[0]} would not be decoded; give one or the other"
        )
    if unused := [option_name(name) for name in options if name not in _SCORING_SETTINGS]:
        raise UsageError(
            f"--hyps scores existing transcripts, which {', '.join(unused)} cannot change; leave it out"
        )
    return [*hyps, *inputs]


def _read_limit(name: str, typed: str) -> float:
    try:
        limit = float(typed.strip().removesuffix("%"))
    except ValueError:
        limit = math.nan
    if not 0 <= limit < math.inf:
        raise UsageError(
            f"--max-{name} is {typed!r}; expected a fraction such as 0.08, or a percentage such as 8%"
        )
    # As a fraction, a number from 1 up would let nearly every system pass.
    return limit / 100 if "%" in typed or limit >= 1 else limit
