"""Divides timed tokens among their words, and estimates the probability that each word is right."""

import math

import numpy as np

from beamcli.core.layouts.align import Grouping
from beamcli.core.layouts.status import DONE
from beamcli.kernels.support.jit import kernel, routine

# A token with no rival in the lattice leads by at least the pruning threshold.
UNRIVALLED_MARGIN = 12.0
LEAST_DOUBT = 1e-4
TICKS_PER_SECOND = 1e9


@kernel
def _time(job: Grouping, frame: int) -> float:
    """Rounded, so that 35 frames of 0.02 seconds are 0.7."""
    return np.rint((job.first_frame + frame) * job.frame_length * TICKS_PER_SECOND) / TICKS_PER_SECOND


@kernel
def _letters(job: Grouping, place: int) -> int:
    return job.letters[job.spans[place].token]


@kernel
def _probability(job: Grouping, place: int) -> float:
    return job.spans[place].confidence


@kernel
def _lead(job: Grouping, start: int, stop: int) -> float:
    lead = UNRIVALLED_MARGIN
    for index in range(max(start, 0), min(stop, len(job.spans))):
        lead = min(lead, job.spans[index].margin)
    return lead


@kernel
def _confidence(job: Grouping, doubt: float, start: int, stop: int) -> float:
    """A logistic model over the mean doubt in a word's tokens, its log and, given a lattice, the word's lead
    over the nearest rival, alone and with the tokens on either side, where a rival may split or join words.
    """
    weights = job.weights
    log_odds = weights[0] + weights[1] * doubt + weights[2] * math.log(doubt + LEAST_DOUBT)
    log_odds += weights[3] * _lead(job, start, stop) + weights[4] * _lead(job, start - 1, stop + 1)
    return 1 / (1 + math.exp(-log_odds))


@kernel
def _list_tokens(job: Grouping) -> None:
    job.token_count = 0
    for index in range(len(job.spans)):
        span, token = job.spans[index], job.tokens[job.token_count]
        token.token, token.confidence = span.token, span.confidence
        token.start, token.end = _time(job, span.start), _time(job, span.end)
        job.token_count += _letters(job, index) > 0


@routine
def group(job: Grouping) -> int:
    _list_tokens(job)
    place, count, unused = -1, 0, 0  # the last span read, the tokens up to it, and its letters in no word yet
    for index in range(len(job.word_lengths)):
        while not unused:
            place += 1
            unused = _letters(job, place)
            count += unused > 0
        word, start, total = job.words[index], place, _probability(job, place)
        word.first, word.share = count - 1, 1 - unused / _letters(job, place)
        unused -= job.word_lengths[index]
        while unused < 0:
            place += 1
            if _letters(job, place):
                unused, count, total = (
                    unused + _letters(job, place),
                    count + 1,
                    total + _probability(job, place),
                )
        word.stop = count
        word.confidence = _confidence(job, max(0.0, 1 - total / (count - word.first)), start, place + 1)
    return DONE
