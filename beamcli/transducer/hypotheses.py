"""From a finished beam to its N-best list, with the words' times and confidence."""

import math
from typing import Any

import numpy as np

from beamcli.core.characters import is_punctuation
from beamcli.core.layouts.align import SPAN
from beamcli.core.results import Hypothesis, Result, Word
from beamcli.ctc.align.words import timed_words
from beamcli.scorers.assembly import TextScorer
from beamcli.scorers.rewriting import from_state
from beamcli.transducer.beam import Beam, Emission, Path, bare_words


def result_of(beam: Beam) -> Result:
    settings = beam.scorer.settings
    # The tokenisations of a text are summed, unless a model over tokens scores them differently.
    texts: dict[Any, tuple[Path, np.void]] = {}
    for path, state in sorted(zip(*beam.finished(), strict=True), key=lambda each: -each[0].acoustic):
        if state["fusion"] > -math.inf:
            key = state["text"], state["choices"]
            if key in texts:
                best, state = texts[key]
                path = best._replace(acoustic=float(np.logaddexp(best.acoustic, path.acoustic)))
            texts[key] = path, state
    listed: dict[Any, Hypothesis] = {}
    for path, state in sorted(texts.values(), key=lambda each: -each[0].acoustic - each[1]["fusion"]):
        if len(listed) == settings.nbest:
            break
        hypothesis = _hypothesis(path, state, beam.scorer, beam.frames)
        entry = bare_words(hypothesis.text) if settings.distinct == "normalised" else hypothesis.text
        listed.setdefault(entry, hypothesis)
    return Result.of(tuple(listed.values()))


def _hypothesis(path: Path, state: np.void, scorer: TextScorer, frames: int) -> Hypothesis:
    emissions, emission = [], path.last
    while emission:
        emissions.append(emission)
        emission = emission.previous
    emissions.reverse()
    tokens = tuple(emission.token for emission in emissions)
    words = _words(emissions, scorer, frames) if scorer.settings.timestamps else None
    score = path.acoustic + float(state["fusion"])
    return from_state(
        Hypothesis(scorer.vocabulary.text(tokens), tokens, score, path.acoustic, words=words), state, scorer
    )


def _words(emissions: list[Emission], scorer: TextScorer, frames: int) -> tuple[Word, ...]:
    """A token lasts for its duration, or one frame. A word never begins before the last one has ended."""
    spans, end = np.zeros(len(emissions), SPAN), 0
    for span, (token, frame, duration, log_prob, _) in zip(spans, emissions, strict=True):
        start = end
        # A mark is often written only when the next word is heard, and would stretch its own over the pause.
        if not all(map(is_punctuation, scorer.text_of(token))):
            start = max(frame, end)
            end = max(start, min(frame + max(duration, 1), frames))
        span["token"], span["start"], span["end"], span["confidence"] = token, start, end, math.exp(log_prob)
    return timed_words(scorer.vocabulary, spans, scorer.settings.frame_seconds, evidence="transducer")
