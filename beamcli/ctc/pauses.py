"""Cuts a recording into segments at its pauses. The cuts do not depend on how the frames are chunked."""

import math

import numpy as np

# What is known of a frame. A boolean array gives the first alone.
SPEECH, SPACE_BEFORE, SPACE_AFTER = 1, 2, 4

LONGEST_SEGMENT_SECONDS = 30.0
# A segment that grows too long ends in this last part of it. A stream must wait there, so it is short.
CLOSING_SECONDS = 5.0
MARGIN_SECONDS = 0.25

Span = tuple[int, int]  # frames from the start of the recording, with the end excluded


class PauseFinder:
    """`feed` each chunk's frames, then `finish`. Both give the segments that have newly ended.

    A segment is a stretch of speech with a margin of silence. The silence beyond that belongs to none.
    """

    def __init__(
        self,
        pause: float,
        frame_seconds: float,
        longest: float = LONGEST_SEGMENT_SECONDS,
        closing: float = CLOSING_SECONDS,
        margin: float = MARGIN_SECONDS,
    ) -> None:
        def frames(seconds: float) -> int:
            return max(1, math.ceil(round(seconds / frame_seconds, 6)))

        self._pause, self._closing = frames(pause), frames(closing)
        self._margin = min(frames(margin), self._pause // 2)
        self._longest = max(frames(longest), 2 * self._margin + 1)
        self._flags = np.empty(0, np.uint8)  # of the frames from `start` on
        self.start = 0  # no later segment has an earlier frame
        self.certain = 0  # the next segment has every frame from `start` up to here

    def feed(self, flags: np.ndarray) -> list[Span]:
        self._flags = flags = np.concatenate([self._flags, flags])
        speech = np.flatnonzero(flags & SPEECH)
        silences = np.append(speech[1:], len(flags)) - speech - 1  # after each frame of speech
        ends = speech + 1 + np.minimum(silences // 2, self._margin)  # of a segment whose last speech that is
        endpoints = np.append(np.flatnonzero(silences >= self._pause), len(speech))
        spans, first, end = [], 0, 0
        while first < len(speech):
            start = max(end, int(speech[first]) - self._margin)
            limit = start + self._longest - self._margin
            too_late = int(speech.searchsorted(limit))
            last = int(endpoints[endpoints.searchsorted(first)])
            has_ended = min(last, too_late) < len(speech)
            if last >= too_late:
                closing = max(first, int(speech.searchsorted(limit - self._closing)) - 1)
                last = self._best_pause(speech, silences, range(closing, too_late))
            end = int(ends[last])
            if not has_ended:
                break
            spans.append((self.start + start, self.start + end))
            first = last + 1
        else:
            start = end = max(end, len(flags) - self._margin)
        self._flags, self.certain, self.start = flags[start:], self.start + end, self.start + start
        return spans

    def finish(self) -> list[Span]:
        recorded = self.start + len(self._flags)
        return [(start, min(end, recorded)) for start, end in self.feed(np.zeros(self._pause, np.uint8))]

    def _best_pause(self, speech: np.ndarray, silences: np.ndarray, candidates: range) -> int:
        """The one before the longest silence, between two words if there is any such."""

        def merit(index: int) -> tuple[bool, int]:
            frame, silence = speech[index], silences[index]
            around = self._flags[frame : frame + silence + 2]
            has_space = around[0] & SPACE_AFTER or (around[1:] & SPACE_BEFORE).any()
            return bool(silence and has_space), silence

        return max(candidates, key=merit)
