"""Builds the graph that kaldi-decoder searches: the CTC topology over a letter lexicon and the n-gram model.

It takes about five minutes and 750 MB, so it is kept in the cache folder. A label is its column plus one.
"""

import lzma
import tempfile
from pathlib import Path

import kaldifst
import kaldilm

from beamcli.runtime.cache import cache_folder, digest

WORD_BONUS = 1.0


def _compiled(arcs, final_states):
    lines = [" ".join(map(str, arc)) for arc in arcs]
    return kaldifst.compile("\n".join([*lines, *map(str, final_states)]), keep_state_numbering=True)


def _lexicon(words, codes, backoff):
    arcs, states = [(0, 0, backoff, len(words) + 3)], 0
    for number, word in enumerate(words, 1):
        source = 0
        for letter in word:
            states += 1
            arcs.append((source, states, codes[letter], 0 if source else number))
            source = states
        arcs.append((source, 0, codes["|"], 0, -WORD_BONUS))
    return _compiled(arcs, [0])


def _topology(codes, backoff):
    """State 0 follows a blank, and every other the token of its number."""
    tokens = [code for label, code in codes.items() if len(label) == 1]
    arcs = []
    for state in 0, *tokens:
        arcs += [(state, 0, codes["<pad>"], 0), (state, state, 0, backoff)]
        arcs += [(state, token, token, 0 if token == state else token) for token in tokens]
    return _compiled(arcs, [0, *tokens])


def _grammar(arpa_xz, words):
    with tempfile.TemporaryDirectory() as folder:
        arpa, symbols, fst = (Path(folder, name) for name in ("lm.arpa", "words.txt", "G.fst"))
        arpa.write_bytes(lzma.decompress(arpa_xz.read_bytes()))
        names = ["<eps>", *words, "<s>", "</s>", "#0"]
        symbols.write_text("".join(f"{name} {number}\n" for number, name in enumerate(names)))
        kaldilm.arpa2fst(str(arpa), str(fst), disambig_symbol="#0", read_symbol_table=str(symbols))
        return kaldifst.StdVectorFst.read(str(fst))


def graph_of(labels, arpa_xz, words):
    path = cache_folder() / f"HLG-{digest([labels, words])}.fst"
    if not path.exists():
        codes, backoff = {label: column + 1 for column, label in enumerate(labels)}, len(labels) + 1
        lexicon, topology = _lexicon(words, codes, backoff), _topology(codes, backoff)
        for fst in lexicon, topology:
            kaldifst.arcsort(fst, sort_type="olabel")
        spelled = kaldifst.compose(lexicon, _grammar(arpa_xz, words))
        kaldifst.determinize_star(spelled)
        kaldifst.minimize_encoded(spelled)
        kaldifst.arcsort(spelled, sort_type="ilabel")
        kaldifst.compose(topology, spelled).write(str(path))
    return kaldifst.StdConstFst(kaldifst.StdVectorFst.read(str(path)))
