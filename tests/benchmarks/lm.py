"""Loading, scoring and training n-gram models, beside the kenlm library.

python -m tests.benchmarks.lm
"""

import lzma
import os
import shutil
import sys
import tempfile
from pathlib import Path

import kenlm
import numpy as np

from beamcli.lm.ngram import load_ngram
from tests.benchmarks.harness import DATA, least_time, measure
from tests.lm.naive_ngram import MODELS, kenlm_scores, model_scores, quiet_kenlm, read_entries

TRAINING_WORDS = 10_000_000

# Each is timed in a process of its own, after its imports, as a user would meet it.
JOBS = {
    "beamcli": ("from beamcli.lm.ngram import load_ngram", "load_ngram(*words)"),
    "kenlm": ("import kenlm", "kenlm.Model(*words)"),
    "train": ("from beamcli.cli.app import run", "assert run(['lm', 'train', *words]) == 0"),
}
SCRIPT = """
import sys, time
{}
words, wall, cpu = sys.argv[1:], time.perf_counter(), time.process_time()
{}
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def time_job(job, *words):
    """Seconds, CPU seconds and peak memory in MB."""
    (_, _, peak), output = measure([sys.executable, "-c", SCRIPT.format(*JOBS[job]), *words])
    return *map(float, output.split()), peak


def load_cells(engine, path, is_first):
    runs = []
    for _ in range(3):
        if is_first:
            path.touch()
        runs.append(time_job(engine, path))
    seconds, cpu, memory = min(runs)
    return f"{1000 * seconds:,.1f} | {1000 * cpu:,.1f} | {memory:.0f}"


def time_loading(arpa, compressed, binary):
    print("| Load | beamcli, ms | CPU ms | Peak MB | kenlm, ms | CPU ms | Peak MB |\n" + "|---" * 7 + "|")
    for path in arpa, compressed:
        theirs = load_cells("kenlm", path, False)
        print(f"| `{path.name}`, first | {load_cells('beamcli', path, True)} | {theirs} |")
        print(f"| `{path.name}`, later | {load_cells('beamcli', path, False)} | {theirs} |")
    print(
        f"| `{binary.name}` | {load_cells('beamcli', binary, False)} | {load_cells('kenlm', binary, False)} |"
    )


def time_scoring(path, sentences):
    """beamcli is given ids, as its search has them; kenlm's binding takes only text."""
    model, theirs = load_ngram(path), quiet_kenlm(kenlm, path)
    numbers = {word: index for index, word in enumerate(model.words())}
    rows = [[~model.begin_id, *(numbers.get(word, 0) for word in row), model.end_id] for row in sentences]
    ids, lines = np.concatenate(rows), list(map(" ".join, sentences))
    times = least_time(lambda: model.score_ids(ids)), least_time(lambda: list(map(theirs.score, lines)))
    ours_ns, theirs_ns = (1e9 * seconds / (len(ids) - len(rows)) for seconds in times)
    gap = np.abs(model_scores(model, sentences) - kenlm_scores(kenlm, path, sentences)).max()
    print(f"| `{path.name}` | {ours_ns:.0f} | {theirs_ns:.0f} | {gap:.1e} |")


def time_training(folder, small):
    """Words drawn independently by Zipf's law give more distinct n-grams than real text does."""
    weights = 1 / (np.arange(200_000) + 2.7)
    ids = np.random.default_rng(0).choice(len(weights), (TRAINING_WORDS // 20, 20), p=weights / weights.sum())
    with (folder / "text").open("w") as text:
        text.writelines(" ".join(f"W{word:x}" for word in row) + "\n" for row in ids.tolist())
    options = "--order", 4, "-o", folder / "trained.arpa"
    print("\n| `lm train` against lmplz | Largest difference, log10 |\n|---|---|")
    for name, prune in ("model.arpa.gz", "0"), ("pruned.arpa", "0,0,1"):
        time_job("train", small / "corpus.txt", "--prune", prune, *options)
        ours, theirs = read_entries(folder / "trained.arpa"), read_entries(small / name)
        assert ours.keys() == theirs.keys()
        gap = np.abs(np.array([ours[ngram] for ngram in theirs]) - list(theirs.values())).max()
        print(f"| `{name}` | {gap:.1e} |")
    seconds, cpu, memory = time_job("train", folder / "text", *options)
    print("\n| `lm train --order 4` | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    print(f"| {TRAINING_WORDS:,} random words | {seconds:.1f} | {cpu:.1f} | {memory:.0f} |")


def main():
    lines = (DATA / "librispeech/dev-other.refs.txt").read_text().splitlines()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["BEAMCLI_CACHE_DIR"] = name
        load_ngram(MODELS / "model.arpa")  # compiles the parser, which happens once on a machine
        arpa, binary = folder / "books4.arpa", DATA / "lm/books4.trie-q8.bin"
        compressed = Path(shutil.copyfile(DATA / "lm/books4.arpa.xz", folder / "books4.arpa.xz"))
        with lzma.open(compressed) as source, arpa.open("wb") as target:
            shutil.copyfileobj(source, target)
        time_loading(arpa, compressed, binary)
        print("\n| Scoring | beamcli, ns a word | kenlm | Largest difference, log10 |\n|---|---|---|---|")
        for path in arpa, binary:
            time_scoring(path, [line.split()[1:] for line in lines])
        time_training(folder, DATA / "lm/small")


if __name__ == "__main__":
    main()
