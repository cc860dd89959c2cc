"""The beam, frame by frame."""

from collections.abc import Iterator

import numpy as np

from beamcli.core.layouts.pieces import NONE
from beamcli.core.results import Hypothesis
from beamcli.ctc.frames import log_normalisers
from beamcli.ctc.searcher import Searcher
from beamcli.ctc.workspace import Workspace


def trace(matrix: np.ndarray, searcher: Searcher) -> Iterator[list[Hypothesis]]:
    log_normalisers(matrix)  # names a bad value before anything is shown
    scorers = searcher.scorers
    workspace = Workspace(scorers, searcher.plan._replace(width=min(searcher.plan.width, 10_000)))
    workspace.search.finish = workspace.search.pruning.holds_boundaries = False
    for frame in range(len(matrix)):
        workspace.decode([matrix[frame : frame + 1]])
        workspace.call("ctc.search.list_beam")
        output, beam = workspace.output(), []
        for index, found in enumerate(output.found(0, workspace.search.output.count)):
            tokens = tuple(
                token for token in output.steps(index, index + 1)[0]["token"].tolist() if token != NONE
            )
            score = float(found["score"] - found["normaliser"])
            lm = float(found["lm"])
            words = int(found["word_count"])
            acoustic = float(np.logaddexp(found["blank"], found["nonblank"]) - found["normaliser"])
            bias = score - acoustic - scorers.alpha * lm - scorers.beta * words
            text = output.texts[index][1:].replace("\0", "").lstrip(" ")
            beam.append(Hypothesis(text, tokens, score, acoustic, lm, words, bias))
        yield sorted(beam, key=lambda hypothesis: -hypothesis.score)
