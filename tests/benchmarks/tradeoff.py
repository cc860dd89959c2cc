"""Plots WER against time for beamcli and each peer, into docs/wer-against-time.svg."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt

from beamcli import Decoder
from tests.benchmarks import peers
from tests.benchmarks.harness import DATA, LM, race, table, texts_of, wer
from tests.datasets import load_set

PLOT = Path(__file__).parents[2] / "docs/wer-against-time.svg"


def ours(labels):
    default = Decoder(vocab=labels, lm=LM)
    yield "defaults", texts_of(default)
    for tokens, beam, width in (2, 4, 8), (4, 5, 16), (7, 10, 64), (10, 14, 100):
        decoder = default.replace(token_threshold=tokens, beam_threshold=beam, beam_width=width)
        yield f"{tokens} and {beam} nats, width {width}", texts_of(decoder)


def at_three_widths(build, labels):
    yield "defaults", build(labels, LM)
    for width in (3, 10):
        yield f"width {width}", build(labels, LM, beam_width=width)


def ctc_beam_decoder(labels):
    yield from at_three_widths(peers.ctc_beam_decoder, labels)
    narrow = peers.ctc_beam_decoder(labels, LM, {"unk_score_offset": -5}, beam_prune_logp=-6)
    yield "prune at 6 nats, unknown offset -5", narrow


def flashlight(labels):
    yield "defaults", peers.flashlight(labels, LM)
    for tokens, threshold in (2, 10), (4, 14):
        narrow = peers.flashlight(labels, LM, tokens=tokens, threshold=threshold, lm_weight=1.15)
        yield f"{tokens} tokens, threshold {threshold}, weight 1.15", narrow


def kaldi_decoder(labels):
    for beam, most in (14, 100), (18, 100), (22, 200), (30, 500):
        yield f"beam {beam}, {most} active", peers.kaldi_decoder(labels, LM, beam, most)


CONTENDERS = {
    "beamcli": ours,
    "ctc-beam-decoder": ctc_beam_decoder,
    "kaldi-decoder": kaldi_decoder,
    "pyctcdecode": partial(at_three_widths, peers.pyctcdecode),
    "flashlight": flashlight,
}


def points_of(name):
    """One decoder at several breadths of search, with the same language model."""
    labels, matrices, references = load_set(DATA, "wav2vec2")
    times, texts = race({setting: partial(run, matrices) for setting, run in CONTENDERS[name](labels)}, 4)
    return [
        (name, key, f"{1e3 * times[key] / len(matrices):.3f}", wer(references, texts[key])) for key in times
    ]


def plot(points):
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "beamcli"}
    figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
    for name in dict.fromkeys(point[0] for point in points):
        own = sorted(
            (float(ms), float(rate), setting) for decoder, setting, ms, rate in points if decoder == name
        )
        (line,) = axes.plot(
            *list(zip(*own, strict=True))[:2], marker="o", markerfacecolor="white", label=name
        )
        for ms, rate, _ in (point for point in own if point[2] == "defaults"):
            axes.plot(ms, rate, "o", color=line.get_color())
    axes.set(xscale="log", xlabel="CPU ms per utterance (filled: default settings)", ylabel="WER, %")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    figure.savefig(PLOT, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    # Each has a process of its own: in a shared one, the other peers slow ctc-beam-decoder down.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        points = [point for own in pool.map(points_of, CONTENDERS) for point in own]
    table(["Decoder", "Setting", "ms", "WER"], points)
    plot(points)
