"""A decoder step for any other architecture, through the model's own `forward` and cache."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


@dataclass
class _Rows:
    inputs: np.ndarray  # which input each row belongs to
    tokens: Tensor  # everything so far, padded on the left
    mask: Tensor  # over the encoder's output if there is one, else over `tokens`
    encoded: Any = None
    cache: Any = None


class GenericNetwork:
    def __init__(self, model: Any):
        self._model = model
        self._takes = inspect.signature(model.forward).parameters
        self._cache_name = "cache" if "cache" in self._takes else "past_key_values"
        # Padding on the left would shift the positions of a model that cannot be told them.
        self.pads_prompts = model.config.is_encoder_decoder or "position_ids" in self._takes

    def start(self, prompts: Sequence[Sequence[int]], sources: Sequence[Tensor] | None) -> tuple[Any, Tensor]:
        rows = _Rows(np.arange(len(prompts)), *self._pad([torch.tensor(each) for each in prompts], "left"))
        if sources is not None:
            source_tokens, rows.mask = self._pad(sources, "right")
            rows.encoded = self._model.get_encoder()(input_ids=source_tokens, attention_mask=rows.mask)
        return rows, self._forward(rows)

    def step(self, rows: _Rows, parents: np.ndarray, tokens: np.ndarray) -> tuple[Any, Tensor]:
        order, new = torch.tensor(np.stack([parents, tokens]), device=self._model.device)
        regrouped = not np.array_equal(rows.inputs, rows.inputs[parents])
        rows.inputs = rows.inputs[parents]
        rows.tokens = torch.cat([rows.tokens[order], new[:, None]], 1)
        rows.mask = rows.mask[order]
        if rows.encoded is None:
            rows.mask = torch.nn.functional.pad(rows.mask, (0, 1), value=1)
        elif regrouped:
            rows.encoded.last_hidden_state = rows.encoded.last_hidden_state[order]
        if rows.cache is not None:
            # The encoder's side is the same in all rows of an input, so it moves only when they regroup.
            moving = rows.cache if regrouped else getattr(rows.cache, "self_attention_cache", rows.cache)
            moving.reorder_cache(order)
        return rows, self._forward(rows)

    def _pad(self, sequences: Sequence[Tensor], side: str) -> tuple[Tensor, Tensor]:
        padded = pad_sequence(list(sequences), True, -1, side).to(self._model.device)
        return padded.clamp(min=0), (padded >= 0).long()

    def _forward(self, rows: _Rows) -> Tensor:
        unseen = slice(None) if rows.cache is None else slice(-1, None)
        given = {"attention_mask": rows.mask, "use_cache": True}
        if rows.cache is not None:
            given[self._cache_name] = rows.cache
        if rows.encoded is not None:
            given |= {"decoder_input_ids": rows.tokens[:, unseen], "encoder_outputs": rows.encoded}
        else:
            given["input_ids"] = rows.tokens[:, unseen]
            if "position_ids" in self._takes:
                given["position_ids"] = (rows.mask.cumsum(1) - 1).clamp(min=0)[:, unseen]
        if "logits_to_keep" in self._takes:
            given["logits_to_keep"] = 1
        output = self._model(**given)
        # A model whose state cannot be reordered reads the whole prefix again at each step.
        cache = output.get(self._cache_name)
        rows.cache = cache if hasattr(cache, "reorder_cache") else None
        return output.logits[:, -1]
