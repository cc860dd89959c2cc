"""Running a Hugging Face CTC model over audio of any length."""

import os
from collections.abc import Iterable, Iterator

import numpy as np

from beamcli.core.errors import InputError, UsageError
from beamcli.formats.audio import Audio, read_audio_blocks
from beamcli.formats.extras import require
from beamcli.models import pretrained
from beamcli.models.devices import Dtype, gpu_memory_checked

DEFAULT_WINDOW_SECONDS = 30.0
MIN_WINDOW_SECONDS, MAX_WINDOW_SECONDS = 4, 300
_OVERLAP_SHARE = 1 / 4
# Shorter clips are padded with silence, since a model's first layers need some samples to work on.
_SHORTEST_SECONDS = 0.16
# A whole number of frames at every usual frame length: 10, 20, 30, 40, 60, 80, 120 and 160 ms.
_PROBE_SECONDS = 0.96


class AcousticModel:
    """Turns audio into T x V float32 log-probabilities.

    `labels`, `blank` and `frame_seconds` describe the matrices, and `rate` is the audio's that it takes.
    """

    def __init__(
        self,
        model: pretrained.ModelName,
        device: str = "auto",
        window_seconds: float = DEFAULT_WINDOW_SECONDS,
        dtype: Dtype = "float32",
    ):
        check_window(window_seconds)
        # oneDNN and torch each keep the plans of 1,024 shapes, and every length of audio brings its own.
        for variable in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":
            os.environ.setdefault(variable, "64")
        self._network = pretrained.load_model("AutoModelForCTC", model, device, dtype)
        self._extractor = pretrained.load_feature_extractor(model)
        self.rate: int = self._extractor.sampling_rate

        # Architectures state their stride in different ways or not at all, so it is measured.
        step = round(_PROBE_SECONDS * self.rate)
        short, silence = (self._forward(np.zeros(step // 2 + more, np.float32)) for more in (0, step))
        self._stride = round(step / (len(silence) - len(short)))
        self.frame_seconds = self._stride / self.rate
        self._window_frames = round(window_seconds / self.frame_seconds)

        tokenizer = pretrained.load_tokenizer(model)
        self.labels = pretrained.column_labels(tokenizer, silence.shape[1])
        # Training takes the config's padding id for the blank and decoding the tokenizer's. Where a
        # converted checkpoint makes them differ, the blank is the one that the model gives to silence.
        padding = (self._network.config.pad_token_id, tokenizer.pad_token_id)
        columns = [column for column in padding if column in range(len(self.labels))]
        if not columns:
            raise InputError(f"{model} names no blank; set pad_token_id in its config.json to the blank's id")
        self.blank: int = max(columns, key=lambda column: silence[:, column].sum())

    def posteriors(self, audio: Audio) -> np.ndarray:
        """The matrix of an audio file, or of mono samples at `rate`."""
        return np.concatenate(list(self.stream(read_audio_blocks(audio, self.rate))))

    def stream(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """The matrix of consecutive blocks of samples, in pieces, holding only one window at a time."""
        overlap = round(self._window_frames * _OVERLAP_SHARE)
        hop = self._window_frames - overlap
        windows = self._windows(blocks, hop * self._stride)
        current, start = next(windows), 0
        for following in windows:
            seam = _quiet_frame(current[hop:, self.blank], following[:, self.blank])
            yield current[start : hop + seam]
            current, start = following, seam
        yield current[start:]

    def _windows(self, blocks: Iterable[np.ndarray], hop: int) -> Iterator[np.ndarray]:
        """The rows of a window every `hop` samples. The last, which is always given, may have fewer."""
        size = self._window_frames * self._stride
        held = before = np.empty(0, np.float32)
        for block in blocks:
            held = np.concatenate([held, block])
            while len(held) > size:
                yield self._forward(held[:size])
                before, held = held[:hop], held[hop:]
        # A short stretch is recognised poorly, so the last window reaches back for a full one's context.
        extra = min(len(before), size - len(held)) // self._stride
        yield self._forward(np.concatenate([before[len(before) - extra * self._stride :], held]))[extra:]

    @gpu_memory_checked()
    def _forward(self, samples: np.ndarray) -> np.ndarray:
        missing = round(_SHORTEST_SECONDS * self.rate) - len(samples)
        if missing > 0:
            return self._forward(np.pad(samples, (0, missing)))[: len(samples) // self._stride]
        features = self._extractor(samples, sampling_rate=self.rate, return_tensors="pt")
        with require("torch").inference_mode():
            logits = self._network(**features.to(self._network.device, self._network.dtype)).logits
        # Parakeet and its like end with a frame of padding, whose scores mean nothing.
        count_frames = getattr(self._network, "_get_subsampling_output_length", None)
        if count_frames and "attention_mask" in features:
            logits = logits[:, : int(count_frames(features["attention_mask"].sum(dim=-1)))]
        return logits[0].float().log_softmax(-1).cpu().numpy()


def check_window(seconds: float) -> None:
    if not MIN_WINDOW_SECONDS <= seconds <= MAX_WINDOW_SECONDS:
        raise UsageError(
            f"--window-seconds is {seconds:g}; "
            f"expected a number from {MIN_WINDOW_SECONDS} to {MAX_WINDOW_SECONDS}"
        )


def _quiet_frame(earlier: np.ndarray, later: np.ndarray) -> int:
    """Where to pass from one window to the next, given each one's log P(blank) from the overlap's start.

    Two windows may put a token a frame apart, and a cut between the two would double or lose it. So
    cut where both are sure of blanks, in the middle half of the overlap, where both have context.
    """
    margin = len(earlier) // 4
    middle = slice(margin, len(earlier) - margin)
    return margin + 1 + int(np.convolve(earlier[middle] + later[middle], np.ones(3), "valid").argmax())
