"""`partial_decode_beams` over a Stream."""

from dataclasses import replace
from typing import Any

from beamcli.adapters.pyctcdecode.beams import Frames, LMBeam, word_frames
from beamcli.core.errors import UsageError
from beamcli.core.results import Hypothesis, Word
from beamcli.ctc.stream import Stream


class PartialSearch:
    def __init__(self, stream: Stream, first_frame: int) -> None:
        self.stream, self._first_frame = stream, first_frame
        self._settled, self._last_beam = "", LMBeam()
        self._words: list[Word] = []
        self._hotwords: dict[str, float] = {}

    def feed(self, beam: LMBeam, logits: Any, hotwords: dict[str, float], ends_word: bool) -> LMBeam:
        """The best beam after these frames. Only the words that have settled have frames yet."""
        if (beam.text, beam._chunks) != (self._last_beam.text, self._last_beam._chunks):
            raise UsageError("a search goes on only from its last beams, unchanged, or get_starting_state's")
        partial = self.stream.feed(logits, hotwords=None if hotwords == self._hotwords else hotwords)
        self._hotwords = hotwords
        self._settled += partial.settled
        self._words += partial.words
        text, _, last_word = (self._settled + partial.pending).strip().rpartition(" ")
        if ends_word or not partial.pending:
            text, last_word = f"{text} {last_word}".strip(), ""
        frames = self._frames(text, self._words)
        self._last_beam = replace(
            beam,
            text=text,
            partial_word=last_word,
            text_frames=frames,
            _search=self,
            _chunks=beam._chunks + 1,
        )
        return self._last_beam

    def final_beam(self, hypothesis: Hypothesis) -> LMBeam:
        frames = self._frames(hypothesis.text, hypothesis.words or ())
        return LMBeam(
            hypothesis.text,
            text_frames=frames,
            logit_score=hypothesis.acoustic,
            lm_score=hypothesis.score,
            _search=self,
        )

    def _frames(self, text: str, words: Any) -> list[Frames]:
        return [
            (start + self._first_frame, end + self._first_frame) for start, end in word_frames(text, words)
        ]
