"""Signs that a matrix, though a search could run on it, is not what the search takes it for."""

from collections.abc import Iterator

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.vocabulary import Vocabulary
from beamcli.formats.posteriors import scales
from beamcli.formats.vocabulary.blank_evidence import FEWEST_FRAMES, FEWEST_REAL_COLUMNS, weigh_columns

# Probabilities span 0 to 1, so after a second softmax a frame spans one nat, and a little for rounding.
SPAN_OF_A_SECOND_SOFTMAX = 1.02
_SCREENED_FRAMES = 16


def check_one_softmax(scores: np.ndarray) -> None:
    """Refuses log-domain scores that are probabilities plus a constant."""
    if scores.shape[1] < FEWEST_REAL_COLUMNS:
        return
    if not float(scores[0].max()) - float(scores[0].min()) < SPAN_OF_A_SECOND_SOFTMAX:
        return
    frames = np.maximum(scales.sampled_frames(scores), -1e30)
    frames -= frames.min(axis=1, keepdims=True)
    if not frames.size or frames.max() > SPAN_OF_A_SECOND_SOFTMAX:
        return
    # A softmax of random numbers can be as flat, but neither adds up like this nor has a blank.
    # Each column adds its rounding, so a hand-made 0.4 among four of 0.15 is not near enough.
    adds_up = abs(_median(frames.sum(axis=1)) - 1) < min(0.1, 0.003 * frames.shape[1])
    if adds_up or weigh_columns([frames]).likely is not None:
        raise InputError(
            "a softmax was applied to probabilities, by the program that saved them or by --scale, and a "
            "search would invent words; give the model's output from before that second softmax"
        )


def blank_wins_often(scores: np.ndarray, blank: int) -> bool:
    """A quick test that sound input passes, which spares it the weighing of all columns."""
    winners = scores[:: 1 + len(scores) // _SCREENED_FRAMES].argmax(axis=1).tolist()
    return 4 * winners.count(blank) >= len(winners)


def check_not_negated(frames: np.ndarray, blank: int) -> None:
    evidence = weigh_columns([-np.maximum(frames, -1e4)])
    if evidence.certain and evidence.likely == blank and frames.min() > -1e4:
        raise InputError("the lowest scores behave as the highest should; if these are costs, negate them")


def check_not_sigmoids(matrix: np.ndarray) -> None:
    """For values from 0 to 1. Random numbers add up to more than 1 too, but have no blank."""
    if len(matrix) < FEWEST_FRAMES or not matrix[len(matrix) // 2].sum(dtype=float) > 1.2:
        return
    if weigh_columns([scales.sampled_frames(matrix)]).likely is not None:
        raise InputError(
            "the values lie between 0 and 1 but a frame adds up to well over 1, as after a sigmoid; "
            "give the model's logits, or say what these are with --scale"
        )


def doubts(frames: np.ndarray, found_scale: str, scale: str, vocabulary: Vocabulary) -> Iterator[str]:
    """What is odd about a real model's sound frames, yet may be as its maker meant."""
    alike = ({scales.LOGITS, scales.LOG_PROBS}, {scales.PROBS, scales.QUANTISED})
    if scale != found_scale and not any({scale, found_scale} <= names for names in alike):
        yield f"the values look like {found_scale}, but --scale has them read as {scale}"
    gaps = frames - frames.max(axis=1, keepdims=True)
    if _median(1 / np.exp(gaps).sum(axis=1)) < 0.1 and gaps.min() < -SPAN_OF_A_SECOND_SOFTMAX:
        yield "most frames have no clear best token; if the values were scaled down, scale them back"
    elif -1e3 < _median(gaps) < -80 and len(set(gaps[0].tolist())) > min(8, gaps.shape[1] // 2):
        yield (
            "scores lie over 80 nats apart, which leaves a language model no say; "
            "if they are quantised logits, multiply them by their step"
        )
    winners = frames.argmax(axis=1)
    tokens = winners[winners != vocabulary.blank].tolist()
    if len(tokens) >= 8 and sum(not vocabulary.pieces[token] for token in tokens) > len(tokens) / 5:
        yield "special tokens such as <unk> win many frames; is --vocab this model's?"


def _median(values: np.ndarray) -> float:
    """np.median imports numpy.ma, which takes longer than decoding a file."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])
