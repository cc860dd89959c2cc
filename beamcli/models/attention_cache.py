"""Attention state for a batch of beams, in which nothing is held or copied per hypothesis.

An input's hypotheses form a tree of tokens. Each token's keys and values are written once, to a slot, and a
mask says which slots are a hypothesis's ancestors. The hypotheses of an input are then the queries of one
attention call, over its slots or over its encoder's output.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

# Slots that no live hypothesis descends from are reclaimed after this many steps.
_STEPS_BETWEEN_SWEEPS = 16


class AttentionCache:
    """Each input has a lane. Rows are placed on a grid of lanes by `width` for attention alone."""

    _ancestors: np.ndarray  # rows by slots
    _slot_mask: Tensor

    def __init__(self, lengths: np.ndarray, shape: tuple[int, int, int], device: torch.device):
        """Starts with a row for each token of each prompt. `shape` is (layers, heads, size of a head)."""
        layers, self._heads, size = shape
        self._device = device
        lanes, width = len(lengths), int(lengths.max())
        self._slots = torch.zeros(lanes, layers, 2, self._heads, width, size, device=device)
        self._slot_positions = np.zeros((lanes, width), np.int64)
        self._used = 0
        self._source: Tensor | None = None
        self._source_mask: Tensor | None = None
        self._lanes = np.repeat(np.arange(lanes), lengths)
        self._positions = _ranks(self._lanes)
        self._place(np.zeros((len(self._lanes), 0), bool), np.tri(width, dtype=bool))

    def hold_source(self, keys_and_values: Tensor, lengths: np.ndarray) -> None:
        """The encoder's side of cross-attention, as (lanes, layers, 2, heads, longest, size)."""
        self._source = keys_and_values
        if lengths.min() < lengths.max():
            self._source_mask = self._mask(np.arange(lengths.max()) < lengths[:, None, None])

    def keep(self, rows: np.ndarray) -> None:
        """Numbers these rows from 0, and forgets the others."""
        self._lanes, self._positions = self._lanes[rows], self._positions[rows]
        self._ancestors = self._ancestors[rows]

    def extend(self, parents: np.ndarray) -> None:
        """Makes new rows, each one token longer than its parent."""
        self.keep(parents)
        self._positions += 1
        self._drop_finished_lanes()
        width = int(np.bincount(self._lanes).max())
        if self._used + width > self._slot_positions.shape[1]:
            self._sweep(spare=width * _STEPS_BETWEEN_SWEEPS)
        self._place(self._ancestors, np.eye(width, dtype=bool))

    def add_position_bias(self, by_distance: Tensor) -> None:
        """Adds `by_distance[d, head]` to this step's attention logits, for a token d places back."""
        newest = self._slot_positions[:, self._used - self._width, None]
        distances = (newest - self._slot_positions[:, : self._used]).clip(0, len(by_distance) - 1)
        self._slot_mask = self._slot_mask + by_distance[self._tensor(distances)].transpose(1, 2)[:, :, None]

    def attend_to_prefix(self, layer: int, projected: Tensor, scale: float) -> Tensor:
        """Self-attention. Each row of `projected` is its query, key and value side by side."""
        grid = self._to_grid(projected, parts=3)
        slots = self._slots[:, layer, :, :, : self._used]
        slots[:, :, :, -self._width :] = grid[:, 1:]
        return self._attend(grid[:, 0], slots, self._slot_mask, scale)

    def attend_to_source(self, layer: int, queries: Tensor, scale: float) -> Tensor:
        assert self._source is not None
        grid = self._to_grid(queries, parts=1)
        return self._attend(grid[:, 0], self._source[:, layer], self._source_mask, scale)

    def _place(self, ancestors: np.ndarray, sees_new: np.ndarray) -> None:
        """Gives each row a cell of the grid and a slot. `sees_new` is the mask among the new slots."""
        lanes, self._width = len(self._slots), len(sees_new)
        ranks = _ranks(self._lanes)
        self._ancestors = np.concatenate([ancestors, sees_new[ranks]], axis=1)
        self._slot_positions[self._lanes, self._used + ranks] = self._positions
        self._used += self._width
        # An empty cell sees everything, since seeing nothing would give NaN.
        visible = np.ones((lanes, self._width, self._used), bool)
        visible[self._lanes, ranks] = self._ancestors
        self._slot_mask = self._mask(visible)
        self._cells = self._tensor(self._lanes * self._width + ranks)
        self.positions = self._tensor(self._positions)

    def _drop_finished_lanes(self) -> None:
        """Moves the last lanes into the gaps, so that the others' state stays where it is."""
        live = np.unique(self._lanes)
        count = len(live)
        if count == len(self._slots):
            return
        moves = list(zip(np.setdiff1d(np.arange(count), live), live[live >= count], strict=True))
        for gap, last in moves:
            self._lanes[self._lanes == last] = gap
        for name in ("_slots", "_slot_positions", "_source", "_source_mask"):
            if (by_lane := getattr(self, name)) is not None:
                for gap, last in moves:
                    by_lane[gap] = by_lane[last]
                setattr(self, name, by_lane[:count])

    def _sweep(self, spare: int) -> None:
        needed = np.zeros((len(self._slots), self._used), bool)
        np.logical_or.at(needed, self._lanes, self._ancestors)
        self._used = int(needed.sum(axis=1).max())
        kept = np.argsort(~needed, axis=1, kind="stable")[:, : self._used]
        self._ancestors = np.take_along_axis(self._ancestors, kept[self._lanes], 1)
        self._slot_positions = np.pad(np.take_along_axis(self._slot_positions, kept, 1), ((0, 0), (0, spare)))
        old = self._slots
        self._slots = old.new_empty(*old.shape[:4], self._used + spare, old.shape[5])
        for lane, slots in enumerate(self._tensor(kept)):
            self._slots[lane, :, :, :, : self._used] = old[lane].index_select(3, slots)

    def _to_grid(self, rows: Tensor, parts: int) -> Tensor:
        """As (lanes, parts, heads, width, size)."""
        lanes = len(self._slots)
        grid = rows.new_zeros(lanes * self._width, rows.shape[1]).index_copy_(0, self._cells, rows)
        return grid.view(lanes, self._width, parts, self._heads, -1).permute(0, 2, 3, 1, 4)

    def _attend(self, queries: Tensor, held: Tensor, mask: Tensor | None, scale: float) -> Tensor:
        mixed = scaled_dot_product_attention(queries, held[:, 0], held[:, 1], mask, scale=scale)
        return mixed.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, self._cells)

    def _mask(self, visible: np.ndarray) -> Tensor:
        return self._tensor(np.where(visible[:, None], np.float32(0), np.float32(-np.inf)))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device)


def _ranks(lanes: np.ndarray) -> np.ndarray:
    """Each row's place among the adjacent rows of its lane."""
    places = np.arange(len(lanes))
    return places - np.maximum.accumulate(places * (np.diff(lanes, prepend=-1) != 0))
