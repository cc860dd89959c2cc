"""`beamcli transcribe`: recordings of any length to timed text."""

from typing import Annotated, Any

from typer import Option

from beamcli.cli.audio import AudioFiles, AudioTerminal
from beamcli.cli.model_options import Device, Language, WhisperTask, model_option
from beamcli.cli.options import (
    BIAS,
    LM,
    SEARCH,
    TIMES,
    Format,
    Ids,
    Manifest,
    OutputOrFolder,
    Resume,
    Shard,
    with_settings,
)
from beamcli.core import defaults
from beamcli.models.acoustic import DEFAULT_WINDOW_SECONDS
from beamcli.models.devices import Dtype
from beamcli.sequence.generator import DEFAULT_BEAM_WIDTH
from beamcli.transcription.files import transcribe_files
from beamcli.transcription.transcriber import DEFAULT_MODEL, NOT_FOR_AUDIO, SPLIT_PAUSE, WHISPER_SPLIT_PAUSE
from beamcli.transducer.decoder import ALPHA, BEAM_WIDTH, BETA_PER_ALPHA, MISMATCH_COST

_REWORDED = {
    "decoder": ("The likeliest token each time, or beam search (prefix is the same).", "beam"),
    "beam_width": (None, f"{BEAM_WIDTH}; {defaults.BEAM_WIDTH} for CTC, {DEFAULT_BEAM_WIDTH} for Whisper"),
    "nbest": ("Hypotheses listed for each segment.", "1"),
    "distinct": (None, "normalised for a transducer, else text"),
    "alpha": (None, f"{ALPHA:g}; for CTC as in decode"),
    "beta": (None, f"with --lm, {BETA_PER_ALPHA:g} x alpha; for CTC as in decode"),
    "hotword_bonus": (None, f"as in decode, but at most {defaults.HOTWORD_BONUS:g} for a transducer"),
    "mismatch_cost": (None, f"{MISMATCH_COST:g}; {defaults.MISMATCH_COST:g} for CTC"),
    "split_pause": (None, f"{SPLIT_PAUSE:g}; {WHISPER_SPLIT_PAUSE:g} for Whisper"),
}


@with_settings(SEARCH, LM, BIAS, TIMES, without=NOT_FOR_AUDIO, reworded=_REWORDED)
def command(
    audio: AudioFiles,
    options: dict[str, Any],
    model: Annotated[
        str, model_option("A CTC, transducer or Whisper model: a hub id or a folder.", metavar="NAME")
    ] = DEFAULT_MODEL,
    device: Device = "auto",
    dtype: Annotated[Dtype, model_option("auto is bfloat16 where the hardware has it.")] = "auto",
    language: Language = None,
    task: WhisperTask = None,
    window_seconds: Annotated[
        float, model_option("A segment that reaches this length ends at its best pause.")
    ] = DEFAULT_WINDOW_SECONDS,
    vad: Annotated[
        bool, Option("--vad/--no-vad", help="Leave out sound that is not speech.", rich_help_panel="Model")
    ] = True,
    output: OutputOrFolder = None,
    format: Format = None,
    ids: Ids = False,
    shard: Shard = None,
    resume: Resume = False,
    manifest: Manifest = None,
) -> None:
    """Turn recordings of any length into transcripts, N-best lists or subtitles.

    Example:
        beamcli transcribe sample_data/speech.flac --model openai/whisper-tiny --hotword oven -o speech.srt
    """
    terminal = AudioTerminal(output)
    tally = transcribe_files(
        audio,
        output,
        model=model,
        device=device,
        dtype=dtype,
        language=language,
        task=task,
        window_seconds=window_seconds,
        vad=vad,
        format=format,
        ids=ids,
        shard=shard,
        resume=resume,
        manifest=manifest,
        observer=terminal,
        **options,
    )
    terminal.conclude(tally)
