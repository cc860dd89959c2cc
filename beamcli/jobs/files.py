"""The files that a job's inputs stand for, in an order that is the same on every machine."""

# A Path for each of 100,000 files would cost more than decoding them.
# ruff: noqa: PTH100, PTH110, PTH112, PTH113, PTH116, PTH118

import os
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from beamcli.core.errors import InputError, UsageError
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.posteriors.files import SUFFIXES, is_posteriors
from beamcli.jobs.journal import is_output


class InputFile(NamedTuple):
    root: str  # the folder that was given, or the one that holds a file that was
    name: str  # the path below it

    @property
    def path(self) -> str:
        return os.path.join(self.root, self.name)


class Root(NamedTuple):
    folder: str
    is_walked: bool
    names: list[str]


class FileKind(NamedTuple):
    noun: str
    suffixes: Collection[str]
    is_one: Callable[[str], bool]  # asked of each file that is met in a folder


def _holds_posteriors(path: str) -> bool:
    # Transcripts that are token ids can look just like a matrix.
    return is_posteriors(path) and not (path.endswith(".txt") and is_output(Path(path)))


POSTERIORS = FileKind("posteriors", SUFFIXES, _holds_posteriors)


class InputFiles:
    """`-` stands for the paths on standard input. An empty `output`, like standard output, is no input."""

    def __init__(
        self,
        inputs: PathLike | Iterable[PathLike],
        output: PathLike | None = None,
        kind: FileKind = POSTERIORS,
    ):
        listed = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
        if not all(isinstance(each, str | os.PathLike) for each in listed):
            raise UsageError(f"expected the paths of files or folders of {kind.noun}, not their values")
        names = list(map(str, listed))
        self._kind = kind
        self.roots: list[Root] = []
        self._written: list[os.stat_result] = []
        with suppress(OSError):
            self._written.append(os.fstat(1))
        with suppress(OSError):
            if output is not None and not (status := os.stat(output)).st_size:
                self._written.append(status)
        given = [path for name in names for path in (_listed_paths() if name == "-" else [name])]
        for path in dict.fromkeys(given):
            self._add(path)
        self.is_one_named_file = names != ["-"] and len(self) == 1 and not self.roots[0].is_walked
        if not len(self):
            where = ", ".join("standard input" if name == "-" else name for name in names)
            raise InputError(f"no {kind.noun} in {where}; expected {', '.join(kind.suffixes)} files")

    def __len__(self) -> int:
        return sum(len(root.names) for root in self.roots)

    def __iter__(self) -> Iterator[InputFile]:
        return (InputFile(root.folder, name) for root in self.roots for name in root.names)

    @cached_property
    def common_folder(self) -> str:
        """Empty if the inputs lie on several drives."""
        try:
            return os.path.commonpath({os.path.abspath(root.folder) for root in self.roots})
        except ValueError:
            return ""

    def _add(self, path: str) -> None:
        try:
            mode = os.stat(path).st_mode
        except (OSError, ValueError):
            mode = stat.S_IFREG  # it fails in its turn, and the rest are decoded
        if stat.S_ISDIR(mode):
            self.roots.append(Root(path, True, list(self._walk(path, "", ()))))
        elif stat.S_ISREG(mode):
            folder, name = os.path.split(path)
            if not self.roots or self.roots[-1][:2] != (folder, False):
                self.roots.append(Root(folder, False, []))
            self.roots[-1].names.append(name)
        else:
            raise UsageError(f"{path} is a pipe or a device; save it to a file, or use `beamcli stream`")

    def _walk(self, folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[str]:
        real = os.path.realpath(folder)
        if real in above:  # a link back to a folder that is being walked
            return
        names, subfolders = [], set()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.startswith(".") or entry.name == "__MACOSX":
                        continue
                    if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                        subfolders.add(entry.name)
                    elif not self._is_input(entry):
                        continue
                    names.append(entry.name)
        except OSError as error:
            if not prefix:
                raise InputError(f"{folder}: {error.strerror}") from None
            yield prefix.removesuffix("/")  # so that it is reported as a failure
            return
        names.sort()
        for name in names:
            if name in subfolders:
                yield from self._walk(os.path.join(folder, name), f"{prefix}{name}/", (*above, real))
            else:
                yield prefix + name

    def _is_input(self, entry: os.DirEntry[str]) -> bool:
        for written in self._written:
            # On Windows an entry's own `stat` names no device.
            if entry.inode() == written.st_ino and os.path.samestat(os.lstat(entry), written):
                return False
        # A broken link counts, so that it is reported; a pipe does not, since reading it might never end.
        is_file = (
            os.path.isfile(entry) or not os.path.exists(entry) if entry.is_symlink() else entry.is_file()
        )
        return is_file and self._kind.is_one(entry.path)


def _listed_paths() -> list[str]:
    """One a line, or ended by NUL as `find -print0` writes them."""
    listing = sys.stdin.buffer.read().removeprefix(b"\xef\xbb\xbf")
    if listing.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        raise UsageError("standard input holds an array, not a list of paths; `beamcli stream` reads arrays")
    lines = listing.split(b"\0") if b"\0" in listing else map(bytes.strip, listing.splitlines())
    return [os.fsdecode(line) for line in lines if line.strip()]
