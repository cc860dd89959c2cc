"""Word-level language models written in Python, which the search calls back."""

import ctypes
import math
import struct
from collections.abc import Hashable, Iterable
from typing import Any, Protocol, runtime_checkable

from beamcli.core.errors import BeamError, InputError
from beamcli.core.layouts.pieces import NONE
from beamcli.lm.ngram import NgramModel

UNKNOWN, SENTENCE_END = "<unk>", "</s>"
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


@runtime_checkable
class WordModel(Protocol):
    """A custom model. It may also have `unigram(word)`, a log-probability that guides the search."""

    def words(self) -> Iterable[str]:
        """The words that it knows. Any other reaches `score` as "<unk>"."""

    def start(self) -> Hashable:
        """The state before the first word. Equal states must score every continuation alike."""

    def score(self, state: Any, word: str) -> tuple[float, Hashable]:
        """The natural log-probability of the word, and the next state. The last word is "</s>"."""


class KenlmEngine:
    """The kenlm library as a custom model. It lists no words, so those come from our own reader."""

    def __init__(self, model: NgramModel, scores_boundaries: bool) -> None:
        try:
            import kenlm
        except ModuleNotFoundError:
            raise BeamError(
                '--lm-engine kenlm needs the kenlm library; run: pip install ".[kenlm]"'
            ) from None
        config = kenlm.Config()
        config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
        config.load_method = kenlm.LoadMethod.READ  # its own map would crash if the file were cut short
        try:
            self._model = kenlm.Model(str(model.path), config)
        except OSError as error:
            raise InputError(f"the kenlm library cannot read {model.path}: {error}") from None
        self.words, self._new_state = model.words, kenlm.State
        self._begin = self._model.BeginSentenceWrite if scores_boundaries else self._model.NullContextWrite

    def start(self) -> Hashable:
        state = self._new_state()
        self._begin(state)
        return state

    def score(self, state: Any, word: str) -> tuple[float, Hashable]:
        following = self._new_state()
        return self._model.BaseScore(state, word, following) * math.log(10), following


class Callback:
    """Numbers a model's states for one search. The start is state 0."""

    def __init__(self, model: Any, words: list[str]) -> None:
        self._model, self._words = model, words
        self._error: BaseException | None = None
        self._function = _CALLBACK(self._answer)
        self.address = ctypes.cast(self._function, ctypes.c_void_p).value or 0
        self.forget()

    def forget(self) -> None:
        """Drops every state but the start, between utterances."""
        self._states = [self._model.start()]
        self._numbers = {self._states[0]: 0}
        self._score = 0.0

    def raise_any_error(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

    def _answer(self, number: int, word: int) -> int:
        if word == NONE:
            return struct.unpack("q", struct.pack("d", self._score))[0]
        if self._error:
            return 0
        try:
            score, state = self._model.score(self._states[number], self._words[word])
            self._score = float(score)
            if state not in self._numbers:
                self._numbers[state] = len(self._states)
                self._states.append(state)
            return self._numbers[state]
        except BaseException as error:  # it cannot pass through compiled code
            self._error = error
            return 0
