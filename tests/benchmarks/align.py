"""Forced alignment of utterances and of long recordings, and the loading of grammars.

    python -m tests.benchmarks.align [utterances] [long] [safety] [grammars]

Needs BEAMCLI_TEST_DATA. Times are CPU time on one thread. `utterances` needs torch, as the peer.
"""

import os
import random
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from beamcli import Decoder
from beamcli.ctc.align import forced as alignment
from beamcli.ctc.align.words import timed_words
from beamcli.formats.transcripts.files import read_transcripts
from beamcli.scorers.grammar.loading import compile_regex, load_grammar, read_grammar
from tests.benchmarks.harness import BEAMCLI, DATA, MODELS, least_time, measure, race, table


def load(model):
    texts, archive = read_transcripts(DATA / model / "eval.refs.txt"), np.load(DATA / model / "eval.npz")
    matrices = [archive[id].astype(np.float32) for id in texts]
    decoder = Decoder(vocab=DATA / model / "vocab.json")
    decoder.align(matrices[0], next(iter(texts.values())))
    return decoder.vocabulary, matrices, list(texts.values())


def utterances():
    import torch

    torch.set_num_threads(1)

    def torch_loss(matrix, _, tokens):
        scores, lengths = torch.from_numpy(matrix).log_softmax(1), [(len(matrix),), (len(tokens),)]
        return torch.ctc_loss(scores[:, None], torch.tensor([tokens]), *lengths, vocabulary.blank, 2).item()

    def each(function, cases):
        return [function(*case) for case in cases]

    def word_times(matrix, vocabulary, tokens):
        return timed_words(vocabulary, alignment.token_spans(matrix, vocabulary, [tokens]))

    yield "us per utterance", "All tokenisations", "Best tokens", "Word times", "Loss", "torch", "Largest gap"
    for model in MODELS:
        vocabulary, matrices, texts = load(model)
        of_text = [(matrix, vocabulary, text) for matrix, text in zip(matrices, texts, strict=True)]
        of_tokens = [(*case[:2], alignment.best_tokens(*case)) for case in of_text]
        work = [(alignment.log_probability, of_text), (alignment.best_tokens, of_text)]
        work += [(function, of_tokens) for function in (word_times, alignment.ctc_loss, torch_loss)]
        times = [least_time(partial(each, function, cases), 3) for function, cases in work]
        gap = max(abs(alignment.ctc_loss(*case) - torch_loss(*case)) for case in of_tokens)
        yield model, *(round(seconds / len(texts) * 1e6) for seconds in times), f"{gap:.0e}"


def faults(texts, place, count):
    """Transcripts in which `count` utterances are wrong in each way."""
    before, stretch, after = texts[:place], texts[place : place + count], texts[place + count :]
    return {
        "missing": before + after,
        "extra": before + [text[::-1] for text in stretch] + stretch + after,
        "repeated": before + stretch + stretch + after,
        "swapped": before + after[:count] + stretch + after[count:],
    }


def long():
    _, matrices, texts = load("wav2vec2")
    cases = [
        ("right", matrices[:100], texts[:100]),
        ("right", matrices, texts),
        ("right", matrices * 4, texts * 4),
    ]
    cases += [(f"10 utterances {name}", matrices, wrong) for name, wrong in faults(texts, 200, 10).items()]
    cases += [("40 utterances missing", matrices, faults(texts, 200, 40)["missing"])]
    cases += [("unrelated", matrices, texts[::-1])]
    yield "Whole `beamcli align`: transcript", "Minutes", "CPU s", "Peak MB", "Outcome"
    with tempfile.TemporaryDirectory() as folder:
        recording, refs = Path(folder, "long.npy"), Path(folder, "long.txt")
        for name, parts, lines in cases:
            np.save(recording, np.concatenate(parts, dtype=np.float16))
            refs.write_text("long " + " ".join(lines))
            options = "--refs", refs, "--vocab", DATA / "wav2vec2/vocab.json", "-o", Path(folder, "out.tsv")
            (_, seconds, peak), output = measure([*BEAMCLI, "align", recording, *options], check=False)
            outcome = "refused" if output is None else "aligned"
            yield name, round(sum(map(len, parts)) / 3000), f"{seconds:.1f}", f"{peak:.0f}", outcome


def safety():
    """The band for long recordings against the one that is proven exact."""

    def outcome(*case):
        return alignment.log_probability(*case), alignment.best_tokens(*case)

    yield "Set", "Logits divided by", "Faulty transcripts", "Same best tokens", "Largest gap, nats"
    for model in MODELS:
        vocabulary, matrices, texts = load(model)
        for divisor in 1, 3:
            same, gaps = 0, []
            for first, place, count in (0, 0, 2), (50, 20, 1), (100, 15, 6), (150, 35, 5):
                matrix = np.concatenate(matrices[first : first + 40]) / divisor
                for wrong in faults(texts[first : first + 40], place, count).values():
                    with mock.patch.object(alignment, "EXACT_FRAMES", 0):
                        banded = outcome(matrix, vocabulary, " ".join(wrong))
                    with mock.patch.object(alignment, "EXACT_FRAMES", len(matrix)):
                        exact = outcome(matrix, vocabulary, " ".join(wrong))
                    same += banded[1] == exact[1]
                    gaps.append(abs(banded[0] - exact[0]))
            yield model, divisor, len(gaps), same, f"{max(gaps):.0e}"


def grammars():
    words, rng = (DATA / "lm/small/corpus.txt").read_text().split(), random.Random(0)
    sentences = [" ".join(rng.choices(words, k=8)) for _ in range(100_000)]
    names = " | ".join(" ".join(rng.choices(words, k=2)) for _ in range(10_000))
    pieces = "\0".join("ABCDEFGHIJKLMNOPQRSTUVWXYZ'0123456789  ")

    def grammar(source):
        return load_grammar(read_grammar(source), pieces)

    yield "Constraint", "CPU ms", "States"
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, BEAMCLI_CACHE_DIR=folder):
        jsgf = Path(folder, "names.jsgf")
        jsgf.write_text(f"public <call> = call <name> [please]; <name> = {names};")
        for name, function, source in [
            ("100,000 sentences", grammar, sentences),
            ("JSGF with 10,000 names", grammar, jsgf),
            ("the same, cached", grammar, jsgf),
            ("a plate's regex", partial(compile_regex, pieces=pieces), r"[A-Z]{2}\d{2} ?[A-Z]{3}"),
        ]:
            times, built = race({name: partial(function, source)}, rounds=1)
            yield name, round(times[name] * 1000), f"{len(built[name].automaton.final):,}"


if __name__ == "__main__":
    for part in sys.argv[1:] or ["long", "utterances", "safety", "grammars"]:
        rows = globals()[part]()
        table(next(rows), rows)
