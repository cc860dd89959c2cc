"""Reading audio files as mono float32 at a model's sample rate."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from beamcli.core.errors import InputError
from beamcli.formats.extras import require

SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".m4a", ".mp4", ".webm", ".ogg", ".oga", ".opus", ".aac", ".mkv", ".mov"),
    *(".aif", ".aiff", ".au", ".caf", ".sph", ".w64", ".wma", ".amr"),
)
# FFmpeg also reads playlists and scripts, by which a "recording" could open other files and addresses.
_CONTAINERS = "wav,flac,mp3,mov,matroska,ogg,aac,aiff,au,caf,nistsphere,w64,asf,amr"

# A header that claims a few samples a second would be blown up thousands of times by resampling.
MIN_RATE = 1000
USUAL_RATE = 16_000
_BLOCK_SAMPLES = 1 << 16

Audio = str | os.PathLike[str] | np.ndarray  # a file, or mono samples


def read_audio(audio: Audio, rate: int) -> np.ndarray:
    """The whole recording at `rate` samples a second, with its channels averaged."""
    return np.concatenate(list(read_audio_blocks(audio, rate)))


def read_audio_blocks(audio: Audio, rate: int) -> Iterator[np.ndarray]:
    """The same, a few seconds at a time. There is at least one block. Samples must be at `rate` already."""
    if isinstance(audio, str | os.PathLike):
        yield from _read_file(audio, rate)
        return
    samples = np.asarray(audio)
    if samples.ndim != 1 or samples.dtype.kind != "f" or not np.isfinite(samples).all():
        raise InputError(
            f"the audio is {samples.dtype} of shape {samples.shape}; "
            f"expected a file's path, or finite mono floats at {rate} Hz"
        )
    for start in range(0, len(samples) or 1, _BLOCK_SAMPLES):
        yield samples[start : start + _BLOCK_SAMPLES].astype(np.float32)


def stated_seconds(path: str | os.PathLike[str]) -> float:
    """The length that the file's header gives, or 0 if it has none or cannot be read."""
    with suppress(InputError), _opened(path) as container:
        return (container.duration or 0) / require("av").time_base
    return 0.0


def _read_file(path: str | os.PathLike[str], rate: int) -> Iterator[np.ndarray]:
    with _opened(path) as container:
        track = container.streams.best("audio")
        if not (track and track.codec_context and (own_rate := track.codec_context.sample_rate)):
            raise ValueError("no sound track was found")
        if own_rate < MIN_RATE:
            raise InputError(f"{path}: its rate is {own_rate} Hz; expected {MIN_RATE} or more")
        converter = require("av").AudioResampler("flt", rate=own_rate, frame_size=_BLOCK_SAMPLES)
        resampler = require("soxr").ResampleStream(own_rate, rate, 1)
        for frame in chain(container.decode(track), [None]):
            for converted in converter.resample(frame):
                block = converted.to_ndarray().reshape(converted.samples, -1).mean(axis=1)
                if not np.isfinite(block).all():
                    raise InputError(f"{path}: some samples are NaN or infinite; export the audio again")
                yield resampler.resample_chunk(block)
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Any]:
    av = require("av")
    try:
        # Opened here, since FFmpeg would take a name with a colon for an address.
        with Path(path).open("rb") as stream:
            if not stream.peek(1):
                raise ValueError("it is empty")
            with av.open(stream, options={"format_whitelist": _CONTAINERS}) as container:
                yield container
    except InputError:
        raise
    except (av.FFmpegError, ValueError) as error:  # the latter also if the rate or channels change part way
        raise InputError(
            f"{path}: cannot be read as audio ({getattr(error, 'strerror', error)}); expected an undamaged "
            "WAV, FLAC, MP3, M4A, MP4, WebM or Ogg file. Convert others with `ffmpeg -i FILE FILE.flac`"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
