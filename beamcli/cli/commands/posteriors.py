"""`beamcli posteriors`: audio to a folder that `decode` reads with no option."""

import json
import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO

import numpy as np
from typer import Argument, Option

from beamcli.cli.display import note, progress, report_error
from beamcli.core.errors import InputError, UsageError
from beamcli.formats.audio import list_audio, read_audio_blocks
from beamcli.formats.output.atomic import atomic_output
from beamcli.formats.settings_file import FORMAT_VERSION, read_table
from beamcli.models.acoustic import DEFAULT_WINDOW_SECONDS, AcousticModel

_SETTINGS, _VOCABULARY = "posteriors.toml", "vocab.json"


def command(
    audio: Annotated[list[Path], Argument(help="Audio files, or folders of them.", metavar="AUDIO")],
    model: Annotated[str, Option(help="A Hugging Face CTC model: a hub id or a folder.", metavar="NAME")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.", metavar="DIR")],
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.", metavar="NAME")] = "auto",
    window_seconds: Annotated[
        float, Option(help="Longer audio is taken in overlapping windows of this length.", metavar="X")
    ] = DEFAULT_WINDOW_SECONDS,
) -> None:
    """Run a CTC model over audio, and save one matrix for each file beside the vocabulary.

    Example:
        beamcli posteriors sample_data/speech.flac --model facebook/wav2vec2-base-960h -o matrices
    """
    files = list_audio(audio)
    if output.exists() and not output.is_dir():
        raise UsageError(f"{output} is a file; expected a folder to write the matrices in")
    acoustic = AcousticModel(model, device, window_seconds)
    _describe(output, acoustic, model)
    failed = 0
    for name, path in progress(files, "Running the model"):
        try:
            with atomic_output(output / f"{name}.npy", [path]) as stream:
                _write_rows(stream.buffer, acoustic.stream(read_audio_blocks(path, acoustic.rate)))
        except InputError as error:
            report_error(str(error))
            failed += 1
    if failed:
        note(f"{failed} of {len(files)} files failed")
        raise SystemExit(1)


def _describe(folder: Path, acoustic: AcousticModel, name: str) -> None:
    """Writes what `decode` needs, unless that would replace a file or mislabel matrices already there."""
    import tomlkit

    settings = {
        "version": FORMAT_VERSION,
        "vocab": _VOCABULARY,
        "blank": acoustic.blank,
        "scale": "log-probs",
        "layout": "TV",
        "frame_seconds": acoustic.frame_seconds,
        "posteriors": {"model": str(Path(name).resolve()) if Path(name).is_dir() else name},
    }
    made = read_table(folder / _SETTINGS, "posteriors") if (folder / _SETTINGS).exists() else {}
    others = chain(folder.rglob("*.np[yz]"), () if made else map(folder.joinpath, (_SETTINGS, _VOCABULARY)))
    if made != settings["posteriors"] and (other := next(filter(Path.exists, others), None)):
        raise UsageError(f"{other} was not made by {name}, and a folder has one vocabulary; choose another")
    with atomic_output(folder / _SETTINGS) as stream:
        tomlkit.dump(settings, stream)
    with atomic_output(folder / _VOCABULARY) as stream:
        print(json.dumps(acoustic.labels, ensure_ascii=False), file=stream)


def _write_rows(file: BinaryIO, pieces: Iterable[np.ndarray]) -> None:
    """A .npy file that grows piece by piece. NumPy leaves room in the header for any number of rows."""
    rows = 0
    for piece in pieces:
        rows += len(piece)
        header = np.lib.format.header_data_from_array_1_0(piece) | {"shape": (rows, piece.shape[1])}
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)
        file.seek(0, os.SEEK_END)
        file.write(piece.tobytes())
