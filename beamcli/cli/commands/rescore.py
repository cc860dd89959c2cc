"""`beamcli rescore`: reranks N-best lists with a second language model."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from beamcli.cli.display import note
from beamcli.cli.job import TerminalObserver
from beamcli.cli.options import BIAS, INPUT, LM, PANELS, Output, format_option, with_settings
from beamcli.core.settings import Settings
from beamcli.evaluation.rescore_files import rescore_files
from beamcli.sequence.rescoring.rescorer import DEFAULT_WEIGHT, NGRAM_OPTIONS, Weights

_MODEL, _WEIGHTS = PANELS[LM], "Fitting"
_SHARED = {"lm", *NGRAM_OPTIONS, "alpha", "beta", "context"}
_HELP: dict[str, tuple[str | None, str]] = {
    "vocab": ("The vocabulary whose tokens an n-gram model lists.", "none"),
    "lm": ("An n-gram model, ARPA or KenLM binary; repeat it to mix several.", "none"),
    "alpha": ("New weight of the first pass's model.", "as it was"),
    "beta": ("New bonus for each word.", "as it was"),
}


@with_settings(INPUT, LM, BIAS, without={"config", *vars(Settings())} - _SHARED, reworded=_HELP)
def command(
    lists: Annotated[
        list[Path], Argument(help="JSON Lines from decode or generate; - is standard input.", metavar="NBEST")
    ],
    options: dict[str, Any],
    model: Annotated[
        str | None,
        Option(help="A causal language model: a hub id or a folder.", metavar="NAME", rich_help_panel=_MODEL),
    ] = None,
    weight: Annotated[
        float | None,
        Option(help="Weight of the second model.", show_default=str(DEFAULT_WEIGHT), rich_help_panel=_MODEL),
    ] = None,
    as_is: Annotated[
        bool | None,
        Option("--as-is/--recase", help="Give --model the texts' own case.", rich_help_panel=_MODEL),
    ] = None,
    device: Annotated[
        str | None,
        Option(
            help="auto, cpu, mps, cuda or cuda:N.",
            metavar="NAME",
            show_default="auto",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    refs: Annotated[
        Path | None, Option(help="Fit the weights not typed to these references.", rich_help_panel=_WEIGHTS)
    ] = None,
    save_weights: Annotated[
        Path | None, Option(help="Save the fitted weights and the model's name.", rich_help_panel=_WEIGHTS)
    ] = None,
    config: Annotated[
        Path | None,
        Option(help="A file from --save-weights. Typed options override it.", rich_help_panel=_WEIGHTS),
    ] = None,
    output: Output = None,
    format: Annotated[
        Literal["text", "jsonl"] | None, format_option("text for -o NAME.txt, else jsonl")
    ] = None,
) -> None:
    """Rerank N-best lists with a causal language model or a larger n-gram model.

    Example:
        beamcli decode sample_data/eval.npz --nbest 10 -o nbest.jsonl
        beamcli rescore nbest.jsonl --model distilbert/distilgpt2 -o reranked.jsonl
    """
    observer = TerminalObserver("Rescoring", output)
    options |= {"model": model, "weight": weight, "as_is": as_is, "device": device, "config": config}
    done = rescore_files(
        lists, output, format=format, refs=refs, save_weights=save_weights, observer=observer, **options
    )
    if fit := done.fit:
        note(
            f"{fit.metric.upper()} on {done.fitted_lists} lists: {fit.before:.2%} before, "
            f"{fit.after:.2%} after, {fit.held_out:.2%} cross-validated, {fit.oracle:.2%} oracle"
        )
    note(f"score = {_formula(done.weights)}")
    observer.conclude(done.tally)


def _formula(weights: Weights) -> str:
    first_pass = "first-pass score"
    if weights.alpha is not None:
        first_pass = f"acoustic + {weights.alpha:g} * lm + {weights.beta:g} * word_count + bias"
    return f"{first_pass} + {weights.weight:g} * rescore"
