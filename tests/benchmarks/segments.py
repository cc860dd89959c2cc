"""Recordings split at pauses: accuracy, what a stream holds back, subtitles and memory.

python -m tests.benchmarks.segments CHAPTER.npy, as `beamcli posteriors` writes it with wav2vec2.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from beamcli import Decoder
from beamcli.formats.output.subtitles import subtitles
from tests.benchmarks.harness import BEAMCLI, DATA, LM, measure, table, wer
from tests.datasets import load_set

FRAME_SECONDS = {"wav2vec2": 0.02, "parakeet": 0.08}
PAUSES = 0.3, 0.5, 0.6, 0.8, 1.2
PAUSE = 0.6
VOCAB = DATA / "wav2vec2/vocab.json"
FRAMES_AN_HOUR = 180_000
ENDLESS = f"""
import itertools, sys
import numpy as np
from beamcli import Decoder
archive, lm, vocab, hours = sys.argv[1:]
frames = np.concatenate(list(np.load(archive).values()))
chunks = itertools.cycle(np.split(frames[: len(frames) // 25 * 25], len(frames) // 25))
decoder = Decoder(vocab=vocab, lm=lm, nbest=10, timestamps=True, frame_seconds=0.02, split_pause={PAUSE})
stream = decoder.stream()
for chunk in itertools.islice(chunks, int(hours) * {FRAMES_AN_HOUR // 25}):
    [segment.nbest for segment in stream.feed(chunk).segments]
stream.finish()
"""


def oracle_wer(reference, lists):
    """Of the best choice of one text from each list, against the whole reference."""
    words = np.array(reference.split())
    places = np.arange(len(words) + 1)
    best = places
    for texts in lists:
        rows = []
        for text in texts:
            row = best
            for word in text.split():
                row = np.minimum(row + 1, np.append(row[0] + 1, row[:-1] + (words != word)))
                row = np.minimum.accumulate(row - places) + places
            rows.append(row)
        best = np.min(rows, axis=0)
    return f"{100 * best[-1] / len(words):.2f}"


def chapter_rows(decoder, matrix):
    (stm,) = (DATA / "librispeech/chapter").glob("*.stm")
    lines = [line.split(maxsplit=5) for line in stm.read_text().splitlines()]
    reference, lists = " ".join(line[5] for line in lines), decoder.replace(nbest=10)
    utterances = [matrix[round(50 * float(line[3])) : round(50 * float(line[4]))] for line in lines]
    cuts = {"Not cut": ([matrix], None), "By the STM": (utterances, None)}
    for name, (matrices, pause) in (cuts | {f"{pause} s": ([matrix], pause) for pause in PAUSES}).items():
        text = " ".join(result.text for result in decoder.replace(split_pause=pause).decode_batch(matrices))
        results = lists.replace(split_pause=pause).decode_batch(matrices)
        parts = [part for result in results for part in result.segments or [result]]
        texts = [[hypothesis.text for hypothesis in part.nbest] for part in parts]
        yield name, len(parts), wer([reference], [text]), oracle_wer(reference, texts)


def joined_rows():
    """Each set's utterances end to end. The language model's history crosses every pause of the whole."""
    for model, seconds in FRAME_SECONDS.items():
        for part in "tune", "eval":
            labels, matrices, references = load_set(DATA, model, part)
            decoder, reference = (
                Decoder(vocab=labels, lm=LM, frame_seconds=seconds),
                " ".join(references).split(),
            )
            texts = [
                decoder.replace(split_pause=p).decode(np.concatenate(matrices)).text for p in (None, *PAUSES)
            ]
            errors = [Levenshtein.distance(reference, text.upper().split()) for text in texts]
            yield model, part, *(f"{100 * count / len(reference):.2f}" for count in errors)


def holding_rows(decoder, matrices):
    silence = np.full((round(PAUSE / 0.02), len(decoder.vocabulary.labels)), -30, np.float32)
    silence[:, decoder.vocabulary.blank] = 0
    for name, pause in ("Not split", None), ("Split", PAUSE):
        own, holding = decoder.replace(split_pause=pause), 0
        for matrix in matrices:
            stream = own.stream()
            stream.feed(matrix), stream.feed(silence), stream.finish()
            holding += bool(stream.tail)
        yield name, f"{holding} of {len(matrices)}"


def cue_rows(decoder, matrix):
    for name, pause in ("Not split", None), ("Split", PAUSE):
        cues = subtitles("vtt", decoder.replace(split_pause=pause, timestamps=True).decode(matrix))
        times = [60 * int(minutes) + float(rest) for minutes, rest in re.findall(r"00:(..):(\S+)", cues)]
        yield name, len(times) // 2, f"{min(np.diff(times)[::2]):.2f}"


def memory_rows(matrices):
    for hours in 1, 10:
        (_, seconds, peak), _ = measure(
            [sys.executable, "-c", ENDLESS, DATA / "wav2vec2/eval.npz", LM, VOCAB, hours]
        )
        yield "Streamed", hours, f"{seconds:.1f}", f"{peak:.0f}"
    with tempfile.TemporaryDirectory() as folder:
        source, frames = Path(folder, "long.npy"), np.concatenate(matrices)
        np.save(source, np.resize(frames, (10 * FRAMES_AN_HOUR, frames.shape[1])))
        options = ["--nbest", 10, "--timestamps", "--frame-seconds", 0.02, "--split-pause", PAUSE]
        files = ["--vocab", VOCAB, "--lm", LM, "-o", Path(folder, "long.jsonl")]
        (_, seconds, peak), _ = measure([*BEAMCLI, "decode", source, *options, *files])
        yield f"`decode` of {source.stat().st_size >> 20} MB", 10, f"{seconds:.1f}", f"{peak:.0f}"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    decoder, chapter = Decoder(vocab=VOCAB, lm=LM, frame_seconds=0.02), np.load(sys.argv[1])
    matrices = load_set(DATA, "wav2vec2").matrices
    table(["The chapter, cut", "Segments", "WER", "10-best oracle"], chapter_rows(decoder, chapter))
    table(["Set", "Part", "WER, whole", *(f"{pause} s" for pause in PAUSES)], joined_rows())
    table(["Stream", f"Holding words after {PAUSE} s of silence"], holding_rows(decoder, matrices))
    table(["The chapter's subtitles", "Cues", "Shortest, s"], cue_rows(decoder, chapter))
    table(["With times and 10-best lists", "Hours", "CPU s", "Peak MB"], memory_rows(matrices))
