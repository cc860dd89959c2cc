"""Cuts a recording at its pauses into clips of speech, holding only one clip's samples at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from beamcli.ctc.pauses import PauseFinder, Span
from beamcli.models.voice_activity import FRAME_SAMPLES, RATE, VoiceActivity

FRAME_SECONDS = FRAME_SAMPLES / RATE
# Losing a word is worse than hearing some noise, so a doubtful frame is speech, and its margins are wide.
_MAYBE_SPEECH, _MARGIN_SECONDS = 0.25, 1.0
# Music raises such doubts now and then. A clip needs as much clear speech as the shortest word has.
_CLEAR_SPEECH, _FEWEST_CLEAR_FRAMES = 0.6, 3
_PAUSE_LOUDNESS = 0.3  # as a share of the median, where loudness alone decides


class Clip(NamedTuple):
    start: float  # in seconds
    samples: np.ndarray
    speech: np.ndarray  # whether each frame is

    @property
    def end(self) -> float:
        return round(self.start + len(self.samples) / RATE, 9)


def cut_clips(blocks: Iterable[np.ndarray], pause: float, longest: float, vad: bool) -> Iterator[Clip]:
    """`blocks` are consecutive samples at RATE. Without `vad`, any sound is taken for speech."""
    detect: Callable[[np.ndarray], np.ndarray] = VoiceActivity().probabilities if vad else _is_loud
    whole_frames = longest // FRAME_SECONDS * FRAME_SECONDS
    margin = min(_MARGIN_SECONDS, longest / 8)
    finder = PauseFinder(pause, FRAME_SECONDS, whole_frames, closing=longest / 2, margin=margin)
    samples, probabilities, first = np.empty(0, np.float32), np.empty(0), 0  # from frame `first` on

    def clips(spans: list[Span]) -> Iterator[Clip]:
        for start, end in spans:
            heard = probabilities[start - first : end - first]
            if np.count_nonzero(heard > _CLEAR_SPEECH) >= _FEWEST_CLEAR_FRAMES:
                own = samples[(start - first) * FRAME_SAMPLES : (end - first) * FRAME_SAMPLES]
                yield Clip(round(start * FRAME_SECONDS, 9), own, heard > _MAYBE_SPEECH)

    for block in _whole_frames(blocks):
        new = detect(np.pad(block, (0, -len(block) % FRAME_SAMPLES)).reshape(-1, FRAME_SAMPLES))
        samples, probabilities = np.concatenate([samples, block]), np.concatenate([probabilities, new])
        yield from clips(finder.feed(new > _MAYBE_SPEECH))
        done, first = finder.start - first, finder.start
        samples, probabilities = samples[done * FRAME_SAMPLES :], probabilities[done:]
    yield from clips(finder.finish())


def _whole_frames(blocks: Iterable[np.ndarray], size: int = 128 * FRAME_SAMPLES) -> Iterator[np.ndarray]:
    """Blocks of one size but for the last, so that the cuts do not depend on how the audio was read."""
    held = np.empty(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if len(held):
        yield held


def _is_loud(frames: np.ndarray) -> np.ndarray:
    loudness = frames.std(axis=1)
    return loudness > _PAUSE_LOUDNESS * np.median(loudness)
