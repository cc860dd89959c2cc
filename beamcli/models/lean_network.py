"""A decoder step for T5, Whisper and GPT-2 that runs on their loaded weights and a shared attention cache."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from beamcli.models.attention_cache import AttentionCache
from beamcli.models.onednn import PackedLinear, fuse, pack_linears

Function = Callable[[Tensor], Tensor]


class Attention(NamedTuple):
    norm: Function
    project: Function  # to queries, and for self-attention keys and values beside them
    output: Function
    scale: float
    project_source: Function | None = None  # the encoder's output to keys and values


class Layer(NamedTuple):
    prefix: Attention
    source: Attention | None
    feed_forward: Function  # with its norm


class LeanNetwork(NamedTuple):
    """A pre-norm transformer decoder. Only attention sees padding; every other product has live rows only."""

    embed: Callable[[Tensor, Tensor], Tensor]  # tokens and positions
    layers: list[Layer]
    head: Function  # with the last norm
    heads: int
    head_size: int
    device: torch.device
    encode: Function | None = None  # one input, so nothing is padded
    position_bias: Tensor | None = None

    def start(self, prompts: Sequence[Sequence[int]], sources: Sequence[Tensor] | None) -> tuple[Any, Tensor]:
        lengths = np.array([len(prompt) for prompt in prompts])
        cache = AttentionCache(lengths, (len(self.layers), self.heads, self.head_size), self.device)
        if sources is not None:
            cache.hold_source(*self._encode(sources))
        hidden = self._run(cache, np.concatenate(prompts))
        last = lengths.cumsum() - 1
        cache.keep(last)
        return cache, self.head(hidden[last.tolist()])

    def step(self, cache: AttentionCache, parents: np.ndarray, tokens: np.ndarray) -> tuple[Any, Tensor]:
        cache.extend(parents)
        return cache, self.head(self._run(cache, tokens))

    def _encode(self, sources: Sequence[Tensor]) -> tuple[Tensor, np.ndarray]:
        assert self.encode is not None
        encoded = [self.encode(source.to(self.device)[None])[0] for source in sources]
        lengths = np.array([len(hidden) for hidden in encoded])
        shape = (len(encoded), len(self.layers), 2, self.heads, lengths.max(), self.head_size)
        held = torch.empty(shape, device=self.device)
        for lane, hidden in zip(held, encoded, strict=True):
            lane[..., len(hidden) :, :] = 0
            for out, layer in zip(lane, self.layers, strict=True):
                assert layer.source and layer.source.project_source
                projected = layer.source.project_source(hidden).view(-1, 2, self.heads, self.head_size)
                out[..., : len(hidden), :] = projected.permute(1, 2, 0, 3)
        return held, lengths

    def _run(self, cache: AttentionCache, tokens: np.ndarray) -> Tensor:
        hidden = self.embed(torch.tensor(tokens, device=self.device), cache.positions)
        if self.position_bias is not None:
            cache.add_position_bias(self.position_bias)
        for index, (prefix, source, feed_forward) in enumerate(self.layers):
            hidden += prefix.output(
                cache.attend_to_prefix(index, prefix.project(prefix.norm(hidden)), prefix.scale)
            )
            if source is not None:
                queries = source.project(source.norm(hidden))
                hidden += source.output(cache.attend_to_source(index, queries, source.scale))
            hidden += feed_forward(hidden)
        return hidden


def _chain(*functions: Function) -> Function:
    def chained(rows: Tensor) -> Tensor:
        for function in functions:
            rows = function(rows)
        return rows

    return chained


def _encoder(module: Any) -> Function:
    pack_linears(module)
    return lambda source: module(source).last_hidden_state.float()


def _t5(model: Any) -> LeanNetwork:
    config, decoder = model.config, model.decoder
    layers = []
    for first, second, third in (block.layer for block in decoder.block):
        own, cross = first.SelfAttention, second.EncDecAttention
        layers.append(
            Layer(
                Attention(first.layer_norm, fuse(own.q, own.k, own.v), fuse(own.o), 1.0),
                Attention(second.layer_norm, fuse(cross.q), fuse(cross.o), 1.0, fuse(cross.k, cross.v)),
                _chain(third.layer_norm, pack_linears(third.DenseReluDense)),
            )
        )
    # Every distance past the furthest shares its bias.
    span = config.relative_attention_max_distance + 1
    by_distance = decoder.block[0].layer[0].SelfAttention.compute_bias(span, 1)[0, :, :, 0].T
    rescaled = getattr(config, "scale_decoder_outputs", config.tie_word_embeddings)
    output = PackedLinear(model.lm_head.weight * (config.d_model**-0.5 if rescaled else 1.0))
    words = decoder.embed_tokens
    return LeanNetwork(
        lambda tokens, positions: words(tokens),
        layers,
        _chain(decoder.final_layer_norm, output),
        config.num_heads,
        config.d_kv,
        model.device,
        _encoder(model.encoder),
        by_distance,
    )


def _whisper(model: Any) -> LeanNetwork:
    decoder, heads = model.model.decoder, model.config.decoder_attention_heads
    head_size = model.config.d_model // heads
    layers = []
    for block in decoder.layers:
        own, cross = block.self_attn, block.encoder_attn
        layers.append(
            Layer(
                Attention(
                    block.self_attn_layer_norm,
                    fuse(own.q_proj, own.k_proj, own.v_proj),
                    fuse(own.out_proj),
                    own.scaling,
                ),
                Attention(
                    block.encoder_attn_layer_norm,
                    fuse(cross.q_proj),
                    fuse(cross.out_proj),
                    cross.scaling,
                    fuse(cross.k_proj, cross.v_proj),
                ),
                _chain(block.final_layer_norm, fuse(block.fc1), block.activation_fn, fuse(block.fc2)),
            )
        )
    words, places = decoder.embed_tokens, decoder.embed_positions.weight
    return LeanNetwork(
        lambda tokens, positions: words(tokens) + places[positions],
        layers,
        _chain(decoder.layer_norm, fuse(model.proj_out)),
        heads,
        head_size,
        model.device,
        _encoder(model.model.encoder),
    )


def _gpt2(model: Any) -> LeanNetwork:
    def linear(transposed: Any) -> PackedLinear:
        return PackedLinear(transposed.weight.T, transposed.bias)

    config, decoder = model.config, model.transformer
    head_size = config.n_embd // config.n_head
    layers = []
    for depth, block in enumerate(decoder.h, 1):
        scale = head_size**-0.5 if config.scale_attn_weights else 1.0
        scale /= depth if config.scale_attn_by_inverse_layer_idx else 1
        layers.append(
            Layer(
                Attention(block.ln_1, linear(block.attn.c_attn), linear(block.attn.c_proj), scale),
                None,
                _chain(block.ln_2, linear(block.mlp.c_fc), block.mlp.act, linear(block.mlp.c_proj)),
            )
        )
    words, places = decoder.wte, decoder.wpe
    return LeanNetwork(
        lambda tokens, positions: words(tokens) + places(positions),
        layers,
        _chain(decoder.ln_f, fuse(model.lm_head)),
        config.n_head,
        head_size,
        model.device,
    )


# Each takes the model's modules over, and leaves it unfit for other use.
LEAN_BUILDERS: dict[str, Callable[[Any], LeanNetwork]] = {"t5": _t5, "whisper": _whisper, "gpt2": _gpt2}
