"""An n-gram language model, whichever kind of file it came from."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from beamcli.core.characters import accent_forms
from beamcli.core.errors import InputError, UsageError, warn
from beamcli.core.layouts.ngram import CONTEXT, IMPOSSIBLE, LEVEL, NgramTables, ScoreJob
from beamcli.formats.text import read_text
from beamcli.lm.kenlm_binary import MAGIC, KenlmBinary
from beamcli.runtime.cache import Arrays, cached_arrays, digest, file_stamp
from beamcli.runtime.loader import run

Unigrams = str | os.PathLike[str] | Iterable[str]


@dataclass(frozen=True, eq=False)
class NgramModel:
    """Word 0 is <unk>, which also stands for a sentence mark that the model lacks."""

    path: Path
    stamp: object  # changes when the model or its word list does
    storage: str
    counts: tuple[int, ...]
    tables: NgramTables
    begin_id: int
    end_id: int
    # The words by id, read on first use. One that `unigrams` leaves out is "".
    words: Callable[[], list[str]]

    @property
    def order(self) -> int:
        return len(self.counts)

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def place(self) -> str:
        """What its cached index is filed under."""
        return str(self.path.resolve())

    @property
    def summary(self) -> str:
        return f"{self.order}-gram, {self.storage}, {sum(self.counts):,} n-grams"

    @property
    def unknown_log10(self) -> float:
        return float(self.unigram_log10(slice(1))[0])

    def unigram_log10(self, ids: slice | np.ndarray = slice(None)) -> np.ndarray:
        tables = self.tables
        stored = np.ndarray(
            tables.word_count, np.float32, tables.data, tables.unigram_start, (tables.unigram_stride,)
        )[ids]
        return np.where(np.isfinite(stored), -np.abs(stored), np.float32(IMPOSSIBLE))

    def score_ids(self, ids: ArrayLike) -> np.ndarray:
        """log10 P of each word after <s> and the words before it. `~id` starts afresh from that word."""
        words = np.concatenate([[~self.begin_id], np.asarray(ids, np.int64)])
        if not -self.tables.word_count <= words.min() <= words.max() < self.tables.word_count:
            raise IndexError(f"the model has {self.tables.word_count} words")
        job = ScoreJob(
            tables=self.tables,
            context=np.zeros(1, CONTEXT),
            ids=words.astype(np.int32),
            scores=np.empty(len(words), np.float32),
        )
        run("ngram.backoff.score_ids", job)
        return job.scores[1:]


def load_ngram(path: str | os.PathLike[str], unigrams: Unigrams | None = None) -> NgramModel:
    """Maps a KenLM binary or an ARPA file's cached tables. Only a binary without words uses `unigrams`."""
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a pipe; a language model is an ARPA or KenLM file")
        with path.open("rb") as file:
            is_binary = file.read(len(MAGIC)) == MAGIC
        return _load_binary(path, unigrams) if is_binary else _load_arpa(path)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from None


def _load_arpa(path: Path) -> NgramModel:
    def build() -> Arrays:
        from beamcli.lm.arpa import parse_arpa

        arrays = parse_arpa(path)
        words = arrays["words"].tobytes().split(b"\0")[:-1]
        marks = _find_marks(lambda word: words.index(word) if word in words else 0)
        return arrays | {"totals": np.array([len(words), *marks])}

    stamp = file_stamp(path)
    arrays = cached_arrays("arpa", path.resolve(), stamp, build)
    word_count, begin_id, end_id = arrays["totals"].tolist()
    tables = NgramTables(
        data=arrays["data"], levels=arrays["levels"].view(LEVEL), word_count=word_count, unigram_stride=8
    )
    words = partial(_split_words, path, arrays["words"], word_count)
    return NgramModel(
        path, stamp, "ARPA", tuple(arrays["counts"].tolist()), tables, begin_id, end_id, cache(words)
    )


def _load_binary(path: Path, unigrams: Unigrams | None) -> NgramModel:
    stamp: object = file_stamp(path)
    binary = KenlmBinary(path)
    if binary.word_list is not None:
        words = partial(_split_words, path, binary.word_list, binary.tables.word_count)
    elif unigrams is None:
        raise UsageError(f"{path} was built without its word list; give its words with --unigrams FILE")
    elif isinstance(unigrams, str | os.PathLike):
        stamp, words = (stamp, file_stamp(Path(unigrams))), partial(_name_words, binary, Path(unigrams))
    else:
        listed = list(unigrams)
        stamp, words = (stamp, digest(listed)), partial(_name_words, binary, listed)
    begin_id, end_id = _find_marks(binary.word_id)
    return NgramModel(
        path, stamp, binary.storage, binary.counts, binary.tables, begin_id, end_id, cache(words)
    )


def _find_marks(word_id: Callable[[bytes], int]) -> list[int]:
    # Upper-casing a whole ARPA file to suit a vocabulary changes these too.
    return [word_id(mark) or word_id(mark.upper()) for mark in (b"<s>", b"</s>")]


def _split_words(path: Path, word_list: np.ndarray, count: int) -> list[str]:
    words = str(word_list.data, "utf-8", "surrogateescape").split("\0", count)[:-1]
    if len(words) < count:
        raise InputError(
            f"{path}: the word list has {len(words):,} of the model's {count:,} words; "
            "the file is cut short or damaged, so copy or build it again"
        )
    return words


def _name_words(binary: KenlmBinary, unigrams: Path | list[str]) -> list[str]:
    """Finds the listed words among the model's hashes, in whichever case and accent form it has them."""
    text = read_text(unigrams) if isinstance(unigrams, Path) else " ".join(unigrams)
    listed = b" ".join({b"<s>", b"</s>", *text.encode(errors="replace").split()}).decode()
    forms = [form for case in (listed, listed.lower(), listed.upper()) for form in accent_forms(case)]
    words = ["<unk>"] + [""] * (binary.tables.word_count - 1)
    for word_id, word in binary.name_words({word for form in set(forms) for word in form.encode().split()}):
        words[word_id] = word.decode()
    named = len(words) - words.count("")
    found = f"--unigrams holds {named:,} of the {len(words):,} words in {binary.path}"
    if 2 * named < len(words):
        raise InputError(f"{found}; give the word list or the text that this model was built from")
    if named < len(words):
        warn(f"{found}; the rest count as unknown")
    return words
