"""Deterministic acceptors as lists of arcs: building one state by state, and packing it for the kernels."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts.automaton import Automaton

Key = TypeVar("Key", bound=Hashable)

MAX_ARCS = 20_000_000


class Arcs(NamedTuple):
    """An acceptor as arcs in any order and each state's final weight, a natural log. State 0 is the start."""

    sources: np.ndarray
    labels: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    final: np.ndarray

    def select(self, arcs: np.ndarray) -> "Arcs":
        return Arcs(*(column[arcs] for column in self[:4]), self.final)  # type: ignore[call-arg]

    def sorted(self) -> "Arcs":
        """By source and then label, with an arc that stands twice kept once."""
        return self.select(np.unique(self.sources.astype(np.int64) << 21 | self.labels, return_index=True)[1])

    def first_arcs(self) -> np.ndarray:
        """Where each state's arcs start once they are sorted."""
        return np.r_[0, np.bincount(self.sources, minlength=len(self.final)).cumsum()].astype(np.int32)

    def pack(self) -> Automaton:
        """The kernels' form of a sorted acceptor whose labels are bytes."""
        return Automaton(
            first_arc=self.first_arcs(),
            final=self.final.astype(np.float32, copy=False),
            labels=self.labels.astype(np.uint8),
            targets=self.targets.astype(np.int32, copy=False),
            weights=self.weights.astype(np.float32, copy=False),
        )


def joined_arcs(parts: list[Arcs], final: np.ndarray) -> Arcs:
    *integers, weights, _ = zip(*parts, strict=True)
    sources, labels, targets = (np.concatenate(column, dtype=np.int32) for column in integers)
    return Arcs(sources, labels, targets, np.concatenate(weights, dtype=np.float32), final)


class Budget:
    """Counts steps of work, so that a construction which explodes or never ends is refused early."""

    def __init__(self, steps: int, refusal: str) -> None:
        self._left, self._refusal = steps, refusal

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise InputError(self._refusal)


def crawl(start: Key, expand: Callable[[Key], tuple[float, Iterable[tuple[int, Key, float]]]]) -> Arcs:
    """Numbers the states reached from `start`. `expand` gives a state's final weight and its arcs, each
    as a label, the next state and a weight."""
    keys, numbers = [start], {start: 0}
    sources, labels, targets, weights, final = array("i"), array("i"), array("i"), array("f"), array("f")
    for source, key in enumerate(keys):
        final_weight, arcs = expand(key)
        final.append(final_weight)
        for label, following, weight in arcs:
            target = numbers.setdefault(following, len(keys))
            if target == len(keys):
                keys.append(following)
            sources.append(source)
            labels.append(label)
            targets.append(target)
            weights.append(weight)
    return Arcs(*map(np.array, (sources, labels, targets, weights, final)))


def bytes_to_end(automaton: Automaton) -> np.ndarray:
    """For each state, the fewest arcs that lead to an accepting one."""
    count = len(automaton.final)
    sources = np.repeat(np.arange(count, dtype=np.int32), np.diff(automaton.first_arc))
    sources = sources[np.argsort(automaton.targets, kind="stable")]
    first_in = np.r_[0, np.bincount(automaton.targets, minlength=count).cumsum()]
    distances = np.full(count, -1, np.float32)
    frontier, distance = np.flatnonzero(automaton.final > -np.inf), 0
    while len(frontier):
        distances[frontier], distance = distance, distance + 1
        sizes = first_in[frontier + 1] - first_in[frontier]
        before = sources[np.repeat(first_in[frontier + 1] - sizes.cumsum(), sizes) + np.arange(sizes.sum())]
        frontier = np.unique(before[distances[before] < 0])
    return distances


def reachable(starts: Iterable[Key], links: Mapping[Key, Iterable[Key]]) -> set[Key]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        for following in links.get(waiting.pop(), ()):
            if following not in found:
                found.add(following)
                waiting.append(following)
    return found


def leading_to(ends: Iterable[int], arcs: Iterable[tuple[int, int]]) -> set[int]:
    """The states from which the (source, target) arcs lead to one of `ends`."""
    before: dict[int, list[int]] = {}
    for source, target in arcs:
        before.setdefault(target, []).append(source)
    return reachable(ends, before)
