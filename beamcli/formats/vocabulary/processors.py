"""Hugging Face tokenizers and processors: in memory, saved in a folder, or on the hub."""

import os
import re
from pathlib import Path
from typing import Any

from beamcli.core.errors import InputError
from beamcli.formats.extras import require
from beamcli.formats.vocabulary.json_files import read_object, tokenizer_tokens
from beamcli.formats.vocabulary.labels import SENTENCEPIECE, TokenList, checked_labels

LM_FOLDER = "language_model"
_LM_SUFFIXES = (".bin", ".binary", ".arpa", ".gz", ".xz", ".klm", ".trie")
_FILE_SUFFIXES = (".json", ".txt", ".csv", ".tsv", ".vocab", ".model")
_TOKENIZER_FILES = ["vocab.*", "tokenizer*.json", "*tokens*.json", "tokens.txt", "alphabet.json"]
_TOKENIZER_SETTINGS = ("pad_token", "word_delimiter_token", "do_lower_case")


def vocab_settings(vocab: Any, with_lm: bool) -> dict[str, Any]:
    """The settings that `vocab` stands for: itself as a value or a local path, and a processor's model."""
    if not isinstance(vocab, str | os.PathLike):
        return {"vocab": tokens_of_tokenizer(vocab) or vocab}
    if _is_hub_id(Path(vocab)):
        vocab = _download(Path(vocab).as_posix(), with_lm)
    return {"vocab": vocab} | (saved_lm_settings(Path(vocab, LM_FOLDER)) if with_lm else {})


def tokens_of_tokenizer(source: Any) -> TokenList | None:
    """None unless `source` is a tokenizer of transformers, tokenizers or SentencePiece, or holds one."""
    tokenizer, name = getattr(source, "tokenizer", source), "the tokenizer"
    if hasattr(tokenizer, "id_to_piece"):
        pieces = map(tokenizer.id_to_piece, range(tokenizer.get_piece_size()))
        return TokenList(checked_labels(pieces, name), name, SENTENCEPIECE)
    if not hasattr(tokenizer, "get_vocab"):
        return None
    config = {setting: getattr(tokenizer, setting, None) for setting in _TOKENIZER_SETTINGS}
    specials = getattr(tokenizer, "all_special_tokens", ())
    return tokenizer_tokens(tokenizer.get_vocab().items(), config, specials, name)


def _is_hub_id(path: Path) -> bool:
    """What may be a mistyped local path is never sent to the hub."""
    is_shaped_so = re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", path.as_posix())
    return bool(is_shaped_so) and path.suffix.lower() not in _FILE_SUFFIXES and not path.parent.exists()


def _download(hub_id: str, with_lm: bool) -> Path:
    hub = require("huggingface_hub")
    wanted = [*_TOKENIZER_FILES, f"{LM_FOLDER}/*"] if with_lm else _TOKENIZER_FILES
    try:
        return Path(hub.snapshot_download(hub_id, allow_patterns=wanted))
    except Exception as error:  # the hub and its HTTP client raise their own kinds
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{hub_id} is no file or folder, and the hub did not give it: {reason}") from None


def saved_lm_settings(home: Path) -> dict[str, Any]:
    """The language model and weights that a Wav2Vec2ProcessorWithLM saved. Empty if none."""
    if not os.path.isdir(home):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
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
    stored = read_object(home / "attrs.json")
    return settings | {name: stored[name] for name in ("alpha", "beta", "score_boundary") if name in stored}
