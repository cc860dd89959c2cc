"""One long recording, offline and streamed. `segments.py` splits it."""

import sys
from functools import partial

import numpy as np

from beamcli import Decoder
from tests.benchmarks import peers
from tests.benchmarks.harness import COMPARISON, DATA, LM, compare, measure, race, table, texts_of, wer
from tests.datasets import Dataset, load_set

FRAME_SECONDS = 0.02
ENDLESS = """
import itertools, sys, time
import numpy as np
from beamcli import Decoder
archive, lm, vocab, hours = sys.argv[1:]
frames = np.concatenate(list(np.load(archive).values()))
chunks = itertools.cycle(np.split(frames[: len(frames) // 25 * 25], len(frames) // 25))
stream, count, start = Decoder(vocab=vocab, lm=lm).stream(), int(hours) * 7200, time.process_time()
for chunk in itertools.islice(chunks, count):
    stream.feed(chunk)
print((time.process_time() - start) / count * 1e6)
stream.finish()
"""


def joined_rows(decoder, matrices, references):
    inputs = {"400 utterances": matrices, "One matrix of 44 minutes": [np.concatenate(matrices)]}
    times, texts = race({name: partial(texts_of(decoder), given) for name, given in inputs.items()})
    for name in inputs:
        yield (
            name,
            f"{1e9 * times[name] / sum(map(len, matrices)):.0f}",
            wer([" ".join(references)], [" ".join(texts[name])]),
        )


def lags(decoder, matrix):
    """For each word, the seconds from its last frame to the one with which it settles."""
    stream, settled_at = decoder.stream(), []
    for frame in range(len(matrix)):
        settled_at += [frame + 1] * len(stream.feed(matrix[frame : frame + 1]).settled.split())
    words = decoder.replace(timestamps=True).decode(matrix).nbest[0].words
    settled_at += [len(matrix)] * (len(words) - len(settled_at))
    return [(frame - word.end) * FRAME_SECONDS for frame, word in zip(settled_at, words, strict=True)]


def lag_rows(decoder, matrices):
    for name, divisor in ("As they are", 1), ("Divided by 3", 3):
        seconds = lags(decoder, np.concatenate(matrices) / divisor)
        yield name, *(f"{value:.2f}" for value in np.percentile(seconds, [50, 95]))


def endless_rows():
    for hours in (1, 10):
        files = DATA / "wav2vec2/eval.npz", LM, DATA / "wav2vec2/vocab.json"
        (_, _, peak), output = measure([sys.executable, "-c", ENDLESS, *files, hours])
        yield hours, f"{float(output):.0f}", f"{peak:.0f}"


if __name__ == "__main__":
    labels, matrices, references = load_set(DATA, "wav2vec2")
    decoder = Decoder(vocab=labels, lm=LM)
    table(["Input", "ns per frame", "WER"], joined_rows(decoder, matrices, references))
    part = Dataset(labels, [np.concatenate(matrices[:100])], [" ".join(references[:100])])
    peer = peers.ctc_beam_decoder(labels, LM)
    table(
        COMPARISON,
        [compare("One matrix of 12 minutes", part, texts_of(decoder), "ctc-beam-decoder", peer, 2)],
    )
    table(["Logits", "Median lag, s", "95th percentile, s"], lag_rows(decoder, matrices))
    table(["Hours streamed", "µs per half-second chunk", "Peak MB"], endless_rows())
