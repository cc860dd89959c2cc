"""The options of the commands that run a neural model."""

from typing import Annotated, Any

from typer import Option

from beamcli.sequence.generator import Task


def model_option(help: str, **details: Any) -> Any:
    return Option(help=help, rich_help_panel="Model", **details)


Device = Annotated[str, model_option("auto, cpu, mps, cuda or cuda:N.", metavar="NAME")]
Language = Annotated[
    str | None, model_option("The language that Whisper hears.", metavar="NAME", show_default="detected")
]
WhisperTask = Annotated[Task | None, model_option("What Whisper does.", show_default="transcribe")]
