"""Transducer search and `transcribe`: python -m tests.benchmarks.transcribe PART [ARGUMENT]

search [tune]    accuracy and time of each search on stored encoder output, beside transformers' greedy loop
command [N]      the whole command on the first N utterances, beside transformers' `generate`
chapter [MODEL]  the chapter whole and cut by its STM
hour [MODEL]     peak memory on the chapter and on an hour
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import torch
import transformers
from rapidfuzz.distance import Levenshtein

from beamcli import Transcriber, TransducerDecoder
from beamcli.core.characters import normalise
from beamcli.formats.audio import read_audio
from beamcli.jobs.audio_files import list_audio
from beamcli.kernels.align.words import LEAST_DOUBT
from beamcli.models.devices import choose_device, choose_dtype
from beamcli.models.transducer import TransducerModel
from beamcli.transcription.transcriber import DEFAULT_MODEL
from tests.benchmarks.confidence import calibration_error, logistic_fit, roc_area
from tests.benchmarks.harness import BEAMCLI, DATA, LM, measure, race, table, wer

RATE = Transcriber.rate
CHAPTER = DATA / "librispeech/chapter/1585-131718.flac"
DTYPE = choose_dtype("auto", choose_device("cpu"))
# transformers' whole job, with the files sorted by length so that its batches have little padding.
PEER = """
import sys, soundfile, transformers
name, dtype, size, *paths = sys.argv[1:]
processor = transformers.AutoProcessor.from_pretrained(name)
model = transformers.AutoModelForTDT.from_pretrained(name, dtype=dtype)
audio, texts = {path: soundfile.read(path, dtype="float32")[0] for path in paths}, {}
ordered = sorted(paths, key=lambda path: len(audio[path]))
for first in range(0, len(paths), int(size)):
    batch = ordered[first : first + int(size)]
    features = processor([audio[path] for path in batch], sampling_rate=16000).to(model.dtype)
    tokens = model.generate(**features).sequences
    texts.update(zip(batch, processor.batch_decode(tokens, skip_special_tokens=True)))
