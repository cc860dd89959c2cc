"""Every kind of input and option beside a peer, to find slow paths.

    python -m tests.benchmarks.shapes [FOLDER...]

Each folder holds posteriors that no default was tuned on, as make_noisy writes them.
"""

import json
import lzma
import sys
import tempfile
from pathlib import Path

import numpy as np

from beamcli import Decoder
from tests.benchmarks import peers
from tests.benchmarks.harness import COMPARISON, DATA, LM, compare, table, texts_of
from tests.datasets import Dataset, load_set, log_softmax

CPP = "ctc-beam-decoder"


def first(count, model="wav2vec2", temperature=1):
    labels, matrices, references = load_set(DATA, model)
    return Dataset(
        labels, [log_softmax(matrix / temperature) for matrix in matrices[:count]], references[:count]
    )


def widened(dataset, columns):
    """The same posteriors among many more pieces that are never said."""
    random = np.random.default_rng(0)
    extra = [f"▁q{number:x}" for number in range(columns - len(dataset.labels))]
    matrices = [
        log_softmax(
            np.hstack([matrix[:, :-1], random.normal(-18, 1, (len(matrix), len(extra))), matrix[:, -1:]])
        )
        for matrix in dataset.matrices
    ]
    return Dataset([*dataset.labels[:-1], *extra, dataset.labels[-1]], matrices, dataset.references)


def noise(labels, frames):
    return Dataset(labels, [log_softmax(np.random.default_rng(0).normal(size=(frames, len(labels))))], None)


def from_folder(folder):
    references = dict(line.split(" ", 1) for line in (folder / "refs.txt").read_text().splitlines())
    matrices = [log_softmax(np.load(folder / f"{key}.npy")) for key in references]
    return Dataset(list(json.loads((folder / "vocab.json").read_text())), matrices, list(references.values()))


def row(work, dataset, lm=LM, peer_options=None, **options):
    ours = texts_of(Decoder(vocab=dataset.labels, blank="<pad>", lm=lm, **options))
    return compare(
        work, dataset, ours, CPP, peers.ctc_beam_decoder(dataset.labels, lm, **peer_options or {}), 3
    )


def rows(scratch):
    speech, pieces = first(100), first(50, "parakeet")
    for folder in map(Path, sys.argv[1:]):
        yield row(f"Unseen audio: {folder.name}", from_folder(folder))
    yield row("One matrix of 50 frames", Dataset(speech.labels, [speech.matrices[0][25:75]], None))
    yield row("5,000 columns", widened(pieces, 5000))
    yield row("Flat: wav2vec2 logits / 3", first(20, temperature=3))
    yield row("Flat: parakeet logits / 3", first(10, "parakeet", temperature=3))
    yield row("Noise, 200 x 32", noise(speech.labels, 200))
    # The peer's threshold is absolute, and would leave it no token but the best.
    yield row("Noise, 50 x 1,025", noise(pieces.labels, 50), peer_options={"token_min_logp": -5.2})
    for width in (1, 10, 100, 1000):
        yield row(f"Width {width:,}", speech, peer_options={"beam_width": width}, beam_width=width)
    flat = first(5, temperature=3)
    yield row("Width 1,000, logits / 3", flat, peer_options={"beam_width": 1000}, beam_width=1000)
    everything = {"beam_width": 100, "token_min_logp": -1000, "beam_prune_logp": -1000}
    yield row("`--no-prune`, width 100", first(3), peer_options=everything, no_prune=True, beam_width=100)
    yield row("No LM", speech, lm=None)
    arpa = scratch / "books4.arpa"
    arpa.write_bytes(lzma.decompress((DATA / "lm/books4.arpa.xz").read_bytes()))
    yield row("ARPA", speech, lm=arpa)
    yield row("Small probing binary", speech, lm=DATA / "lm/small/probing.bin")
    yield row("kenlm engine", speech, lm_engine="kenlm")
    yield row("Word times and confidence", speech, timestamps=True)
    yield row("`--decoder beam`, 10-best", speech, lm=None, decoder="beam", nbest=10)
    yield row("Regex", speech, regex="[A-Z' ]*")
    yield row("Grammar of the 100 sentences", speech, grammar=speech.references)
    yield row("The same, forced", speech, grammar=speech.references, on_mismatch="force")
    peer = peers.flashlight(speech.labels, LM, tokens=4, threshold=14, lm_weight=1.15)
    for on_mismatch in ("open", "force"):
        ours = texts_of(
            Decoder(vocab=speech.labels, lm=LM, lexicon=peers.unigrams(LM), on_mismatch=on_mismatch)
        )
        yield compare(
            f"Lexicon of the LM's words, {on_mismatch}", speech, ours, "flashlight, narrowed", peer, 3
        )
    probabilities, rust = [np.exp(matrix) for matrix in flat.matrices], peers.fast_ctc_decode(flat.labels)
    ours = texts_of(Decoder(vocab=flat.labels, beam_width=10))
    yield compare("No LM, width 10, logits / 3", flat, ours, "fast-ctc-decode", lambda _: rust(probabilities))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        table(COMPARISON, rows(Path(name)))
