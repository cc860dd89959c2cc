"""Finding and reading a vocabulary, in whichever form a toolkit saved it."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from beamcli.core.errors import InputError, UsageError
from beamcli.formats.text import read_text
from beamcli.formats.vocabulary.json_files import json_tokens, mapping_pairs
from beamcli.formats.vocabulary.labels import MAPPING, TokenList, checked_labels, labels_by_id
from beamcli.formats.vocabulary.line_files import text_tokens
from beamcli.formats.vocabulary.word_marks import pieces_of

__all__ = ["find_vocabulary", "pieces_of", "read_token_list"]

MAX_VOCABULARY_BYTES = 64 << 20

# Most telling first: k2 keeps words in words.txt, and OCR sets keep transcripts in labels.txt.
_NAMES = (
    "vocab.json",
    "tokenizer.json",
    "tokens.txt",
    "units.txt",
    "syms.txt",
    "vocab.txt",
    "labels.json",
    "alphabet.json",
    "alphabet.txt",
    "chars.txt",
    "dict.ltr.txt",
    "vocabulary.json",
    "vocabulary.txt",
    "tokens.json",
)
_PATTERN = r"[^.].*(\.vocab|_dict\.txt)|ppocr_keys.*\.txt|dict\.\w+\.txt"
_LAST_RESORTS = ("dict.txt", "words.txt", "labels.txt")


def find_vocabulary(input_path: str | os.PathLike[str]) -> Path | None:
    """The vocabulary beside a file, or in or beside a folder."""
    path = Path(input_path)
    if not path.is_dir():
        return _vocabulary_in(path.parent)
    return _vocabulary_in(path) or (_first_file(path.parent, _NAMES) if path.name not in ("", "..") else None)


def read_token_list(vocab: Any) -> TokenList:
    """From a file, a processor's folder, a sequence of labels or a mapping between tokens and ids."""
    if isinstance(vocab, TokenList):
        return vocab
    if isinstance(vocab, str | os.PathLike):
        return _read_file(Path(vocab))
    source = "the vocabulary"
    if isinstance(vocab, Mapping):
        return TokenList(labels_by_id(mapping_pairs(vocab), source), source, MAPPING)
    if isinstance(vocab, Iterable) and not isinstance(vocab, bytes | set | frozenset):
        return TokenList(checked_labels(vocab, source), source, "list")
    raise UsageError(
        f"vocab is of type {type(vocab).__name__}; "
        "give a path, a hub id, a tokenizer, a list of labels or a dict of ids"
    )


def _first_file(folder: Path, names: Iterable[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _vocabulary_in(folder: Path) -> Path | None:
    try:
        if found := _first_file(folder, _NAMES):
            return found
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.name.endswith((".txt", ".vocab"))]
    except OSError:
        return None  # reading the input itself will say what is wrong with the folder
    matches = sorted(name for name in names if re.fullmatch(_PATTERN, name))
    if len(matches) > 1:
        raise UsageError(f"{folder} holds several vocabularies ({', '.join(matches)}); choose with --vocab")
    return _first_file(folder, [*matches, *_LAST_RESORTS])


def _read_file(path: Path) -> TokenList:
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        found = _vocabulary_in(path)
        if found is None:
            raise InputError(
                f"{path} holds no vocab.json, tokenizer.json or tokens.txt; name the file itself"
            )
        path = found
    if path.suffix == ".model":
        raise InputError(f"{path} is a SentencePiece model; give the .vocab file that was written with it")
    if os.path.isfile(path) and path.stat().st_size > MAX_VOCABULARY_BYTES:  # noqa: PTH113
        raise InputError(f"{path} is over {MAX_VOCABULARY_BYTES >> 20} MB, too large for a vocabulary")
    text = read_text(path)
    if "\0" in text[:200] and text.count("\0") > 1:
        raise InputError(f"{path} is not UTF-8 text; save the vocabulary as UTF-8")
    if path.suffix.lower() == ".json" or re.match(r'\s*(\[\s*"[^\n]*"\s*,|\{\s*"[^\n]*"\s*:)', text[:1000]):
        return json_tokens(text, path)
    return text_tokens(text, path)
