"""Vocabularies in JSON, and the other files of a saved Hugging Face processor."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from beamcli.core.errors import InputError
from beamcli.formats.text import read_text
from beamcli.formats.vocabulary.labels import MAPPING, TokenList, checked_labels, labels_by_id

_LM_SUFFIXES = (".bin", ".binary", ".arpa", ".gz", ".xz", ".klm", ".trie")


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
        return _read_object(path.with_name(name)) if path.name in ("vocab.json", "tokenizer.json") else {}

    config = beside("special_tokens_map.json") | beside("tokenizer_config.json")
    try:
        added = [(token["content"], token["id"], token.get("special")) for token in _added(content, config)]
        listed = _listed_pairs(content, config.get("target_lang"), source)
        taken = {index for _, index in listed}
        extra = {index: label for label, index in beside("added_tokens.json").items()}
        extra |= {index: label for label, index, _ in added}
        pairs = listed + [(label, index) for index, label in extra.items() if index not in taken]
        named = {role: _content(config.get(f"{role}_token")) for role in ("pad", "unk", "bos", "eos")}
        delimiter = _content(config.get("word_delimiter_token"))
        specials = frozenset([label for label, _, special in added if special] + list(named.values()))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{path}: it or the tokenizer files beside it are not as transformers saves them"
        ) from None
    labels = labels_by_id(pairs, source)
    return TokenList(labels, source, MAPPING, named["pad"], delimiter, specials - {delimiter, None})


def mapping_pairs(mapping: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """(label, id) pairs, whichever way round the mapping has them."""
    pairs = list(getattr(mapping, "pairs", mapping.items()))
    if all(
        isinstance(label, str) and str(index).isdecimal() and len(str(index)) < 10 for index, label in pairs
    ):
        return [(label, int(index)) for index, label in pairs]
    return pairs


def processor_settings(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """The language model and weights that a Wav2Vec2ProcessorWithLM saved, as options. Empty if none."""
    home = Path(folder) / "language_model"
    if not home.is_dir():
        return {}
    models = sorted(path for path in home.iterdir() if path.suffix in _LM_SUFFIXES and path.name[0] != ".")
    if not models:
        raise InputError(f"{home} holds no ARPA or KenLM binary file; give --vocab the folder's vocab.json")
    # A binary beside an ARPA file is that model again, and loads faster.
    settings: dict[str, Any] = {"lm": str(min(models, key=lambda path: ".arpa" in path.suffixes[-2:]))}
    unigrams = home / "unigrams.txt"
    if unigrams.is_file() and unigrams.stat().st_size:
        settings["unigrams"] = str(unigrams)
    # pyctcdecode weighs natural logs too, so its weights carry over as they are.
    weights = _read_object(home / "attrs.json")
    return settings | {name: weights[name] for name in ("alpha", "beta") if name in weights}


def _is_collection(value: Any) -> bool:
    return isinstance(value, list | dict)


def _read_object(path: Path) -> dict[str, Any]:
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
