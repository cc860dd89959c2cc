"""The utterances in a file of posteriors, listed without loading more than listing needs."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.errors import InputError
from beamcli.formats.posteriors import kaldi, npy, text_matrices
from beamcli.formats.posteriors.lengths import Lengths, length_vector, read_lengths
from beamcli.formats.posteriors.matrices import MatrixReader
from beamcli.formats.posteriors.npy import StoredArray

__all__ = ["ARCHIVES", "SUFFIXES", "Entry", "is_posteriors", "list_entries", "read_lengths", "sample_arrays"]

ARCHIVES = (".npz", ".json", ".ark", ".scp")  # whose matrices have ids of their own
SUFFIXES = (".npy", *ARCHIVES, ".csv", ".tsv", ".txt")

_PICKLES = (".pt", ".pth", ".pkl", ".pickle")
_SIDE_FILES = r"(?i)(.*[._-])?(lengths?|lens)|ids|refs?|references|labels|targets|vocab"
_UNNAMED = (
    r"(?i)arr_0|data|x|y|outputs?|scores|matrix"
    r"|(batch_)?(log_?)?(ctc_)?(log_?)?(logits?|probs|probabilities|posteriors?|emissions?)"
)
_IDS = r"(?i)(.*_)?(ids?|keys?|names?|utts?|utterances|files?|filenames?|paths?)"
_LENGTHS = r"(?i).*(len|lens|lengths?|frames|sizes)"
_OTHER = r"(?i).*(target|label|text|transcript|ref|vocab|token|alphabet|chars|mask|blank).*"


class Entry(NamedTuple):
    key: str | None  # None for a file's only matrix, if it has no name of its own
    load: Callable[[], np.ndarray]  # the raw matrix; any thread may call it


def is_posteriors(path: str | os.PathLike[str]) -> bool:
    """Whether a file met in a folder is one to decode."""
    stem, dot, suffix = os.path.basename(path).rpartition(".")  # noqa: PTH119 (a Path costs more than all this)
    suffix = dot + suffix.lower()
    # An index would repeat the archive beside it.
    if suffix not in SUFFIXES or suffix == ".scp" or stem.startswith("."):
        return False
    if suffix in (".npy", ".npz", ".ark"):
        return not re.fullmatch(_SIDE_FILES, stem) or _has_matrices(path)
    return not re.fullmatch(_SIDE_FILES, stem) and text_matrices.looks_like_matrix(Path(path))


def list_entries(
    path: str | os.PathLike[str], reader: MatrixReader, lengths: Lengths | None = None
) -> Iterator[Entry]:
    """The file's utterances in order. What cannot be read is an entry too, whose `load` raises."""
    try:
        matrices, stored_lengths, ids = _sort_members(path, _open(path))
    except InputError as error:
        yield Entry(None, partial(_raise, error))
        return
    alone = len(matrices) == 1
    for position, (name, stored) in enumerate(matrices.items()):
        key = None if name is None or (alone and re.fullmatch(_UNNAMED, name)) else name
        try:
            own = lengths if lengths is not None else _stored_lengths(name, stored_lengths, matrices)
            if len(stored.shape) == 3 and (1 not in stored.shape[:2] or (alone and ids is not None)):
                yield from _batch_entries(
                    path, stored, None if alone else name, reader, own, ids if alone else None
                )
            elif own is None:
                yield Entry(key, stored.load)
            else:
                length = _length_of(path, key, own, position, len(matrices))
                yield Entry(key, partial(_load_cut, stored.load, length, reader, _place(path, name)))
        except InputError as error:
            yield Entry(key, partial(_raise, _located(error, path, name)))


def sample_arrays(path: str | os.PathLike[str], limit: int) -> list[np.ndarray]:
    """The file's first `limit` raw matrices or batches. Bad ones are left to fail in their turn."""
    try:
        matrices = _sort_members(path, _open(path, limit + 8))[0]
    except InputError:
        return []
    return list(islice(_readable(matrices), limit))


def _readable(matrices: Mapping[str | None, StoredArray]) -> Iterator[np.ndarray]:
    for stored in matrices.values():
        try:
            yield stored.load()
        except InputError:
            continue


def _has_matrices(path: str | os.PathLike[str]) -> bool:
    try:
        return any(len(stored.shape) > 1 and stored.kind == "f" for stored in _open(path).values())
    except InputError:
        return False


def _open(path: str | os.PathLike[str], limit: int | None = None) -> dict[str | None, StoredArray]:
    suffix = os.path.splitext(path)[1].lower()  # noqa: PTH122
    if suffix in _PICKLES:
        raise InputError(f"{path} is a pickle, and reading one can run code; save the array with numpy.save")
    if suffix not in SUFFIXES or suffix == ".txt":
        suffix = _suffix_by_content(path)
    if suffix == ".npy":
        return {None: npy.open_array(path)}
    members: Mapping[Any, StoredArray | np.ndarray | InputError]
    if suffix == ".npz":
        from beamcli.formats.posteriors import npz

        members = npz.read_directory(path, limit)
    elif suffix in (".ark", ".scp"):
        members = kaldi.read_table(Path(path), limit)
    elif suffix == ".json":
        members = text_matrices.read_json(Path(path))
    else:
        members = {None: text_matrices.read_delimited(Path(path))}
    return {key: _stored(member) for key, member in members.items()}


