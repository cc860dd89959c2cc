"""Helpers for the tests of posteriors and vocabularies."""

import numpy as np

from beamcli.core.settings import Settings
from beamcli.formats.posteriors.files import list_entries, sample_arrays
from beamcli.formats.posteriors.matrices import MatrixReader

LETTERS = [" ", *"abcdefghijklmnopqrstuvwxyz", "'"]
SENTENCE = "a small kettle will boil sooner than the big pan"


def reader_for(vocab=None, **options):
    return MatrixReader(Settings(vocab=vocab, **options))


def greedy(reader, array):
    """Written without the product's decoders, so that these tests see the readers alone."""
    path = reader.prepare(array).argmax(axis=1)
    return reader.vocabulary.text(path[np.diff(path, prepend=-1) != 0])


def read_file(path, vocab=None, lengths=None, **options):
    """Greedy transcripts by key, read as a batch job reads them."""
    reader = reader_for(vocab, **options)
    reader.fit(sample_arrays(path, 8))
    return {entry.key: greedy(reader, entry.load()) for entry in list_entries(path, reader, lengths)}


def logits_of(tokens, columns, blank, seed=0):
    """Like a trained model's: the blank wins between tokens, and is the runner-up elsewhere."""
    rng = np.random.default_rng(seed)
    path = [blank]
    for token in tokens:
        path += [token] * rng.integers(1, 3) + [blank] * rng.integers(1, 4)
    logits = rng.normal(-4, 1, (len(path), columns)) + rng.normal(0, 1.5, columns).clip(-3, 1.5)
    logits[:, blank] = rng.normal(4, 1, len(path))
    logits[np.arange(len(path)), path] = rng.normal(11, 0.5, len(path))
    return logits.astype(np.float32)


def spoken(text=SENTENCE, labels=("", *LETTERS), blank=0, seed=0):
    return logits_of([labels.index(character) for character in text], len(labels), blank, seed)


def log_softmax(logits):
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def softmax(logits):
    return np.exp(log_softmax(logits))


def padded(matrices, value):
    batch = np.full((len(matrices), max(map(len, matrices)), matrices[0].shape[1]), value, matrices[0].dtype)
    for row, matrix in zip(batch, matrices, strict=True):
        row[: len(matrix)] = matrix
    return batch
