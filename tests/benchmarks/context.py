"""Adapting to a domain: mixing in a model of its text, and a chapter of that text as context."""

import tempfile
from functools import partial
from pathlib import Path

from beamcli import Decoder, train_lm
from tests.benchmarks.harness import DATA, LM, MODELS, race, table, texts_of, wer
from tests.datasets import load_set


def mixing_rows(folder):
    domain = Path(folder, "domain.arpa")
    texts = [path.read_text() for path in sorted((DATA / "librispeech/domain").glob("*.txt"))]
    train_lm("\n".join(texts).splitlines(), domain, order=3)
    for model in MODELS:
        labels, matrices, references = load_set(DATA, model)
        models = {"books4": LM, "the domain's 3-gram": domain, "both": [LM, domain]}
        runners = {
            name: partial(texts_of(Decoder(vocab=labels, lm=lm)), matrices) for name, lm in models.items()
        }
        times, found = race(runners, rounds=9)
        for name in models:
            yield model, name, f"{1e3 * times[name] / len(matrices):.3f}", wer(references, found[name])


def context_rows():
    for model in MODELS:
        labels, matrices, references = load_set(DATA, model)
        lines = (DATA / model / "eval.refs.txt").read_text().splitlines()
        chapters = [line.split()[0].rsplit("-", 1)[0] for line in lines]
        names = sorted(set(chapters))
        texts = {path.stem: path.read_text() for path in (DATA / "librispeech/domain").glob("*.txt")}
        others = {name: names[index - len(names) // 2] for index, name in enumerate(names)}
        contexts = (
            None,
            [texts.get(name) for name in chapters],
            [texts.get(others[name]) for name in chapters],
        )
        for lm in LM, None:
            decoder = Decoder(vocab=labels, lm=lm)
            results = (decoder.decode_batch(matrices, context=context) for context in contexts)
            yield (
                model,
                "books4" if lm else "none",
                *(wer(references, [r.text for r in each]) for each in results),
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table(["Posteriors", "LM", "ms", "WER"], mixing_rows(scratch))
    table(["Posteriors", "LM", "No context", "Own chapter", "Another chapter"], context_rows())
