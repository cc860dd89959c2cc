"""Maps KenLM's binary files. They hold no offsets: where each section lies follows from the counts."""

import itertools
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts.ngram import LEVEL, MAX_ORDER, NgramTables, hash_level
from beamcli.runtime.mapped import MappedFile

MAGIC = b"mmap lm "
STORAGE_NAMES = (
    "probing",
    "probing with rest costs",
    "trie",
    "quantised trie",
    "trie with compressed pointers",
    "quantised trie with compressed pointers",
)

_VERSION_5 = b"mmap lm http://kheafield.com/code format version 5\n"
_SANITY = struct.pack("=3f3IQ", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
_PARAMETERS = "=B3xfI?3xI"  # order, probing multiplier, storage, has a word list, search version
_GUIDE_BITS = 12


class KenlmBinary:
    """A checked file. `word_list` is its words in id order, each ended by NUL, or None if it has none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        file = MappedFile(path)
        self._data = file.data
        self._position = 0
        self._check_version()
        order, multiplier, storage, has_words, search_version = self._unpack(_PARAMETERS)
        if order > MAX_ORDER:
            raise InputError(f"{path}: the model's order is {order}; orders up to {MAX_ORDER} can be read")
        is_trie = storage >= 2
        self._require(order >= 2 and storage < len(STORAGE_NAMES) and search_version == is_trie, "header")
        self.storage = STORAGE_NAMES[storage]
        self.counts = self._unpack(f"={order}Q4x")
        self.tables = NgramTables(data=self._data, is_trie=is_trie)
        self.tables.add_checks(file.check)
        if is_trie:
            self._lay_out_trie(quantised=storage in (3, 5), compressed=storage in (4, 5))
        else:
            self._lay_out_probing(multiplier, rest_bytes=4 * storage)
        rest = self._data[self._position :]
        if has_words:
            self._require(rest[:6].tobytes() == b"<unk>\0" and rest[-1] == 0, "word list")
        else:
            self._require(len(rest) == 0, "size")
        self.word_list = rest if has_words else None

    def word_id(self, word: bytes) -> int:
        """0, which is <unk>, if the model lacks the word."""
        key = _murmur_hash(word)
        if self.tables.is_trie:
            index = int(self._vocabulary.searchsorted(np.uint64(key)))
            return index + 1 if self._vocabulary[index : index + 1].tolist() == [key] else 0
        buckets = len(self._vocabulary)
        for step in range(min(buckets, 100_000)):
            found, word_id = self._vocabulary.item((key + step) % buckets)
            if found in (key, 0):
                self._require(word_id < self.tables.word_count, "vocabulary")
                return word_id if found else 0
        raise self._damaged("vocabulary")

    def name_words(self, candidates: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
        """The id of each candidate that the model has, for when there are many."""
        table = self._vocabulary.tolist()
        ids = dict(zip(table, itertools.count(1)) if self.tables.is_trie else table)
        for word in candidates:
            if 0 < (word_id := ids.get(_murmur_hash(word), 0)) < self.tables.word_count:
                yield word_id, word

    def _check_version(self) -> None:
        magic, sanity = self._unpack("56s32s")
        if b"incomplete" in magic:
            raise InputError(f"{self.path}: build_binary did not finish this file; build it again")
        if not magic.startswith(_VERSION_5) or sanity != _SANITY:
            raise InputError(
                f"{self.path}: this is not version 5 of KenLM's format in this machine's byte order; "
                "build it again, or give the ARPA file"
            )

    def _lay_out_probing(self, multiplier: float, rest_bytes: int) -> None:
        self._require(1 <= multiplier < 1e6, "header")

        def buckets(count: int) -> int:
            return max(count + 1, int(np.float32(multiplier) * np.float32(count)))

        tables, counts = self.tables, self.counts
        version, tables.word_count = self._unpack("=II")
        self._require(version == 0 and 0 < tables.word_count <= min(counts[0] + 1, 2**31 - 1), "vocabulary")
        self._vocabulary = self._array(buckets(counts[0]), np.dtype("u8,u4"))
        tables.unigram_stride = 8 + rest_bytes
        tables.unigram_start = self._take((counts[0] + 1) * tables.unigram_stride)
        tables.levels = np.zeros(len(counts) - 1, LEVEL)
        for depth, size in enumerate(map(buckets, counts[1:])):
            stride = 12 if depth == len(counts) - 2 else 16 + rest_bytes
            tables.levels[depth] = hash_level(self._take(size * stride), size, stride)

    def _lay_out_trie(self, quantised: bool, compressed: bool) -> None:
        tables, counts = self.tables, self.counts
        (hashed_words,) = self._unpack("=Q")
        self._require(hashed_words < counts[0] < 2**31, "vocabulary")
        self._vocabulary = self._array(counts[0], np.dtype(np.uint64))[:hashed_words]
        tables.word_count = hashed_words + 1
        levels = [
            {"size": count, "id_bits": counts[0].bit_length(), "probability_bits": 31, "backoff_bits": 32}
            for count in counts[1:]
        ]
        levels[-1]["backoff_bits"] = 0
        if quantised:
            self._lay_out_quantiser(levels)
        tables.unigram_stride = 16
        tables.unigram_start = self._take((counts[0] + 2) * 16)
        for level, children in zip(levels, (*counts[2:], 0), strict=True):
            self._require(max(level["size"], children) < 8 * len(self._data), "size")
            level["child_bits"] = children.bit_length()
            if compressed and level is not levels[-1]:
                self._lay_out_high_bits(level, children)
            level["stride"] = sum(level[f"{part}_bits"] for part in ("id", "backoff", "probability", "child"))
            level["start"] = self._take(((level["size"] + 1) * level["stride"] + 7) // 8 + 8)
        rows = [tuple(level.get(name, 0) for name in LEVEL.names or ()) for level in levels]
        tables.levels = np.array(rows, LEVEL)

    def _lay_out_quantiser(self, levels: list[dict[str, int]]) -> None:
        version, probability_bits, backoff_bits = self._unpack("3B5x")
        self._require(version == 2 and 0 < probability_bits <= 25 and 0 < backoff_bits <= 25, "quantiser")
        for level in levels:
            level.update(probability_bits=probability_bits, probabilities=self._take(4 << probability_bits))
            if level["backoff_bits"]:
                level.update(backoff_bits=backoff_bits, backoffs=self._take(4 << backoff_bits))

    def _lay_out_high_bits(self, level: dict[str, int], children: int) -> None:
        start, width, records = self._position, level["child_bits"], level["size"] + 1
        version, limit = self._unpack("2B")
        self._require(version == 0, "pointer table")
        # KenLM moves as many bits to the table as saves the most space, and does not record how many.
        moved = min(range(min(width, limit) + 1), key=lambda n: 64 * (children >> width - n) - records * n)
        entries = (children >> width - moved) + 1
        self._position = table = start + -start % 8 + 8
        firsts = self._array(entries, np.dtype(np.int64))
        self._position = start + 8 * (entries + 1) + 7
        shift = max(records.bit_length() - _GUIDE_BITS, 0)
        guide = firsts[1:].searchsorted(np.arange((records >> shift) + 2) << shift, side="right")
        level.update(
            child_bits=width - moved, high_bits=table, guide_start=len(self.tables.guide), guide_shift=shift
        )
        self.tables.guide = np.concatenate([self.tables.guide, guide.astype(np.int32)])

    def _take(self, size: int) -> int:
        """The place of the next section, which has `size` bytes."""
        start = self._position
        self._position += size
        if self._position > len(self._data):
            raise InputError(
                f"{self.path}: the file has {len(self._data):,} bytes and its header calls for at least "
                f"{self._position:,}; it is cut short or damaged, so copy or build it again"
            )
        return start

    def _unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self._data.data, self._take(struct.calcsize(layout)))

    def _array(self, count: int, dtype: np.dtype) -> np.ndarray:
        return np.frombuffer(self._data, dtype, count, self._take(count * dtype.itemsize))

    def _require(self, condition: object, part: str) -> None:
        if not condition:
            raise self._damaged(part)

    def _damaged(self, part: str) -> InputError:
        return InputError(f"{self.path}: this KenLM model's {part} is damaged; copy or build it again")


def _murmur_hash(word: bytes) -> int:
    """MurmurHash64A with seed 0, which is all that a model's look-up keeps of a word."""
    factor, mask = 0xC6A4A7935BD1E995, 2**64 - 1
    value, whole = len(word) * factor & mask, len(word) - len(word) % 8
    for (block,) in struct.iter_unpack("=Q", word[:whole]):
        block = block * factor & mask
        value = (value ^ (block ^ block >> 47) * factor) * factor & mask
    if whole < len(word):
        value = (value ^ int.from_bytes(word[whole:], "little")) * factor & mask
    value = (value ^ value >> 47) * factor & mask
    return value ^ value >> 47
