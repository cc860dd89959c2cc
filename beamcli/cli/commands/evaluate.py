"""`beamcli eval`."""

import math
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from beamcli.cli import measuring
from beamcli.cli.display import progress, report_error
from beamcli.cli.measuring import SCORING_PANEL
from beamcli.cli.options import BIAS, INPUT, LM, SEARCH, Jobs, Lengths, OptionalInputs, Output, with_settings
from beamcli.core.errors import UsageError
from beamcli.core.settings import option_name
from beamcli.evaluation.decoding import decode_into, list_decoder, load_matrices
from beamcli.evaluation.metrics.figures import Choices, Outputs, Report, Scores
from beamcli.evaluation.metrics.hotwords import phrases_of
from beamcli.evaluation.report.provenance import full_report, record_of
from beamcli.evaluation.report.summary import percent
from beamcli.evaluation.sets import EvaluationSet
from beamcli.formats.output.atomic import atomic_output
from beamcli.formats.settings_file import read_table, resolve_settings
from beamcli.formats.transcripts.files import pair_sheets, read_transcripts, texts_of
from beamcli.formats.transcripts.forms import Form, read_sheet
from beamcli.jobs.job import files_behind

_SCORING_SETTINGS = ("config", "nbest", "hotword", "hotwords")
_LIST_SETTINGS = ("beam_width", "token_threshold", "beam_threshold", "max_tokens")


def _limit_option(name: str) -> Any:
    return Option(
        help=f"Exit with status 1 above this {name}, as 0.08 or 8%.",
        metavar="RATE",
        rich_help_panel=SCORING_PANEL,
    )


@with_settings(INPUT, SEARCH, LM, BIAS, without=("show_path", "keep_duplicates"))
def command(
    *,
    inputs: OptionalInputs = None,
    refs: measuring.Refs,
    hyps: Annotated[
        list[Path] | None,
        Option(
            help="Score these transcripts instead of decoding; repeat it for shards.",
            metavar="PATH",
            rich_help_panel=SCORING_PANEL,
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        Option(
            help="Another system's transcripts, for a paired test.",
            metavar="PATH",
            rich_help_panel=SCORING_PANEL,
        ),
    ] = None,
    max_wer: Annotated[str | None, _limit_option("WER")] = None,
    max_cer: Annotated[str | None, _limit_option("CER")] = None,
    metric: measuring.LeadingMetric = None,
    case: measuring.Case = None,
    punctuation: measuring.Punctuation = None,
    spaces: measuring.Spaces = None,
    subset: measuring.Subset = False,
    refs_format: measuring.RefsFormat = "auto",
    hyps_format: Annotated[
        Form, Option(help="The form of --hyps and --baseline.", rich_help_panel=SCORING_PANEL)
    ] = "auto",
    worst: Annotated[
        int, Option(help="Utterances to show aligned.", metavar="N", rich_help_panel=SCORING_PANEL, min=0)
    ] = 5,
    format: measuring.ReportFormat = "table",
    output: Output = None,
    report: measuring.ReportFile = None,
    jobs: Jobs = None,
    lengths: Lengths = None,
    options: dict[str, Any],
) -> None:
    """Error rates, oracle error rates, and what to change.

    With no INPUT and no --hyps, it decodes the posteriors beside the references whose ids they name.

    Example:
        beamcli eval --refs sample_data/refs.txt --report report.html
    """
    limits = {
        name: _read_limit(name, typed)
        for name, typed in (("wer", max_wer), ("cer", max_cer))
        if typed is not None
    }
    choices = measuring.choices_from(
        options, subset, case=case, punctuation=punctuation, spaces=spaces, metric=metric, worst=worst
    )
    texts = measuring.text_sources([refs, *filter(None, [baseline])])
    if hyps:
        hyps = _with_globbed(hyps, inputs or [], options)
        measuring.check_destinations(
            [output, report],
            [
                *texts,
                *measuring.text_sources(hyps),
                *files_behind(resolve_settings(options), options.get("config")),
            ],
        )
        figures, scores = _score_transcripts(refs, refs_format, hyps, hyps_format, baseline, choices, options)
    else:
        test_set = measuring.open_test_set(inputs, refs, refs_format, choices, options, jobs, lengths)
        measuring.check_destinations([output, report], chain(texts, test_set.job.sources))
        figures, scores = _decode_and_score(
            test_set,
            _read_baseline(baseline, (each.id for each in test_set.utterances()), hyps_format),
            options,
        )
    with atomic_output(output) as stream:
        measuring.write_report(stream, format, figures, scores)
    measuring.save_report(report, figures, scores)
    failed = measuring.tell_of_gaps(figures)
    for name, limit in limits.items():
        if figures[name] > limit and not math.isclose(figures[name], limit):
            report_error(f"{name.upper()} is {percent(figures[name])}, above the limit of {percent(limit)}")
            failed = True
    if failed:
        raise SystemExit(1)


def _decode_and_score(
    test_set: EvaluationSet, baseline: dict[str, str] | None, options: dict[str, Any]
) -> tuple[Report, Scores]:
    job, references, choices = test_set.job, test_set.references, test_set.choices
    lister = job.decoder if "nbest" in options else list_decoder(job.decoder, _recorded_lists(options))
    outputs = Outputs()
    utterances = progress(test_set.utterances(), "Decoding", test_set.size)
    matrices = load_matrices(utterances, references, outputs)
    decode_into(outputs, matrices, job.decoder, lister, job.threads, check=(references, choices))
    scores = Scores(references, outputs, choices, lister.settings.nbest, baseline, test_set.by_order)
    report = full_report("eval", scores, record_of(job.decoder, lister))
    measuring.warn_of_changes(options.get("config"), report, options)
    return report, scores


def _recorded_lists(options: dict[str, Any]) -> dict[str, Any]:
    """A report fixes the pruning of its transcripts, so it also records how its lists widened that."""
    recorded = read_table(options["config"], "oracle").get("settings") if options.get("config") else None
    if not isinstance(recorded, dict) or "decoder" in options:
        return {}
    kept = {name: recorded[name] for name in _LIST_SETTINGS if name in recorded and name not in options}
    return {name: math.inf if value == "inf" else value for name, value in kept.items()}


def _score_transcripts(
    refs: Path,
    refs_form: Form,
    hyps: list[Path],
    form: Form,
    baseline: Path | None,
    choices: Choices,
    options: dict[str, Any],
) -> tuple[Report, Scores]:
    sheets = [read_sheet(path, form, hypotheses=True) for path in hyps]
    reference_rows, rows, by_order = pair_sheets(read_sheet(refs, refs_form), sheets)
    references = texts_of(reference_rows)
    outputs = Outputs(
        {key: row.text for key, row in rows.items()}, {key: row.nbest for key, row in rows.items()}
    )
    settings = resolve_settings(options)
    if settings.has_hotwords:
        outputs.phrases = phrases_of(settings)
    other = _read_baseline(baseline, references, form)
    scores = Scores(references, outputs, choices, options.get("nbest"), other, by_order)
    return full_report("eval", scores, {"settings": {}}), scores


def _read_baseline(path: Path | None, ids: Iterable[str], form: Form) -> dict[str, str] | None:
    return None if path is None else read_transcripts(path, list(ids), form, hypotheses=True)


def _with_globbed(hyps: list[Path], inputs: list[Path], options: dict[str, Any]) -> list[Path]:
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
    # As a fraction, a number above 1 would let every system pass.
    return limit / 100 if "%" in typed or limit > 1 else limit
