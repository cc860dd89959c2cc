"""What the search needs of a language model's word list: a trie, a spelling model and a few facts."""

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from beamcli.core.characters import SENTENCE_MARKS, Case, case_of, compose, decompose, marks_in
from beamcli.core.layouts.language import CLASS_BITS, NATS_PER_SPELLING_COST, RECENT_MASK
from beamcli.core.layouts.pieces import ROOT, TRIE_NODE, Spelling
from beamcli.lm.ngram import NgramModel
from beamcli.lm.pieces import END, joined, to_spelling
from beamcli.runtime.cache import Arrays, cached_arrays

if TYPE_CHECKING:
    from beamcli.lm.mixture import Mixture

_CLASSES = 1 << CLASS_BITS
_SEPARATORS = ("<space>", "<sp>", "|", "▁", "_", "#")
_SAMPLE_SIZE = 500
# The share of running words that must hold a mark for the model to count as knowing it. A few
# abbreviations do not teach it where sentences end.
_MARK_SHARE, _SENTENCE_MARK_SHARE = 1e-4, 1e-2


class WordFacts(NamedTuple):
    sample: list[str]  # spread evenly over the list
    letters: str  # each character of the words once
    case: Case
    are_characters: bool
    separator: str  # the entry that a character model would use for the space, if there is one
    separator_id: int
    word_marks: str  # punctuation that occurs within words
    lone_marks: str  # punctuation that is a word of its own
    unknown_unigram: float


class WordIndex(NamedTuple):
    nodes: np.ndarray
    unigrams: np.ndarray
    byte_classes: np.ndarray
    spelling_costs: np.ndarray
    facts: WordFacts


def index_of_model(model: "NgramModel | Mixture") -> WordIndex:
    """Built once for each model file, then mapped from the cache."""

    def build() -> Arrays:
        words = list(model.words())
        words[model.begin_id] = words[model.end_id] = ""
        index = index_words(words, model.unigram_log10() * math.log(10))
        facts = np.frombuffer(json.dumps(index.facts).encode(), np.uint8)
        return index._asdict() | {"nodes": index.nodes.view(np.uint8), "facts": facts}

    stored = cached_arrays("words", model.place, model.stamp, build)
    facts = WordFacts(*json.loads(stored["facts"].tobytes()))
    arrays = stored["unigrams"], stored["byte_classes"], stored["spelling_costs"]
    return WordIndex(stored["nodes"].view(TRIE_NODE), *arrays, facts)


