"""The probability of every token sequence, by walking every alignment."""

from collections import defaultdict
from functools import cache

import numpy as np


def log_softmax(logits):
    logits = np.asarray(logits, float)
    return logits - np.logaddexp.reduce(logits)


def every_sequence(logits_at, frames, blank, columns, durations, max_symbols):
    """`logits_at(frame, tokens)` is the joint's row. RNN-T, with no durations, moves on by blanks alone."""
    logits_at = cache(logits_at)
    totals = defaultdict(lambda: -np.inf)

    def walk(frame, tokens, symbols, log_prob):
        if frame >= frames:
            totals[tokens] = np.logaddexp(totals[tokens], log_prob)
            return
        logits = logits_at(frame, tokens)
        steps = list(zip(durations, log_softmax(logits[columns:]), strict=True)) if durations else [(0, 0)]
        for token, token_log_prob in enumerate(log_softmax(logits[:columns])):
            for step, step_log_prob in steps:
                if step == 0 and (token == blank or symbols + 1 == max_symbols):
                    step = 1
                longer = tokens if token == blank else (*tokens, token)
                walk(
                    frame + step,
                    longer,
                    0 if step else symbols + 1,
                    log_prob + token_log_prob + step_log_prob,
                )

    walk(0, (), 0, 0.0)
    return totals


def every_text(sequences, vocabulary):
    totals = defaultdict(lambda: -np.inf)
    for tokens, log_prob in sequences.items():
        text = vocabulary.text(tokens)
        totals[text] = np.logaddexp(totals[text], log_prob)
    return totals
