"""A transcript with all that a file may say of it: lists, times, speakers and sclite's markup."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

TERMS = ("normalised_score", "score", "acoustic", "lm", "word_count", "bias", "rescore")


class Mark(Enum):
    OPEN, OR, CLOSE = "{", "/", "}"


class OptionalWord(str):
    """A word that may be left out at no cost."""


Markup = tuple[str | Mark, ...]


class Candidates(NamedTuple):
    """The N-best list of an utterance or of a segment."""

    texts: tuple[str, ...]
    terms: np.ndarray  # a row of TERMS for each text, with NaN for those not given
    chosen: int  # the place of the transcript that is scored
    middle: float | None = None  # a segment's, in seconds

    @classmethod
    def of(cls, text: str, entries: Sequence[Any], middle: float | None = None) -> "Candidates":
        """`entries` are texts or records. A transcript that they lack goes first."""
        records = [{"text": entry} if isinstance(entry, str) else entry for entry in entries]
        texts = tuple([record["text"] for record in records])
        if text not in texts:
            return cls.of(text, [text, *records], middle)
        terms = np.array([list(map(record.get, TERMS)) for record in records], np.float64)
        return cls(texts, terms, texts.index(text), middle)

    def first(self, depth: int | None) -> "Candidates":
        """At most so many, the transcript among them."""
        if depth is None or len(self.texts) <= depth:
            return self
        kept = [*range(depth - 1), max(self.chosen, depth - 1)]
        texts = tuple(self.texts[place] for place in kept)
        return Candidates(texts, self.terms[kept], min(self.chosen, depth - 1), self.middle)


class TimedWords(NamedTuple):
    """One word, or one set of alternatives."""

    middle: float  # in seconds
    markup: Markup


class Turn(NamedTuple):
    """A line of an STM. A stretch that is left out of scoring has no `row`."""

    start: float
    end: float
    row: "Row | None"


class Row(NamedTuple):
    id: str | None
    text: str  # with the first of any alternatives
    line: int = 0
    lists: tuple[Candidates, ...] = ()  # one for each segment
    markup: Markup = ()  # only if there are alternatives or optional words
    speaker: str | None = None
    labels: tuple[str, ...] = ()
    channel: str | None = None
    words: tuple[TimedWords, ...] = ()
    turns: tuple[Turn, ...] = ()


class Sheet(NamedTuple):
    """A file's rows. Those of `plain` text hold whole lines, which may or may not begin with an id."""

    name: str
    rows: list[Row]
    plain: bool = False


def marked_row(id: str | None, markup: Sequence[str | Mark], line: int = 0) -> Row:
    words = []
    passed_over: list[bool] = []  # for each open brace, whether its first alternative has ended
    for token in markup:
        if token is Mark.OPEN:
            passed_over.append(False)
        elif token is Mark.OR:
            passed_over[-1] = True
        elif token is Mark.CLOSE:
            passed_over.pop()
        elif not any(passed_over):
            words.append(token)
    is_plain = all(type(token) is str for token in markup)
    return Row(id, " ".join(words), line, markup=() if is_plain else tuple(markup))


def listed_row(id: str | None, text: str, record: dict[str, Any], line: int = 0) -> Row:
    """With the lists and times of a record such as `decode --format jsonl` writes."""
    # Other tools' segments have no lists.
    listed = record["segments"] if isinstance(record.get("segments"), list) else []
    segments = [part for part in listed if isinstance(part, dict) and "nbest" in part]
    parts = segments or ([] if record.get("nbest") is None else [record | {"text": text}])
    lists = [
        Candidates.of(part["text"], part["nbest"], _middle(part) if segments else None) for part in parts
    ]
    best = [entry for part in parts for entry in part["nbest"][:1] if isinstance(entry, dict)]
    timed = ((_middle(word), word) for entry in best for word in entry.get("words") or ())
    words = [TimedWords(middle, (word["word"],)) for middle, word in timed if middle is not None]
    return Row(id, text, line, tuple(lists), words=tuple(words))


def _middle(timed: Any) -> float | None:
    """None for times in frames, which are whole numbers."""
    is_in_seconds = isinstance(timed, dict) and isinstance(timed.get("end"), float)
    return (timed["start"] + timed["end"]) / 2 if is_in_seconds else None
