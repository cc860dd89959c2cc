"""Writes an estimated model as an ARPA file."""

from collections.abc import Iterator

import numpy as np

from beamcli.core.layouts.arpa import MAX_NUMBER_BYTES, PADDING, ArpaLines
from beamcli.lm.kneser_ney import Estimate, Section
from beamcli.runtime.loader import run

_BLOCK_LINES = 1 << 16


def arpa_blocks(model: Estimate) -> Iterator[bytes]:
    """The file's bytes, a few megabytes at a time."""
    # KenLM refuses order 1, but takes the same model with no bigrams.
    counts = [len(section.words) for section in model.sections] + [0] * (len(model.sections) == 1)
    yield b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % pair for pair in enumerate(counts, 1))
    words = np.frombuffer(" ".join([*model.words, "\0" * PADDING]).encode(), np.uint8)
    job = ArpaLines(words=words, word_starts=np.append(0, np.flatnonzero(words == ord(" ")) + 1))
    lengths = np.diff(job.word_starts)
    for order, count in enumerate(counts, 1):
        yield b"\n\\%d-grams:\n" % order
        for start in range(0, count, _BLOCK_LINES):
            section, lines = model.sections[order - 1], slice(start, start + _BLOCK_LINES)
            job.order, job.ids = order, _word_ids(model.sections[:order], lines).ravel()
            job.probabilities, job.backoffs = section.probabilities[lines], section.backoffs[lines]
            size = lengths[job.ids].sum() + 2 * MAX_NUMBER_BYTES * len(job.probabilities) + PADDING
            job.text = np.empty(size, np.uint8)
            yield job.text[: run("ngram.arpa_writer.write_lines", job)].tobytes()
    yield b"\n\\end\\\n"


def _word_ids(sections: list[Section], rows: slice | np.ndarray) -> np.ndarray:
    columns = []
    for section in reversed(sections):
        columns.append(section.words[rows])
        rows = section.contexts[rows]
    return np.stack(columns[::-1], axis=1)
