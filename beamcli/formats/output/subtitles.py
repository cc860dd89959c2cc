"""Timed words as SubRip and WebVTT cues."""

from collections.abc import Iterator, Sequence

from beamcli.core.results import Hypothesis, Word

_LINE_LENGTH = 42
_LINES_PER_CUE = 2
_LONGEST_CUE_SECONDS = 7.0
_PAUSE_SECONDS = 0.8
_SENTENCE_ENDS = tuple(".?!。？！")
_VTT_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# SubRip has no escapes, and players obey <i> and {\an8}. An invisible word joiner keeps them text.
_SRT_ESCAPES = str.maketrans({"<": "<\u2060", "{": "{\u2060"})


def srt_cues(hypothesis: Hypothesis) -> str:
    return "".join(
        f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{text.translate(_SRT_ESCAPES)}\n\n"
        for number, (start, end, text) in enumerate(_cues(hypothesis), 1)
    )


def vtt_cues(hypothesis: Hypothesis) -> str:
    return "".join(
        f"{_clock(start, '.')} --> {_clock(end, '.')}\n{text.translate(_VTT_ESCAPES)}\n\n"
        for start, end, text in _cues(hypothesis)
    )


def _cues(hypothesis: Hypothesis) -> Iterator[tuple[float, float, str]]:
    space = " " if " " in hypothesis.text else ""
    words = hypothesis.words or ()
    first, lines = 0, [""]
    for index, word in enumerate(words):
        spelled = " ".join(word.word.split())
        is_full = bool(lines[-1]) and len(lines[-1] + space + spelled) > _LINE_LENGTH
        if index and (_starts_a_cue(words, first, index) or (is_full and len(lines) == _LINES_PER_CUE)):
            yield words[first].start, words[index - 1].end, "\n".join(lines)
            first, lines = index, [""]
        elif is_full:
            lines.append("")
        lines[-1] = (lines[-1] + space + spelled).strip()
    if words:
        yield words[first].start, words[-1].end, "\n".join(lines)


def _starts_a_cue(words: Sequence[Word], first: int, index: int) -> bool:
    before, word = words[index - 1], words[index]
    return (
        before.word.endswith(_SENTENCE_ENDS)
        or word.start - before.end > _PAUSE_SECONDS
        or word.end - words[first].start > _LONGEST_CUE_SECONDS
    )


def _clock(seconds: float, decimal_mark: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"
