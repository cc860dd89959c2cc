import warnings

import numpy as np
import pytest

pytestmark = pytest.mark.models
RATE = 16_000


@pytest.fixture(scope="module")
def cut():
    pytest.importorskip("torch")
    from beamcli.transcription.clips import cut_clips

    return lambda blocks, longest=30, vad=True: cut_clips(blocks, 2, longest, vad)


def melody(seconds):
    time = np.arange(RATE // 2) / RATE
    pitches = 220 * 2 ** (np.random.default_rng(0).integers(12, size=2 * seconds) / 12)
    notes = [
        sum(np.sin(2 * np.pi * pitch * k * time) / k for k in (1, 1.5, 2, 3)) * np.exp(-4 * time)
        for pitch in pitches
    ]
    return np.concatenate(notes).astype(np.float32) / 5


def test_the_detector_is_silero_s(speech):
    torch = pytest.importorskip("torch")
    from beamcli.models.voice_activity import VoiceActivity

    threads = torch.get_num_threads()
    with warnings.catch_warnings(action="ignore"), torch.inference_mode():
        reference = pytest.importorskip("silero_vad").load_silero_vad()
        expected = reference.audio_forward(torch.tensor(speech[: 100 * 512]), RATE)[0]
    torch.set_num_threads(threads)
    detector, frames = VoiceActivity(), speech[: 100 * 512].reshape(2, 50, 512)
    np.testing.assert_allclose(np.concatenate(list(map(detector.probabilities, frames))), expected, atol=1e-4)


@pytest.mark.parametrize("gain", [1, 0.001])
def test_only_speech_is_kept_however_quiet(cut, speech, gain):
    noise = np.random.default_rng(0).normal(0, 0.05, 10 * RATE).astype(np.float32)
    parts = [np.zeros(10 * RATE, np.float32), speech, melody(20), speech, noise]
    edges = np.cumsum([len(part) for part in parts]) / RATE
    first, second = cut([part * np.float32(gain) for part in parts])
    assert 8 < first.start <= edges[0] and edges[1] <= first.end < edges[1] + 5
    assert edges[2] - 2 < second.start <= edges[2] and edges[3] <= second.end < edges[3] + 2


def test_without_the_detector_any_sound_is_kept(cut):
    assert list(cut([melody(8)])) == []
    assert [(clip.start, clip.end) for clip in cut([melody(8)], vad=False)] == [(0, 8)]


def test_long_speech_is_cut_with_no_sample_lost_or_doubled_however_it_is_read(cut, speech):
    whole = np.tile(speech, 8)
    blocks = iter(np.array_split(whole, 77))
    clips = cut(blocks, longest=10)
    first = next(clips)
    assert len(list(blocks)) > 40, "the first clip should come before all the audio is read"
    clips = list(cut([whole], longest=10))
    assert np.array_equal(first.samples, clips[0].samples)
    assert np.array_equal(np.concatenate([clip.samples for clip in clips]), whole)
    assert max(len(clip.samples) for clip in clips) <= 10 * RATE
