"""Builds the benchmarks' data from a LibriSpeech folder and a text corpus. It needs the models extra.

    python -m tests.benchmarks.make_data LibriSpeech/dev-other books.txt FOLDER

The corpus has a sentence on each line, and may be compressed. Then set BEAMCLI_TEST_DATA to FOLDER. The sets
are drawn afresh, so error rates will be near the published ones and not equal to them.
"""

import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from beamcli import Decoder
from beamcli.formats.audio import read_audio
from beamcli.formats.corpus import corpus_blocks
from beamcli.lm.training_text import written_form

# Each model, and the most utterances that its `eval` and `tune` sets take
MODELS = {
    "wav2vec2": ("facebook/wav2vec2-base-960h", {"eval": 400, "tune": 350}),
    "parakeet": ("nvidia/parakeet-ctc-0.6b", {"eval": 200, "tune": 200}),
}
RATE = 16_000
LEAKED_RUN = 8  # a sentence that shares this many words in a row with a transcript is left out
RARE_COUNT = 20
SMALL_CORPUS_LINES = 5000


def beamcli(*words):
    subprocess.run([sys.executable, "-m", "beamcli", *map(str, words)], check=True)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def chapter_of(name):
    return name.rpartition("-")[0]


class Speech:
    def __init__(self, folder):
        self.audio = {path.stem: path for path in folder.rglob("*.flac")}
        lines = [line for path in folder.rglob("*.trans.txt") for line in path.read_text().splitlines()]
        self.texts = dict(line.split(" ", 1) for line in sorted(lines))
        names = sorted(self.texts.keys() & self.audio.keys())
        if len(names) < 3:
            sys.exit(f"{folder} has {len(names)} .flac files with a line in a .trans.txt; expected 3 or more")
        random.Random(0).shuffle(names)
        # At least a third is in neither set, and becomes the domain text.
        most = MODELS["wav2vec2"][1]
        self.sets = {
            part: names[index::3][: min(most[part], len(names) // 3)] for index, part in enumerate(most)
        }

    def words(self, names):
        return {word for name in names for word in self.texts[name].split()}

    def write_references(self, names, path):
        write_lines(path, (f"{name} {self.texts[name]}" for name in sorted(names)))

    def copy_audio(self, names, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(self.audio[name], folder / f"{name}.flac")


def make_posteriors(speech, out):
    for folder, (model, sizes) in MODELS.items():
        for part, size in sizes.items():
            names = sorted(speech.sets[part][:size])
            speech.write_references(names, out / folder / f"{part}.refs.txt")
            with tempfile.TemporaryDirectory() as scratch:
                beamcli("posteriors", *map(speech.audio.get, names), "--model", model, "-o", scratch)
                matrices = {name: np.load(f"{scratch}/{name}.npy").astype(np.float16) for name in names}
                np.savez_compressed(out / folder / f"{part}.npz", **matrices)
                shutil.copyfile(f"{scratch}/vocab.json", out / folder / "vocab.json")


def runs_in(words):
    return zip(*(words[start:] for start in range(LEAKED_RUN)), strict=False)


def make_models(speech, corpus, out):
    """Returns how often each word stands in the training text."""
    vocab, folder, counts = out / "wav2vec2/vocab.json", out / "lm", Counter()
    write = written_form(Decoder(vocab=vocab).vocabulary)
    spoken = {run for text in speech.texts.values() for run in runs_in(text.split())}

    def sentences():
        for block in corpus_blocks(corpus, ids=False, may_guess=False):
            for words in map(str.split, write(block).split("\n")):
                if words and spoken.isdisjoint(runs_in(words)):
                    counts.update(words)
                    yield " ".join(words)

    write_lines(folder / "books.txt", sentences())
    with (folder / "books.txt").open(encoding="utf-8") as file:
        write_lines(folder / "small/corpus.txt", map(str.strip, islice(file, SMALL_CORPUS_LINES)))
    for text, arpa, binary, storage in [
        ("books.txt", "books4.arpa.xz", "books4.trie-q8.bin", "-q 8 -b 8 -a 64 trie"),
        ("small/corpus.txt", "small/pruned.arpa", "small/probing.bin", "probing"),
    ]:
        beamcli("lm", "train", folder / text, "--no-ids", "--as-is", "--prune", "0,0,1", "-o", folder / arpa)
        if shutil.which("build_binary"):
            subprocess.run(["build_binary", *storage.split(), folder / arpa, folder / binary], check=True)
        else:
            print(f"build_binary is not on the path, so {binary} is a copy of {arpa}", file=sys.stderr)
            shutil.copyfile(folder / arpa, folder / binary)
    return counts


def make_hotwords_and_names(speech, counts, out):
    """Each set's rare words among rare words that nobody says, and the utterances that hold the former."""
    said = speech.words(speech.texts)
    unsaid = sorted(
        word for word, count in counts.items() if count < RARE_COUNT and word.isalpha() and word not in said
    )
    random.Random(0).shuffle(unsaid)
    for part, names in speech.sets.items():
        rare = {word for word in speech.words(names) if counts[word] < RARE_COUNT}
        for suffix, size in ("", 1000), ("-20000", 20_000):
            listed = [*sorted(rare), *unsaid][:size]
            write_lines(out / f"wav2vec2/{part}.hotwords{suffix}.txt", sorted(listed))
        with_names = [name for name in names if rare & speech.words([name])]
        speech.copy_audio(with_names, out / "librispeech/names" / part)
        speech.write_references(with_names, out / f"librispeech/names/{part}.refs.txt")


def make_domain_and_chapter(speech, folder):
    import soundfile

    tested, chapters = {*speech.sets["eval"], *speech.sets["tune"]}, defaultdict(list)
    for name in speech.texts:
        chapters[chapter_of(name)].append(name)
    for chapter, names in chapters.items():
        write_lines(
            folder / f"domain/{chapter}.txt", (speech.texts[name] for name in names if name not in tested)
        )
    recorded = {
        chapter: [name for name in names if name in speech.audio] for chapter, names in chapters.items()
    }
    chapter = max(recorded, key=lambda chapter: len(recorded[chapter]))
    clips = [read_audio(speech.audio[name], RATE) for name in recorded[chapter]]
    times = pairwise(np.cumsum([0, *map(len, clips)]) / RATE)
    write_lines(
        folder / f"chapter/{chapter}.stm",
        (
            f"{chapter} 1 {chapter.partition('-')[0]} {start:.2f} {end:.2f} {speech.texts[name]}"
            for name, (start, end) in zip(recorded[chapter], times, strict=True)
        ),
    )
    soundfile.write(folder / f"chapter/{chapter}.flac", np.concatenate(clips), RATE)


def main(librispeech, corpus, out):
    speech = Speech(librispeech)
    speech.write_references(speech.texts, out / "librispeech/dev-other.refs.txt")
    speech.copy_audio(speech.sets["eval"][:32], out / "librispeech/audio")
    make_domain_and_chapter(speech, out / "librispeech")
    make_posteriors(speech, out)
    make_hotwords_and_names(speech, make_models(speech, corpus, out), out)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
