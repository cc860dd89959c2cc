"""Decoding chunk by chunk, with text that settles as soon as the whole beam agrees on it."""

import codecs
import re
import unicodedata
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np

from beamcli.core.characters import find_words, is_unspaced
from beamcli.core.errors import UsageError
from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.search import FOUND, STEP
from beamcli.core.results import Partial, Result
from beamcli.ctc.frames import bad_row_error
from beamcli.ctc.hypotheses import Listing
from beamcli.ctc.searcher import Searcher
from beamcli.ctc.workspace import Workspace, Written
from beamcli.scorers.assembly import TextScorer
from beamcli.scorers.rewriting import edited, edits_of


class Stream:
    """`feed` each chunk of frames, then `finish`. The result is the one that `decode` gives for the whole."""

    def __init__(self, prepare: Callable[[Any], tuple[np.ndarray, Searcher]]) -> None:
        self._prepare = prepare
        self._search: _Search | None = None
        self._is_finished = False
        self.tail = ""  # after `finish`: the text that had not settled

    def feed(self, chunk: Any) -> Partial:
        self._check_open()
        matrix, searcher = self._prepare(chunk)
        if self._search is None:
            self._search = _Search(searcher)
        elif searcher.scorers.vocabulary != self._search.searcher.scorers.vocabulary:
            raise UsageError("this chunk's columns differ from those of the stream's earlier chunks")
        return self._search.feed(matrix)

    def finish(self) -> Result:
        self._check_open()
        if self._search is None:
            self.feed(None)
        assert self._search is not None
        self._is_finished = True
        result = self._search.finish()
        self.tail = result.text[len(self._search.text.given()) :]
        return result

    def _check_open(self) -> None:
        if self._is_finished:
            raise UsageError("this stream has finished; start another with Decoder.stream()")


class _Search:
    def __init__(self, searcher: Searcher) -> None:
        self.searcher, settings = searcher, searcher.settings
        self.text = _SettlingText(searcher.scorers)
        self._workspace = Workspace(searcher.scorers, searcher.plan)
        self._workspace.search.finish = False
        self._frames = 0
        # What needs the whole input cannot forget it.
        self._decodes_again = settings.decoder in ("beam", "exhaustive") or settings.show_path
        keeps_frames = self._decodes_again or settings.timestamps or settings.nbest > 1
        self._chunks: list[np.ndarray] | None = [] if keeps_frames or searcher.scorers.is_forced else None
        self._forgets_frames = not keeps_frames
        self._reranks = bool(settings.length_penalty) or settings.decoder == "exhaustive"
        self._spelled, self._tokens, self._mismatch = bytearray(), array("i"), False

    def feed(self, matrix: np.ndarray) -> Partial:
        for row in np.flatnonzero(~np.isfinite(matrix.max(axis=1))):
            raise bad_row_error(matrix, int(row), self._frames)  # before the beam has taken any of it
        self._frames += len(matrix)
        holds_back = self._reranks or self.searcher.may_doubt_match(self._frames)
        if self._forgets_frames and not holds_back:
            self._chunks = None
        if self._chunks is not None:
            self._chunks.append(matrix.copy())
        if self.searcher.settings.decoder == "exhaustive":
            return Partial("", "")
        self._workspace.decode([matrix])
        return self.text.add(*self._settle(), holds_back)

    def finish(self) -> Result:
        searcher, columns = self.searcher, len(self.searcher.scorers.vocabulary.pieces)
        matrix = np.concatenate(self._chunks) if self._chunks else np.empty((0, columns), np.float32)
        if self._decodes_again:
            (outcome,) = searcher.decode([matrix])
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        self._workspace.search.finish = True
        [(count, _)] = self._workspace.decode([matrix[:0]])
        written = self._workspace.written()
        if count and not self._workspace.search.pruning.keep_lattice:
            written = self._with_settled_history(written)
        first = Listing.of(written), 0, count
        if searcher.may_search_again and self._chunks is not None:
            result = searcher.result(matrix, *searcher.widened(matrix, *first))
            if result.text.startswith(self.text.given()):
                return result
        return searcher.result(matrix, *first)

    def _settle(self) -> tuple[bytes, bytes]:
        """What the beam has newly agreed on, and the rest of its best hypothesis."""
        self._workspace.call("ctc.search.settle")
        output = self._workspace.search.output
        if not output.count:
            return b"", b""
        agreed, pending, _ = output.text[: output.text_size].tobytes().split(b"\n")
        found = output.found[0]
        self._spelled += agreed[1:]
        self._tokens.frombytes(output.steps["token"][: found["step_end"]].tobytes())
        self._mismatch |= bool(found["mismatch"])
        return agreed[1:], pending[1:]

    def _with_settled_history(self, written: Written) -> Written:
        """The kernel has forgotten the settled tokens, so they are put back before its entry."""
        self._settle()
        steps = np.zeros(1 + len(self._tokens), STEP)
        steps["token"][0], steps["token"][1:] = NONE, self._tokens
        found = np.frombuffer(written.found, FOUND).copy()
        found["step_end"], found["mismatch"] = len(steps), self._mismatch
        text = re.sub(b"  +", b" ", self._spelled).strip(b" ")
        return Written(text + b"\n", found.tobytes(), steps.tobytes())


class _SettlingText:
    """Gives out agreed text in whole words, once nothing that follows could rewrite them."""

    def __init__(self, scorers: TextScorer) -> None:
        self._phrases = scorers.phrases
        self._words_held = max(0, scorers.phrases.longest_respelling - 1) if scorers.phrases else 0
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held, self._given = "", bytearray()

    def given(self) -> str:
        return self._given.decode()

    def add(self, agreed: bytes, pending: bytes, holds_back: bool) -> Partial:
        held = (self._held + self._utf8.decode(agreed)).replace("  ", " ")
        cut = 0 if holds_back or not agreed else self._safe_length(held)
        settled, self._held = self._written(held[:cut]), held[cut:]
        self._given += settled.encode()
        rest = (self._utf8.getstate()[0] + pending).decode(errors="ignore")
        return Partial(settled, self._written(self._held + rest))

    def _safe_length(self, held: str) -> int:
        words = find_words(held)
        count = len(words) - (bool(words) and words[-1].end() == len(held) and not is_unspaced(words[-1][0]))
        if self._words_held:
            lettered = [index for index in range(count) if any(map(str.isalnum, words[index][0]))]
            count = lettered[-self._words_held] if len(lettered) >= self._words_held else 0
        for start, end, _ in edits_of(held, self._phrases) if self._words_held else ():
            count = start if start < count < end else count
        return words[count - 1].end() if count else 0

    def _written(self, text: str) -> str:
        words = unicodedata.normalize("NFC", " ".join(filter(None, text.split(" "))))
        space = " " if words and self._given and text[0] == " " else ""
        return space + edited(words, edits_of(words, self._phrases))
