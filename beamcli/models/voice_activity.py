"""Tells speech from silence, noise and music, with the weights of Silero's voice activity detector.

Its package is not imported: that would set torch to one thread, and its own model takes a frame at a time.
"""

from importlib.metadata import PackageNotFoundError, distribution

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn.functional import conv1d, pad

from beamcli.formats.extras import missing

RATE = 16_000
FRAME_SAMPLES = 512
_CONTEXT_SAMPLES = 64
_WIDTH = 128
# It misses speech that was recorded very low, so such a stretch is turned up.
_QUIET_PEAK, _LARGEST_GAIN = 0.1, 300
_WEIGHTS = "silero_vad/data/silero_vad_16k.safetensors"


class VoiceActivity:
    """Follows one recording."""

    def __init__(self) -> None:
        try:
            weights = load_file(str(distribution("silero-vad").locate_file(_WEIGHTS)))
        except PackageNotFoundError:
            raise missing("silero-vad") from None
        self._weights = weights
        self._lstm = torch.nn.LSTM(_WIDTH, _WIDTH, device="meta")
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        self._lstm.load_state_dict(
            {f"{name}_l0": weights[f"lstm_cell.{name}"] for name in names}, assign=True
        )
        self._context, self._state = torch.zeros(_CONTEXT_SAMPLES), None

    @torch.inference_mode()
    def probabilities(self, frames: np.ndarray) -> np.ndarray:
        """That each of the next rows of `FRAME_SAMPLES` samples is speech."""
        gain = np.clip(_QUIET_PEAK / (np.abs(frames).max() or 1), 1, _LARGEST_GAIN)
        weights, samples = self._weights, torch.cat([self._context, torch.tensor(frames).flatten() * gain])
        self._context = samples[-_CONTEXT_SAMPLES:]
        windows = samples.unfold(0, _CONTEXT_SAMPLES + FRAME_SAMPLES, FRAME_SAMPLES)[:, None]
        spectra = conv1d(
            pad(windows, (0, _CONTEXT_SAMPLES), "reflect"), weights["stft_conv.weight"], stride=_WIDTH
        )
        hidden = torch.hypot(*spectra.chunk(2, 1))
        for layer, stride in ("conv1", 1), ("conv2", 2), ("conv3", 2), ("conv4", 1):
            hidden = conv1d(hidden, weights[f"{layer}.weight"], weights[f"{layer}.bias"], stride, 1).relu()
        hidden, self._state = self._lstm(hidden[:, :, 0], self._state)
        logits = hidden.relu() @ weights["final_conv.weight"].flatten() + weights["final_conv.bias"]
        return logits.sigmoid().numpy()
