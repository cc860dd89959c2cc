"""A Hugging Face RNN-T or TDT model, as an encoder, a predictor and a joint function."""

import numpy as np
import torch
from torch import Tensor

from beamcli.models import pretrained
from beamcli.models.devices import Dtype, gpu_memory_checked
from beamcli.models.onednn import PackedLinear, pack_linears


class TransducerModel:
    """Its attributes and methods are as `TransducerDecoder` takes them."""

    @gpu_memory_checked()
    def __init__(self, name: pretrained.ModelName, device: str = "auto", dtype: Dtype = "auto"):
        config = pretrained.load_config(name)
        self.durations: list[int] | None = getattr(config, "durations", None)
        auto_class = "AutoModelForTDT" if self.durations else "AutoModelForRNNT"
        self._network = network = pack_linears(pretrained.load_model(auto_class, name, device, dtype))
        self._extractor = pretrained.load_feature_extractor(name)
        self.rate: int = self._extractor.sampling_rate
        self.frame_seconds = self._extractor.hop_length * config.encoder_config.subsampling_factor / self.rate
        self.blank: int = config.blank_token_id
        self.max_symbols: int = config.max_symbols_per_step
        self.labels = pretrained.column_labels(pretrained.load_tokenizer(name), config.vocab_size)
        # One product gives a layer's gates from its input and its last output, side by side.
        self._gates = [
            PackedLinear(torch.cat([from_input, from_output], 1), first_bias + second_bias)
            for from_input, from_output, first_bias, second_bias in network.decoder.lstm.all_weights
        ]

    @gpu_memory_checked()
    @torch.inference_mode()
    def encode(self, samples: np.ndarray) -> Tensor:
        """A row for each frame."""
        network = self._network
        features = self._extractor(samples, sampling_rate=self.rate, return_tensors="pt")
        encoded = network.get_audio_features(**features.to(network.device, network.dtype))
        return encoded.pooler_output[0, : int(encoded.attention_mask.sum())]

    @gpu_memory_checked()
    @torch.inference_mode()
    def predictor(self, tokens: np.ndarray, states: Tensor | None) -> tuple[Tensor, Tensor]:
        """One step of the LSTM. A state has each layer's output and cell."""
        decoder = self._network.decoder
        hidden = decoder.embedding(torch.tensor(tokens, device=decoder.embedding.weight.device))
        if states is None:
            states = hidden.new_zeros(len(hidden), 2 * len(self._gates), hidden.shape[1])
        following: list[Tensor] = []
        for layer, gates in enumerate(self._gates):
            admit, keep, news, show = gates(torch.cat([hidden, states[:, 2 * layer]], 1)).chunk(4, 1)
            cell = keep.sigmoid() * states[:, 2 * layer + 1] + admit.sigmoid() * news.tanh()
            hidden = show.sigmoid() * cell.tanh()
            following += hidden, cell
        return decoder.decoder_projector(hidden), torch.stack(following, 1)

    @gpu_memory_checked()
    @torch.inference_mode()
    def joint(self, frames: Tensor, predictions: Tensor) -> Tensor:
        return self._network.joint(encoder_hidden_states=frames, decoder_hidden_states=predictions)
