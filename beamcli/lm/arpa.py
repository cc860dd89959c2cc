"""Parses an ARPA file into the arrays of KenLM's probing structure."""

import re
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts import arpa as layout
from beamcli.core.layouts.ngram import IMPOSSIBLE, LEVEL, MAX_ORDER, hash_level
from beamcli.formats.compressed import read_blocks
from beamcli.runtime.cache import Arrays
from beamcli.runtime.loader import run

MAX_WORDS = 2**31 - 2
_MAX_HEADER_LINES = 10_000
_MAX_LINE_BYTES = 1 << 22
_BUCKETS_PER_ENTRY = 1.5
_HIGHEST_LOAD = 0.85
_BATCH_LINES = 32
_FAULTS = {
    layout.BAD_PROBABILITY: "expected a log10 probability first",
    layout.TOO_FEW_WORDS: "expected a probability and {order} word(s)",
    layout.BAD_BACKOFF: "expected a probability, {order} word(s), and then only a back-off weight",
    layout.UNLISTED_WORD: "expected {order} words that are all among the 1-grams",
}


def parse_arpa(path: Path) -> Arrays:
    """The tables' `data` and `levels`, the NUL-ended `words`, and the file's `counts`."""
    sizes = None
    while True:
        with closing(_read_ahead(path)) as blocks:
            parser = _Parser(path, blocks)
            sizes = sizes or parser.likely_sizes()
            if parser.read_sections(sizes):
                return parser.arrays()
            sizes = parser.larger_sizes(sizes)


def _read_ahead(path: Path) -> Generator[bytes, None, None]:
    """Decompressing takes longer than parsing, so another thread does it meanwhile."""
    with closing(read_blocks(path, _MAX_LINE_BYTES)) as blocks, ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, blocks, b"")
        while block := coming.result():
            coming = thread.submit(next, blocks, b"")
            yield block


