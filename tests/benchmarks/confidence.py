"""How well word confidence tells right from wrong. With --fit, prints weights fitted on the tune sets."""

import sys
from unittest import mock

import numpy as np
from rapidfuzz.distance import Levenshtein

from beamcli import Decoder
from beamcli.ctc.align.words import WEIGHTS
from tests.benchmarks.harness import DATA, LM, MODELS, table
from tests.datasets import load_set

SETUPS = {"lattice with LM": {"lm": LM}, "lattice": {}, "posteriors": {"decoder": "greedy"}}


def judged_words(model, part, options):
    """Every output word, and whether it is aligned with an equal word of the reference."""
    labels, matrices, references = load_set(DATA, model, part)
    results = Decoder(vocab=labels, timestamps=True, **options).decode_batch(matrices, jobs=1)
    words, are_right = [], []
    for reference, result in zip(references, results, strict=True):
        words += result.nbest[0].words
        for step in Levenshtein.opcodes(reference.split(), result.text.upper().split()):
            are_right += [step.tag == "equal"] * (step.dest_end - step.dest_start)
    return words, np.array(are_right)


def roc_area(scores, are_right):
    wrong, right = np.sort(scores[~are_right]), scores[are_right]
    return (np.searchsorted(wrong, right, "left") + np.searchsorted(wrong, right, "right")).mean() / (
        2 * len(wrong)
    )


def calibration_error(probabilities, are_right):
    bins = np.minimum(probabilities * 10, 9).astype(int)
    return np.abs(np.bincount(bins, are_right - probabilities)).sum() / len(bins)


def evidence(name, weights):
    """What these weights pick out for each word of the tune sets, read back from its confidence."""
    with mock.patch.dict(WEIGHTS, {name: weights}):
        words = [word for model in MODELS for word in judged_words(model, "tune", SETUPS[name])[0]]
    confidences = np.array([word.confidence for word in words])
    return np.log(confidences / (1 - confidences))


def fitted_weights(name):
    are_right = np.concatenate([judged_words(model, "tune", SETUPS[name])[1] for model in MODELS])
    rows = np.array([evidence(name, unit) for unit in np.eye(len(WEIGHTS[name]))[WEIGHTS[name] != 0]]).T
    return logistic_fit(rows, are_right)


def logistic_fit(rows, are_right):
    weights = np.zeros(rows.shape[1])
    for _ in range(25):  # Newton's method
        estimates = 1 / (1 + np.exp(-rows @ weights))
        weights += np.linalg.solve(
            rows.T * (estimates * (1 - estimates)) @ rows, rows.T @ (are_right - estimates)
        )
    return tuple(weights.round(2).tolist())


def rows():
    for model in MODELS:
        for name, options in SETUPS.items():
            words, are_right = judged_words(model, "eval", options)
            ours = np.array([word.confidence for word in words])
            means = np.array([np.mean([token.confidence for token in word.tokens]) for word in words])
            figures = (
                roc_area(ours, are_right),
                roc_area(means, are_right),
                calibration_error(ours, are_right),
            )
            yield model, name, *(f"{figure:.3f}" for figure in figures)


if __name__ == "__main__":
    if "--fit" in sys.argv:
        print({name: fitted_weights(name) for name in SETUPS})
    else:
        table(
            ["Set", "Evidence", "ROC area", "ROC area of the mean token probability", "Calibration error"],
            rows(),
        )