def index_words(words: Sequence[str], unigrams: np.ndarray) -> WordIndex:
    """Word 0 is <unk>, and an empty word is left out. Unigrams are natural logs."""
    from beamcli.lm.trie import MAX_ENTRY_BYTES, TrieBuilder

    # The likeliest comes last, so that it wins if two words differ only in how accents are encoded.
    order = np.argsort(unigrams, kind="stable").tolist()
    ids = np.array([id_ for id_ in order if id_ and 0 < len(words[id_]) <= MAX_ENTRY_BYTES // 12], np.int64)
    listed = [words[id_] for id_ in ids]
    facts = _find_facts(listed, ids, unigrams)
    entries, ids = _spellings(listed, ids, facts.are_characters)
    byte_classes, spelling_costs = _spelling_model(to_spelling(entries))
    trie = TrieBuilder(to_spelling(entries))
    nodes = trie.nodes()
    nodes["value"][trie.ends] = ids
    nodes["best"] = trie.best_below(unigrams[ids])
    recent, costs = np.zeros(len(trie), np.int64), np.zeros(len(trie), np.int64)
    for level in trie.levels():
        grams = recent[trie.parents[level]] << CLASS_BITS | byte_classes[trie.labels[level]]
        recent[level], costs[level] = grams & RECENT_MASK, costs[trie.parents[level]] + spelling_costs[grams]
    nodes["spelling_cost"] = np.minimum(costs, 0xFFFF)
    nodes["value"][ROOT] = 0
    return WordIndex(trie.packed(nodes)[0], unigrams.astype(np.float32), byte_classes, spelling_costs, facts)


def _spellings(words: list[str], ids: np.ndarray, are_characters: bool) -> tuple[str, np.ndarray]:
    """The words decomposed, then in any other form that a vocabulary may spell, and their ids."""
    listed = joined(words)
    if listed.isascii():
        return listed, ids
    entries = decompose(listed)
    # Byte tokens write composed letters. Codes for tokens must be found as they are, and a token Σ cannot
    # know whether it ends its word.
    forms = compose(listed), listed if are_characters else entries.replace("ς", "σ")
    decomposed = entries.split(END)
    others = [
        (word, at) for form in forms for at, word in enumerate(form.split(END)) if word != decomposed[at]
    ]
    return entries + joined(word for word, _ in others), np.append(ids, ids[[at for _, at in others]])


def _find_facts(words: list[str], ids: np.ndarray, unigrams: np.ndarray) -> WordFacts:
    plain = [word for word in words if not (len(word) > 2 and word[0] + word[-1] in ("<>", "[]"))]
    are_characters = all(len(word) == 1 or len(compose(word)) == 1 for word in plain)
    short = {word.lower(): id_ for word, id_ in zip(words, ids.tolist(), strict=True) if not word.isalnum()}
    separator = next((name for name in _SEPARATORS if name in short), "")
    masses = np.exp(unigrams.astype(np.float64))
    shares = dict.fromkeys(marks_in("".join(short)), 0.0)
    for word, id_ in short.items():
        for mark in shares.keys() & set(word) if len(word) > 1 else ():
            shares[mark] += masses[id_]
    known = [
        m
        for m, share in shares.items()
        if share >= (_SENTENCE_MARK_SHARE if m in SENTENCE_MARKS else _MARK_SHARE)
    ]
    return WordFacts(
        sample=sorted(plain)[:: 1 + len(plain) // _SAMPLE_SIZE],
        letters="".join(sorted(set(compose(joined(plain))) - {END})),
        case=case_of(plain),
        are_characters=are_characters,
        separator=separator,
        separator_id=short.get(separator, -1),
        word_marks="".join(sorted(known)),
        lone_marks="".join(sorted(shares.keys() & short.keys())),
        unknown_unigram=float(unigrams[0]),
    )


def _spelling_model(words: Spelling) -> tuple[np.ndarray, np.ndarray]:
    """A Witten-Bell 4-gram over the words' bytes, of which the rarest share one class."""
    frequencies = np.bincount(words.data, minlength=256)
    common = np.argsort(-frequencies, kind="stable")[: min(_CLASSES - 2, np.count_nonzero(frequencies))]
    byte_classes = np.full(256, _CLASSES - 1, np.uint8)
    byte_classes[common] = 1 + np.arange(len(common))
    # Three edges before each word give its first letters a history, and the first of them ends the last.
    classes = np.insert(byte_classes[words.data], np.repeat(words.offsets, 3), 0).astype(np.int32)
    grams = sum(classes[back : len(classes) - 3 + back] << CLASS_BITS * (3 - back) for back in range(4))
    grams = np.asarray(grams)[(classes[2:-1] != 0) | (classes[3:] != 0)]
    probabilities = np.full(_CLASSES, 1 / _CLASSES, np.float32)
    for order in range(1, 5):
        counts = np.bincount(grams % _CLASSES**order, minlength=_CLASSES**order).astype(np.float32)
        counts = counts.reshape((_CLASSES,) * order)
        kinds = np.maximum(np.count_nonzero(counts, axis=-1, keepdims=True), 1).astype(np.float32)
        probabilities = (counts + kinds * probabilities) / (counts.sum(axis=-1, keepdims=True) + kinds)
    probabilities[..., -1] /= max(1, int(np.count_nonzero(frequencies)) - len(common))
    costs = np.minimum(np.rint(-np.log(probabilities) / NATS_PER_SPELLING_COST), 255)
    return byte_classes, costs.astype(np.uint8).ravel()
