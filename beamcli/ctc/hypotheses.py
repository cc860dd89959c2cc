"""Turns what the kernel wrote into hypotheses."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from beamcli.core.characters import compose
from beamcli.core.layouts.search import FOUND, STEP
from beamcli.core.results import Hypothesis
from beamcli.scorers.assembly import TextScorer


class SearchOutput(NamedTuple):
    """A copy of what one call of the kernel wrote. Each matrix's hypotheses are a range of it."""

    texts: list[str]
    found_bytes: bytes
    step_bytes: bytes

    @classmethod
    def of(cls, text: bytes, found: np.ndarray, steps: np.ndarray) -> "SearchOutput":
        return cls(compose(text.decode(errors="replace")).split("\n"), found.tobytes(), steps.tobytes())

    def found(self, start: int, end: int) -> np.ndarray:
        return np.frombuffer(self.found_bytes, FOUND, end - start, start * FOUND.itemsize)

    def steps(self, start: int, end: int) -> list[np.ndarray]:
        steps = np.frombuffer(self.step_bytes, STEP)
        return [steps[entry[-2] : entry[-1]] for entry in self.found(start, end).tolist()]

    def hypotheses(self, start: int, end: int, scorers: TextScorer) -> tuple[Hypothesis, ...]:
        settings, alpha, beta = scorers.settings, scorers.alpha, scorers.beta
        entries, hypotheses = self.found(start, end).tolist(), []
        first, last = (entries[0][-2], entries[-1][-1]) if entries else (0, 0)
        tokens = np.frombuffer(self.step_bytes, STEP)["token"][first:last].tolist()
        shows_masses = settings.no_prune and settings.decoder == "prefix"
        is_constrained = settings.has_constraint
        for text, entry in zip(self.texts[start:end], entries, strict=True):
            normaliser, score, lm, bias, blank, nonblank, word_count, mismatch, step_start, step_end = entry
            # Differences along the lattice leave rounding dust where the true value is zero.
            score, bias = score - normaliser, bias if abs(bias) > 1e-9 else 0.0
            acoustic = score - (alpha * lm + beta * word_count + bias)
            inner = tuple(tokens[step_start - first + 1 : step_end - first - 1])
            hypothesis = Hypothesis(text, inner, score, acoustic, lm, word_count, bias)
            if shows_masses:
                hypothesis = hypothesis._replace(
                    log_p_blank=blank - normaliser, log_p_nonblank=nonblank - normaliser
                )
            hypotheses.append(hypothesis._replace(mismatch=bool(mismatch)) if is_constrained else hypothesis)
        return tuple(hypotheses)


def ranked_by_length(hypotheses: Iterable[Hypothesis], power: float) -> list[Hypothesis]:
    scored = [h._replace(normalised_score=h.score / max(1, len(h.tokens)) ** power) for h in hypotheses]
    return sorted(scored, key=lambda hypothesis: -hypothesis.ranking_score)
