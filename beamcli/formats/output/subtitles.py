"""Timed words as SubRip and WebVTT cues."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from beamcli.core.results import Result, Word, lists_of, separator

_LINE_LENGTH = 42  # a cue has two lines at most
_SHORTEST_CUE_SECONDS = 1.0
_LONGEST_CUE_SECONDS = 7.0
_LONG_PAUSE_SECONDS = 0.8
_PHRASE_PAUSE_SECONDS = 0.25
_SECONDS_PER_CHARACTER = 0.002  # the silence that is given up for a fuller cue, or for more even lines
_SENTENCE_ENDS = tuple(".?!…。？！؟।")
_PHRASE_ENDS = (*_SENTENCE_ENDS, *",;:—，、；：،")
_CLOSING_MARKS = "\"'”’»)]」』"
_ESCAPES = {
    # SubRip has no escapes, and players obey <i> and {\an8}. An invisible word joiner keeps them text.
    "srt": str.maketrans({"<": "<\u2060", "{": "{\u2060"}),
    "vtt": str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"}),
}

SubtitleFormat = Literal["srt", "vtt"]


class _Spoken(NamedTuple):
    text: str  # with any space before it
    start: float
    end: float

    def ends_with(self, marks: tuple[str, ...]) -> bool:
        return self.text.rstrip(_CLOSING_MARKS).endswith(marks)


def subtitles(format: SubtitleFormat, result: Result) -> str:
    cues, written, before = Cues(format), [], ""
    for part in lists_of(result):
        for best in part.nbest[:1]:
            written.append(cues.add(separator(before, best.text) + best.text, best.words or (), [math.inf]))
            before = best.text or before
    return "".join(written) + cues.finish()


class Cues:
    """Takes words as they come. Each call gives the cues that no later word can change."""

    def __init__(self, format: SubtitleFormat) -> None:
        self._format, self._count = format, 0
        self._words: list[_Spoken] = []
        self._has_segment_ended = False

    def add(self, text: str, words: Iterable[Word], segment_ends: Sequence[float] = ()) -> str:
        """The words' text shows where spaces stand between them."""
        cues, place, ends = [], 0, deque(segment_ends)
        for word in words:
            while ends and ends[0] <= word.start:
                ends.popleft()
                cues.append(self._end_segment())
            found = text.find(word.word, place)
            space, place = " " * (found != place), max(place, found + len(word.word))
            following = _Spoken(space + " ".join(word.word.split()), word.start, word.end)
            while self._words and (count := self._words_to_cut(following)):
                cues.append(self._cue(count, next_start=[*self._words, following][count].start))
            self._words.append(following)
            self._has_segment_ended = False
        return "".join(cues) + (self._end_segment() if ends else "")

    def finish(self) -> str:
        return self._cue(len(self._words), next_start=math.inf) if self._words else ""

    def _end_segment(self) -> str:
        self._has_segment_ended, words = True, self._words
        return self.finish() if words and words[-1].end - words[0].start >= _SHORTEST_CUE_SECONDS else ""

    def _words_to_cut(self, following: _Spoken) -> int:
        """How many words make a cue now. One that would have no room to last waits for its neighbour."""
        last, words = self._words[-1], [*self._words, following]

        def has_room(count: int) -> bool:
            return words[count].start - words[0].start >= _SHORTEST_CUE_SECONDS

        is_pause = self._has_segment_ended or following.start - last.end > _LONG_PAUSE_SECONDS
        if (is_pause or last.ends_with(_SENTENCE_ENDS)) and has_room(len(self._words)):
            return len(self._words)
        if following.end - words[0].start <= _LONGEST_CUE_SECONDS and _line_breaks(words):
            return 0
        return max(
            range(1, len(words)),
            key=lambda count: (has_room(count), _merit(words, count, _length(words[:count]))),
        )

    def _cue(self, count: int, next_start: float) -> str:
        words, self._words = self._words[:count], self._words[count:]
        start, mark = words[0].start, "," if self._format == "srt" else "."
        end = max(words[-1].end, min(start + _SHORTEST_CUE_SECONDS, next_start))
        lines = [words]
        if count > 1 and _length(words) > _LINE_LENGTH:
            cut = max(
                _line_breaks(words),
                key=lambda cut: _merit(words, cut, -abs(_length(words[:cut]) - _length(words[cut:]))),
            )
            lines = [words[:cut], words[cut:]]
        self._count += 1
        number = f"{self._count}\n" if self._format == "srt" else ""
        text = "\n".join(map(_text, lines)).translate(_ESCAPES[self._format])
        return f"{number}{_clock(start, mark)} --> {_clock(end, mark)}\n{text}\n\n"


def _text(words: Sequence[_Spoken]) -> str:
    return "".join([word.text for word in words]).strip()


def _length(words: Sequence[_Spoken]) -> int:
    return len(_text(words))


def _line_breaks(words: Sequence[_Spoken]) -> list[int]:
    """The places at which both lines would fit."""
    total, first_line, places = _length(words), -words[0].text.startswith(" "), []
    for place in range(1, len(words)):
        first_line += len(words[place - 1].text)
        if max(first_line, total - first_line - words[place].text.startswith(" ")) <= _LINE_LENGTH:
            places.append(place)
    return places


def _merit(words: Sequence[_Spoken], place: int, characters: int) -> tuple[bool, float]:
    """Of a break before this word: whether a phrase ends there, then the silence."""
    silence = words[place].start - words[place - 1].end
    ends_phrase = silence >= _PHRASE_PAUSE_SECONDS or words[place - 1].ends_with(_PHRASE_ENDS)
    return ends_phrase, silence + _SECONDS_PER_CHARACTER * characters


def _clock(seconds: float, decimal_mark: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"
