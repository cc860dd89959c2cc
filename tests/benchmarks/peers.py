"""Other decoders, each set up as a function from a list of log-probability matrices to their texts.

pip install ctc-beam-decoder fast-ctc-decode flashlight-text kenlm pygtrie matplotlib
pip install kaldi-decoder kaldifst kaldilm
pip install --no-deps pyctcdecode
"""

import logging
from functools import cache

import numpy as np

from beamcli.lm.ngram import load_ngram


@cache
def unigrams(lm):
    return [word for word in load_ngram(lm).words() if not word.startswith("<")]


def peer_labels(labels):
    """The blank as "", the delimiter as a space, and the language model's case."""
    return [
        {"<pad>": "", "|": " "}.get(label, label if label[0] == "<" else label.upper()) for label in labels
    ]


def _lm_arguments(lm):
    return {"kenlm_model_path": str(lm), "unigrams": unigrams(lm)} if lm else {}


def ctc_beam_decoder(labels, lm=None, weights=None, method="decode", **options):
    from ctc_beam_decoder import build_ctcdecoder

    decode = getattr(build_ctcdecoder(peer_labels(labels), **_lm_arguments(lm), **weights or {}), method)
    return lambda matrices: [decode(matrix, **options) for matrix in matrices]


def pyctcdecode(labels, lm=None, **options):
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    from pyctcdecode import build_ctcdecoder

    decoder = build_ctcdecoder(peer_labels(labels), **_lm_arguments(lm))
    return lambda matrices: [decoder.decode(matrix, **options) for matrix in matrices]


def fast_ctc_decode(labels, width=10, cut=0.0067):
    """It takes probabilities, which the caller works out beforehand."""
    from fast_ctc_decode import beam_search

    alphabet = ["" if label.startswith("<") else label for label in peer_labels(labels)]
    return lambda matrices: [
        " ".join(beam_search(matrix, alphabet, width, cut)[0].split()) for matrix in matrices
    ]


def numpy_greedy(labels):
    blank = labels.index("<pad>")
    pieces = ["" if label.startswith("<") else label.replace("▁", " ") for label in peer_labels(labels)]

    def decode(matrix):
        path = matrix.argmax(axis=1)
        is_kept = path != blank
        is_kept[1:] &= path[1:] != path[:-1]
        return "".join([pieces[token] for token in path[is_kept].tolist()]).strip()

    return lambda matrices: list(map(decode, matrices))


@cache
def _kaldi_graph(labels, lm):
    from tests.benchmarks.kaldi_graph import graph_of

    return graph_of(labels, lm.with_name("books4.arpa.xz"), unigrams(lm))


def kaldi_decoder(labels, lm, beam=22, max_active=200):
    """The defaults reach beamcli's WER. Keeping no minimum of paths alive halves its time."""
    import kaldifst
    from kaldi_decoder import DecodableCtc, FasterDecoder, FasterDecoderOptions

    words, blank, graph = unigrams(lm), labels.index("<pad>"), _kaldi_graph(tuple(labels), lm)
    decoder = FasterDecoder(graph, FasterDecoderOptions(beam=beam, max_active=max_active, min_active=0))
    last_frame = np.where(np.isin(labels, ["<pad>", "|"]), 0, -100).astype(np.float32)

    def decode(matrix):
        is_blank = matrix[:, blank] > np.log(0.95)
        is_kept = ~(is_blank & np.append(False, is_blank[:-1]))
        # Doubling the acoustic scores gives the model a weight of 0.5.
        decoder.decode(DecodableCtc(2 * np.vstack([matrix[is_kept], last_frame])))
        found = kaldifst.get_linear_symbol_sequence(decoder.get_best_path()[1])[2]
        return " ".join(words[number - 1] for number in found)

    return lambda matrices: list(map(decode, matrices))


@cache
def _flashlight_lexicon(labels, lm):
    from flashlight.lib.text.decoder import SmearingMode, Trie
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    words, columns = [*unigrams(lm), "<unk>"], {label: column for column, label in enumerate(labels)}
    model, trie = KenLM(str(lm), Dictionary(words)), Trie(len(labels), columns["|"])
    start = model.start(False)
    for index, word in enumerate(words[:-1]):
        trie.insert([columns[letter] for letter in word + "|"], index, model.score(start, index)[1])
    trie.smear(SmearingMode.MAX)
    return words, model, trie


def flashlight(labels, lm, width=50, tokens=None, threshold=50, lm_weight=2.0, word_score=0.0):
    """The lexicon decoder over the model's words, by default with torchaudio's settings."""
    from flashlight.lib.text.decoder import CriterionType, LexiconDecoder, LexiconDecoderOptions

    words, model, trie = _flashlight_lexicon(tuple(labels), lm)
    options = LexiconDecoderOptions(
        width, tokens or len(labels), threshold, lm_weight, word_score, -np.inf, 0, False, CriterionType.CTC
    )
    decoder = LexiconDecoder(
        options, trie, model, labels.index("|"), labels.index("<pad>"), len(words) - 1, [], False
    )

    def decode(matrix):
        best = decoder.decode(matrix.ctypes.data, *matrix.shape)[0]
        return " ".join(words[index] for index in best.words if index >= 0)

    return lambda matrices: list(map(decode, matrices))
