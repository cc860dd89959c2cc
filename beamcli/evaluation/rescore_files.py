"""Reranks files of N-best lists, with weights that are given, stored or fitted to references."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from beamcli.core.errors import InputError, UsageError, warn
from beamcli.core.results import Result, lists_of
from beamcli.formats.output.atomic import PathLike, refuse_overwriting
from beamcli.formats.output.nbest import read_nbest
from beamcli.formats.output.writers import format_for, plain_id
from beamcli.formats.settings_file import read_table, write_table
from beamcli.jobs.output import SILENT, Observer, Tally, write_outcomes
from beamcli.sequence.rescoring.rescorer import NGRAM_OPTIONS, Rescorer, Weights, complete, rerank

if TYPE_CHECKING:
    from beamcli.evaluation.rescore_weights import Fit

Scored = tuple[str, Result, list[float]]

_WEIGHTS = ("weight", "alpha", "beta")
_NAMING_FILES = ("unigrams", "vocab")
_STORED: dict[str, Any] = {"model": str, "as_is": bool, "lm": str | list, **dict.fromkeys(_NAMING_FILES, str)}
_STORED = dict.fromkeys((*_WEIGHTS, *NGRAM_OPTIONS), object) | _STORED
# Lists scored together: enough to fill a model's passes, few enough for the progress bar to move.
_LISTS_AT_ONCE = 32
# Lists read before the model is loaded, to find a wrong file early and to show the first pass's weights.
_LISTS_AHEAD = 1024


class Rescoring(NamedTuple):
    weights: Weights
    fit: "Fit | None"  # given references
    fitted_lists: int
    tally: Tally


def rescore_files(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    format: Literal["text", "jsonl"] | None = None,
    refs: PathLike | None = None,
    save_weights: PathLike | None = None,
    config: PathLike | None = None,
    observer: Observer = SILENT,
    **options: Any,
) -> Rescoring:
    """What `beamcli rescore` does. Other keywords are `Rescorer`'s, and `weight`, `alpha` and `beta`."""
    paths = list(map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs))
    typed = {name: value for name, value in options.items() if value is not None}
    second = (_read_config(Path(config), typed) if config else {}) | typed
    weights = Weights(**{name: second.pop(name) for name in _WEIGHTS if name in second})
    if "model" not in second and typed.keys() & {"as_is", "device"}:
        raise UsageError("--as-is, --recase and --device are for --model, and cannot affect --lm")
    name = format or format_for(output) or "jsonl"
    if name not in ("text", "jsonl"):
        raise UsageError(f"rescore writes no {name} files; use .txt or .jsonl")

    # Everything that can fail quickly does so before the model is loaded and run.
    sources = [*paths, *_files_in(refs, *map(second.get, ("lm", *_NAMING_FILES)))]
    sources += [context] if isinstance(context := second.get("context"), Path) else []
    _check_outputs(output, save_weights, refs, sources, config)
    unread = chain.from_iterable(map(read_nbest, paths))
    ahead = list(islice(unread, None if refs else _LISTS_AHEAD))
    results = [result for _, result in ahead]
    references = _pair_references(Path(refs), [id for id, _ in ahead]) if refs else {}
    if not refs:
        weights = complete(weights, results)
        if all(len(each.nbest) < 2 for result in results for each in lists_of(result)):
            advice = "no list has two hypotheses, so there is nothing to rerank; decode with --nbest 10"
            warn(advice if results else "the input has no lists")

    scored: Iterable[Scored] = _scored(Rescorer(**second), chain(ahead, unread))
    count, fit = len(ahead) if refs or len(ahead) < _LISTS_AHEAD else None, None
    if refs:
        scored = list(observer.progress(scored, count))
        fit = _fit(scored, references, {name: typed[name] for name in _WEIGHTS if name in typed})
        weights = fit.weights
    if save_weights:
        write_table(save_weights, "rescore", _to_store(second) | asdict(weights))
    reranked = ((id, rerank([result], [scores], weights)[0]) for id, result, scores in scored)
    tally = write_outcomes(reranked, output, name, sources, count, observer=observer)
    return Rescoring(weights, fit, len(references), tally)


def _files_in(*values: Any) -> list[Path]:
    each = chain.from_iterable(value if isinstance(value, list | tuple) else [value] for value in values)
    return [Path(value) for value in each if isinstance(value, str | os.PathLike)]


def _check_outputs(
    output: PathLike | None,
    saved: PathLike | None,
    refs: PathLike | None,
    sources: list[Path],
    config: PathLike | None,
) -> None:
    if saved and not refs:
        raise UsageError("--save-weights saves fitted weights, so it needs --refs")
    if saved and output and Path(output).resolve() == Path(saved).resolve():
        raise UsageError(f"-o and --save-weights both name {output}; give each its own file")
    refuse_overwriting(saved, sources)
    refuse_overwriting(output, [*sources, config])


def _read_config(path: Path, typed: dict[str, Any]) -> dict[str, Any]:
    """The stored options, less a second model if another is typed."""
    table = {name.replace("-", "_"): value for name, value in read_table(path, "rescore").items()}
    if not table:
        raise UsageError(f"{path} has no [rescore] table; expected a file that --save-weights wrote")
    for name, value in table.items():
        if name not in _STORED or not isinstance(value, _STORED[name]):
            raise UsageError(
                f"{path}: [rescore] has {name} = {value!r}; expected model or lm (text), "
                "as_is (true or false), and lm_weights, weight, alpha and beta (numbers)"
            )
    folder = path.resolve().parent
    if "lm" in table:
        table["lm"] = [folder / each.expanduser() for each in _files_in(table["lm"])]
    table |= {name: folder / Path(table[name]).expanduser() for name in _NAMING_FILES if name in table}
    if "model" in table and (local := folder / Path(table["model"]).expanduser()).is_dir():
        table["model"] = str(local)
    replaced = ("model", "lm", *NGRAM_OPTIONS) if typed.keys() & {"model", "lm"} else ()
    return {name: value for name, value in table.items() if name not in replaced}


def _to_store(second: dict[str, Any]) -> dict[str, Any]:
    if model := second.get("model"):
        return {"model": Path(model) if Path(model).is_dir() else model, "as_is": second.get("as_is", False)}
    models = _files_in(second.get("lm"))
    options = {name: second.get(name) for name in NGRAM_OPTIONS}
    return {"lm": models[0] if len(models) == 1 else models or None} | options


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
            warn(f"the fit leaves out {kind}: {len(left_out)}, such as {left_out[0]!r}", stacklevel=3)
    return references


def _scored(rescorer: Rescorer, listed: Iterator[tuple[str, Result]]) -> Iterator[Scored]:
    while batch := list(islice(listed, _LISTS_AT_ONCE)):
        ids, results = zip(*batch, strict=True)
        yield from zip(ids, rescorer.with_context(results), rescorer.score(results), strict=True)


def _fit(scored: Iterable[Scored], references: dict[str, str], fixed: dict[str, Any]) -> "Fit":
    from beamcli.evaluation.rescore_weights import fit_weights

    ids, results, scores = zip(*(row for row in scored if row[0] in references), strict=True)
    return fit_weights(results, scores, [references[id] for id in ids], **fixed)
