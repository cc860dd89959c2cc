"""Runs an autoregressive model over prompts, lines of text or audio files, and writes its results."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from beamcli.core.errors import BeamError, InputError, UsageError, warn
from beamcli.core.results import Result
from beamcli.core.settings import Settings, as_values, unused_options
from beamcli.core.wording import first_few
from beamcli.formats.audio import SUFFIXES
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.output.writers import format_for
from beamcli.formats.settings_file import resolve_settings, settings_paths
from beamcli.formats.text import read_text
from beamcli.jobs.audio_files import list_audio
from beamcli.jobs.output import SILENT, Observer, Tally, choose_format, write_outcomes
from beamcli.sequence.generator import Generator
from beamcli.sequence.table import TableModel

_NOT_SETTINGS = ("device", "language", "task", "max_length", "length_norm", "batch_size")
_OF_THE_BEAM = ("beam_width", "nbest", "distinct", "length_penalty", "no_prune", "beam_threshold")


def generate_files(
    inputs: PathLike | Iterable[PathLike] = (),
    output: PathLike | None = None,
    *,
    model: PathLike,
    prompt: str | Iterable[str] = (),
    prefix: str = "",
    format: Literal["text", "jsonl"] | None = None,
    ids: bool = False,
    observer: Observer = SILENT,
    **options: Any,
) -> Tally:
    """What `beamcli generate` does. Other keywords are `Generator`'s."""
    paths = list(dict.fromkeys(map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs)))
    prompts = [prompt] if isinstance(prompt, str) else list(prompt)
    for path in paths:
        if str(path) != "-" and not os.path.exists(path):  # noqa: PTH110 (a sentence may be too long a name)
            raise UsageError(f"{path}: no such file; give a file of inputs, or the text itself with --prompt")
    if (promised := format or format_for(output)) not in (None, "text", "jsonl"):
        raise UsageError(f"generate writes no {promised} files; use .txt or .jsonl")
    name, options = choose_format(output, format, as_values(options))
    searching = {option: value for option, value in options.items() if option not in _NOT_SETTINGS}
    _refuse_unused(resolve_settings(searching), searching, options.get("length_norm", "power"))
    generator = Generator(model, **options)

    given = _inputs_by_id(generator, paths, prompts, prefix)
    bare = len(given) == 1 and not ids and not any(map(Path.is_dir, paths))
    sources = [
        model,
        *(given.values() if generator.model.takes_audio else paths),
        *settings_paths(generator.settings).values(),
        *filter(None, [options.get("config")]),
    ]
    outcomes = _outcomes(generator, given)
    return write_outcomes(outcomes, output, name, sources, len(given), bare, observer)


def _inputs_by_id(generator: Generator, paths: list[Path], prompts: list[str], prefix: str) -> dict[str, Any]:
    if generator.model.takes_audio:
        if prompts or prefix or not paths:
            raise UsageError("Whisper takes audio files or folders, and no --prompt or --prefix")
        return list_audio(paths)
    if not (paths or prompts):
        if not isinstance(generator.model, TableModel):
            raise UsageError("there is no input; give --prompt TEXT, a file, or - for standard input")
        prompts = [""]
    return {id: prefix + text for id, text in _texts(paths, prompts).items()}


def _refuse_unused(settings: Settings, typed: dict[str, Any], length_norm: str) -> None:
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
        warn(f"output was cut by --max-length or the model's own limit, for input {first_few(cut)}")
