"""Estimates an interpolated modified Kneser-Ney model (Chen and Goodman, 1998) as KenLM's lmplz does."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from beamcli.core.errors import InputError

UNK, BEGIN, END = range(3)
MAX_UNITS = 2**31 - 1
# For an order whose counts are too few or too regular to estimate its own.
FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


class Section(NamedTuple):
    """The n-grams of one order. Each is an entry of the section before, its context, and one more word."""

    contexts: np.ndarray
    words: np.ndarray
    probabilities: np.ndarray  # log10
    backoffs: np.ndarray  # log10; empty for the top order


class Estimate(NamedTuple):
    words: list[str]
    sections: list[Section]
    sentences: int
    units: int
    fallback_orders: list[int]


class _Ngrams(NamedTuple):
    """Contexts and suffixes are places among the n-grams of the order below."""

    contexts: np.ndarray
    words: np.ndarray
    suffixes: np.ndarray
    counts: np.ndarray


def estimate(
    units: Iterable[Iterable[str]], order: int, prune: Sequence[int] = (0,), known: Sequence[str] = ()
) -> Estimate:
    """`units` come in runs, with `<s>` and `</s>` around each sentence.

    An n-gram is left out if it was seen at most `prune[n - 1]` times. The last threshold serves for all
    higher orders, and none may be below the one before it. The `known` units are entries even if unseen.
    """
    words, text = _number_units(units)
    words += [word for word in known if word not in words]
    levels = _count(text, len(words), order)
    sentences = int(levels[0].counts[END])
    # Unigrams interpolate with a uniform distribution, as if it were order 0 with a single entry.
    lower, places = np.empty(0), np.zeros(1, np.int32)
    sections: list[Section] = []
    fallback_orders, lower_kept = [], np.ones(1, bool)
    for depth in range(order):
        level = levels.pop(0)
        counts = _adjusted_counts(level, levels)
        kept = level.counts > prune[min(depth, len(prune) - 1)]
        if depth == 0:
            counts[BEGIN], kept[[UNK, BEGIN, END, *map(words.index, known)]] = 0, True
            lower = np.array([1 / (kept.sum() - 1)])
        discounts = _discounts(counts)
        if discounts is None and len(counts):
            fallback_orders.append(depth + 1)
        lower, weights = _interpolate(level, counts, kept, discounts or FALLBACK_DISCOUNTS, lower)
        if depth == 0:
            lower[BEGIN] = 1  # never predicted; lmplz writes it so
        else:
            sections[-1] = sections[-1]._replace(backoffs=_log10(weights[lower_kept]))
        contexts = places[level.contexts[kept]]
        sections.append(Section(contexts, level.words[kept], _log10(lower[kept]), np.empty(0, np.float32)))
        places, lower_kept = kept.cumsum(dtype=np.int32) - 1, kept
    return Estimate(words, sections, sentences, len(text) - 2 * sentences, fallback_orders)


def _number_units(units: Iterable[Iterable[str]]) -> tuple[list[str], np.ndarray]:
    ids = defaultdict(count(END + 1).__next__, {"<unk>": UNK, "<s>": BEGIN, "</s>": END, "<UNK>": UNK})
    runs = [np.fromiter(map(ids.__getitem__, run), np.int32) for run in units]
    total = sum(map(len, runs))
    if not 0 < total <= MAX_UNITS:
        raise InputError(f"the text has {total:,} words or other units; expected 1 to {MAX_UNITS:,}")
    del ids["<UNK>"]
    return list(ids), np.concatenate(runs)


def _count(text: np.ndarray, word_count: int, order: int) -> list[_Ngrams]:
    nothing = np.zeros(word_count, np.int32)
    counts = np.bincount(text, minlength=word_count).astype(np.int32)
    levels = [_Ngrams(nothing, np.arange(word_count, dtype=np.int32), nothing, counts)]
    # Where each n-gram occurs, in the n-grams' order. Sorting by the word before gives the next order's.
    ngrams, starts = _stable_sort(text)
    starting_at = text
    for _ in range(1, order):
        before = text[starts - 1]  # the text ends with </s>, which so comes before every <s>
        inside = before != END
        firsts, ranking = _stable_sort(before[inside])
        starts, suffixes = starts[inside][ranking] - 1, ngrams[inside][ranking]
        is_new = np.ones(len(starts), bool)
        is_new[1:] = (firsts[1:] != firsts[:-1]) | (suffixes[1:] != suffixes[:-1])
        counts = np.diff(np.flatnonzero(is_new), append=len(starts)).astype(np.int32)
        suffixes, ngrams = suffixes[is_new], is_new.cumsum(dtype=np.int32) - 1
        levels.append(_Ngrams(starting_at[starts[is_new]], levels[-1].words[suffixes], suffixes, counts))
        starting_at = np.empty(len(text), np.int32)
        starting_at[starts] = ngrams
    return levels


def _stable_sort(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted values and where each came from. Sorting both as one number beats argsort."""
    packed = values.astype(np.int64) << 32 | np.arange(len(values))
    packed.sort()
    return (packed >> 32).astype(np.int32), packed.astype(np.int32)


def _adjusted_counts(level: _Ngrams, above: list[_Ngrams]) -> np.ndarray:
    """How many different words come before each n-gram, or its plain count where none can."""
    if not above:
        return level.counts.copy()
    extensions = np.bincount(above[0].suffixes, minlength=len(level.counts)).astype(np.int32)
    return np.where(extensions > 0, extensions, level.counts)


def _discounts(counts: np.ndarray) -> tuple[float, ...] | None:
    """What is taken from counts of 1, 2, and 3 or more; None if the estimates make no sense."""
    seen = np.bincount(np.minimum(counts, 5), minlength=5)[1:5].tolist()
    if 0 in seen[:3]:
        return None
    scale = seen[0] / (seen[0] + 2 * seen[1])
    discounts = tuple(k - (k + 1) * scale * more / fewer for k, (fewer, more) in enumerate(pairwise(seen), 1))
    return discounts if min(discounts) > 0 else None


def _interpolate(
    level: _Ngrams, counts: np.ndarray, kept: np.ndarray, discounts: Sequence[float], lower: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each n-gram's probability, and the share that each context leaves to the order below."""
    own = np.where(kept, counts - np.array([0, *discounts])[np.minimum(counts, 3)], 0)
    own /= np.bincount(level.contexts, counts, len(lower))[level.contexts]
    weights = 1 - np.bincount(level.contexts, own, len(lower))
    own += weights[level.contexts] * lower[level.suffixes]
    return own, weights


def _log10(probabilities: np.ndarray) -> np.ndarray:
    return np.log10(np.clip(probabilities, 1e-99, 1)).astype(np.float32)
