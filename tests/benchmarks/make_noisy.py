"""Posteriors that no default was tuned on: the LibriSpeech audio with white noise added.

python -m tests.benchmarks.make_noisy SNR_DB FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from beamcli.formats.audio import read_audio
from beamcli.jobs.audio_files import list_audio
from tests.benchmarks.harness import BEAMCLI, DATA

RATE = 16_000


def add_noise(samples, snr, seed):
    """White noise `snr` decibels below the signal's mean power, scaled down if the sum would clip."""
    level = np.sqrt(np.mean(np.square(samples, dtype=np.float64)) / 10 ** (snr / 10))
    noisy = samples + np.random.default_rng(seed).normal(0, level, len(samples))
    return noisy / max(1, np.abs(noisy).max())


def main(snr, folder):
    import soundfile

    data = DATA / "librispeech"
    files = list_audio(data / "audio")
    with tempfile.TemporaryDirectory() as noisy:
        for seed, (name, path) in enumerate(files.items()):
            soundfile.write(f"{noisy}/{name}.wav", add_noise(read_audio(path, RATE), snr, seed), RATE)
        command = ["posteriors", noisy, "--model", "facebook/wav2vec2-base-960h", "-o", folder]
        subprocess.run([*BEAMCLI, *command], check=True)
    lines = (data / "dev-other.refs.txt").read_text(encoding="utf-8").splitlines(keepends=True)
    Path(folder, "refs.txt").write_text("".join(line for line in lines if line.split()[0] in files))


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2])
