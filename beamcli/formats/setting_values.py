"""One setting's value as TOML and JSON hold it, and the files that it names."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from beamcli.core.characters import accent_forms, compose
from beamcli.core.errors import UsageError
from beamcli.core.settings import Settings, unknown_setting
from beamcli.formats.phrases import Phrase

PATH_SETTINGS = ("vocab", "lm", "unigrams", "hotwords", "context", "lexicon", "grammar")


def files_in(values: Mapping[str, Any]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for name in PATH_SETTINGS:
        value = values.get(name)
        if isinstance(value, list | tuple):
            files = [item for item in value if _is_listed_file(name, item)]
        else:
            files = [value] if _is_file(name, value) else []
        paths |= {f"{name}.{place}" if place > 1 else name: Path(file) for place, file in enumerate(files, 1)}
    return paths


def is_grammar_text(source: object) -> bool:
    """Whether this is a grammar's own text, of several lines or with a JSGF rule, and not a file's name."""
    return isinstance(source, str) and bool(re.search(r"\n|#JSGF|>\s*=", source))


def to_stored(name: str, value: Any) -> Any:
    """A stored string is a path, so text and a hotword list's files say what they are."""
    if name in PATH_SETTINGS and isinstance(value, str | os.PathLike):
        return plain(Path(value)) if _is_file(name, value) else {"text": value}
    if name == "lm" and isinstance(value, tuple):
        return [to_stored(name, model) for model in value]
    if name == "hotwords" and isinstance(value, tuple):
        return list(map(_stored_hotword, value))
    return plain(value)


def from_stored(name: str, value: Any, folder: Path) -> Any:
    """Checked, and with relative paths starting from `folder`."""
    if name not in Settings.__dataclass_fields__:
        raise UsageError(unknown_setting(name))
    if name in PATH_SETTINGS:
        if value is None or value is False:
            return None
        if isinstance(value, str):
            return _locate(value, folder)
    match name, value:
        case "context" | "grammar", {"text": str(text)}:
            return text
        case "lm", [*models] if all(isinstance(model, str) for model in models):
            return tuple(_locate(model, folder) for model in models) or None
        case "hotwords", [*items] if any(isinstance(item, dict) for item in items):
            return tuple(_hotword_item(item, folder) for item in items)
        case "lm_weights", shares:
            if not (isinstance(shares, list) and all(type(share) in (int, float) for share in shares)):
                raise UsageError(f"lm_weights is {shares!r}; expected a list of numbers, such as [0.7, 0.3]")
            return tuple(shares)
    if name in ("token_threshold", "beam_threshold") and value == "inf":
        return math.inf
    if name == "blank" and (isinstance(value, bool) or not isinstance(value, int | str)):
        raise UsageError(f"blank is {value!r}; expected a column number or a label")
    if name in (*PATH_SETTINGS, "hotword", "regex"):
        return _texts(name, value)
    return value


def plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, os.PathLike):
        return str(Path(value).absolute())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in (value if isinstance(value, list | tuple) else sorted(value))]
    return f"<{type(value).__name__} object>"


def _is_file(name: str, value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    return name != "context" and not (name == "grammar" and is_grammar_text(value))


def _is_listed_file(name: str, item: Any) -> bool:
    return isinstance(item, os.PathLike) or (name == "lm" and isinstance(item, str))


def _stored_hotword(item: Any) -> Any:
    if isinstance(item, Phrase):
        return " | ".join([item.text, *item.other_spellings]) + (
            "" if item.weight is None else f"\t{item.weight}"
        )
    return {"file": plain(item)} if isinstance(item, os.PathLike) else item


def _hotword_item(item: Any, folder: Path) -> str | Path:
    match item:
        case str():
            return compose(item)
        case {"file": str(name)}:
            return _locate(name, folder)
    raise UsageError(f'hotwords has {item!r}; expected a phrase, or {{file = "names.txt"}}')


def _texts(name: str, value: Any) -> Any:
    """Checks the settings that hold text or lists of it, which `Settings` takes on trust."""
    if isinstance(value, str):
        return compose(value)
    if (
        name not in ("context", "regex")
        and isinstance(value, list)
        and all(isinstance(item, str) for item in value)
    ):
        # A vocabulary's labels stay as they are: composing them could make two of them one.
        return value if name == "vocab" else [compose(item) for item in value]
    if (
        name == "hotwords"
        and isinstance(value, dict)
        and all(type(v) in (int, float) for v in value.values())
    ):
        return value
    expected = "text in quotes" if name in ("context", "regex") else "text in quotes, or a list of such"
    raise UsageError(f"{name} is {value!r}; expected {expected}")


def _locate(written: str, folder: Path) -> Path:
    if re.search(r"[\x00-\x1f]", written):
        raise UsageError(f"the path {written!r} has a control character; write backslashes as / or \\\\")
    paths = [folder / os.path.expanduser(form) for form in accent_forms(written)]  # noqa: PTH111
    return next(filter(Path.exists, paths), paths[0])
