"""Hugging Face causal and text-to-text models as step models."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from beamcli.core.characters import compose
from beamcli.core.errors import InputError
from beamcli.core.vocabulary import Vocabulary
from beamcli.formats.vocabulary.files import pieces_of
from beamcli.models.devices import gpu_memory_checked
from beamcli.models.generic_network import GenericNetwork
from beamcli.models.lean_network import LEAN_BUILDERS
from beamcli.sequence.step_model import LogProbs, Source, StepModel

# What tokenizers give as their limit when they have none.
_NO_LIMIT = 1_000_000


class Request(NamedTuple):
    prompt: list[int]  # what the decoder starts from
    source: Tensor | None = None  # what the encoder reads


class NeuralModel(StepModel):
    """Suppressed tokens are never chosen, and the others keep the probabilities that the model gave them."""

    may_loop = True

    @gpu_memory_checked()
    def __init__(self, model: Any, tokenizer: Any):
        self._tokenizer, self._generation, self._device = tokenizer, model.generation_config, model.device
        config = model.config.get_text_config(decoder=True)
        self._columns = config.vocab_size
        self._positions = _first_of(config, "max_target_positions", "max_position_embeddings", "max_seq_len")
        ends = self._generation.eos_token_id
        ends = tokenizer.eos_token_id if ends is None else ends
        self.end_tokens = () if ends is None else tuple(np.atleast_1d(ends).tolist())
        banned = [word[0] for word in self._generation.bad_words_ids or () if len(word) == 1]
        # An output layer is often padded with columns that stand for no token.
        self._suppressed = self._index(
            [*(self._generation.suppress_tokens or ()), *banned, *range(len(tokenizer), self._columns)]
        )
        self._suppressed_first = self._index(self._generation.begin_suppress_tokens or ())
        self._network: Any = LEAN_BUILDERS.get(model.config.model_type, GenericNetwork)(model)

    @property
    def columns(self) -> int:
        return self._columns

    @cached_property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        labels = self._tokenizer.convert_ids_to_tokens(range(min(len(self._tokenizer), self._columns)))
        labels = [label or "" for label in labels] + [""] * (self._columns - len(labels))
        special = {*self._tokenizer.all_special_ids, *self.end_tokens}
        pieces = (b"" if token in special else piece for token, piece in enumerate(pieces_of(labels, "auto")))
        return Vocabulary(tuple(labels), tuple(pieces), blank=-1)

    @gpu_memory_checked()
    @torch.inference_mode()
    def start(self, inputs: Sequence[Request]) -> tuple[Any, LogProbs]:
        state, logits = self._begin(inputs)
        return state, self._log_probs(logits).index_fill_(1, self._suppressed_first, -torch.inf)

    @gpu_memory_checked()
    @torch.inference_mode()
    def step(self, state: Any, parents: np.ndarray, tokens: np.ndarray) -> tuple[Any, LogProbs]:
        state, logits = self._network.step(state, parents, tokens)
        return state, self._log_probs(logits)

    def text(self, tokens: Sequence[int]) -> str:
        written = [token for token in tokens if token not in self.end_tokens]
        text = self._tokenizer.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return text.strip()

    def _begin(self, inputs: Sequence[Request]) -> tuple[Any, Tensor]:
        prompts, sources = zip(*inputs, strict=True)
        return self._network.start(prompts, None if sources[0] is None else sources)

    def _log_probs(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(1).index_fill_(1, self._suppressed, -torch.inf)

    def _room_after(self, prompt: Sequence[int]) -> int | None:
        return None if self._positions is None else self._positions - len(prompt)

    def _index(self, tokens: Sequence[int]) -> Tensor:
        inside = [token for token in tokens if token < self._columns]
        return torch.tensor(inside, dtype=torch.long, device=self._device)

    def _tokenize(self, given: Any, limit: int | None) -> list[int]:
        if not isinstance(given, str):
            raise InputError(f"the input is a {type(given).__name__}; this model takes text")
        try:
            given.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"character {error.start + 1} is not valid text; expected UTF-8") from None
        text = compose(given)
        tokens = self._tokenizer(text, truncation=False, verbose=False)["input_ids"]
        if limit is not None and len(tokens) > limit:
            raise InputError(
                f"it has {len(tokens):,} tokens and the model takes {limit:,}; split or shorten it"
            )
        return tokens


class CausalModel(NeuralModel):
    """Continues a prompt."""

    def __init__(self, model: Any, tokenizer: Any):
        super().__init__(model, tokenizer)
        self.batches_inputs = getattr(self._network, "pads_prompts", True)

    def prepare(self, given: Any) -> Source:
        prompt = self._tokenize(given, self._positions and self._positions - 1)
        if not prompt:
            if (first := _first_of(self._generation, "bos_token_id")) is None:
                raise InputError("the prompt is empty, and the model has no start token; give a prompt")
            prompt = [first]
        return Source(Request(prompt), len(prompt), self._room_after(prompt))


class TextToTextModel(NeuralModel):
    """Translates, summarises or answers its input."""

    def __init__(self, model: Any, tokenizer: Any):
        # T5's positions are relative, so only its tokenizer knows the length that it was trained on.
        stated = tokenizer.model_max_length if tokenizer.model_max_length < _NO_LIMIT else None
        self._source_limit = _first_of(model.config, "max_position_embeddings", "n_positions") or stated
        super().__init__(model, tokenizer)
        first = _first_of(self._generation, "decoder_start_token_id", "bos_token_id")
        if first is None:
            raise InputError("the model names no first token; set decoder_start_token_id in its config.json")
        forced = self._generation.forced_bos_token_id
        self._prompt = [first] if forced is None else [first, forced]

    def prepare(self, given: Any) -> Source:
        tokens = self._tokenize(given, self._source_limit)
        if not tokens:
            raise InputError("the input is empty; this model needs some text")
        return Source(
            Request(self._prompt, torch.tensor(tokens)), len(tokens), self._room_after(self._prompt)
        )


def _first_of(config: Any, *names: str) -> int | None:
    return next((value for name in names if (value := getattr(config, name, None)) is not None), None)