class _Parser:
    def __init__(self, path: Path, blocks: Iterator[bytes]) -> None:
        self._path, self._blocks = path, blocks
        self._block, self._lines_before = b"", 0
        self._job = layout.ArpaJob(rows=np.zeros(_BATCH_LINES, layout.ROW))
        self._words = bytearray()
        self._counts: list[int] = []
        self._heading = self._read_header()

    def likely_sizes(self) -> list[int]:
        """The header's counts, or less if the file is too small for them: a header is only a claim."""
        share = min(1, self._path.stat().st_size / 2 / sum(self._counts))
        return [int(count * share) for count in self._counts]

    def larger_sizes(self, sizes: list[int]) -> list[int]:
        """For a file that compressed unusually well, or whose pruned n-grams need much filling in."""
        job = self._job
        return [
            max(min(8 * size + 8, count), 2 * size + sizes[job.order - 1] // 4 + 8 if full else size)
            for size, count, full in zip(sizes, self._counts, job.stored == job.room, strict=True)
        ]

    def read_sections(self, sizes: list[int]) -> bool:
        """False if tables of these sizes filled up."""
        job = self._job
        self._allocate(sizes)
        for order, count in enumerate(self._counts, 1):
            if self._heading == b"\\%d-grams:" % order:
                job.order, job.lines_read = order, 0
                if not self._read_section(count):
                    return False
                self._heading = self._next_line()
            elif count:
                raise self._unexpected(self._heading, f"expected \\{order}-grams:")
        if self._heading != b"\\end\\":
            raise self._unexpected(self._heading, f"expected \\end\\ after the header's {order} orders")
        # A compressed file's checksum comes last.
        next(self._blocks, None)
        return True

    def arrays(self) -> Arrays:
        job = self._job
        return {
            "data": job.data[: job.levels[0]["start"]],
            "levels": job.levels[1:].view(np.uint8),
            "words": np.frombuffer(self._words, np.uint8),
            "counts": np.array(self._counts, np.int64),
        }

    def _read_header(self) -> bytes:
        """Reads the counts and returns the line after them. Anything may come before \\data\\."""
        for _ in range(_MAX_HEADER_LINES):
            line = self._take_line().lower() if self._has_text() else b""
            if re.match(rb"(iarpa|qarpa|q?blmti?)( +\d|$)", line):
                raise InputError(
                    f"{self._path}: this is IRSTLM's own format; convert it with compile-lm --text=yes"
                )
            if line == b"\\data\\":
                break
        else:
            raise InputError(
                f"{self._path}: expected a KenLM binary, or an ARPA file with a \\data\\ line near its "
                "start; `beamcli lm train` makes one from plain text"
            )
        while declared := re.fullmatch(rb"ngram\s+(\d{1,3})\s*=\s*(\d{1,18})", line := self._next_line()):
            if int(declared[1]) != len(self._counts) + 1:
                break
            self._counts.append(int(declared[2]))
        if not self._counts or not line.startswith(b"\\"):
            raise self._unexpected(line, f"expected 'ngram {len(self._counts) + 1}=COUNT' or \\1-grams:")
        if len(self._counts) > MAX_ORDER or not 0 < self._counts[0] <= MAX_WORDS:
            raise InputError(
                f"{self._path}: the model has order {len(self._counts)} and {self._counts[0]:,} words; "
                f"expected an order up to {MAX_ORDER} and 1 to {MAX_WORDS:,} words"
            )
        return line

    def _allocate(self, sizes: list[int]) -> None:
        job, order = self._job, len(sizes)
        buckets = [int(size * _BUCKETS_PER_ENTRY) + 8 for size in sizes]
        job.room = (np.array(buckets) * _HIGHEST_LOAD).astype(np.int64)
        job.room[0], buckets[0] = sizes[0] + 1, 2 * sizes[0] + 8
        job.stored, job.levels = np.zeros(order, np.int64), np.zeros(order, LEVEL)
        end = 8 * int(job.room[0])
        # The words' table is not needed afterwards, so it goes last.
        for depth in (*range(1, order), 0):
            start, stride = end + -end % 64, 16 if 0 < depth < order - 1 else 12
            job.levels[depth] = hash_level(start, buckets[depth], stride)
            end = start + buckets[depth] * stride
        try:
            job.data = np.zeros(end, np.uint8)
        except MemoryError:
            raise InputError(
                f"{self._path}: the model needs {end >> 20:,} MiB of memory; "
                "make a trie of it with KenLM's build_binary, which is mapped from disk"
            ) from None
        # <unk> is word 0, whether or not the file lists it.
        unknown = job.replace(order=1, position=0, text=_padded(b"%g <unk>\n" % IMPOSSIBLE))
        self._run(unknown)

    def _read_section(self, count: int) -> bool:
        job, status = self._job, layout.DONE
        while status == layout.DONE and job.lines_read <= count:
            if not self._has_text():
                raise self._cut_short()
            status = self._run(job)
        if status == layout.TABLE_FULL and job.lines_read <= count:
            return False
        if status in _FAULTS:
            job.position = self._block.rfind(b"\n", 0, job.position) + 1
            line = self._take_line()
            if not self._has_text():
                raise self._cut_short()
            raise self._unexpected(line, _FAULTS[status].format(order=job.order))
        if job.lines_read != count:
            found = f"{job.lines_read:,}" if status == layout.HEADING else "more"
            raise InputError(
                f"{self._path}: the header promises {count:,} {job.order}-grams and the file has {found}; "
                f"if lines were added or removed on purpose, correct 'ngram {job.order}={count}'"
            )
        return True

    def _run(self, job: layout.ArpaJob) -> int:
        job.new_words, job.new_word_bytes = np.empty(len(job.text) if job.order == 1 else 0, np.uint8), 0
        status = run("ngram.arpa.read_ngrams", job)
        self._words += job.new_words[: job.new_word_bytes].data
        return status

    def _has_text(self) -> bool:
        if self._job.position == len(self._block):
            self._lines_before += int(np.count_nonzero(self._job.text == ord("\n")))
            self._block = next(self._blocks, b"")
            self._job.text, self._job.position = _padded(self._block), 0
        return bool(self._block)

    def _take_line(self) -> bytes:
        start = self._job.position
        self._job.position = self._block.index(b"\n", start) + 1
        return self._block[start : self._job.position].strip()

    def _next_line(self) -> bytes:
        """The next line that is neither empty nor a comment, in lower case."""
        for _ in range(_MAX_HEADER_LINES):
            if not self._has_text():
                raise self._cut_short()
            if (line := self._take_line()) and not line.startswith(b"#"):
                return line.lower()
        raise self._unexpected(line, "expected the rest of the header")

    def _cut_short(self) -> InputError:
        return InputError(f"{self._path}: the file ends before \\end\\; it is cut short, so copy it again")

    def _unexpected(self, line: bytes, expectation: str) -> InputError:
        number = self._lines_before + self._block.count(b"\n", 0, self._job.position)
        found = line[:100].decode(errors="replace")
        return InputError(f"{self._path}, line {number}: found {found!r}; {expectation}")


def _padded(text: bytes) -> np.ndarray:
    return np.frombuffer(text + bytes(layout.PADDING), np.uint8)