def _suffix_by_content(path: str | os.PathLike[str]) -> str:
    try:
        with Path(path).open("rb") as file:
            start = file.read(512)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    for magic, suffix in ((npy.MAGIC, ".npy"), (b"PK", ".npz"), (b"[", ".json"), (b"{", ".json")):
        if start.startswith(magic):
            return suffix
    if kaldi.is_archive(start):
        return ".ark"
    if b"\0" in start and not str(path).lower().endswith(".txt"):
        raise InputError(
            f"{path} holds no posteriors; "
            f"expected one of {', '.join(SUFFIXES)} (for audio, see `beamcli posteriors`)"
        )
    return ".txt"


def _stored(member: StoredArray | np.ndarray | InputError) -> StoredArray:
    if isinstance(member, InputError):
        return StoredArray(partial(_raise, member))
    if isinstance(member, np.ndarray):
        return StoredArray(member.view, member.shape, member.dtype.kind)
    return member


def _sort_members(
    path: str | os.PathLike[str], members: dict[str | None, StoredArray]
) -> tuple[dict[str | None, StoredArray], dict[str, StoredArray], StoredArray | None]:
    """An archive's matrices, its lengths and its ids. Scalars, transcripts and the like are passed over."""
    matrices: dict[str | None, StoredArray] = {}
    lengths: dict[str, StoredArray] = {}
    unexplained: dict[str, StoredArray] = {}  # whole numbers beside a batch: its lengths, if nothing else is
    ids = None
    batched = any(len(stored.shape) == 3 and 1 not in stored.shape[:2] for stored in members.values())
    for name, stored in members.items():
        axes, is_text = len(stored.shape), stored.kind in "USO"
        if name is None or axes > 2 or (axes == 2 and not batched):
            matrices[name] = stored
        elif re.fullmatch(_OTHER, name) and not (is_text and re.fullmatch(_IDS, name)):
            continue
        elif re.fullmatch(_LENGTHS, name) and not is_text and (axes < 2 or 0 in stored.shape):
            lengths[name] = stored
        elif re.fullmatch(_IDS, name) and (axes == 1 or 0 in stored.shape):
            ids = stored
        elif axes == 1 and is_text:
            ids = ids or stored
        elif axes == 1 and batched and stored.kind in "iu":
            unexplained[name] = stored
        elif axes:
            matrices[name] = stored
    if not matrices:
        raise InputError(f"{path} holds no matrix; expected T x V arrays by id, or a batch of them")
    return matrices, lengths or unexplained, ids


def _stored_lengths(
    name: str | None, lengths: dict[str, StoredArray], matrices: Mapping[str | None, StoredArray]
) -> Lengths | None:
    """A matrix's own lengths, such as `a_len` beside `a`, or else those that the archive has for all."""
    if not lengths:
        return None
    for ending in ("_len", "_lens", "_length", "_lengths"):
        if name and (own := lengths.get(name + ending)):
            vector = length_vector(own.load())
            return {name: vector[0]} if len(vector) == 1 else vector
    shared = [key for key in lengths if key.rpartition("_")[0] not in matrices]
    if len(shared) > 1:
        raise InputError(f"any of {', '.join(shared[:5])} may hold the lengths; give them with --lengths")
    return length_vector(lengths[shared[0]].load(), shared[0]) if shared else None


def _batch_entries(
    path: str | os.PathLike[str],
    stored: StoredArray,
    prefix: str | None,
    reader: MatrixReader,
    lengths: Lengths | None,
    ids: StoredArray | None,
) -> list[Entry]:
    batch = stored.load()
    keys = None if ids is None else [_id_text(value) for value in ids.load().tolist()]
    if isinstance(lengths, dict):
        named = keys or [str(index) for index in range(len(reader.split(batch)))]
        lengths = np.array([_length_of(path, key, lengths, 0, 0) for key in named])
    elif lengths is None and keys is not None and len(keys) in batch.shape[:2]:
        lengths = np.ones(len(keys))  # the whole of each; their number shows which axis is the batch
    matrices = reader.split(batch, lengths)
    if keys is None:
        keys = [f"{prefix}/{index}" if prefix else str(index) for index in range(len(matrices))]
    elif len(keys) != len(matrices) or len(set(keys)) < len(keys):
        raise InputError(
            f"there are {len(set(keys)):,} distinct ids for {len(matrices):,} utterances; expected one each"
        )
    return [Entry(key, matrix.view) for key, matrix in zip(keys, matrices, strict=True)]


def _id_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _length_of(
    path: str | os.PathLike[str], key: str | None, lengths: Lengths, position: int, count: int
) -> Any:
    if not isinstance(lengths, dict):
        if len(lengths) != count:
            raise InputError(
                f"there are {len(lengths):,} lengths for {count:,} matrices in this file; "
                "for many files give `id length` lines"
            )
        return lengths[position]
    # An id may begin at any folder above the file, so the longest that is listed counts.
    parts = [*Path(path).with_suffix("").parts, *([key] if key else [])]
    for start in range(len(parts)):
        if (name := "/".join(parts[start:])) in lengths:
            return lengths[name]
    raise InputError(f"--lengths gives none for {parts[-1]!r}")


def _load_cut(load: Callable[[], np.ndarray], length: Any, reader: MatrixReader, place: str) -> np.ndarray:
    matrix = load()
    try:
        return reader.cut(matrix, length)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _place(path: str | os.PathLike[str], name: str | None) -> str:
    return f"{path}" if name is None else f"{path}[{name}]"


def _located(error: InputError, path: str | os.PathLike[str], name: str | None) -> InputError:
    return error if str(error).startswith(str(path)) else InputError(f"{_place(path, name)}: {error}")


def _raise(error: InputError) -> np.ndarray:
    raise error
