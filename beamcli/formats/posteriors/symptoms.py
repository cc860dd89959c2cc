"""Signs that a matrix, though it can be decoded, is not being read as its maker meant."""

from collections.abc import Iterator

import numpy as np

from beamcli.core.vocabulary import Vocabulary
from beamcli.formats.posteriors import scales
from beamcli.formats.vocabulary.blank_evidence import weigh_columns

_INSPECTED_CELLS = 1 << 21
_FEWEST_FRAMES = 16


def find_symptoms(
    raw: np.ndarray, scores: np.ndarray, given_scale: str | None, vocabulary: Vocabulary
) -> Iterator[str]:
    """`raw` holds the T x V values as they came, and `scores` the same frames as they are decoded."""
    limit = max(_FEWEST_FRAMES, _INSPECTED_CELLS // scores.shape[1])
    raw, scores = raw[:limit], scores[:limit]
    if not len(scores):
        yield "a matrix holds nothing but padding, so its text is empty"
        return
    if (broken := ~(raw.max(axis=1) < np.inf)).any() and scales.scale_of(raw) != scales.COSTS:
        yield f"frame {broken.argmax()} of a matrix holds NaN or +inf, so it cannot be decoded"
    if (padding := scales.is_padding(raw)).any():
        yield (
            f"frame {padding.argmax()} looks like padding but has real frames after it; "
            "were padded matrices joined?"
        )
    yield from _scale_symptoms(scales.sound_frames(raw), given_scale)
    frames = np.maximum(scales.sound_frames(scores), -1e30)
    if len(frames) >= _FEWEST_FRAMES:
        yield from _shape_symptoms(frames - frames.max(axis=1, keepdims=True), vocabulary)


def _scale_symptoms(frames: np.ndarray, given_scale: str | None) -> Iterator[str]:
    found = scales.find_scale(frames)
    alike = ({scales.LOGITS, scales.LOG_PROBS}, {scales.PROBS, scales.QUANTISED})
    if given_scale and found and not any({found, given_scale} <= names for names in alike):
        yield f"the values look like {found}, but --scale has them read as {given_scale}"
    elif not given_scale and not found and frames.size:
        if scales.scale_of(frames) == scales.PROBS:
            yield (
                "the values are read as probabilities, but frames do not add up to 1; "
                "if they are logits, give --scale logits"
            )
        else:
            yield (
                "no value is negative, yet they are read as logits; "
                "if they are scaled probabilities, give --scale probs"
            )


def _shape_symptoms(frames: np.ndarray, vocabulary: Vocabulary) -> Iterator[str]:
    """`frames` are in nats below each frame's best."""
    if not frames[-1].any() and frames.any():
        yield (
            "the last frames are uniform, as zero padding becomes after a softmax; give --lengths to cut them"
        )
    if np.median(1 / np.exp(frames).sum(axis=1)) < 0.3:
        if weigh_columns([-np.maximum(frames, -1e4)]).certain:
            yield "the lowest scores behave as the highest should; if the values are costs, negate them"
        else:
            yield (
                "most frames have no clear best token; was softmax applied twice, or is the model untrained?"
            )
    elif -1e29 < np.median(frames) < -80:
        yield (
            "scores lie far more than 80 nats apart; "
            "if they are quantised logits, multiply them by their scale"
        )
    likely = weigh_columns([frames]).likely
    if likely is not None and likely != vocabulary.blank:
        yield (
            f"column {likely} behaves as the blank, but column {vocabulary.blank} is read as it; see --blank"
        )
    silent = np.array([not piece for piece in vocabulary.pieces])
    winners = frames.argmax(axis=1)
    tokens = winners[winners != vocabulary.blank]
    if len(tokens) >= 8 and silent[tokens].mean() > 0.2:
        yield "special tokens such as <unk> win many frames; is the vocabulary this model's?"
