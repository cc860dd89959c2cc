"""Vocabularies in JSON, with the other files of a saved Hugging Face tokenizer."""

from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from beamcli.core.errors import InputError
from beamcli.formats.text import read_text
from beamcli.formats.vocabulary.labels import MAPPING, TokenList, checked_labels, labels_by_id
from beamcli.formats.vocabulary.word_marks import find_word_marks, is_special

_ROLES = ("pad_token", "unk_token", "bos_token", "eos_token", "word_delimiter_token")


class _Object(dict[str, Any]):
    """Keeps repeated keys, which two tokens become when an editor normalises their accents."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def parse_json(text: str, source: object) -> Any:
    import json

    try:
        return json.loads(text, object_pairs_hook=_Object)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        hint = "" if text[error.pos :].strip() else "; is the file cut?"
        raise InputError(f"{source}: {place} is not valid JSON ({error.msg}){hint}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{source}: the JSON is nested too deeply or has an endless number") from None


def json_tokens(text: str, path: Path) -> TokenList:
    """A list, a token-to-id object or a tokenizer.json, with what the tokenizer's other files add."""
    content, source = parse_json(text, path), str(path)
    if isinstance(content, dict):
        content = next(
            (content[key] for key in ("labels", "vocabulary", "vocab") if _is_collection(content.get(key))),
            content,
        )
    if isinstance(content, list):
        return TokenList(checked_labels(content, source), source, "JSON list")
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a list of tokens or an object of tokens and their ids")

    def beside(name: str) -> dict[str, Any]:
        return read_object(path.with_name(name)) if path.name in ("vocab.json", "tokenizer.json") else {}

    config = beside("special_tokens_map.json") | beside("tokenizer_config.json")
    try:
        added = [(token["content"], token["id"], token.get("special")) for token in _added(content, config)]
        listed = _listed_pairs(content, config.get("target_lang"), source)
        taken = {index for _, index in listed}
        extra = {index: label for label, index in beside("added_tokens.json").items()}
        extra |= {index: label for label, index, _ in added}
        pairs = listed + [(label, index) for index, label in extra.items() if index not in taken]
        named = {name: _content(config.get(name)) for name in _ROLES}
        specials = [label for label, _, special in added if special] + list(named.values())
        return tokenizer_tokens(pairs, config | named, specials, source)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{path}: it or the tokenizer files beside it are not as transformers saves them"
        ) from None


def tokenizer_tokens(
    pairs: Iterable[tuple[Any, Any]], config: Mapping[str, Any], specials: Iterable[Any], source: str
) -> TokenList:
    """From (label, id) pairs, and a tokenizer's settings under the names that transformers gives them."""
    labels, pad, delimiter = labels_by_id(pairs, source), config["pad_token"], config["word_delimiter_token"]
    declared = frozenset(specials)
    if config.get("do_lower_case"):
        labels = lowered(labels, declared)
    return TokenList(labels, source, MAPPING, pad, delimiter, declared - {delimiter, None})


def lowered(labels: Sequence[str], specials: Container[Any]) -> tuple[str, ...]:
    """As a tokenizer with `do_lower_case` writes them."""
    if find_word_marks(labels) == "byte-level":  # its capitals stand for bytes
        return tuple(labels)
    return tuple(label if label in specials or is_special(label) else label.lower() for label in labels)


def mapping_pairs(mapping: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """(label, id) pairs, whichever way round the mapping has them."""
    pairs = list(getattr(mapping, "pairs", mapping.items()))
    if all(
        isinstance(label, str) and str(index).isdecimal() and len(str(index)) < 10 for index, label in pairs
    ):
        return [(label, int(index)) for index, label in pairs]
    return pairs


def _is_collection(value: Any) -> bool:
    return isinstance(value, list | dict)


def read_object(path: Path) -> dict[str, Any]:
    content = parse_json(read_text(path), path) if path.is_file() else {}
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a JSON object")
    return content


def _content(token: Any) -> Any:
    return token["content"] if isinstance(token, dict) else token


def _added(content: dict[str, Any], config: dict[str, Any]) -> list[dict[str, Any]]:
    if isinstance(content.get("added_tokens"), list):
        return content["added_tokens"]
    return [token | {"id": int(index)} for index, token in config.get("added_tokens_decoder", {}).items()]


def _listed_pairs(content: dict[str, Any], language: str | None, source: str) -> list[tuple[Any, Any]]:
    if isinstance(content.get("model"), dict):
        vocab = content["model"]["vocab"]
        if isinstance(vocab, list):  # a unigram model's [piece, score] entries
            return [(entry[0], index) for index, entry in enumerate(vocab)]
        return mapping_pairs(vocab)
    if content and all(isinstance(value, dict) for value in content.values()):  # MMS: one per language
        if language not in content and len(content) > 1:
            raise InputError(
                f"{source} holds a vocabulary for each of {len(content)} languages; "
                "set target_lang in tokenizer_config.json, or save the one you need as its own file"
            )
        return mapping_pairs(content.get(language or "") or next(iter(content.values())))
    return mapping_pairs(content)
