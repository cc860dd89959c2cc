"""Remakes sample_data/: python -m tests.make_sample_data

Needs the `models` extra and `pip install piper-tts`. The references, corpus.txt, hotwords.txt and the
grammar are written text, and are only read. Everything else is made from them.
"""

import json
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperConfig, PiperVoice, SynthesisConfig

from beamcli.models.acoustic import AcousticModel
from tests.benchmarks.make_noisy import add_noise

SAMPLE = Path(__file__).parent.parent / "sample_data"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SNR_DECIBELS = 9
# Without the voice's own random variation, only the seeded noise is random.
STEADY = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)


def load_voice():
    weights, config = (hf_hub_download("rhasspy/piper-voices", VOICE + suffix) for suffix in ("", ".json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return PiperVoice(
        session=onnxruntime.InferenceSession(weights, options),
        config=PiperConfig.from_dict(json.loads(Path(config).read_text(encoding="utf-8"))),
    )


def speak(voice, text, rate):
    chunks = voice.synthesize(text.capitalize() + ".", STEADY)
    speech = np.concatenate([chunk.audio_float_array for chunk in chunks])
    return np.pad(soxr.resample(speech / 2, voice.config.sample_rate, rate), rate // 5)


def record(voice, rate, refs):
    """Noisy 16-bit speech by id. The noise is seeded by the text, so editing one line changes no other."""
    recordings = {}
    for line in refs.read_text(encoding="utf-8").splitlines():
        name, text = line.split(maxsplit=1)
        noisy = add_noise(speak(voice, text, rate), SNR_DECIBELS, seed=zlib.crc32(text.encode()))
        recordings[name] = np.round(noisy * 32767).astype(np.int16)
    return recordings


def main():
    voice, model = load_voice(), AcousticModel("facebook/wav2vec2-base-960h", device="cpu")
    for refs, archive in [
        ("refs.txt", "eval.npz"),
        ("tune.refs.txt", "tune.npz"),
        ("commands/refs.txt", "commands/commands.npz"),
    ]:
        recordings = record(voice, model.rate, SAMPLE / refs)
        matrices = {name: model.posteriors(samples / 32768) for name, samples in recordings.items()}
        if "posteriors" in matrices:
            np.save(SAMPLE / "posteriors.npy", matrices.pop("posteriors"))
            soundfile.write(SAMPLE / "speech.flac", recordings["posteriors"], model.rate)
        halved = {name: matrix.astype(np.float16) for name, matrix in matrices.items()}
        np.savez_compressed(SAMPLE / archive, **halved)

    vocabulary = json.dumps({label: column for column, label in enumerate(model.labels)})
    for folder in (SAMPLE, SAMPLE / "commands"):
        (folder / "vocab.json").write_text(vocabulary + "\n", encoding="utf-8")
    train = ["lm", "train", "corpus.txt", "--order", "3", "-o", "lm.arpa"]
    subprocess.run([sys.executable, "-m", "beamcli", *train], cwd=SAMPLE, check=True)


if __name__ == "__main__":
    main()
