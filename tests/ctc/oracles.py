"""Slow, plain versions of what the search computes."""

import itertools
import math
from collections import defaultdict

import numpy as np

LETTERS = ["<blank>", "|", "a", "b"]
ALPHABET = ["<blank>", " ", *"abcdefghijklmnopqrstuvwxyz"]
PIECES = ["▁a", "▁b", "a", "b", "▁ab", "▁", "<blank>"]


def random_matrix(seed, frames, columns, sharpness=1.5, zeros=0.15):
    """Log-probabilities, some of which are -inf."""
    random = np.random.default_rng(seed)
    logits = random.normal(size=(frames, columns)) * sharpness
    logits[(random.random(logits.shape) < zeros) & (logits < logits.max(axis=1, keepdims=True))] = -np.inf
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def spoken(labels, frames, gap=30.0):
    """Logits from one entry per frame: a label, or a mapping of labels to their scores."""
    matrix = np.full((len(frames), len(labels)), -gap)
    for row, frame in zip(matrix, frames, strict=True):
        for label, score in (frame if isinstance(frame, dict) else {frame: 0}).items():
            row[labels.index(label)] = score
    return matrix


def said(text, doubts=None):
    """Frames that spell the text, each letter followed by a blank. `doubts` adds rivals by position."""
    frames = [frame for i, c in enumerate(text) for frame in ({c: 0, **(doubts or {}).get(i, {})}, "<blank>")]
    return spoken(ALPHABET, frames)


def token_sequences(matrix, blank):
    """The log-probability of every token sequence, by walking every path."""
    totals = defaultdict(lambda: -math.inf)
    choices = [
        [(token, score) for token, score in enumerate(row) if score > -math.inf] for row in matrix.tolist()
    ]
    for path in itertools.product(*choices):
        tokens = tuple(token for token, _ in itertools.groupby(token for token, _ in path) if token != blank)
        totals[tokens] = np.logaddexp(totals[tokens], sum(score for _, score in path))
    return totals


def text_of(labels, tokens):
    spelled = "".join(labels[token] for token in tokens if not labels[token].startswith("<"))
    return " ".join(spelled.replace("|", " ").replace("▁", " ").split())


def brute_force(matrix, labels):
    """The log-probability of every text."""
    totals = defaultdict(lambda: -math.inf)
    for tokens, score in token_sequences(matrix, labels.index("<blank>")).items():
        text = text_of(labels, tokens)
        totals[text] = np.logaddexp(totals[text], score)
    return dict(totals)


def textbook_search(matrix, width):
    """Prefix beam search as Hannun and others give it, with the blank in column 0."""
    beam = {(): (0.0, -math.inf)}
    for row in matrix:
        following = defaultdict(lambda: [-math.inf, -math.inf])

        def add(prefix, ending, mass, following=following):
            following[prefix][ending] = np.logaddexp(following[prefix][ending], mass)

        for prefix, (blank, nonblank) in beam.items():
            total = np.logaddexp(blank, nonblank)
            add(prefix, 0, total + row[0])
            for token in range(1, len(row)):
                if prefix and token == prefix[-1]:
                    add(prefix, 1, nonblank + row[token])  # a repeat merges
                    add((*prefix, token), 1, blank + row[token])  # unless a blank came between
                else:
                    add((*prefix, token), 1, total + row[token])
        beam = dict(sorted(following.items(), key=lambda item: -np.logaddexp(*item[1]))[:width])
    return {prefix: masses for prefix, masses in beam.items() if np.logaddexp(*masses) > -math.inf}


class ToyModel:
    """A random back-off trigram model, which can write itself as ARPA and serve as a custom model."""

    def __init__(self, words, seed=0):
        random = np.random.default_rng(seed)
        self.known = list(words)

        def weights():
            return round(-random.uniform(0.2, 2), 3), round(-random.uniform(0.1, 1), 3)

        self.grams = {(word,): weights() for word in ["<unk>", "<s>", "</s>", *words]}
        for first, second in itertools.product(["<s>", *words], [*words, "</s>"]):
            if random.random() < 0.5:
                self.grams[first, second] = weights()
        for first, second in [gram for gram in self.grams if len(gram) == 2]:
            for third in words:
                if (second, third) in self.grams and random.random() < 0.5:
                    self.grams[first, second, third] = weights()[0], 0

    def write(self, path):
        orders = [[gram for gram in self.grams if len(gram) == order] for order in (1, 2, 3)]
        orders = [grams for grams in orders if grams]
        lines = ["\\data\\", *(f"ngram {len(grams[0])}={len(grams)}" for grams in orders)]
        for grams in orders:
            lines += ["", f"\\{len(grams[0])}-grams:"]
            for gram in grams:
                backoff = "" if grams is orders[-1] else f"\t{self.grams[gram][1]}"
                lines.append(f"{self.grams[gram][0]}\t{' '.join(gram)}{backoff}")
        path.write_text("\n".join([*lines, "", "\\end\\", ""]), encoding="utf-8")
        return path

    def words(self):
        return self.known

    def start(self):
        return ("<s>",)

    def score(self, state, word):
        word = word if (word,) in self.grams else "<unk>"
        log10, history = 0.0, state
        while (*history, word) not in self.grams:
            log10, history = log10 + self.grams.get(history, (0, 0))[1], history[1:]
        return (log10 + self.grams[(*history, word)][0]) * math.log(10), (*state, word)[-2:]

    def sentence(self, words):
        total, state = 0.0, self.start()
        for word in [*words, "</s>"]:
            score, state = self.score(state, word)
            total += score
        return total


def assert_same_list(result, expected, tolerance=1e-5):
    """The N-best list is the head of the expected scores, by text."""
    best = sorted(expected.values(), reverse=True)[: len(result.nbest)]
    assert len({hypothesis.text for hypothesis in result.nbest}) == len(result.nbest) > 0
    np.testing.assert_allclose([hypothesis.score for hypothesis in result.nbest], best, atol=tolerance)
    for hypothesis in result.nbest:
        assert abs(hypothesis.score - expected[hypothesis.text]) < tolerance, hypothesis
