"""Writing results so that a file is either whole or untouched, and is never one of the inputs."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from beamcli.core.errors import BeamError, UsageError

PathLike = str | os.PathLike[str]

_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")
_PEEKED_BYTES = 4096


def is_standard_output(path: PathLike | None) -> bool:
    return path is None or os.fspath(path) in _STANDARD_OUTPUT


def is_replaceable(path: PathLike | None) -> bool:
    """Whether the path is an ordinary file's, as opposed to a pipe, a device or an open descriptor."""
    if path is None or is_standard_output(path):
        return False
    if re.match(r"/dev/(stderr$|fd/)|/proc/", os.fspath(path)):
        return False
    return Path(path).is_file() or not Path(path).exists()


def companion(path: Path, suffix: str) -> Path:
    """A file that belongs to an output. It is hidden, so that neither a walk nor a glob takes it for data."""
    # Leaves room for the suffix within the usual 255 bytes.
    name = os.fsdecode(os.fsencode(path.name)[-200:])
    return path.with_name(f".{name}.{suffix}")


def refuse_overwriting(path: PathLike | None, inputs: Iterable[PathLike | None]) -> None:
    """For an output of transcripts or figures, before the work is done."""
    if path is not None and is_replaceable(path):
        _refuse_input(path, inputs)
        _refuse_other_kind(Path(path), None)


@contextmanager
def atomic_output(path: PathLike | None, inputs: Iterable[PathLike | None] = ()) -> Iterator[TextIO]:
    """A text stream whose content takes the name `path` only if the block ends without an error.

    Posteriors, audio and models are replaced only by their own kind.
    """
    if path is None or is_standard_output(path):
        yield sys.stdout
        sys.stdout.flush()
        return
    _refuse_input(path, inputs)
    if Path(path).is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise UsageError(f"{path} is a folder; expected the name of a file to write")
    with _writing(path), _draft(Path(path)) if is_replaceable(path) else _open(Path(path), "a") as stream:
        yield stream


@contextmanager
def growing_output(path: PathLike | None, inputs: Iterable[PathLike | None]) -> Iterator[TextIO]:
    """For a live stream, whose output is read as it grows and cannot be made again."""
    refuse_overwriting(path, inputs)
    with atomic_output(path) as stream:
        if not is_replaceable(path):
            yield stream
            return
    with _writing(path), _open(Path(path or ""), "a") as stream:
        yield stream


def remove_drafts(path: Path) -> None:
    """Clears away what killed runs left of an output."""
    target = path.resolve()
    draft = re.compile(re.escape(companion(target, "").name) + r"[0-9a-f]{8}\.partial")
    # Not `glob`, which holds every entry at once, and the folder may be the inputs' own.
    with suppress(OSError), os.scandir(target.parent) as entries:
        for entry in entries:
            if draft.fullmatch(entry.name):
                Path(entry).unlink(missing_ok=True)


@contextmanager
def _writing(path: PathLike | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BeamError(f"cannot write {path}: {error.strerror or error}") from None


def _refuse_input(path: PathLike, inputs: Iterable[PathLike | None]) -> None:
    if not Path(path).is_file():
        return
    target = Path(path).stat()
    for source in filter(None, inputs):
        with suppress(OSError):
            if os.path.samestat(target, os.stat(source)):  # noqa: PTH116
                raise UsageError(f"writing {path} would overwrite the input {source}; choose another name")


def _refuse_other_kind(target: Path, written: str | None) -> None:
    """`-o *.npy` makes an output of the first matrix, which is then no input."""
    if (kind := _precious_kind(target)) and kind != written:
        raise UsageError(f"{target} holds {kind}, and writing it would lose that; choose another name")


def _precious_kind(path: Path) -> str | None:
    from beamcli.formats.posteriors.files import is_posteriors

    try:
        with path.open("rb") as file:
            start = file.read(_PEEKED_BYTES)
    except OSError:
        return None
    if start.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        return "arrays"
    if b"\0" in start:
        return "audio, a model or other binary data"
    if re.search(rb"\\data\\\s+ngram", start):
        return "a language model"
    # Transcripts that are token ids look like a matrix too, but have no fractions.
    return "posteriors" if re.search(rb"\d[.,e]-?\d", start) and is_posteriors(path) else None


def _open(path: Path, mode: str) -> TextIO:
    return path.open(mode, encoding="utf-8", errors="backslashreplace", newline="\n")  # type: ignore[return-value]


@contextmanager
def _draft(path: Path) -> Iterator[TextIO]:
    target = path.resolve()  # a symbolic link is written through, not replaced
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("it is read-only")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = companion(target, f"{os.urandom(4).hex()}.partial")
    try:
        with _open(draft, "x") as stream:
            with suppress(OSError):
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            _refuse_other_kind(target, _precious_kind(draft))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
