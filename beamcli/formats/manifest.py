"""Reads a manifest: JSON Lines that give utterances hotwords and a context of their own."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from beamcli.core.characters import compose
from beamcli.core.errors import BeamError, InputError
from beamcli.formats.output.writers import plain_id
from beamcli.formats.phrases import Phrase, read_phrases
from beamcli.formats.text import read_text

_EXAMPLE = '{"id": "a", "hotwords": ["Ada"], "context": "Related text."}'


class ManifestEntry(NamedTuple):
    hotwords: tuple[Phrase, ...] = ()
    context: str = ""
    file: Path | None = None  # that the context came from


def manifest_id(id: str) -> str:
    """An id may be copied from any output format, and a file system may decompose its accents."""
    return plain_id(compose(id))


def read_manifest(path: Path) -> dict[str, ManifestEntry]:
    """By `manifest_id`. Other fields are passed over, so the references may serve as the manifest."""
    read_once = cache(read_text)
    manifest: dict[str, ManifestEntry] = {}
    has_biases = False
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = _record(line)
            if (id := manifest_id(str(record["id"]))) in manifest:
                raise InputError(f"the id {id!r} has a line already; give it one")
            hotwords, context = _hotwords(record.get("hotwords")), _context(record.get("context"))
            file = path.parent / context if isinstance(context, Path) else None
            manifest[id] = ManifestEntry(hotwords, read_once(file) if file else str(context), file)
        except BeamError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        has_biases |= "hotwords" in record or "context" in record
    if not has_biases:
        raise InputError(f"{path} gives no hotwords and no context; expected lines such as {_EXAMPLE}")
    return manifest


def _record(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or type(record.get("id")) not in (str, int):
        raise InputError(f"expected a JSON object with an id, such as {_EXAMPLE}")
    if "hotword" in record:
        raise InputError('found the field "hotword"; name it "hotwords"')
    return record


def _hotwords(value: Any) -> tuple[Phrase, ...]:
    is_weighted = isinstance(value, dict) and all(type(each) in (int, float) for each in value.values())
    if not (value is None or is_weighted or isinstance(value, list)):
        raise InputError(f"hotwords is {value!r}; expected a list of phrases, or an object of their weights")
    return tuple(read_phrases(value or []))


def _context(value: Any) -> str | Path:
    match value:
        case {"file": str(name)}:
            return Path(name)
        case str() if value.endswith(".txt") and len(value.split()) == 1:
            raise InputError(f'a context is the text itself; for a file, write {{"file": "{value}"}}')
        case str() | None:
            return value or ""
    raise InputError(f'context is {value!r}; expected text, or {{"file": "notes.txt"}}')
