"""What a matrix's numbers are, which of its frames are padding, and how both become log-domain scores."""

import math

import numpy as np

from beamcli.core.errors import InputError
from beamcli.formats.vocabulary.blank_evidence import FEWEST_REAL_COLUMNS

PROBS = "probabilities"
QUANTISED = "probabilities scaled to a total above 1"
LOG_PROBS = "log-probabilities"
LOGITS = "logits"
LOG10 = "base-10 log-probabilities"
LOG2 = "base-2 log-probabilities"
COSTS = "negated log-probabilities"
BY_OPTION = {"probs": PROBS, "log-probs": LOG_PROBS, "logits": LOGITS}
TO_NATS = {LOG10: math.log(10), LOG2: math.log(2), COSTS: -1.0}

ROUNDING = 1e-3  # how far below zero arithmetic can leave a probability
_QUANTISED_TOTALS = (100, 127, 255, 1000, 10_000, 32_767, 65_535)
_TELLING_FRAMES = 8
_SAMPLED_CELLS = 1 << 15


@np.errstate(invalid="ignore")  # a damaged file can hold signalling NaNs
def is_padding(frames: np.ndarray) -> np.ndarray:
    """Marks the frames that hold one value throughout, as padding still does after a softmax."""
    columns = frames.shape[-1]
    first = frames[..., 0]
    padding = (first == frames[..., -1]) & (first < np.inf) & (columns > 1)
    if columns < FEWEST_REAL_COLUMNS:  # in a worked example, an even chance is meant
        padding &= (first <= 0) & (np.abs(first.astype(np.float64) + math.log(columns)) > 0.02)
    padding[padding] = (frames[padding] == first[padding][:, None]).all(axis=-1)
    return padding


def without_padding(matrix: np.ndarray) -> np.ndarray:
    """A view without the padding at either end."""
    matrix = matrix[: len(matrix) - _padded_frames(matrix[::-1])]
    return matrix[_padded_frames(matrix) :]


def _padded_frames(matrix: np.ndarray) -> int:
    """Counted in growing steps, so that a long recording is not read for it."""
    count = 0
    while count < len(matrix) and matrix[count, 0] == matrix[count, -1]:
        padding = is_padding(matrix[count : 2 * count + 16])
        if not padding.all():
            return count + int(padding.argmin())
        count += len(padding)
    return count


@np.errstate(invalid="ignore")
def sound_frames(matrix: np.ndarray) -> np.ndarray:
    """As float64, the frames that statistics can use: no padding, NaN or +inf."""
    frames = matrix.astype(np.float64)
    return frames[(np.abs(frames.max(axis=1)) < 1e30) & ~is_padding(matrix)]


def sampled_frames(matrix: np.ndarray) -> np.ndarray:
    """Sound frames from all over the matrix, few enough to test quickly."""
    return sound_frames(matrix[:: max(1, min(matrix.size // _SAMPLED_CELLS, len(matrix) // 16))])


def find_scale(frames: np.ndarray) -> str | None:
    """The scale of some sound frames. None if no value is negative, yet they add up to no known total."""
    if not frames.size:
        return None
    if frames.min() < -ROUNDING:
        if frames.max() > ROUNDING:
            return LOGITS
        if _log_total_error(frames) < 0.02:
            return LOG_PROBS
        return next((base for base in (LOG10, LOG2) if _adds_up(frames, base)), LOGITS)
    if np.abs(frames.sum(axis=1) - 1).max() < 0.02:
        return PROBS
    if len(frames) >= _TELLING_FRAMES and frames.shape[1] > 3 and _adds_up(frames, COSTS):
        return COSTS
    return QUANTISED if _is_quantised(frames) else None


def scale_of(matrix: np.ndarray, usual: str | None = None, trust_usual: bool = False) -> str:
    """`usual` is the scale of the model's other output, which settles what a few frames leave open."""
    frames = sampled_frames(matrix)
    if frames.size and usual in TO_NATS and _adds_up(frames, usual):
        return usual
    if found := find_scale(frames):
        return found
    if usual and (trust_usual or usual == QUANTISED):
        return usual
    return PROBS if frames.max(initial=0) <= 1 + ROUNDING else LOGITS


def lively_stretch(matrix: np.ndarray, frames: int) -> np.ndarray:
    """So many consecutive frames, from outside the pauses if a few tries can find them."""
    spare = len(matrix) - frames
    for eighths in (4, 0, 8, 2, 6, 1, 3, 5, 7) if spare > 0 else ():
        stretch = matrix[spare * eighths // 8 :][:frames]
        if 8 * np.count_nonzero(np.diff(stretch.argmax(axis=1))) > frames:
            return stretch
    return matrix[:frames]


def sound_scores(matrix: np.ndarray) -> tuple[np.ndarray, str]:
    """The sound frames in the log domain, with every score finite, and the scale that they had."""
    frames = sound_frames(matrix)
    scale = scale_of(frames)
    scores = to_log_domain(np.abs(frames) if scale in (PROBS, QUANTISED) else frames, scale)
    return np.maximum(scores, -1e30), scale


def _is_quantised(frames: np.ndarray) -> bool:
    """Logits that are all positive can add up to 255 too, but spread it over every column."""
    totals = frames.sum(axis=1)
    shares = frames.max(axis=1) / np.maximum(totals, ROUNDING)
    total = min(_QUANTISED_TOTALS, key=lambda total: abs(total - totals.mean()))
    errors = np.abs(totals / total - 1)
    hand_made = total % 100 == 0 and shares.min() > 0.9  # such as logits of [1000, 0, 0]
    if errors.max() > 0.25 or errors.mean() > 0.03 or hand_made:
        return False
    return bool(shares.mean() > 0.5 or (errors.max() < 0.02 and len(frames) >= _TELLING_FRAMES))


def _adds_up(frames: np.ndarray, scale: str) -> bool:
    return _log_total_error(np.minimum(np.maximum(frames, -1e30) * TO_NATS[scale], 1)) < 0.005


def _log_total_error(frames: np.ndarray) -> float:
    return float(np.abs(np.exp(frames).sum(axis=1) - 1).max())


def to_log_domain(matrix: np.ndarray, scale: str) -> np.ndarray:
    """C-contiguous native floats. Log-domain input that is already so is not copied."""
    size = matrix.dtype.itemsize if matrix.dtype.kind == "f" else 4
    if scale in (LOGITS, LOG_PROBS):
        return np.require(matrix, f"f{min(size, 8)}", ["C", "A"])
    scores = np.array(matrix, np.float64 if size > 4 else np.float32, order="C")
    if scale in TO_NATS:
        with np.errstate(over="ignore"):
            return np.multiply(scores, TO_NATS[scale], out=scores)
    if scores.min(initial=0) < 0:
        frame, column = np.unravel_index(scores.argmin(), scores.shape)
        if scores[frame, column] < -ROUNDING:
            raise InputError(
                f"frame {frame}, column {column} is {scores[frame, column]:g}, but probabilities cannot be "
                "negative; if these are logits or log-probabilities, give --scale logits"
            )
        np.maximum(scores, 0, out=scores)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(scores, out=scores)
