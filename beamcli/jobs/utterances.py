"""Gives each utterance of a job an id of its own, and deals the utterances out to shards."""

# A Path for each of 100,000 files would cost more than decoding them.
# ruff: noqa: PTH100, PTH122

import os
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from beamcli.core.errors import UsageError
from beamcli.formats.output.writers import plain_id
from beamcli.formats.posteriors.files import ARCHIVES, Entry
from beamcli.jobs.files import InputFile, InputFiles
from beamcli.scorers.biases import Biases

# In a larger job only archives are opened beforehand, or every shard would have to open every file.
_FEW_FILES = 64
_UNNAMED: Sequence[str | None] = (None,)


class Utterance(NamedTuple):
    id: str
    load: Callable[[], np.ndarray]  # the raw matrix
    path: str = ""
    key: str | None = None
    biases: Biases = Biases()  # from a manifest, with the job's own included

    @property
    def place(self) -> str:
        return self.path if self.key is None else f"{self.path}[{self.key}]"


class Shard(NamedTuple):
    number: int = 1
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Part 0 is part N, so that counting from 0 or from 1 covers the job once."""
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if not found or not 0 < int(found[2]) >= int(found[1]):
            raise UsageError(f"--shard is {text!r}; expected I/N with I at most N, such as 3/8")
        return cls(int(found[1]) or int(found[2]), int(found[2]))

    def holds(self, position: int) -> bool:
        return position % self.of == self.number - 1

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


class UtteranceIndex:
    """An id is an archive's key, or a file's path below its root without the suffix.

    Where ids would collide, each file concerned takes a longer name as its id, or as its keys' prefix.
    """

    def __init__(self, files: InputFiles, list_entries: Callable[[str], Iterable[Entry]]):
        self._files, self._list_entries = files, list_entries
        self._is_alone = len(files) == 1
        self._keys: dict[int, Sequence[str | None]] = {}
        self._retries: dict[int, int] = {}
        self._kept: list[Entry] = []
        # The rows of the batch a.npy are a/0, a/1 and so on, as files in a folder a may be.
        folders = {file.name.rpartition("/")[0] for file in files}
        few = len(files) <= _FEW_FILES
        for index, file in enumerate(files):
            if few or file.name.lower().endswith(ARCHIVES) or file.name.rpartition(".")[0] in folders:
                entries = list(list_entries(file.path))
                self._kept = entries if self._is_alone else []
                if (keys := [entry.key for entry in entries]) != [None]:
                    self._keys[index] = keys
        # A batch in a file that has not been opened counts as one.
        self.total = len(files) + sum(len(keys) - 1 for keys in self._keys.values())
        self.collision = None if self._is_alone else self._separate_ids()

    def utterances(self, shard: Shard) -> Iterator[Utterance]:
        positions = count()
        for index, file in enumerate(self._files):
            keys = self._keys.get(index, _UNNAMED)
            mine = [shard.holds(next(positions)) for _ in keys]
            if not any(mine):
                continue
            path = file.path
            for number, entry in enumerate(self._kept or self._list_entries(path)):
                if mine[number % len(mine)]:
                    yield Utterance(self._id(index, file, entry.key), entry.load, path, entry.key)

    def ids(self) -> Iterator[str]:
        """Those of every shard. A batch in a file that has not been opened gives the prefix of its ids."""
        return (id for _, id in self._planned_ids())

    def _id(self, index: int, file: InputFile, key: str | None) -> str:
        retries = self._retries.get(index, 0)
        has_own_keys = self._is_alone or not file.name.lower().endswith(".npy")
        if key and has_own_keys and not retries:
            return _decodable(key)
        name = self._name(index, file, retries)
        is_only = key is None or (has_own_keys and len(self._keys.get(index, _UNNAMED)) == 1)
        return _decodable(name if is_only else f"{name}/{key}")

    def _name(self, index: int, file: InputFile, retries: int) -> str:
        stem = os.path.splitext(file.name)[0]
        if retries <= 1:
            return stem
        folder = os.path.abspath(file.root)[len(self._files.common_folder) :].replace(os.sep, "/").strip("/")
        above = f"{folder}/" if folder else ""
        return {2: above + stem, 3: file.name, 4: above + file.name}.get(retries, f"{file.name}#{index + 1}")

    def _separate_ids(self) -> str | None:
        """Renames until no two ids are alike, and returns one that was."""
        example = None
        for _ in range(8):
            # Hashes, since a set of all ids would be most of the job's memory.
            hashes = np.sort(array("q", (hash(id) for _, id in self._planned_ids())))
            repeated = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())
            if not repeated:
                return example
            clashes = {index: id for index, id in self._planned_ids() if hash(id) in repeated}
            self._retries |= {index: self._retries.get(index, 0) + 1 for index in clashes}
            example = example or next(iter(clashes.values()))
        raise UsageError(f"the id {example!r} cannot be told from another; rename one of them")

    def _planned_ids(self) -> Iterator[tuple[int, str]]:
        for index, file in enumerate(self._files):
            for key in self._keys.get(index, _UNNAMED):
                yield index, plain_id(self._id(index, file, key))


def _decodable(name: str) -> str:
    """The bytes of a file's name that are not UTF-8 are percent-encoded."""
    if name.isascii():
        return name
    return re.sub("[\ud800-\udfff]", lambda found: f"%{ord(found[0]) & 0xFF:02X}", name)
