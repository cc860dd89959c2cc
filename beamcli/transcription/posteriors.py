"""Audio to a folder of matrices that `decode` reads with no option."""

import json
import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from beamcli.core.errors import InputError, UsageError
from beamcli.formats.audio import read_audio_blocks
from beamcli.formats.output.atomic import PathLike, atomic_output
from beamcli.formats.settings_file import FORMAT_VERSION, read_table
from beamcli.jobs.audio_files import list_audio
from beamcli.jobs.output import Tally
from beamcli.jobs.surroundings import DESCRIPTION_FILE
from beamcli.models.acoustic import AcousticModel
from beamcli.models.pretrained import ModelName
from beamcli.transcription.files import AudioObserver
from beamcli.transcription.transcriber import with_progress

_VOCABULARY = "vocab.json"


def save_posteriors(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: ModelName,
    observer: AudioObserver | None = None,
    **options: Any,
) -> Tally:
    """What `beamcli posteriors` does. Other keywords are those of `AcousticModel`."""
    files, folder, observer = list_audio(inputs), Path(output), observer or AudioObserver()
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{output} is a file; expected a folder to write the matrices in")
    acoustic, tally = AcousticModel(model, **options), Tally()
    _describe(folder, acoustic, os.fspath(model))
    with observer.listening(list(files.values())) as advance:
        for id, path in files.items():
            blocks = with_progress(read_audio_blocks(path, acoustic.rate), acoustic.rate, advance)
            try:
                with atomic_output(folder / f"{id}.npy", [path]) as stream:
                    _write_rows(stream.buffer, acoustic.stream(blocks))
                tally.done += 1
            except InputError as error:
                tally.failed[id] = str(error)
                observer.failure(str(error))
    return tally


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
    made = read_table(folder / DESCRIPTION_FILE, "posteriors") if (folder / DESCRIPTION_FILE).exists() else {}
    others = chain(
        folder.rglob("*.np[yz]"), () if made else map(folder.joinpath, (DESCRIPTION_FILE, _VOCABULARY))
    )
    if made != settings["posteriors"] and (other := next(filter(Path.exists, others), None)):
        raise UsageError(f"{other} was not made by {name}, and a folder has one vocabulary; choose another")
    with atomic_output(folder / DESCRIPTION_FILE) as stream:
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
