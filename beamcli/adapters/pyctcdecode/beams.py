"""pyctcdecode's beams, which are tuples in its last release and dataclasses on its main branch."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from beamcli.core.results import Word

Frames = tuple[int, int]
WordFrames = list[tuple[str, Frames]]


class _OnFirstRead:
    """A field that may be given as a function. Callers seldom read the frames of more than one beam."""

    def __get__(self, beam: Any, owner: Any = None) -> WordFrames:
        if beam is None:
            raise AttributeError  # which tells `dataclass` that the field has no default
        if callable(beam._frames):
            beam._frames = beam._frames()
        return beam._frames

    def __set__(self, beam: Any, frames: WordFrames | Callable[[], WordFrames]) -> None:
        beam._frames = frames


@dataclass(eq=False)
class OutputBeam:
    text: str
    last_lm_state: None
    text_frames: _OnFirstRead = _OnFirstRead()
    logit_score: float = 0.0
    lm_score: float = 0.0

    _items: ClassVar[tuple[str, ...]] = "text", "last_lm_state", "text_frames", "logit_score", "lm_score"

    def get_mp_safe_beam(self) -> "OutputBeam":
        return self

    def __getitem__(self, index: int | slice) -> Any:
        names = self._items[index]
        return (
            getattr(self, names) if isinstance(names, str) else tuple(getattr(self, name) for name in names)
        )

    def __iter__(self) -> Iterator[Any]:
        return iter(self[:])

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OutputBeam | tuple) and self[:] == other[:]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text, None, self.text_frames, self.logit_score, self.lm_score)


class BatchBeam(OutputBeam):
    """As a tuple, a batch's beam has no state."""

    _items = "text", "text_frames", "logit_score", "lm_score"


@dataclass(frozen=True)
class LMBeam:
    """What `partial_decode_beams` returns, and takes back with the next chunk."""

    text: str = ""
    next_word: str = ""
    partial_word: str = ""
    last_char: str | None = None
    text_frames: list[Frames] = field(default_factory=list)
    partial_frames: Frames = (-1, -1)
    logit_score: float = math.nan
    lm_score: float = math.nan
    # The search that it came from, and how many chunks that had taken.
    _search: Any = field(default=None, repr=False, compare=False)
    _chunks: int = field(default=0, repr=False, compare=False)


def word_frames(text: str, words: Iterable[Word]) -> list[Frames]:
    """pyctcdecode's words end only at spaces, so in a script without them each takes in several of ours."""
    frames, remaining = [], iter(words)
    for written in text.split(" "):
        parts, length = [], 0
        while length < len(written) and (part := next(remaining, None)):
            parts.append(part)
            length += len(part.word)
        if parts:
            frames.append((int(parts[0].start), math.ceil(parts[-1].end)))
    return frames
