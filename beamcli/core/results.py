"""What decoding returns. Every score is a natural log."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from beamcli.core.characters import is_unspaced


class Token(NamedTuple):
    """One token's place in the best alignment, in frames (end exclusive) or seconds."""

    token: int
    label: str
    start: float
    end: float
    confidence: float


class Word(NamedTuple):
    """One word's place in the best alignment. `confidence` estimates the probability that it is right."""

    word: str
    start: float
    end: float
    confidence: float
    tokens: tuple[Token, ...] = ()


class Hypothesis(NamedTuple):
    """A transcript with `score = acoustic + alpha * lm + beta * word_count + bias`.

    The fields after `bias` are None unless an option asks for them.
    """

    text: str
    tokens: tuple[int, ...]
    score: float
    acoustic: float
    lm: float = 0.0
    word_count: int = 0
    bias: float = 0.0
    rescore: float | None = None  # the log-probability under a second model, which `score` then includes
    normalised_score: float | None = None
    log_p_blank: float | None = None
    log_p_nonblank: float | None = None
    ctc_loss: float | None = None  # of exactly these tokens, as training libraries compute it
    path: tuple[int, ...] | None = None
    words: tuple[Word, ...] | None = None
    hotwords: tuple[str, ...] | None = None
    mismatch: bool | None = None  # whether it left the lexicon or grammar
    truncated: bool | None = None  # whether the length limit cut it

    @property
    def ranking_score(self) -> float:
        """What its list is sorted by."""
        return self.score if self.normalised_score is None else self.normalised_score


NBest = tuple[Hypothesis, ...]


class Result:
    """The best text, and the N-best list that it heads.

    The list may be given as a function, so that callers who want only the text never pay for it. It is
    empty only when a forced constraint allows no text that fits the frames.
    """

    __slots__ = ("_nbest", "_segments", "_text")

    def __init__(self, text: str, nbest: NBest | Callable[[], NBest], segments: tuple["Segment", ...] = ()):
        self._text, self._nbest, self._segments = text, nbest, segments

    @staticmethod
    def of(nbest: NBest) -> "Result":
        return Result(nbest[0].text if nbest else "", nbest)

    @staticmethod
    def of_segments(segments: Iterable["Segment"]) -> "Result":
        """A whole recording. Its list has one entry: the segments' best hypotheses, end to end."""
        parts = tuple(segments)
        text = joined_text(part.text for part in parts)
        return Result(text, partial(_joined_best, text, parts), parts)

    @property
    def text(self) -> str:
        return self._text

    @property
    def nbest(self) -> NBest:
        if callable(self._nbest):
            self._nbest = self._nbest()
        return self._nbest

    @property
    def segments(self) -> tuple["Segment", ...]:
        """Empty unless the recording was split."""
        return self._segments

    def placed(self, start: float, end: float) -> "Segment":
        """This result as a segment of a recording."""
        return Segment(start, end, self._text, self._nbest)

    def _arguments(self) -> dict[str, Any]:
        return {"text": self.text, "nbest": self.nbest} | (
            {"segments": self.segments} if self.segments else {}
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self._arguments() == other._arguments()

    def __hash__(self) -> int:
        return hash(self.nbest)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._arguments().values())

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._arguments().items())
        return f"{type(self).__name__}({arguments})"


class Segment(Result):
    """The result for the speech between two pauses. All its times count from the recording's start."""

    __slots__ = ("end", "start")

    def __init__(self, start: float, end: float, text: str, nbest: NBest | Callable[[], NBest]):
        super().__init__(text, nbest)
        self.start, self.end = start, end

    @property
    def nbest(self) -> NBest:
        """Made anew for each reader, so that hours of lists never stand in memory as objects."""
        return self._nbest() if callable(self._nbest) else self._nbest

    def _arguments(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end} | super()._arguments()


class Partial(NamedTuple):
    """A stream's answer to one chunk. Joining every `settled`, then the last `pending`, gives the text."""

    settled: str
    pending: str
    words: tuple[Word, ...] = ()  # those of `settled`, given `timestamps`
    segments: tuple[Segment, ...] = ()  # those that have just ended, given `split_pause`


def lists_of(result: Result) -> Sequence[Result]:
    """The N-best lists that are ranked apart: each segment's, or else the result's own."""
    return result.segments or [result]


def separator(before: str, after: str) -> str:
    """What stands between the texts of two segments."""
    return " " if before and after and not (is_unspaced(before[-1]) and is_unspaced(after[0])) else ""


def joined_text(texts: Iterable[str]) -> str:
    spoken = list(filter(None, texts))
    return "".join(
        separator(before, text) + text for before, text in zip(["", *spoken], spoken, strict=False)
    )


def _joined_best(text: str, segments: Sequence[Segment]) -> NBest:
    if not segments:
        return (Hypothesis("", (), 0.0, 0.0, words=()),)
    best = [hypothesis for segment in segments for hypothesis in segment.nbest[:1]]
    if not best:
        return ()
    fields: dict[str, Any] = {"text": text}
    for name, values in zip(Hypothesis._fields, zip(*best, strict=True), strict=True):
        if name in _JOINS and None not in values:
            fields[name] = _JOINS[name](values)
    return (Hypothesis(**fields),)


_JOINS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("score", "acoustic", "lm", "word_count", "bias", "rescore"), sum),
    **dict.fromkeys(("tokens", "words", "hotwords"), lambda parts: tuple(chain.from_iterable(parts))),
    **dict.fromkeys(("mismatch", "truncated"), any),
}
