"""Loading Hugging Face models by hub id or folder. Remote code is never run and nothing is unpickled."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from beamcli.core.errors import InputError
from beamcli.formats.extras import require
from beamcli.formats.vocabulary.json_files import lowered
from beamcli.models.devices import Dtype, choose_device, choose_dtype, gpu_memory_checked

ModelName = str | os.PathLike[str]

# Used only in training, and left out of well-known checkpoints.
_TRAINING_WEIGHTS = ("masked_spec_embed",)


def is_downloaded(name: str) -> bool:
    """Whether a hub model's weights, if they are one file, lie in the cache."""
    return isinstance(require("huggingface_hub").try_to_load_from_cache(name, "model.safetensors"), str)


def loads_as(auto_class: str, config: Any) -> bool:
    return type(config) in getattr(require("transformers"), auto_class)._model_mapping


def load_config(name: ModelName) -> Any:
    return load_part("AutoConfig", name)


def load_tokenizer(name: ModelName) -> Any:
    tokenizer = load_part("AutoTokenizer", name)
    # Given no tokenizer files, transformers makes an empty tokenizer that drops all text.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError(f"{name}: it has no tokenizer; add one with tokenizer.save_pretrained(folder)")
    return tokenizer


def column_labels(tokenizer: Any, columns: int) -> list[str]:
    by_column = {column: label for label, column in tokenizer.get_vocab().items()}
    labels = [by_column.get(column, f"<unused{column}>") for column in range(columns)]
    if getattr(tokenizer, "do_lower_case", False):
        labels = list(lowered(labels, tokenizer.all_special_tokens))
    # Only the tokenizer knows a delimiter of its own choosing; a space means the same to any reader.
    named = tokenizer.init_kwargs | tokenizer.init_kwargs.get("model_specific_special_tokens", {})
    delimiter = str(named.get("word_delimiter_token", "|"))
    return [" " if label == delimiter != "|" else label for label in labels]


def load_feature_extractor(name: ModelName) -> Any:
    return load_part("AutoFeatureExtractor", name)


@gpu_memory_checked()
def load_model(auto_class: str, name: ModelName, device: str = "auto", dtype: Dtype = "float32") -> Any:
    """A model ready for inference. `auto_class` is a name such as "AutoModelForCTC"."""
    place = choose_device(device)
    precision = choose_dtype(dtype, place)
    config = load_config(name)
    kind = auto_class.removeprefix("AutoModelFor")
    if not loads_as(auto_class, config):
        raise InputError(f"{name} is a {config.model_type} model; expected a {kind} model")
    # A config may name its own weights file, which would otherwise get round `use_safetensors`.
    if ".safetensors" not in (getattr(config, "transformers_weights", None) or ".safetensors"):
        raise InputError(_pickled_weights(name))
    model, loaded = load_part(
        auto_class, name, dtype=precision, use_safetensors=True, output_loading_info=True
    )
    # transformers fills missing weights with random numbers, and the output would be noise.
    if missing := sorted(key for key in loaded["missing_keys"] if not key.endswith(_TRAINING_WEIGHTS)):
        raise InputError(f"{name} has no weights for {missing[0]}; expected one trained as a {kind} model")
    return model.to(place).eval().requires_grad_(False)


def load_part(auto_class: str, name: ModelName, **options: Any) -> Any:
    """`from_pretrained` of the transformers class of that name, quietly and with clear errors."""
    require("torch")
    transformers = require("transformers")
    name = os.fspath(name)
    if Path(name).is_file() or (name.startswith((".", os.sep)) and not Path(name).is_dir()):
        raise InputError(f"{name} is not a folder; expected a saved model's folder, or a hub id")
    # Otherwise transformers asks the hub to open a pull request on a model that lacks safetensors.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        with _quiet(transformers.logging):
            return getattr(transformers, auto_class).from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # the hub, the parsers and each architecture raise their own kinds
        raise InputError(_explain(name, error)) from None


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Only while loading, since the API's callers have their own settings. Downloads keep their bars."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, options: make(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def _explain(name: str, error: Exception) -> str:
    reason = " ".join(str(error).strip().split("\n")[0].split()) or type(error).__name__
    if "trust_remote_code" in str(error):
        return f"{name} needs its own code, which beamcli never runs; choose a model built into transformers"
    if isinstance(error, OSError) and "model.safetensors" in reason:
        return _pickled_weights(name)
    advice = (
        "" if Path(name).is_dir() else " Expected a folder, or the id of a model on the Hugging Face hub."
    )
    return f"{name}: cannot be loaded: {reason.rstrip('.')}.{advice}"


def _pickled_weights(name: ModelName) -> str:
    return (
        f"{name} has no safetensors weights, and beamcli never unpickles; if you trust the model, "
        "load it with transformers, call save_pretrained(folder) and give that folder"
    )
