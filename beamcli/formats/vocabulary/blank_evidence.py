"""What posteriors say about which column is the blank.

Winning the most frames proves little: in handwriting the space can win more. The blank has two habits
that other tokens lack. It comes between them, so it wins the most separate runs of frames. And it is the
runner-up wherever it loses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

FEWEST_FRAMES = 16  # that can show a habit
FEWEST_REAL_COLUMNS = 5  # DNA's. A narrower matrix was made by hand, and may hold any pattern.

_FLOOR = -30.0  # nats below a frame's best; keeps a zero probability from outweighing all else
_STANDARD_ERRORS = 3
_ALPHABET_COLUMNS = 16  # among fewer, any one token may outscore the blank for a while


class Evidence(NamedTuple):
    likely: int | None = None  # the column that shows one of the habits by a clear margin
    certain: bool = False  # it shows both, which no small hand-made matrix does by chance
    second: int = 0  # the busiest column after the likely one
    # Without a likely column, all that silence or a short clip can show:
    filler: int | None = None  # the column that wins most frames, far beyond chance
    better_end: int | None = None  # of the first and last columns, the one that is well above the other
    frames: int = 0


def weigh_columns(matrices: Sequence[np.ndarray]) -> Evidence:
    """From T x V log-domain scores whose rows all have a finite maximum."""
    if not any(map(len, matrices)) or matrices[0].shape[1] < 2:
        return Evidence()
    scores = np.concatenate(matrices, dtype=np.float32)
    frames, columns = scores.shape
    winners = scores.argmax(axis=1)
    scores = np.maximum(scores - scores.max(axis=1, keepdims=True), _FLOOR)
    wins = np.bincount(winners, minlength=columns)
    runs = np.bincount(winners[np.diff(winners, prepend=-1) != 0], minlength=columns)
    totals = scores.sum(axis=0)
    leader = int(totals.argmax())
    rival_wins, rival_runs = np.delete(wins, leader).max(), np.delete(runs, leader).max()

    separates = (
        wins[leader] >= 0.3 * frames
        and wins[leader] - rival_wins >= _STANDARD_ERRORS * np.sqrt(wins[leader] + rival_wins)
        and runs[leader] >= max(3, 1.5 * rival_runs)
    )
    lurks = runs[leader] > max(2, rival_runs) and _is_runner_up(scores, winners, totals, wins, leader)
    second = int(totals.argsort()[-2])
    if frames >= FEWEST_FRAMES and (separates or lurks):
        return Evidence(leader, bool(separates and lurks), second)
    by_chance = frames / columns
    fills = columns >= FEWEST_REAL_COLUMNS and wins[leader] >= max(frames / 2, by_chance + 6 * by_chance**0.5)
    return Evidence(None, False, second, leader if fills else None, _better_end(scores), frames)


def _better_end(scores: np.ndarray) -> int | None:
    frames, columns = scores.shape
    for better, worse in (0, columns - 1), (columns - 1, 0):
        margins = scores[:, better] - scores[:, worse]
        if (
            columns >= _ALPHABET_COLUMNS
            and margins.mean() > 3
            and (margins > 0).sum() >= max(3, 0.7 * frames)
        ):
            return better
    return None


def _is_runner_up(
    scores: np.ndarray, winners: np.ndarray, totals: np.ndarray, wins: np.ndarray, leader: int
) -> bool:
    """Whether the leader scores clearly higher where it loses than any other column does where that loses."""
    losses = len(scores) - wins
    when_losing = totals / np.maximum(losses, 1)  # a winner's score is 0, so the totals are of losses alone
    margins = when_losing[leader] - when_losing
    margins[leader] = np.inf
    rival = int(margins.argmin())
    variance = sum(scores[winners != column, column].var() / losses[column] for column in (leader, rival))
    return bool(margins[rival] >= max(1.0, _STANDARD_ERRORS * np.sqrt(variance)))
