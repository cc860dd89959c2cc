"""Moves a long stream's settled tokens out of the kernel, where each takes many times the memory."""

import re

import numpy as np

from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.search import FEED, OPEN, STEP
from beamcli.ctc.hypotheses import SearchOutput
from beamcli.ctc.workspace import Workspace


class SettledHistory:
    """For a search without a lattice, in which all that precedes the settled node is one chain."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._search = workspace, workspace.search
        self._text, self._tokens, self._mismatch = bytearray(), bytearray(), 0

    def take(self) -> None:
        history, output = self._search.history, self._search.output
        history.settled = 0  # the root, so that an empty chunk settles it all again
        self._workspace.feed(np.empty((0, self._search.frames.columns), np.float32))
        tokens = output.steps["token"][: output.found[0]["step_end"]]
        self._tokens += tokens[tokens != NONE].tobytes()
        self._text += output.text[1 : output.text_size].tobytes().partition(b"\n")[0]
        self._mismatch |= output.found[0]["mismatch"]
        if history.settled:  # it becomes a silent child of the root, which leaves the rest to be reclaimed
            history.nodes[history.settled] = history.nodes[0]
            history.nodes[history.settled]["parent"] = 0

    def whole(self) -> SearchOutput:
        """After the stream's end, its one entry with all the text and tokens."""
        found = self._workspace.output().found(0, 1).copy()
        self._workspace.start_stream()
        self._search.phase = FEED  # only the winner is left, so all of it settles
        self.take()
        self._search.phase, self._search.finish, self._search.settles = OPEN, True, False
        steps = np.zeros(len(self._tokens) // 4 + 2, STEP)
        steps["token"] = np.pad(np.frombuffer(self._tokens, np.int32), 1, constant_values=NONE)
        found["step_end"], found["mismatch"] = len(steps), self._mismatch
        text = re.sub(b"  +", b" ", self._text).strip(b" ")
        return SearchOutput.of(text + b"\n", found, steps)
