"""The API at default settings beside the fastest peer for each job, on the eval sets and one thread."""

import time
from collections import Counter
from functools import partial

import numpy as np
from rapidfuzz.distance import Levenshtein

from beamcli import Decoder
from tests.benchmarks import peers
from tests.benchmarks.harness import (
    COMPARISON,
    DATA,
    LM,
    MODELS,
    compare,
    least_time,
    oracle_wer,
    race,
    table,
    texts_of,
    wer,
)
from tests.datasets import load_set

HOTWORDS, MANY_HOTWORDS = (DATA / f"wav2vec2/eval.{name}.txt" for name in ("hotwords", "hotwords-20000"))


def one_best_rows():
    for model in MODELS:
        labels, matrices, _ = data = load_set(DATA, model)
        decoder, peer = Decoder(vocab=labels, lm=LM), peers.ctc_beam_decoder(labels, LM)
        yield compare(f"{model}, LM, `decode_batch`", data, texts_of(decoder), "ctc-beam-decoder", peer)
        singly = partial(
            lambda decoder, matrices: [decoder.decode(matrix).text for matrix in matrices], decoder
        )
        yield compare(f"{model}, LM, `decode`", data, singly, "ctc-beam-decoder", peer)
        greedy = texts_of(Decoder(vocab=labels, decoder="greedy"))
        yield compare(f"{model}, greedy", data, greedy, "NumPy argmax", peers.numpy_greedy(labels), rounds=30)
    labels, matrices, _ = data = load_set(DATA, "wav2vec2")
    fused = texts_of(Decoder(vocab=labels, lm=LM))
    yield compare(
        "wav2vec2, LM, `decode_batch`", data, fused, "kaldi-decoder", peers.kaldi_decoder(labels, LM)
    )
    probabilities, rust = [np.exp(matrix) for matrix in matrices], peers.fast_ctc_decode(labels)
    plain = texts_of(Decoder(vocab=labels, beam_width=10))
    yield compare("wav2vec2, no LM, width 10", data, plain, "fast-ctc-decode", lambda _: rust(probabilities))
    biased = texts_of(Decoder(vocab=labels, lm=LM, hotwords=HOTWORDS))
    peer = peers.ctc_beam_decoder(labels, LM, hotwords=HOTWORDS.read_text().split())
    yield compare("wav2vec2, LM, 1,000 hotwords", data, biased, "ctc-beam-decoder", peer, rounds=3)


def nbest_rows():
    for model in MODELS:
        labels, matrices, references = load_set(DATA, model)
        beams = peers.ctc_beam_decoder(labels, LM, method="decode_beams")
        runners = {"ctc-beam-decoder": lambda: [[beam[0] for beam in found] for found in beams(matrices)]}  # noqa: B023
        for count in (10, 100):
            runners[f"`nbest={count}`"] = partial(
                lists_of, Decoder(vocab=labels, lm=LM, nbest=count), matrices
            )
        times, lists = race(runners, rounds=3)
        for name, found in lists.items():
            figures = wer(references, [texts[0] for texts in found]), oracle_wer(references, found)
            yield (
                model,
                name,
                f"{np.mean(list(map(len, found))):.0f}",
                f"{1e3 * times[name] / len(found):.2f}",
                *figures,
            )


def lists_of(decoder, matrices):
    return [[found.text for found in decoder.decode(matrix).nbest] for matrix in matrices]


def f_score(listed, references, texts):
    def counts(text):
        return Counter(word for word in text.upper().split() if word in listed)

    pairs = [(counts(reference), counts(text)) for reference, text in zip(references, texts, strict=True)]
    return 200 * sum((a & b).total() for a, b in pairs) / sum(a.total() + b.total() for a, b in pairs)


def other_errors(listed, references, texts):
    """The error rate on unlisted words, where an insertion belongs to the inserted word."""
    errors = words = 0
    for reference, text in zip(references, texts, strict=True):
        said, written = reference.split(), text.upper().split()
        words += sum(word not in listed for word in said)
        for edit in Levenshtein.editops(said, written):
            errors += (written[edit.dest_pos] if edit.tag == "insert" else said[edit.src_pos]) not in listed
    return f"{100 * errors / words:.2f}"


def hotword_rows():
    listed = set(HOTWORDS.read_text().split())
    for model in MODELS:
        labels, matrices, references = load_set(DATA, model)
        plain, loading, runners = Decoder(vocab=labels, lm=LM), {}, {}
        plain.decode(matrices[0])
        for name, source in ("none", None), ("1,000", HOTWORDS), ("20,000", MANY_HOTWORDS):
            start = time.process_time()
            decoder = plain.replace(hotwords=source)
            decoder.decode(matrices[0])
            loading[name], runners[name] = time.process_time() - start, partial(texts_of(decoder), matrices)
        times, texts = race(runners, rounds=9)
        for name, found in texts.items():
            speed = (
                f"{1e3 * times[name] / len(found):.3f}",
                f"{times[name] / times['none']:.2f}",
                f"{loading[name]:.3f}",
            )
            accuracy = wer(references, found), other_errors(listed, references, found)
            yield model, name, *speed, *accuracy, f"{f_score(listed, references, found):.1f}"


def lexicon_rows():
    labels, matrices, _ = load_set(DATA, "wav2vec2")
    plain, words = Decoder(vocab=labels, lm=LM), peers.unigrams(LM)
    spelled = [f"{word.lower()} {' '.join(word)} |" for word in words]
    for name, lines in ("A word list", words), ("With spellings", spelled):
        seconds = least_time(lambda lines=lines: plain.replace(lexicon=lines).decode(matrices[0]), 3)
        yield name, f"{len(lines):,}", f"{seconds:.2f}"


def thread_rows():
    for model in MODELS:
        labels, matrices, _ = load_set(DATA, model)
        decoder = Decoder(vocab=labels, lm=LM)
        runners = {jobs: partial(decoder.decode_batch, matrices, jobs=jobs) for jobs in (1, 2)}
        times, _ = race(runners, rounds=100, clock=time.perf_counter)
        yield model, f"{1e3 * times[1]:.1f}", f"{1e3 * times[2]:.1f}", f"{times[1] / times[2]:.2f}"


if __name__ == "__main__":
    table(COMPARISON, one_best_rows())
    table(["Set", "List", "Mean length", "ms", "WER", "Oracle WER"], nbest_rows())
    table(
        ["Set", "Hotwords", "ms", "Against none", "Load, s", "WER", "On other words", "F-score"],
        hotword_rows(),
    )
    table(["Lexicon", "Words", "Load, s"], lexicon_rows())
    table(["Set", "One thread, ms", "Two threads, ms", "Speed-up"], thread_rows())