print(*map(texts.get, paths), sep="\\n")
"""


def names(part):
    files = list_audio(DATA / "librispeech/names" / part)
    lines = (DATA / f"librispeech/names/{part}.refs.txt").read_text().splitlines()
    said = dict(line.split(" ", 1) for line in lines)
    return list(files.values()), [said[id] for id in files], DATA / f"wav2vec2/{part}.hotwords.txt"


def plain(texts):
    return [normalise(text.replace("-", " ")).upper() for text in texts]


def f_score(references, texts, hotwords):
    listed = set(hotwords.read_text().upper().split())
    said, written = (
        Counter((row, word) for row, text in enumerate(side) for word in text.split() if word in listed)
        for side in (references, texts)
    )
    return f"{200 * (said & written).total() / (said.total() + written.total()):.1f}"


def search(part="eval"):
    paths, references, hotwords = names(part)
    model = TransducerModel(DEFAULT_MODEL, "cpu")
    started = time.process_time()
    encoded = [model.encode(read_audio(path, RATE)) for path in paths]
    print(f"The encoder took {time.process_time() - started:.1f} s in {DTYPE}.")

    def ours(**options):
        decoder = TransducerDecoder(
            model.predictor, model.joint, model.durations, vocab=model.labels, **options
        )
        batches = [encoded[first : first + 32] for first in range(0, len(encoded), 32)]
        return lambda: [result.nbest[0].tokens for batch in batches for result in decoder.decode_batch(batch)]

    network = transformers.AutoModelForTDT.from_pretrained(DEFAULT_MODEL, dtype=DTYPE)
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_MODEL)

    def theirs(frames):
        stored = transformers.models.parakeet.modeling_parakeet.ParakeetEncoderModelOutput(
            last_hidden_state=frames[None], pooler_output=frames[None]
        )
        network.get_audio_features = lambda **_: stored
        features = torch.zeros(1, 8 * len(frames), 1)
        tokens = (
            network.generate(input_features=features, max_new_tokens=10 * len(frames)).sequences[0].tolist()
        )
        return tuple(token for token in tokens if token != model.blank)

    runners = {
        "transformers' greedy loop": lambda: list(map(theirs, encoded)),
        "greedy": ours(decoder="greedy"),
        "beam": ours(),
        "beam, hotwords": ours(hotwords=hotwords),
        "beam, books4": ours(lm=LM),
        "beam, hotwords, books4": ours(hotwords=hotwords, lm=LM),
    }
    times, tokens = race(runners, rounds=1)
    rows = []
    for name, sequences in tokens.items():
        texts = plain(tokenizer.decode(each, skip_special_tokens=True) for each in sequences)
        alike = sum(map(tuple.__eq__, sequences, tokens["transformers' greedy loop"]))
        scores = wer(references, texts), f_score(references, texts, hotwords), texts.count("")
        rows.append((name, *scores, f"{alike} of {len(paths)}", f"{times[name]:.1f}"))
    table(["Search", "WER", "F-score", "Empty", "Tokens as transformers'", "CPU s"], rows)
    timed = TransducerDecoder(
        model.predictor, model.joint, model.durations, vocab=model.labels, timestamps=True
    )
    confidence(timed.decode_batch(encoded), references)


def confidence(results, references):
    """How well word confidence tells right from wrong, and the weights that would fit this set best."""
    words, are_right = [], []
    for result, reference in zip(results, references, strict=True):
        written = [(part, word) for word in result.nbest[0].words for part in plain([word.word])[0].split()]
        words += [word for _, word in written]
        for step in Levenshtein.opcodes(reference.split(), [part for part, _ in written]):
            are_right += [step.tag == "equal"] * (step.dest_end - step.dest_start)
    ours, are_right = np.array([word.confidence for word in words]), np.array(are_right)
    doubts = np.array([1 - np.mean([token.confidence for token in word.tokens]) for word in words])
    weights = logistic_fit(np.c_[np.ones(len(words)), np.log(doubts + LEAST_DOUBT)], are_right)
    figures = f"{roc_area(ours, are_right):.3f}", f"{calibration_error(ours, are_right):.3f}", weights
    table(["Confidence: ROC area", "Calibration error", "Best weights"], [figures])


def command(count=24):
    paths, references, hotwords = names("eval")
    paths, references = paths[: int(count)], references[: int(count)]
    commands = {"beamcli transcribe --hotwords": [*BEAMCLI, "transcribe", *paths, "--hotwords", hotwords]}
    for size in 1, 4, 16:
        peer = [sys.executable, "-c", PEER, DEFAULT_MODEL, str(DTYPE).removeprefix("torch."), size, *paths]
        commands[f"generate, batches of {size}"] = peer
    rows = []
    for name, words in commands.items():
        (wall, cpu, megabytes), output = measure(words)
        texts = [line.partition(" ")[2] if "beamcli" in name else line for line in output.splitlines()]
        rows.append((name, wer(references, plain(texts)), f"{wall:.1f}", f"{cpu:.1f}", f"{megabytes:.0f}"))
    table(["Whole process", "WER", "Wall s", "CPU s", "MB"], rows)


def chapter(model=DEFAULT_MODEL, dtype="auto"):
    lines = [line.split(" ", 5) for line in CHAPTER.with_suffix(".stm").read_text().splitlines()]
    samples, transcriber = read_audio(CHAPTER, RATE), Transcriber(model, dtype=dtype)
    cut = [samples[round(float(line[3]) * RATE) : round(float(line[4]) * RATE)] for line in lines]
    times, results = race(
        {
            "whole": lambda: [transcriber.transcribe(CHAPTER)],
            "cut": lambda: list(transcriber.transcribe_each(cut)),
        },
        rounds=1,
    )
    said = [" ".join(line[5] for line in lines)]
    texts = {name: plain([" ".join(each.text for each in results[name])]) for name in results}
    table([model, "WER", "CPU s"], [(name, wer(said, texts[name]), f"{times[name]:.1f}") for name in texts])


def hour(model=DEFAULT_MODEL):
    with tempfile.TemporaryDirectory() as folder:
        long = Path(folder, "hour.flac")
        soundfile.write(long, np.resize(read_audio(CHAPTER, RATE), 3600 * RATE), RATE)
        rows = []
        for path in CHAPTER, long:
            (_, cpu, megabytes), _ = measure(
                [*BEAMCLI, "transcribe", path, "--model", model, "--format", "srt"]
            )
            rows.append((f"{soundfile.info(path).duration / 60:.1f}", f"{cpu:.0f}", f"{megabytes:.0f}"))
    table([f"Minutes, {model}", "CPU s", "Peak MB"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (search, command, chapter, hour)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
