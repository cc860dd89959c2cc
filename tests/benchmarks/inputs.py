"""How fast posteriors load, beside numpy.load, and whether saving them another way changes the text.

python -m tests.benchmarks.inputs
"""

import itertools
import json
import tempfile
from pathlib import Path

import jiwer
import numpy as np

from beamcli import Decoder
from beamcli.formats.posteriors.files import list_entries, sample_arrays
from tests.benchmarks.harness import DATA, least_time
from tests.formats.reading import log_softmax, padded, reader_for, softmax

SMALL_FILES = 100_000
SCALES = {
    "logits": lambda matrix: matrix.astype("f4"),
    "log-probabilities": lambda matrix: log_softmax(matrix).astype("f4"),
    "probabilities": lambda matrix: softmax(matrix).astype("f4"),
    "float16 probabilities": lambda matrix: softmax(matrix).astype("f2"),
}


def load_all(paths, reader):
    for path in paths:
        for entry in list_entries(path, reader):
            entry.load()


def load_with_numpy(paths):
    for path in paths:
        loaded = np.load(path)
        if path.suffix == ".npz":
            with loaded:
                dict(loaded)


def time_loading(data, folder):
    small = [folder / f"{index}.npy" for index in range(SMALL_FILES)]
    for index, path in enumerate(small):
        np.save(path, np.ones((10 + index % 40, 32), "f2"))
    print("| Loading, CPU ms | beamcli | numpy.load |\n|---|---|---|")
    for name, paths in {
        "wav2vec2 `eval.npz`": [data / "wav2vec2/eval.npz"],
        "parakeet `eval.npz`": [data / "parakeet/eval.npz"],
        f"{SMALL_FILES:,} small .npy files": small,
    }.items():
        repeats = 5 if len(paths) == 1 else 1
        ours = least_time(lambda paths=paths: load_all(paths, reader_for()), repeats)
        theirs = least_time(lambda paths=paths: load_with_numpy(paths), repeats)
        print(f"| {name} | {ours * 1e3:,.0f} | {theirs * 1e3:,.0f} |")


def time_preparing(data):
    print("\n| Set | Vocabulary and fit, CPU ms | Preparing a matrix, CPU us |\n|---|---|---|")
    for name in ("wav2vec2", "parakeet"):
        matrices, vocab = sample_arrays(data / name / "eval.npz", 400), data / name / "vocab.json"
        fitting = least_time(lambda vocab=vocab, matrices=matrices: reader_for(vocab).fit(matrices[:16]))
        reader = reader_for(vocab)
        reader.fit(matrices[:16])
        preparing = least_time(lambda reader=reader, matrices=matrices: list(map(reader.prepare, matrices)))
        print(f"| {name} | {fitting * 1e3:.1f} | {preparing / len(matrices) * 1e6:.1f} |")


def savings(matrices, labels):
    """Each layout and padding, with the blank taking its four places in turn."""
    places = itertools.cycle([(0, labels), (-1, labels[1:] + labels[:1]), (0, labels[1:]), (-1, labels[1:])])
    for padding in (0, -100, -np.inf):
        for layout in ("TV", "VT", "BTV", "TBV"):
            shift, vocab = next(places)
            batch = padded([np.roll(matrix, shift, axis=1) for matrix in matrices], padding)
            arrays = {"TV": batch, "VT": batch.swapaxes(1, 2), "BTV": [batch], "TBV": [batch.swapaxes(0, 1)]}
            yield arrays[layout], vocab
        next(places)


def compare_savings(data, folder):
    with np.load(data / "wav2vec2/eval.npz") as archive:
        matrices = dict(archive)
    refs = dict(line.split(" ", 1) for line in (data / "wav2vec2/eval.refs.txt").read_text().splitlines())
    labels = list(json.loads((data / "wav2vec2/vocab.json").read_text()))
    decoder = Decoder(vocab=labels, lm=data / "lm/books4.trie-q8.bin")
    expected = [result.text for result in decoder.decode_batch(list(matrices.values()))]
    print("\n| wav2vec2 `eval` with the LM, saved as | Savings | Most transcripts changed | Worst WER |")
    print("|---|---|---|---|")
    for name, rescale in SCALES.items():
        outcomes = []
        for arrays, vocab in savings(list(map(rescale, matrices.values())), labels):
            np.savez(path := folder / "saved.npz", *arrays)
            other = decoder.replace(vocab=vocab)
            other.reader.fit(sample_arrays(path, 16))
            texts = [other.decode(entry.load()).text for entry in list_entries(path, other.reader)]
            changed = sum(text != usual for text, usual in zip(texts, expected, strict=True))
            outcomes.append((changed, jiwer.wer([refs[key] for key in matrices], texts)))
        changed, wer = np.max(outcomes, axis=0)
        print(f"| {name} | {len(outcomes)} | {changed:.0f} of {len(expected)} | {wer:.2%} |")


def main():
    with tempfile.TemporaryDirectory() as folder:
        time_loading(DATA, Path(folder))
        time_preparing(DATA)
        compare_savings(DATA, Path(folder))


if __name__ == "__main__":
    main()
