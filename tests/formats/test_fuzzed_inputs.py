"""Damaged files give a result or a clear error, in little memory. BEAMCLI_FUZZ_ROUNDS runs it for longer."""

import io
import json
import os
import random
import re
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest

from beamcli.core.errors import BeamError
from beamcli.formats.posteriors.files import (
    is_posteriors,
    list_entries,
    read_lengths,
    sample_arrays,
)
from beamcli.formats.posteriors.npy import read_chunks
from tests.formats.reading import greedy, logits_of, padded, reader_for, softmax
from tests.formats.test_vocabulary import FILES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")

ROUNDS = int(os.environ.get("BEAMCLI_FUZZ_ROUNDS", "40"))
MATRIX = logits_of([1, 2, 3, 2, 1, 4], 5, 0).round(1)
BATCH = {"logits": padded([MATRIX, MATRIX[:9]], 0), "lengths": [len(MATRIX), 9], "ids": ["a", "b"]}
SPLICES = [
    b"",
    b"0",
    b"-1",
    b"9" * 30,
    b"1e999",
    b"NaN",
    b"null",
    b"true",
    b"[]",
    b"{}",
    b"[[",
    b'"',
    b'"\\ud800"',
]
SPLICES += [b"\n", b" ", b",", b";", b"#", b"\0", b"\xff\xff\xff\x7f", b"O", b"U9", b"c8", "²".encode()]


def saved(save, *arrays, **named):
    save(stream := io.BytesIO(), *arrays, **named)
    return stream.getvalue()


POSTERIORS = {
    "logits.npy": saved(np.save, MATRIX),
    "probs.npy": saved(np.save, softmax(MATRIX).astype("f2")),
    "batch.npy": saved(np.save, padded([MATRIX[:9], MATRIX[:6]] * 4, -100).astype("f8")),
    "keys.npz": saved(np.savez_compressed, a=MATRIX, b=MATRIX.T),
    "batch.npz": saved(np.savez, **BATCH),
    "m.csv": saved(np.savetxt, MATRIX, fmt="%.1f", delimiter=";"),
    "m.json": json.dumps(MATRIX[:4].astype(int).tolist()).encode(),
    "batch.json": b'{"p": [[[1, 2, 3, 4, 0]], [[1, 2, 3, 4, 5]]], "lengths": [1, 1], "ids": ["a", "b"]}',
}


def damaged(content, rng):
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, kind = rng.randrange(len(data) + 1), rng.randrange(8)
        if kind == 0:
            del data[at:]
        elif kind < 4:
            data[at : at + 1] = rng.randbytes(1)
        elif kind < 6:
            splice = rng.choice(SPLICES)
            data[at : at + len(splice)] = splice
        elif values := list(re.finditer(rb'[\d.]+|"[^"]*"|\[[^][]*\]', bytes(data))):
            data[slice(*rng.choice(values).span())] = rng.choice(SPLICES)
    return bytes(data)


def survives(path, content, use):
    rng = random.Random(path.name)
    path.write_bytes(content)
    use(path)
    refused = 0
    tracemalloc.start()
    try:
        for _ in range(ROUNDS):
            path.write_bytes(damaged(content, rng))
            try:
                use(path)
            except BeamError:
                refused += 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert refused and peak < 64 << 20


@pytest.mark.parametrize("name", POSTERIORS)
@pytest.mark.parametrize("vocab", [None, ["", "a", "b", "c", " "]])
def test_posteriors(tmp_path, name, vocab):
    def use(path):
        is_posteriors(path)
        reader, sample = reader_for(vocab), sample_arrays(path, 4)
        with suppress(BeamError):
            reader.fit(sample)
        for entry in list_entries(path, reader):
            greedy(reader, entry.load())

    survives(tmp_path / name, POSTERIORS[name], use)


@pytest.mark.parametrize("name", FILES)
def test_vocabularies(tmp_path, name):
    content, columns = FILES[name]
    matrix = logits_of([1, 2, 3] * 4, len(columns), columns.index(""))

    def use(path):
        reader = reader_for(path)
        reader.describe()
        greedy(reader, matrix)

    survives(tmp_path / name, content.encode(), use)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", b"a 12\nb 7\n"), ("a.json", b'{"a": 12, "b": 7}'), ("a.npy", saved(np.save, [12, 7]))],
    ids=["text", "json", "npy"],
)
def test_lengths(tmp_path, name, content):
    survives(tmp_path / name, content, read_lengths)


def test_streams(tmp_path):
    def use(path):
        reader = reader_for()
        for chunk in read_chunks(io.BytesIO(path.read_bytes())):
            reader.prepare_chunk(chunk)

    survives(tmp_path / "stream", saved(np.save, MATRIX[:2]) * 3, use)
