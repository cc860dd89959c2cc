"""Hands over the words on which a stream's whole beam agrees, once nothing that follows can rewrite them."""

import codecs
import unicodedata

import numpy as np

from beamcli.core.characters import find_words
from beamcli.core.layouts.pieces import NONE
from beamcli.core.layouts.search import STEP, Output
from beamcli.core.results import Hypothesis, Partial, Word
from beamcli.ctc.align.timing import fitted_spans, read_lattice, words_in
from beamcli.scorers.assembly import TextScorer
from beamcli.scorers.rewriting import edited, edits_of, letter_count, rewritten

_EDGE = np.array([(NONE, NONE, 0)], STEP).tobytes()  # the step at either end of a hypothesis


class Settler:
    """Text is *spelled* as the tokens have it, and *written* once hotwords and unknown words are edited."""

    def __init__(self, scorers: TextScorer, first_frame: int) -> None:
        self._timer = _WordTimer(scorers, first_frame) if scorers.settings.timestamps else None
        self._held = b""  # agreed, but not yet handed over
        self.spelled: list[str] = []  # all that has been handed over
        self.written: list[str] = []
        self.words: list[Word] = []
        self.use(scorers)

    def use(self, scorers: TextScorer) -> None:
        self._phrases = phrases = scorers.phrases
        longest = phrases.longest_respelling if phrases else 0
        self._words_held = max(0, longest - 1)
        self._edits = longest > 0 or scorers.settings.on_mismatch == "unk"

    def add(self, matrix: np.ndarray, output: Output, holds_back: bool) -> Partial:
        """Takes a chunk, and the kernel's answer: the newly agreed text, and the rest of the best."""
        agreed, pending, _ = output.text.data[: output.text_size].tobytes().split(b"\n")
        held = (self._held + agreed[1:]).replace(b"  ", b" ")
        if not self.written:
            held = held.lstrip(b" ")
        if holds_back:
            size = 0
        elif held.isascii() and not self._words_held:
            size = max(0, held.rfind(b" "))
        else:
            size = self._safe_size(held)
        settled = unicodedata.normalize("NFC", held[:size].decode(errors="replace")) if size else ""
        words = self._timer.add(matrix, output, settled) if self._timer else ()
        if size:
            self.spelled.append(settled)
            if self._edits:
                phrase = rewritten(Hypothesis(settled, (), 0, 0, words=words), self._phrases)
                settled, words = phrase.text, phrase.words or ()
            self.written.append(settled)
            self.words += words
        self._held = held[size:]
        rest = (self._held + pending[1:]).replace(b"  ", b" ").rstrip(b" ").decode(errors="ignore")
        rest = unicodedata.normalize("NFC", rest if self.written else rest.lstrip(" "))
        return tuple.__new__(Partial, (settled, self.edited(rest) if self._edits else rest, words, ()))

    def edited(self, spelled: str) -> str:
        return edited(spelled, edits_of(spelled, self._phrases))

    def _safe_size(self, held: bytes) -> int:
        """The bytes up to the end of the last word that is whole, and that no phrase can yet take in."""
        text = codecs.utf_8_decode(held, "surrogateescape", False)[0]
        words = find_words(text)
        count = len(words) - (bool(words) and words[-1].end() == len(text))
        while 0 < count < len(words) and unicodedata.combining(words[count][0][0]):
            count -= 1
        if self._words_held:
            lettered = [index for index in range(count) if any(map(str.isalnum, words[index][0]))]
            count = lettered[-self._words_held] if len(lettered) >= self._words_held else 0
            for start, end, _ in edits_of(text, self._phrases):
                count = start if start < count < end else count
        return len(text[: words[count - 1].end()].encode(errors="surrogateescape")) if count else 0


class _WordTimer:
    """Aligns the tokens from the last word that it gave, which anchors them, to the end of the best text."""

    def __init__(self, scorers: TextScorer, first_frame: int) -> None:
        self._scorers, self._first_frame = scorers, first_frame
        self._chunks: list[np.ndarray] = []
        self._agreed = b""  # steps
        self._given = 0  # of the words in those steps

    def add(self, matrix: np.ndarray, output: Output, settled: str) -> tuple[Word, ...]:
        """The timed words of the settled text."""
        written, agreed = output.steps[: output.step_count], output.found[0]["step_end"]
        self._chunks.append(matrix)
        self._agreed += written[:agreed].tobytes()
        if not settled:
            return ()
        scorers, frames = self._scorers, np.concatenate(self._chunks)
        steps = np.frombuffer(_EDGE + self._agreed + written[agreed:].tobytes() + _EDGE, STEP)
        tokens = steps["token"][1:-1].tolist()
        spans = fitted_spans(frames, scorers.vocabulary, [tokens])
        evidence = read_lattice(spans, steps if scorers.settings.decoder == "prefix" else None, scorers)
        words = words_in(spans, scorers, self._first_frame, *evidence)
        stop, letters = self._given, letter_count(settled)
        while letters > 0 and stop < len(words):
            stop, letters = stop + 1, letters - letter_count(words[stop].word)
        new, self._given = words[self._given : stop], stop
        if stop:
            self._forget_before_last(words[:stop], tokens, spans, frames)
        return new

    def _forget_before_last(
        self, words: tuple[Word, ...], tokens: list[int], spans: np.ndarray, frames: np.ndarray
    ) -> None:
        begins_token = [word.start == word.tokens[0].start for word in words]
        anchor = max(index for index, begins in enumerate(begins_token) if begins)
        earlier = sum(len(word.tokens) for word in words[:anchor]) - begins_token[:anchor].count(False)
        pieces = self._scorers.vocabulary.pieces
        step = [index for index, token in enumerate(tokens) if pieces[token].strip(b" ")][earlier]
        frame = int(spans["start"][step])
        self._agreed, self._given = self._agreed[step * STEP.itemsize :], self._given - anchor
        self._chunks, self._first_frame = [frames[frame:]], self._first_frame + frame
