"""From what a user names to a step model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from beamcli.core.errors import InputError, UsageError
from beamcli.models import pretrained
from beamcli.sequence.step_model import StepModel
from beamcli.sequence.table import TableModel


def load_step_model(model: Any, device: str, language: str | None, task: str | None) -> StepModel:
    """`model` is a hub id, a saved model's folder, a JSON table or its path, or a StepModel."""
    if isinstance(model, str | os.PathLike) and not _is_table_file(Path(model)):
        return _load_pretrained(model, device, language, task)
    refuse_whisper_options(language, task)
    if device not in ("auto", "cpu"):
        raise UsageError(f"--device is {device}, but only Hugging Face models are moved; leave it out")
    if isinstance(model, StepModel):
        return model
    if isinstance(model, Mapping):
        return TableModel(model)
    if isinstance(model, str | os.PathLike):
        return TableModel.read(model)
    raise UsageError(
        f"the model is a {type(model).__name__}; expected a hub id, a path, a table or a StepModel"
    )


def refuse_whisper_options(language: str | None, task: str | None) -> None:
    if language or task:
        raise UsageError("--language and --task are for Whisper models; leave them out")


def _is_table_file(path: Path) -> bool:
    return not os.path.isdir(path) and (path.suffix.lower() == ".json" or os.path.exists(path))  # noqa: PTH110, PTH112


def _load_pretrained(name: Any, device: str, language: str | None, task: str | None) -> StepModel:
    config = pretrained.load_config(name)
    if config.model_type == "whisper":
        from beamcli.sequence.whisper import WhisperModel

        return WhisperModel(name, device, language=language, task=task)
    refuse_whisper_options(language, task)
    # transformers would load BERT and its kin as causal models, and they would write nonsense.
    trained_as = config.architectures or ()
    if trained_as and trained_as[0].endswith(("ForMaskedLM", "ForCTC", "ForPreTraining")):
        advice = "use `beamcli posteriors`" if trained_as[0].endswith("ForCTC") else "choose another"
        raise InputError(
            f"{name} is a {trained_as[0]}, not a causal, text-to-text or Whisper model; {advice}"
        )

    from beamcli.sequence.neural import CausalModel, TextToTextModel

    adapter, auto_class = (
        (TextToTextModel, "AutoModelForSeq2SeqLM")
        if config.is_encoder_decoder
        else (CausalModel, "AutoModelForCausalLM")
    )
    return adapter(pretrained.load_model(auto_class, name, device), pretrained.load_tokenizer(name))
