"""Beam search over raw frame paths, in which paths with the same text are never summed."""

import numpy as np

from beamcli.core.characters import normalise
from beamcli.core.results import Hypothesis
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.frames import log_normalisers


def best_paths(matrix: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The `width` likeliest paths, best first, with their log-probabilities.

    Frames are independent, so the beam is exact, and only the cheapest departures from the best path can
    be in it. Of equal paths, the one that departs earlier, or to a lower column, comes first.
    """
    normaliser = log_normalisers(matrix).sum()
    rows, greedy = np.arange(len(matrix)), matrix.argmax(axis=1)
    peaks = matrix[rows, greedy].astype(np.float64)
    others = matrix.astype(np.result_type(matrix.dtype, np.float32))
    others[rows, greedy] = -np.inf
    cheapest = np.argsort(peaks - others.max(axis=1), kind="stable")[: width - 1]
    frames = np.sort(cheapest)
    losses = peaks[frames, None] - others[frames]
    worst = np.partition(losses, width - 2, axis=None)[width - 2] if losses.size >= width > 1 else np.inf
    beam, steps = np.zeros(1), []
    for frame, row in zip(frames, losses, strict=True):
        columns = np.flatnonzero((row <= worst) & (row < np.inf))
        if len(columns) and (len(beam) < width or row.min() < beam[-1]):
            candidates = (np.append(0, row[columns])[:, None] + beam).ravel()
            kept = np.argsort(candidates, kind="stable")[:width]
            choices, parents = np.divmod(kept, len(beam))
            steps.append((frame, np.append(greedy[frame], columns)[choices], parents))
            beam = candidates[kept]
    paths, places = np.tile(greedy.astype(np.int32), (len(beam), 1)), np.arange(len(beam))
    for frame, tokens, parents in reversed(steps):
        paths[:, frame], places = tokens[places], parents[places]
    return paths, peaks.sum() - normaliser - beam


def path_hypotheses(matrix: np.ndarray, vocabulary: Vocabulary, settings: Settings) -> list[Hypothesis]:
    """The beam's paths, best first; only as many as are asked for, unless they are to be ranked again."""
    wanted = None if settings.length_penalty else settings.nbest
    paths, scores = best_paths(matrix, 1 if wanted == 1 else settings.beam_width or 1)
    listed: dict[object, Hypothesis] = {}
    for rank, (path, score) in enumerate(zip(paths, scores.tolist(), strict=True)):
        tokens = tuple(path[(path != vocabulary.blank) & (np.diff(path, prepend=-1) != 0)].tolist())
        text = vocabulary.text(tokens)
        form = normalise(text) if settings.distinct == "normalised" else text
        key = rank if settings.keep_duplicates else form
        if key not in listed:
            shown = tuple(path.tolist()) if settings.show_path else None
            listed[key] = Hypothesis(
                text, tokens, score, score, word_count=len(normalise(text).split()), path=shown
            )
        if len(listed) == wanted:
            break
    return list(listed.values())
