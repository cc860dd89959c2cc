"""WER on the eval sets with each utterance's own chapter as its context, and with another chapter."""

from beamcli import Decoder
from tests.benchmarks.harness import DATA, LM, MODELS, table, wer
from tests.datasets import load_set


def rows():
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
    table(["Posteriors", "LM", "No context", "Own chapter", "Another chapter"], rows())
