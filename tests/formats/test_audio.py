import sys

import numpy as np
import pytest

from beamcli.core.errors import BeamError, InputError
from beamcli.formats.audio import read_audio, stated_seconds


@pytest.fixture
def soundfile():
    pytest.importorskip("av")
    pytest.importorskip("soxr")
    return pytest.importorskip("soundfile")


def tone(hertz, rate, seconds=3):
    return np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate) / 2


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_a_stereo_tone_keeps_its_pitch_phase_and_length(soundfile, tmp_path, rate):
    soundfile.write(tmp_path / "a.flac", np.stack([tone(440, rate), 0 * tone(440, rate)], axis=1), rate)
    samples = read_audio(tmp_path / "a.flac", 16000)
    assert (samples.dtype, samples.shape) == (np.float32, (48000,))
    np.testing.assert_allclose(samples[500:-500], tone(440, 16000)[500:-500] / 2, atol=1e-3)


def test_sound_above_the_new_rate_is_removed_and_not_aliased(soundfile, tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(12000, 48000), 48000)
    assert np.abs(read_audio(tmp_path / "a.wav", 16000)[500:-500]).max() < 1e-3


def test_a_recording_may_be_empty(soundfile, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(0), 44100)
    assert read_audio(tmp_path / "a.wav", 16000).shape == (0,)


def test_unusable_files_are_named(soundfile, tmp_path, sample):
    (tmp_path / "text.wav").write_text("not audio")
    (tmp_path / "text.flac").write_text("not audio")
    (tmp_path / "empty.mp3").touch()
    (tmp_path / "cut.flac").write_bytes((sample / "speech.flac").read_bytes()[:40_000])
    soundfile.write(tmp_path / "nan.wav", np.array([0, np.nan]), 16000, subtype="FLOAT")
    soundfile.write(tmp_path / "slow.wav", np.zeros(100), 2)
    for name, reason in {
        "text.wav": "cannot be read as audio",
        "text.flac": "cannot be read as audio",
        "empty.mp3": "cannot be read as audio",
        "cut.flac": "cannot be read as audio",
        "nan.wav": "NaN",
        "slow.wav": "2 Hz",
        "absent.wav": "No such file",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{reason}"):
            read_audio(tmp_path / name, 16000)


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.mp4", "aac"), ("a.webm", "libopus")])
def test_the_sound_of_a_phone_or_a_video_is_read(soundfile, tmp_path, name, codec):
    import av

    with av.open(tmp_path / name, "w") as container:
        video = container.add_stream("mpeg4", width=16, height=16) if name == "a.mp4" else None
        track = container.add_stream(codec, rate=48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(440, 48000).astype(np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = 48000, 0
        container.mux([*track.encode(frame), *track.encode(None)])
        if video:
            container.mux([*video.encode(av.VideoFrame(16, 16)), *video.encode(None)])
    samples = read_audio(tmp_path / name, 16000)
    assert stated_seconds(tmp_path / name) == pytest.approx(3, abs=0.05)
    assert len(samples) == pytest.approx(48000, abs=500)
    np.testing.assert_allclose(samples[4000:44000], tone(440, 16000)[4000:44000], atol=0.05)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "AIFF", "AU", "CAF", "NIST", "W64", "OGG", "MP3"])
@pytest.mark.parametrize("channels", [1, 2, 9])
def test_files_are_read_as_libsndfile_reads_them(soundfile, tmp_path, kind, channels):
    channels = min(channels, {"MP3": 2, "FLAC": 8}.get(kind, 9))
    path = tmp_path / "no suffix"
    soundfile.write(
        path, np.stack([tone(200 * (1 + n), 16000) for n in range(channels)], 1), 16000, format=kind
    )
    expected = soundfile.read(path, always_2d=True)[0].mean(axis=1)
    samples = read_audio(path, 16000)
    assert len(samples) == pytest.approx(len(expected), abs=256 * (kind == "OGG"))  # Vorbis's last block
    np.testing.assert_allclose(samples, expected[: len(samples)], atol=1e-4)


def test_a_playlist_cannot_open_other_files(soundfile, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("other.wav", tone(440, 16000), 16000)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="cannot be read as audio"):
        read_audio("list.wav", 16000)


def test_a_missing_package_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(BeamError, match=r'needs av.*pip install "\.\[models\]"'):
        read_audio("a.wav", 16000)
