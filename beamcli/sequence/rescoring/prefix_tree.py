"""Log-probabilities of many token sequences under a causal model, each shared prefix computed once.

The sequences' prefix tree is laid out in one row. Each node has its depth for a position and attends only
to its ancestors, so it is computed exactly as in its own sequence, output layer included.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from beamcli.core.errors import InputError
from beamcli.models.devices import gpu_memory_checked
from beamcli.models.onednn import tuned_for_cpu

Tokens = tuple[int, ...]

# Bounds the logits of one pass, which take 4 bytes times the vocabulary for each token.
MAX_CONTEXT = 2048
# Nodes added to a pass's first sequence: fewer waste the matrix products, more waste attention.
_NODES = 384
_POSITION_LIMITS = ("max_position_embeddings", "max_seq_len", "max_target_positions")
_LOCAL_ATTENTION = ("sliding_window", "window_size", "attention_chunk_size")


class PrefixTree:
    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int], int] = {}  # (parent, token) to node, parents first
        self.paths: dict[Tokens, list[int]] = {}

    def add(self, sequence: Tokens) -> None:
        """The last token is only predicted, so it gets no node."""
        path = [-1]
        for token in sequence[:-1]:
            path.append(self.nodes.setdefault((path[-1], token), len(self.nodes)))
        self.paths[sequence] = path[1:]

    def inputs(self) -> dict[str, torch.Tensor]:
        visible = np.eye(len(self.nodes), dtype=bool)
        for (parent, _), node in self.nodes.items():
            if parent >= 0:
                visible[node] |= visible[parent]
        mask = np.where(visible, np.float32(0), np.finfo(np.float32).min)
        return {
            "input_ids": torch.tensor([[token for _, token in self.nodes]]),
            "position_ids": torch.from_numpy(visible.sum(axis=1) - 1)[None],
            "attention_mask": torch.from_numpy(mask)[None, None],
        }


class SequenceScorer:
    """`context` is the most tokens that the model takes; a sequence may have one more."""

    def __init__(self, network: Any):
        self._network = tuned_for_cpu(network)
        config = network.config.get_text_config()
        self.context = _smallest(config, _POSITION_LIMITS, MAX_CONTEXT)
        # Local attention goes by place in the row, or is lost to the tree's mask, so a tree must fit it.
        self._tree_limit = _smallest(config, _LOCAL_ATTENTION, self.context)
        self.shares_prefixes = self._takes_trees(config.vocab_size)

    def score(self, sequences: Iterable[Tokens]) -> dict[Tokens, np.ndarray]:
        """For each sequence, the log-probability of every token after the first."""
        shared: list[Tokens] = []
        alone: list[Tokens] = []
        for sequence in sorted(set(sequences)):
            (shared if self.shares_prefixes and len(sequence) <= self._tree_limit else alone).append(sequence)
        scores = {}
        for tree in self._trees(shared):
            scores.update(self._score_tree(tree))
        for batch in _batches(alone):
            scores.update(self._score_padded(batch))
        return scores

    def _trees(self, ordered: Sequence[Tokens]) -> Iterator[PrefixTree]:
        """Sorted sequences share most with their neighbours, so a new tree repeats only one prefix."""
        tree, room = PrefixTree(), 0
        previous: Tokens = ()
        for sequence in ordered:
            pairs = enumerate(zip(previous, sequence[:-1], strict=False))
            shared = next((place for place, (old, new) in pairs if old != new), len(previous))
            if len(tree.nodes) + len(sequence) - 1 - shared > room:
                if tree.paths:
                    yield tree
                tree, room = PrefixTree(), min(len(sequence) + _NODES, self._tree_limit)
            tree.add(sequence)
            previous = sequence[:-1]
        if tree.paths:
            yield tree

    def _score_tree(self, tree: PrefixTree) -> dict[Tokens, np.ndarray]:
        return self._read(tree.inputs(), tree.paths)

    def _score_padded(self, batch: Sequence[Tokens]) -> dict[Tokens, np.ndarray]:
        """Padding on the right needs no mask, since no token looks ahead."""
        width = max(map(len, batch)) - 1
        rows = [(sequence[:-1] + sequence[-2:-1] * width)[:width] for sequence in batch]
        paths = {
            sequence: list(range(row * width, row * width + len(sequence) - 1))
            for row, sequence in enumerate(batch)
        }
        return self._read({"input_ids": torch.tensor(rows)}, paths)

    @gpu_memory_checked()
    @torch.inference_mode()
    def _read(
        self, inputs: dict[str, torch.Tensor], paths: dict[Tokens, list[int]]
    ) -> dict[Tokens, np.ndarray]:
        """One pass. `paths` gives the places, in the flattened input, that predict each sequence's tokens."""
        placed = {name: tensor.to(self._network.device) for name, tensor in inputs.items()}
        logits = self._network(**placed, use_cache=False).logits.flatten(0, 1)
        places = [place for path in paths.values() for place in path]
        tokens = [token for sequence in paths for token in sequence[1:]]
        chosen = logits[places, tokens]
        # log-sum-exp in place, since a copy of the logits costs more than the arithmetic.
        peaks = logits.amax(dim=1)
        totals = logits.sub_(peaks[:, None]).clamp_(min=-80).exp_().sum(dim=1).log_()
        scores = (chosen - peaks[places] - totals[places]).cpu().double().numpy()
        ends = np.cumsum([len(path) for path in paths.values()])
        return dict(zip(paths, np.split(scores, ends[:-1]), strict=True))

    def _takes_trees(self, vocabulary_size: int) -> bool:
        """Tried and not looked up: recurrent layers, ALiBi and others ignore the mask or the positions."""
        tokens = np.random.default_rng(0).integers(vocabulary_size, size=16).tolist()
        trunk, branch = tuple(tokens[:11]), tuple(tokens[:3] + tokens[11:])
        expected = self._score_padded([trunk, branch])
        if not np.allclose(expected[trunk][:2], expected[branch][:2], rtol=0, atol=1e-3):
            raise InputError(f"{self._network.name_or_path} looks at later tokens; expected a causal model")
        tree = PrefixTree()
        tree.add(trunk)
        tree.add(branch)
        try:
            return np.allclose(self._score_tree(tree)[branch], expected[branch], rtol=0, atol=3e-4)
        except Exception:  # each architecture rejects the mask in its own way
            return False


def _smallest(config: Any, names: Sequence[str], ceiling: int) -> int:
    limits = (getattr(config, name, None) for name in names)
    return min([ceiling, *(limit for limit in limits if isinstance(limit, int) and limit > 0)])


def _batches(sequences: Iterable[Tokens]) -> Iterator[list[Tokens]]:
    """Sequences of like length, about a tree's worth of tokens at a time."""
    remaining = sorted(sequences, key=len)
    while remaining:
        count = max(1, _NODES // len(remaining[-1]))
        yield remaining[-count:]
        del remaining[-count:]
