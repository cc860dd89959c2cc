"""What posteriors say about which column is the blank.

Winning the most frames proves little: in handwriting the space can win more. The blank has two habits
that other tokens lack. It comes between them, so it wins the most separate runs of frames. And it is the
runner-up wherever it loses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_FLOOR = -30.0  # nats below a frame's best; keeps a zero probability from outweighing all else
_STANDARD_ERRORS = 3
_FEWEST_FRAMES = 16


class Evidence(NamedTuple):
    likely: int | None = None  # the column that shows one of the habits by a clear margin
    certain: bool = False  # it shows both, which no small hand-made matrix does by chance
    filler: int | None = None  # the column that wins nearly every frame, as in silence
    second: int = 0  # the busiest column after the likely one


def weigh_columns(matrices: Sequence[np.ndarray]) -> Evidence:
    """From T x V log-domain scores whose rows all have a finite maximum."""
    if sum(map(len, matrices)) < _FEWEST_FRAMES or matrices[0].shape[1] < 2:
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
    return Evidence(
        likely=leader if separates or lurks else None,
        certain=bool(separates and lurks),
        filler=leader if wins[leader] >= 0.9 * frames else None,
        second=int(totals.argsort()[-2]),
    )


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
