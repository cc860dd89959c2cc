from itertools import pairwise

import numpy as np
import pytest

from beamcli.ctc.pauses import SPACE_AFTER, SPACE_BEFORE, SPEECH, PauseFinder

FLAGS = {".": 0, "x": SPEECH, "|": SPACE_BEFORE, "<": SPEECH | SPACE_BEFORE, ">": SPEECH | SPACE_AFTER}


def finder(pause=4):
    return PauseFinder(pause, 1, longest=20, closing=10, margin=2)


def pieces(frames, pause=4):
    found = finder(pause)
    spans = found.feed(np.array([FLAGS[frame] for frame in frames], np.uint8)) + found.finish()
    return [frames[start:end] for start, end in spans]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ("", []),
        ("." * 50, []),
        ("x...x", ["x...x"]),
        ("x....x.", ["x..", "..x."]),
        (".....xx|.........x......", ["..xx|.", "..x.."]),
        ("x" * 20, ["x" * 8, "x" * 12]),
        ("x...xxxxx.xx..xx.xxxxxx", ["x...xxxxx.xx.", ".xx.xxxxxx"]),
        ("xxxxxxxxx...xx|xxxxxxx", ["xxxxxxxxx...xx", "|xxxxxxx"]),
        ("xxxxxxxxx...xx.<xxxxxx", ["xxxxxxxxx...xx", ".<xxxxxx"]),
        ("xxxxxxxxx...x>.xxxxxxx", ["xxxxxxxxx...x>", ".xxxxxxx"]),
    ],
)
def test_where_segments_end(frames, expected):
    assert pieces(frames) == expected


@pytest.mark.parametrize("pause", [1, 4, 9, 40])
def test_frame_by_frame_gives_the_same_segments_and_never_takes_back_a_frame(pause):
    for seed in range(20):
        random = np.random.default_rng(seed)
        flags = random.integers(8, size=200, dtype=np.uint8) * (random.random(200) < (seed + 1) / 20)
        whole, live = finder(pause), finder(pause)
        spans, ended = whole.feed(flags) + whole.finish(), []
        for frame in range(len(flags)):
            ended += live.feed(flags[frame : frame + 1])
            if live.certain > live.start:
                assert spans[len(ended)][0] == live.start and spans[len(ended)][1] >= live.certain
            if not (flags[max(0, frame + 1 - pause) : frame + 1] & SPEECH).any():
                assert all(start > frame - 2 for start, _ in spans[len(ended) :])
        assert ended + live.finish() == spans
        assert all(0 < end - start <= 20 for start, end in spans)
        assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))
        assert sum((flags[start:end] & SPEECH).sum() for start, end in spans) == (flags & SPEECH).sum()
