"""`beamcli rescore`: reranks N-best lists with a second language model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from beamcli.cli.commands.decode import write_results
from beamcli.cli.display import note, progress, warn
from beamcli.cli.options import OUTPUT_PANEL, Output
from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Result
from beamcli.formats.output.atomic import refuse_overwriting
from beamcli.formats.output.nbest import read_nbest
from beamcli.formats.output.writers import format_for, plain_id
from beamcli.formats.settings_file import read_table, write_table
from beamcli.sequence.rescoring.rescorer import DEFAULT_WEIGHT, Rescorer, Weights, complete, rerank

Scored = tuple[str, Result, list[float]]

_MODEL, _WEIGHTS = "Second model", "Weights"
_STORED = {"model": str, "lm": str, "as_is": bool, "weight": object, "alpha": object, "beta": object}
# Lists scored together: enough to fill a model's passes, few enough for the progress bar to move.
_LISTS_AT_ONCE = 32
# Lists read before the model is loaded, to find a wrong file early and to show the first pass's weights.
_LISTS_AHEAD = 1024


def command(
    lists: Annotated[
        list[Path], Argument(help="JSON Lines from decode or generate; - is standard input.", metavar="NBEST")
    ],
    model: Annotated[
        str | None,
        Option(help="A causal language model: a hub id or a folder.", metavar="NAME", rich_help_panel=_MODEL),
    ] = None,
    lm: Annotated[
        Path | None,
        Option(help="An n-gram model: ARPA or KenLM binary.", metavar="PATH", rich_help_panel=_MODEL),
    ] = None,
    as_is: Annotated[
        bool | None,
        Option(
            "--as-is/--recase",
            help="Give --model the texts with their case unchanged.",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    device: Annotated[
        str | None,
        Option(
            help="auto, cpu, cuda or cuda:N.", metavar="NAME", show_default="auto", rich_help_panel=_MODEL
        ),
    ] = None,
    weight: Annotated[
        float | None,
        Option(
            help="Weight of the second model.",
            metavar="X",
            show_default=str(DEFAULT_WEIGHT),
            rich_help_panel=_WEIGHTS,
        ),
    ] = None,
    alpha: Annotated[
        float | None,
        Option(
            help="New weight of the first pass's model.",
            metavar="X",
            show_default="as it was",
            rich_help_panel=_WEIGHTS,
        ),
    ] = None,
    beta: Annotated[
        float | None,
        Option(
            help="New bonus for each word.", metavar="X", show_default="as it was", rich_help_panel=_WEIGHTS
        ),
    ] = None,
    refs: Annotated[
        Path | None,
        Option(
            help="Fit the weights not typed to these references.", metavar="PATH", rich_help_panel=_WEIGHTS
        ),
    ] = None,
    save_weights: Annotated[
        Path | None,
        Option(
            help="Save the fitted weights and the model's name.", metavar="PATH", rich_help_panel=_WEIGHTS
        ),
    ] = None,
    config: Annotated[
        Path | None,
        Option(
            help="A file from --save-weights. Typed options override it.",
            metavar="PATH",
            rich_help_panel=_WEIGHTS,
        ),
    ] = None,
    output: Output = None,
    format: Annotated[
        Literal["text", "jsonl"] | None,
        Option(
            help="What to write.",
            show_default="text for -o NAME.txt, else jsonl",
            rich_help_panel=OUTPUT_PANEL,
        ),
    ] = None,
) -> None:
    """Rerank N-best lists with a causal language model or a larger n-gram model.

    Example:
        beamcli decode sample_data/eval.npz --nbest 10 -o nbest.jsonl
        beamcli rescore nbest.jsonl --model distilbert/distilgpt2 -o reranked.jsonl
    """
    stored = _read_config(config) if config else {}
    if model is None and lm is None:
        model, lm = stored.get("model"), stored.get("lm")
    typed = _given(weight=weight, alpha=alpha, beta=beta)
    weights = Weights(**{name: stored[name] for name in asdict(Weights()) if name in stored} | typed)
    if lm is not None and (as_is is not None or device is not None):
        raise UsageError("--as-is, --recase and --device are for --model, and cannot affect --lm")
    if save_weights and not refs:
        raise UsageError("--save-weights saves fitted weights, so it needs --refs")
    as_is = stored.get("as_is", False) if as_is is None else as_is

    # Everything that can fail quickly does so before the model is loaded and run.
    sources = [*lists, *filter(None, (refs, lm))]
    if save_weights:
        refuse_overwriting(save_weights, sources)
    if output:
        if save_weights and output.resolve() == save_weights.resolve():
            raise UsageError(f"-o and --save-weights both name {output}; give each its own file")
        refuse_overwriting(output, [*sources, config])
    unread = chain.from_iterable(map(read_nbest, lists))
    ahead = list(islice(unread, None if refs else _LISTS_AHEAD))
    results = [result for _, result in ahead]
    if refs:
        references = _pair_references(refs, [id for id, _ in ahead])
    else:
        weights = complete(weights, results)
    if not results:
        warn("the input has no lists")
    elif not refs and all(len(result.nbest) < 2 for result in results):
        warn("each list has one hypothesis, so there is nothing to rerank; decode with --nbest 10")

    rescorer = Rescorer(model, lm, device or "auto", as_is)
    scored: Iterable[Scored] = _scored(rescorer, chain(ahead, unread))
    count = len(ahead) if refs or len(ahead) < _LISTS_AHEAD else None
    if refs:
        scored = list(progress(scored, "Scoring", count))
        weights = _fit(scored, references, typed)
    if save_weights:
        named = Path(model) if model and Path(model).is_dir() else model
        second = {"model": named, "as_is": as_is} if model else {"lm": lm}
        write_table(save_weights, "rescore", second | asdict(weights))
    note(f"score = {_formula(weights)}")
    reranked = ((id, rerank([result], [scores], weights)[0]) for id, result, scores in scored)
    name = format or ("text" if format_for(output) == "text" else "jsonl")
    write_results(reranked, output, name, sources, count, verb="Rescoring")


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _read_config(path: Path) -> dict[str, Any]:
    table = {name.replace("-", "_"): value for name, value in read_table(path, "rescore").items()}
    if not table:
        raise UsageError(f"{path} has no [rescore] table; expected a file that --save-weights wrote")
    for name, value in table.items():
        if name not in _STORED or not isinstance(value, _STORED[name]):
            raise UsageError(
                f"{path}: [rescore] has {name} = {value!r}; expected model or lm (text), "
                "as_is (true or false), and weight, alpha and beta (numbers)"
            )
    folder = path.resolve().parent
    if "lm" in table:
        table["lm"] = folder / Path(table["lm"]).expanduser()
    if "model" in table and (local := folder / Path(table["model"]).expanduser()).is_dir():
        table["model"] = str(local)
    return table


def _pair_references(path: Path, ids: Sequence[str]) -> dict[str, str]:
    from beamcli.formats.transcripts.files import read_transcripts

    if repeated := [id for id, count in Counter(ids).items() if count > 1]:
        raise InputError(f"the id {repeated[0]!r} has several lists; give each utterance once")
    written = {plain_id(id): id for id in ids}
    texts = {written.get(key, key): text for key, text in read_transcripts(path, ids).items()}
    references = {id: texts.pop(id) for id in ids if id in texts}
    if not references:
        raise InputError(f"{path} has a reference for none of the {len(ids)} lists; make their ids agree")
    missing = [id for id in ids if id not in references]
    for left_out, kind in ((missing, "lists with no reference"), (list(texts), "references with no list")):
        if left_out:
            warn(f"the fit leaves out {kind}: {len(left_out)}, such as {left_out[0]!r}")
    return references


def _scored(rescorer: Rescorer, listed: Iterator[tuple[str, Result]]) -> Iterator[Scored]:
    while batch := list(islice(listed, _LISTS_AT_ONCE)):
        ids, results = zip(*batch, strict=True)
        yield from zip(ids, results, rescorer.score(results), strict=True)


def _fit(scored: Iterable[Scored], references: dict[str, str], fixed: dict[str, float]) -> Weights:
    from beamcli.evaluation.rescore_weights import fit_weights

    ids, results, scores = zip(*(row for row in scored if row[0] in references), strict=True)
    fit = fit_weights(results, scores, [references[id] for id in ids], **fixed)
    note(
        f"{fit.metric.upper()} on {len(ids)} lists: {fit.before:.2%} before, {fit.after:.2%} after, "
        f"{fit.held_out:.2%} cross-validated, {fit.oracle:.2%} oracle"
    )
    return fit.weights


def _formula(weights: Weights) -> str:
    first_pass = "first-pass score"
    if weights.alpha is not None:
        first_pass = f"acoustic + {weights.alpha:g} * lm + {weights.beta:g} * word_count + bias"
    return f"{first_pass} + {weights.weight:g} * rescore"
