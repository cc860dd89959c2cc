"""`beamcli generate`: search a model whose next token depends on the prefix."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from beamcli.cli.job import TerminalObserver
from beamcli.cli.model_options import Device, Language, WhisperTask, model_option
from beamcli.cli.options import (
    BIAS,
    LM,
    PANELS,
    SEARCH,
    Ids,
    Output,
    format_option,
    with_settings,
)
from beamcli.core import defaults
from beamcli.jobs.generation import generate_files
from beamcli.sequence.generator import (
    ALPHA,
    BETA_PER_ALPHA,
    CTC_ONLY,
    DEFAULT_BEAM_WIDTH,
    MISMATCH_COST,
    LengthNorm,
)

_SEARCH = PANELS[SEARCH]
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
    model: Annotated[str, model_option("A hub id, a saved model's folder or a JSON table.", metavar="NAME")],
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
    device: Device = "auto",
    batch_size: Annotated[
        int | None, model_option("Inputs that step together.", show_default="up to 16")
    ] = None,
    language: Language = None,
    task: WhisperTask = None,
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
        Literal["text", "jsonl"] | None, format_option("by the suffix of -o, else text, or jsonl for lists")
    ] = None,
    ids: Ids = False,
) -> None:
    """Beam search for language models, translation models, Whisper and JSON tables.

    Example:
        beamcli generate --model sample_data/tables/wazg.json --beam-width 2 --max-length 4
        beamcli generate --model google-t5/t5-small --prompt "translate English to German: Good morning."
    """
    observer = TerminalObserver("Generating", output)
    tally = generate_files(
        inputs or (),
        output,
        model=model,
        prompt=prompt or (),
        prefix=prefix,
        device=device,
        language=language,
        task=task,
        batch_size=batch_size,
        max_length=max_length,
        length_norm=length_norm,
        format=format,
        ids=ids,
        observer=observer,
        **options,
    )
    observer.conclude(tally)
