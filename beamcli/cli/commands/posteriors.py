"""`beamcli posteriors`: audio to a folder that `decode` reads with no option."""

from pathlib import Path
from typing import Annotated

from typer import Option

from beamcli.cli.audio import AudioFiles, AudioTerminal
from beamcli.models.acoustic import DEFAULT_WINDOW_SECONDS
from beamcli.models.devices import Dtype
from beamcli.transcription.posteriors import save_posteriors


def command(
    audio: AudioFiles,
    model: Annotated[str, Option(help="A Hugging Face CTC model: a hub id or a folder.", metavar="NAME")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.", metavar="DIR")],
    device: Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.", metavar="NAME")] = "auto",
    dtype: Annotated[Dtype, Option(help="auto is bfloat16 where the hardware has it.")] = "float32",
    window_seconds: Annotated[
        float, Option(help="Longer audio is taken in overlapping windows of this length.", metavar="X")
    ] = DEFAULT_WINDOW_SECONDS,
) -> None:
    """Run a CTC model over audio, and save one matrix for each file beside the vocabulary.

    Example:
        beamcli posteriors sample_data/speech.flac --model facebook/wav2vec2-base-960h -o matrices
    """
    terminal = AudioTerminal(output)
    options = {"device": device, "dtype": dtype, "window_seconds": window_seconds}
    terminal.conclude(save_posteriors(audio, output, model=model, observer=terminal, **options))
