"""What each option costs, as a multiple of a plain `decode` with the language model on wav2vec2.

python -m tests.benchmarks.options [WORD...] times only the rows that hold one of the words.
"""

import random
import sys

from beamcli import Decoder
from tests.benchmarks.harness import DATA, LM, race, table, wer
from tests.datasets import load_set

CHUNK_FRAMES = 8
CONTEXT_WORDS = 400


def words_in(paths):
    return [word for path in sorted(paths) for word in path.read_text().split() if not word[0].isdigit()]


def each(decoder, matrices, read=lambda result: result.text, **biases):
    """Decodes one matrix at a time, each with its own value of every bias."""
    calls = [{name: values[index] for name, values in biases.items()} for index in range(len(matrices))]
    return lambda: [read(decoder.decode(matrix, **own)) for matrix, own in zip(matrices, calls, strict=True)]


def streamed(decoder, matrix):
    stream = decoder.stream()
    for start in range(0, len(matrix), CHUNK_FRAMES):
        stream.feed(matrix[start : start + CHUNK_FRAMES])
    return stream.finish().text


def runners(labels, matrices):
    plain, choose = Decoder(vocab=labels, lm=LM), random.Random(0)
    rare = (DATA / "wav2vec2/eval.hotwords.txt").read_text().split()
    domain = words_in((DATA / "librispeech/domain").glob("*.txt"))
    starts = [choose.randrange(len(domain) - CONTEXT_WORDS) for _ in matrices]
    lexicon = sorted(set(words_in((DATA / "librispeech").glob("dev-*.txt"))))
    return {
        "Plain": each(plain, matrices),
        "Ten new hotwords on every call": each(
            plain, matrices, hotwords=[choose.sample(rare, 10) for _ in matrices]
        ),
        f"A new context of {CONTEXT_WORDS} words on every call": each(
            plain, matrices, context=[" ".join(domain[start : start + CONTEXT_WORDS]) for start in starts]
        ),
        "1,000 hotwords": each(plain.replace(hotwords=rare), matrices),
        "Word times and confidence, every word read": each(
            plain.replace(timestamps=True),
            matrices,
            lambda result: " ".join(word.word for word in result.nbest[0].words),
        ),
        "10-best, every text read": each(
            plain.replace(nbest=10), matrices, lambda result: next(iter([h.text for h in result.nbest]))
        ),
        "One suppressed phrase that is never said": each(plain.replace(hotwords={"shut up": -20}), matrices),
        f"A lexicon of {len(lexicon):,} words, open": each(plain.replace(lexicon=lexicon), matrices),
        f"A lexicon of {len(lexicon):,} words, forced": each(
            plain.replace(lexicon=lexicon, on_mismatch="force"), matrices
        ),
        f"A stream fed {CHUNK_FRAMES} frames at a time": lambda: [streamed(plain, m) for m in matrices],
    }


def main(wanted):
    labels, matrices, references = load_set(DATA, "wav2vec2")
    chosen = {
        name: runner
        for name, runner in runners(labels, matrices).items()
        if name == "Plain" or not wanted or any(word in name for word in wanted)
    }
    times, texts = race(chosen, rounds=7)
    table(
        ["Work", "ms", "Times plain", "WER"],
        [
            (
                name,
                f"{1e3 * seconds / len(matrices):.3f}",
                f"{seconds / times['Plain']:.1f}",
                wer(references, texts[name]),
            )
            for name, seconds in times.items()
        ],
    )


if __name__ == "__main__":
    main(sys.argv[1:])
