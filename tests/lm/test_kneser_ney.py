"""Estimates, against lmplz's own and against the formulas written out plainly."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beamcli.lm.arpa_writer import arpa_blocks
from beamcli.lm.kneser_ney import FALLBACK_DISCOUNTS, estimate
from tests.lm.naive_ngram import log10_probability, read_entries


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "model.arpa"

    def entries(sentences, order, prune=(0,)):
        model = estimate([["<s>", *words, "</s>"] for words in sentences], order, prune)
        path.write_bytes(b"".join(arpa_blocks(model)))
        return read_entries(path)

    return entries


@pytest.mark.parametrize(
    ("text", "expected", "prune"),
    [
        ("lm/small/corpus.txt", "lm/small/model.arpa.gz", (0,)),
        ("lm/small/corpus.txt", "lm/small/pruned.arpa", (0, 0, 1)),
        ("public/wenet_zh/character_corpus", "public/wenet_zh/character_corpus.arpa", (0,)),
    ],
)
def test_estimates_equal_lmplz(text, expected, prune, train, data):
    ours = train(map(str.split, (data / text).read_text(encoding="utf-8").splitlines()), 4, prune)
    theirs = read_entries(data / expected)
    assert ours.keys() == theirs.keys()
    assert np.abs(np.array([ours[ngram] for ngram in theirs]) - list(theirs.values())).max() < 1e-5


def naive_model(sentences, order):
    """P(word | context) as a function, without pruning."""
    padded = [("<s>", *words, "</s>") for words in sentences]
    seen = Counter(s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1))
    before = Counter(ngram[1:] for ngram in seen)
    counts = {ngram: before[ngram] or seen[ngram] for ngram in seen if ngram != ("<s>",)}

    def discount(ngram):
        t = Counter(count for other, count in counts.items() if len(other) == len(ngram))
        found = [k - (k + 1) * t[1] / (t[1] + 2 * t[2]) * t[k + 1] / t[k] if t[k] else 0 for k in (1, 2, 3)]
        return (found if min(found) > 0 else FALLBACK_DISCOUNTS)[min(counts[ngram], 3) - 1]

    def probability(ngram):
        if not ngram:
            return 1 / (sum(len(other) == 1 for other in counts) + 1)
        siblings = [other for other in counts if other[:-1] == ngram[:-1]]
        own = counts[ngram] - discount(ngram) if ngram in counts else 0
        shared = sum(map(discount, siblings)) * probability(ngram[1:])
        return (own + shared) / sum(counts[other] for other in siblings)

    return probability


def test_estimates_equal_the_formulas(train, sample):
    sentences = [line.split() for line in (sample / "corpus.txt").read_text().splitlines()[:60]]
    entries, probability = train(sentences, 3), naive_model(sentences, 3)
    for ngram in list(entries)[::37]:
        assert entries[ngram][0] == pytest.approx(math.log10(probability(ngram)), abs=1e-5)


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "c", "d", "<unk>"]), min_size=1), min_size=1),
    st.integers(1, 6),
    st.lists(st.integers(0, 3), min_size=1).map(sorted),
)
def test_every_context_sums_to_one(train, sentences, order, prune):
    entries = train(sentences, order, prune)
    words = [ngram for ngram in entries if len(ngram) == 1 and ngram != ("<s>",)]
    for context in [(), *(ngram for ngram in entries if len(ngram) < order)]:
        total = sum(10 ** log10_probability(entries, context + word) for word in words)
        assert total == pytest.approx(1, abs=1e-4)
    assert all(ngram[:-1] in entries and ngram[1:] in entries for ngram in entries if len(ngram) > 1)
