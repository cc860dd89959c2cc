"""`beamcli generate`: search a model whose next token depends on the prefix."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from beamcli.cli.job import TerminalObserver
from beamcli.cli.options import BIAS, LM, OUTPUT_PANEL, PANELS, SEARCH, Ids, Output, with_settings
from beamcli.core import defaults
from beamcli.core.errors import BeamError, InputError, UsageError, warn
from beamcli.core.results import Result
from beamcli.core.settings import Settings, unused_options
from beamcli.formats.audio import SUFFIXES
from beamcli.formats.output.writers import format_for
from beamcli.formats.settings_file import resolve_settings, settings_paths
from beamcli.formats.text import read_text
from beamcli.jobs.output import write_outcomes
from beamcli.sequence.generator import (
    ALPHA,
    BETA_PER_ALPHA,
    CTC_ONLY,
    DEFAULT_BEAM_WIDTH,
    MISMATCH_COST,
    Generator,
    LengthNorm,
    Task,
)
from beamcli.sequence.table import TableModel
from beamcli.transcription.files import list_audio

_MODEL, _SEARCH = "Model", PANELS[SEARCH]
_OF_THE_BEAM = ("beam_width", "nbest", "distinct", "length_penalty", "no_prune", "beam_threshold")
# The shared options whose help, or whose default, is not that of CTC decoding.
_HELP: dict[str, tuple[str | None, str]] = {
    "decoder": ("The likeliest token each time, beam search (prefix is the same), or exact.", "beam"),
    "beam_width": ("Hypotheses kept after each token.", f"{DEFAULT_BEAM_WIDTH}, or --nbest if larger"),
    "beam_threshold": ("Drop hypotheses this many nats short of the N-best list.", "none without bonuses"),
    "alpha": (None, f"{ALPHA:g}; {defaults.ALPHA:g} for a table"),
    "beta": (None, f"with --lm, {BETA_PER_ALPHA:g} x alpha; {defaults.BETA:g} for a table"),
    "mismatch_cost": (None, f"{MISMATCH_COST:g}; {defaults.MISMATCH_COST:g} for a table"),
}


@with_settings(SEARCH, LM, BIAS, without=CTC_ONLY, reworded=_HELP)
def command(
    model: Annotated[
        str,
        Option(
            help="A hub id, a saved model's folder or a JSON table.", metavar="NAME", rich_help_panel=_MODEL
        ),
    ],
    options: dict[str, Any],
    inputs: Annotated[
        list[Path] | None,
        Argument(
            help="Text files with an input on each line (- is standard input), or for Whisper audio files "
            "and folders.",
            metavar="INPUT",
        ),
    ] = None,
    prompt: Annotated[list[str] | None, Option(help="An input; may be repeated.", metavar="TEXT")] = None,
    prefix: Annotated[str, Option(help="Put this, as typed, before every input.", metavar="TEXT")] = "",
    device: Annotated[
        str, Option(help="auto, cpu, mps, cuda or cuda:N.", metavar="NAME", rich_help_panel=_MODEL)
    ] = "auto",
    batch_size: Annotated[
        int | None,
        Option(
            help="Inputs that step together.", metavar="N", show_default="up to 16", rich_help_panel=_MODEL
        ),
    ] = None,
    language: Annotated[
        str | None,
        Option(
            help="The language that Whisper hears.",
            metavar="NAME",
            show_default="detected",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    task: Annotated[
        Task | None, Option(help="What Whisper does.", show_default="transcribe", rich_help_panel=_MODEL)
    ] = None,
    max_length: Annotated[
        int | None,
        Option(
            help="Most tokens to write, the end token included.",
            metavar="N",
            show_default="by model",
            rich_help_panel=_SEARCH,
        ),
    ] = None,
    length_norm: Annotated[
        LengthNorm,
        Option(
            help="What --length-penalty raises: the length, or (5 + length) / 6.", rich_help_panel=_SEARCH
        ),
    ] = "power",
    output: Output = None,
    format: Annotated[
        Literal["text", "jsonl"] | None,
        Option(
            help="What to write.",
            show_default="by the suffix of -o, else text, or jsonl for lists",
            rich_help_panel=OUTPUT_PANEL,
        ),
    ] = None,
    ids: Ids = False,
) -> None:
    """Beam search for language models, translation models, Whisper and JSON tables.

    Example:
        beamcli generate --model sample_data/tables/wazg.json --beam-width 2 --max-length 4
        beamcli generate --model google-t5/t5-small --prompt "translate English to German: Good morning."
    """
    paths = list(dict.fromkeys(inputs or ()))
    for path in paths:
        if str(path) != "-" and not os.path.exists(path):  # noqa: PTH110 (a sentence may be too long a name)
            raise UsageError(f"{path}: no such file; give a file of inputs, or the text itself with --prompt")
    name = format or format_for(output) or ("jsonl" if options.get("nbest", 1) > 1 else "text")
    if name not in ("text", "jsonl"):
        raise UsageError(f"generate writes no {name} files; use .txt or .jsonl")
    if name == "text" and options.get("nbest", 1) > 1:
        warn("the text format has no place for what --nbest adds; use --format jsonl")
    _refuse_unused(resolve_settings(options), options, length_norm)

    own = {"max_length": max_length, "length_norm": length_norm, "batch_size": batch_size}
    generator = Generator(model, device=device, language=language, task=task, **own, **options)
    given: dict[str, Any]
    if generator.model.takes_audio:
        if prompt or prefix or not paths:
            raise UsageError("Whisper takes audio files or folders, and no --prompt or --prefix")
        given = list_audio(paths)
        paths = list(given.values())
    else:
        if not (paths or prompt):
            if not isinstance(generator.model, TableModel):
                raise UsageError("there is no input; give --prompt TEXT, a file, or - for standard input")
            prompt = [""]
        given = {id: prefix + text for id, text in _texts(paths, prompt or []).items()}
    bare = len(given) == 1 and not ids and not any(map(Path.is_dir, inputs or ()))
    read = [
        Path(model),
        *paths,
        *settings_paths(generator.settings).values(),
        *filter(None, [options.get("config")]),
    ]
    observer = TerminalObserver("Generating", output)
    observer.conclude(
        write_outcomes(_outcomes(generator, given), output, name, read, len(given), bare, observer)
    )


def _refuse_unused(settings: Settings, typed: dict[str, Any], length_norm: LengthNorm) -> None:
    # Every decoder takes the scorers here, as only the prefix decoder does in CTC.
    messages = unused_options(replace(settings, decoder="prefix"), typed)
    if settings.decoder != "beam":
        messages += unused_options(settings, [name for name in typed if name in _OF_THE_BEAM])
    if length_norm != "power" and not settings.length_penalty:
        messages.append("--length-norm has no effect without --length-penalty")
    if messages:
        raise UsageError("\n".join(messages))


def _texts(paths: list[Path], prompts: list[str]) -> dict[str, str]:
    """By id: the line's number, after its file's name if there are several sources."""
    several = len(paths) + bool(prompts) > 1
    texts = {f"{'prompt:' * several}{number}": text for number, text in enumerate(prompts, 1)}
    for path in paths:
        if path.suffix.lower() in SUFFIXES or path.is_dir():
            raise UsageError(f"{path} is not a text file, and this model reads text; for audio, use Whisper")
        lines = enumerate(_read(path).split("\n"), 1)
        texts |= {f"{f'{path}:' * several}{number}": line.strip() for number, line in lines if line.strip()}
    if not texts:
        raise InputError(f"{paths[0]} is empty; expected an input on each line")
    return texts


def _read(path: Path) -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig") if str(path) == "-" else read_text(path)
    except UnicodeDecodeError as error:
        raise InputError(f"standard input: byte {error.start} is not UTF-8; convert it to UTF-8") from None


def _outcomes(generator: Generator, given: dict[str, Any]) -> Iterator[tuple[str, Result | BeamError]]:
    cut = []
    for id, outcome in zip(given, generator.generate_each(given.values(), errors="return"), strict=True):
        if isinstance(outcome, InputError):
            if not generator.model.takes_audio:  # else the message names the file
                outcome = InputError(f"input {id}: {outcome}")
        elif outcome.nbest and outcome.nbest[0].truncated:
            cut.append(id)
        yield id, outcome
    if cut:
        listed = ", ".join(cut[:10]) + (f" and {len(cut) - 10} more" if len(cut) > 10 else "")
        warn(f"output was cut by --max-length or the model's own limit, for input {listed}")
