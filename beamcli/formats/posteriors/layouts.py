"""Which axis of an array holds tokens, which frames and which utterances."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from beamcli.core.errors import InputError
from beamcli.formats.posteriors import scales
from beamcli.formats.vocabulary.blank_evidence import weigh_columns
from beamcli.formats.vocabulary.columns import ColumnMatcher

_SMALLEST_SIDE = 20  # of a matrix whose logits can show their orientation
_BATCH_CELLS = 1 << 19


class Axes:
    """Follows --layout, and otherwise the vocabulary's size and the numbers themselves.

    A token axis is 1 for T x V and 0 for V x T. A time axis is 1 for B x T x V and 0 for T x B x V.
    """

    def __init__(self, layout: str, matcher: ColumnMatcher) -> None:
        self.given_token_axis = {"auto": None, "VT": 0}.get(layout, 1)
        self._given_time_axis = {"auto": None, "TBV": 0}.get(layout, 1)
        self.time_axis: int | None = None  # as last seen, for batches that do not show theirs
        self._matcher = matcher

    def token_axis(self, matrices: list[np.ndarray]) -> int:
        """For a sample of one model's matrices."""
        if self.given_token_axis is not None:
            return self.given_token_axis
        few = matrices[:: -(-len(matrices) // 3)]
        fitting = [sum(self._matcher.fits(matrix.shape[axis]) for matrix in few) for axis in (0, 1)]
        if not fitting[0] and fitting[1]:
            return 1
        if (axis := _majority(map(_normalised_axis, few))) is not None:
            return axis
        if (axis := _majority(map(_peaked_axis, few))) is not None:
            return axis
        steady = [axis for axis in (0, 1) if len({matrix.shape[axis] for matrix in matrices}) == 1]
        if len(steady) == 1 and fitting[steady[0]]:
            return steady[0]
        return int(fitting[1] >= fitting[0])

    def token_axis_like(self, matrix: np.ndarray, columns: int, usual: int) -> int | None:
        """For one more matrix of a model already seen. None if it is from another."""
        matching = [axis for axis in (0, 1) if matrix.shape[axis] == columns]
        shown = self.given_token_axis
        if shown is None and matching and matching != [usual]:
            shown = _shown_axis(matrix)
            if shown is None and usual not in matching and self._matcher.tokens:
                shown = 1 - usual
        axis = usual if shown is None else shown
        return axis if axis in matching else None

    def utterances_first(
        self, batch: np.ndarray, count: int | None = None, ask: bool = True
    ) -> tuple[np.ndarray, int]:
        """A view with `count` utterances along axis 0, if that is known, and their token axis."""
        time_axis, token_axis = self._given_time_axis, self.given_token_axis
        if time_axis is None and not batch.size:
            return batch, 1
        if token_axis is None:
            token_axis = self._batch_token_axis(batch)
        if time_axis is None:
            counted = [axis for axis in (0, 1) if batch.shape[1 - axis] == count]
            time_axis = 1 if token_axis == 0 else counted[0] if len(counted) == 1 else self._time_axis(batch)
        if time_axis is not None:
            self.time_axis = time_axis
        elif ask and (batch.shape[0] > batch.shape[1] or (batch.shape[0] >= 8 and _looks_real(batch))):
            raise InputError(
                f"a batch of shape {batch.shape} may have its utterances first or its frames first; "
                "give --layout BTV or --layout TBV"
            )
        else:
            time_axis = int(batch.shape[0] <= batch.shape[1])
        return (batch if time_axis else batch.swapaxes(0, 1)), token_axis

    def _batch_token_axis(self, batch: np.ndarray) -> int:
        """Convolutional models give B x V x T."""
        if batch.shape[1] == 1 or not self._matcher.fits(batch.shape[1]):
            return 1
        shown = _shown_axis(batch[0])
        return int(self._matcher.fits(batch.shape[2])) if shown is None else shown

    def _time_axis(self, batch: np.ndarray) -> int | None:
        if (axis := _ordered_axis(batch)) is not None:
            return axis
        # Only a small batch fails to show its order, and a model gives that more frames than utterances.
        few, many = sorted(batch.shape[:2])
        return batch.shape.index(many) if many >= max(3 * few, 24) and _looks_real(batch) else self.time_axis


def _majority(axes: Iterable[int | None]) -> int | None:
    votes = Counter(axes)
    return None if votes[0] == votes[1] else int(votes[1] > votes[0])


def _shown_axis(matrix: np.ndarray) -> int | None:
    axis = _normalised_axis(matrix)
    return _peaked_axis(matrix) if axis is None else axis


def _normalised_axis(matrix: np.ndarray) -> int | None:
    """The axis along which probabilities add up."""
    for axis, view in ((1, matrix), (0, matrix.T)):
        if view.shape[1] > 1 and scales.find_scale(scales.sampled_frames(view)) not in (None, scales.LOGITS):
            return axis
    return None


def _looks_real(batch: np.ndarray) -> bool:
    """Whether a column behaves as a blank does, unlike any in random or hand-made numbers."""
    return _has_blank(batch[0] if batch.shape[0] < batch.shape[1] else batch[:, 0])


def _has_blank(matrix: np.ndarray) -> bool:
    frames = max(_SMALLEST_SIDE, min(256, _BATCH_CELLS // matrix.shape[1]))
    return weigh_columns([scales.sound_scores(matrix[:frames])[0]]).likely is not None


def _peaked_axis(matrix: np.ndarray) -> int | None:
    """The token axis of logits: every frame has a peak, while many tokens never do."""
    for view in (matrix, matrix.T):
        if len(trimmed := scales.without_padding(view)) < len(view):
            matrix = trimmed if view is matrix else trimmed.T
            break
    if min(matrix.shape) < _SMALLEST_SIDE:
        return None
    with np.errstate(all="ignore"):
        peaks = (np.sort(matrix.max(axis=axis).astype(np.float64)) for axis in (1, 0))
        spreads = [np.abs(peak - peak[len(peak) // 2]) for peak in peaks]
        # Squares show a few tokens that never peak; plain distances overlook a few unsure frames.
        for power in (2, 1):
            by_row, by_column = (np.mean(spread**power) ** (1 / power) for spread in spreads)
            if 2 * min(by_row, by_column) < max(by_row, by_column):
                view = matrix if by_row < by_column else matrix.T
                # In a long enough recording every token peaks, and time would pass for the tokens.
                return int(view is matrix) if view.shape[1] < 2 * len(view) or _has_blank(view) else None
    return None


def _ordered_axis(batch: np.ndarray) -> int | None:
    """The time axis, where the numbers show it."""
    if 1 in batch.shape[:2]:
        return 0 if batch.shape[0] > 1 and batch.shape[1] == 1 else 1
    side = max(16, int((_BATCH_CELLS / batch.shape[2]) ** 0.5))
    # Padding lies at an utterance's end, so it cannot have real frames on both sides in time.
    spread = batch[:: -(-batch.shape[0] // side), :: -(-batch.shape[1] // side)]
    real = ~scales.is_padding(spread)
    possible = [axis for axis in (0, 1) if _is_one_stretch(real, axis)]
    if len(possible) == 1:
        return possible[0]
    rows, columns = (max(side, side * side // batch.shape[other]) for other in (1, 0))
    corner = batch[:rows, :columns]
    by_axis = [_order_effect(corner), _order_effect(corner.swapaxes(0, 1))]
    axis = int(by_axis[1] > by_axis[0])
    return axis if by_axis[axis] > max(5, 2 * by_axis[1 - axis]) else None


def _is_one_stretch(real: np.ndarray, axis: int) -> bool:
    starts = np.diff(real.astype(np.int8), axis=axis, prepend=0) == 1
    return bool((starts.sum(axis=axis) <= 1).all())


def _order_effect(batch: np.ndarray) -> float:
    """In standard errors, how far neighbours along axis 0 differ otherwise than items a few places apart.

    Frames depend on their neighbours, while the order of utterances in a batch means nothing.
    """
    if len(batch) < 4:
        return 0.0
    with np.errstate(all="ignore"):
        scores = batch.astype(np.float32)
        if not scores.min() < 0:
            scores = np.log(scores) if scores.max() <= 1.01 else scores
        scores = np.maximum(scores - scores.max(axis=2, keepdims=True), -20)
        scores[scales.is_padding(batch)] = np.nan
        lag = min(len(batch) // 2, 8)
        start = scores[:-lag]
        near, far = (np.abs(scores[step : step + len(start)] - start).mean(axis=2) for step in (1, lag))
        gaps = (far - near)[np.isfinite(far - near)]
    return float(abs(gaps.mean()) / (gaps.std() + 1e-9) * gaps.size**0.5) if gaps.size >= 16 else 0.0
