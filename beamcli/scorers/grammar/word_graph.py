"""A weighted graph of words, which JSGF and OpenFst grammars both become, and its determinisation.

This is Mohri's weighted subset construction. The pure-Python automata libraries either have no weights
or cannot be stopped when a grammar explodes.
"""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field
from itertools import count

from beamcli.core.errors import InputError
from beamcli.scorers.grammar.acceptor import Arcs, Budget, crawl, leading_to

BASE_STEPS = 1_000_000
STEPS_PER_CHARACTER = 5
MAX_STEPS = 10_000_000

_LONGEST_ARC = 64  # every step along an arc copies the rest of it

# Weights are whole multiples of this, so that equal subsets compare equal.
_UNIT = 2.0**-24

# Places in the graph, each as the rest of a word and the state after it, with the weight still owed there.
_Subset = frozenset[tuple[tuple[str, int], int]]


@dataclass(eq=False)
class WordGraph:
    """State 0 is the start. An arc is a source, a target, its words ("" for none) and a log weight."""

    arcs: list[tuple[int, int, str, float]] = field(default_factory=list)
    final: dict[int, float] = field(default_factory=dict)


def determinise(graph: WordGraph, spellings: dict[str, str]) -> Arcs:
    """An acceptor over characters that gives each text the weight of its best path."""
    live = leading_to(graph.final, [arc[:2] for arc in graph.arcs])
    if 0 not in live:
        raise InputError("the grammar allows no sentence: nothing leads from its start to an end")
    word_arcs: dict[int, list[tuple[tuple[str, int], int]]] = defaultdict(list)
    empty_arcs: dict[int, list[tuple[int, int]]] = defaultdict(list)
    steps, new_state = BASE_STEPS, count(-1, -1).__next__
    for source, target, words, weight in graph.arcs:
        if target in live:
            spelling = spellings[words]
            steps += STEPS_PER_CHARACTER * (len(spelling) or 1)
            for start in range(0, len(spelling), _LONGEST_ARC):
                end = target if start + _LONGEST_ARC >= len(spelling) else new_state()
                word_arcs[source].append(
                    ((spelling[start : start + _LONGEST_ARC], end), round(weight / _UNIT))
                )
                source, weight = end, 0.0
            if not spelling:
                empty_arcs[source].append((target, round(weight / _UNIT)))
    steps = min(steps, MAX_STEPS)
    budget = Budget(
        steps,
        f"the grammar is too ambiguous or too large: making it deterministic takes over {steps:,} steps. "
        "Look for repeats that match the same words as what follows them, or that weigh the same words "
        "differently",
    )

    def close(best: dict[int, int]) -> dict[int, int]:
        """Follows empty arcs, keeping each state's best weight."""
        waiting = deque((state, 0) for state in best)
        while waiting:
            state, hops = waiting.popleft()
            if hops > len(best):
                raise InputError("the grammar has a loop of empty arcs whose cost is negative")
            budget.spend(1)
            for target, weight in empty_arcs.get(state, ()):
                if best[state] + weight > best.get(target, -math.inf):
                    best[target] = best[state] + weight
                    waiting.append((target, hops + 1))
        return best

    def expand(subset: _Subset) -> tuple[float, list[tuple[int, _Subset, float]]]:
        places, final = list(subset), -math.inf
        (rest, target), _ = places[0]
        if rest and len(places) == 1:
            budget.spend(2)
            return final, [(ord(rest[0]), frozenset([((rest[1:], target), 0)]), 0.0)]
        if ended := {target: owed for (rest, target), owed in places if not rest}:
            places = [place for place in places if place[0][0]]
            for state, owed in close(ended).items():
                places += [(place, owed + weight) for place, weight in word_arcs.get(state, ())]
                final = max(final, owed * _UNIT + graph.final.get(state, -math.inf))
        by_character: dict[str, dict[tuple[str, int], int]] = defaultdict(dict)
        for (rest, target), owed in places:
            group, place = by_character[rest[0]], (rest[1:], target)
            if owed > group.get(place, -math.inf):
                group[place] = owed
        budget.spend(len(places) + 2 * len(by_character))
        arcs = []
        for character, group in sorted(by_character.items()):
            best = max(group.values())
            following = [(place, owed - best) for place, owed in group.items()] if best else group.items()
            arcs.append((ord(character), frozenset(following), best * _UNIT))
        return final, arcs

    return crawl(frozenset([(("", 0), 0)]), expand)
