"""Compiles a Python regular expression to an automaton that agrees with `re.fullmatch`.

Python's own parser reads the pattern, and `re` itself says which characters each class holds. Regex
automata libraries bring their own dialects, in which \\w, \\d and case folding mean something else.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts.automaton import Automaton
from beamcli.scorers.grammar.acceptor import Arcs, Budget, crawl, leading_to
from beamcli.scorers.grammar.character_classes import CODE_POINTS, Ranges, partition, to_bytes

MAX_POSITIONS = 50_000
MAX_CLASSES = 300
MAX_STEPS = 1_000_000

_TYPE_FLAGS = re.ASCII | re.UNICODE
# Anchors, rewritten as look-arounds.
_ANCHORS = {
    "AT_BEGINNING": r"(?<![\s\S])",
    "AT_BEGINNING_STRING": r"(?<![\s\S])",
    "AT_END": r"(?=\n?\Z)",
    "AT_END_STRING": r"(?![\s\S])",
    "AT_BOUNDARY": r"(?<=\w)(?!\w)|(?<!\w)(?=\w)",
    "AT_NON_BOUNDARY": r"(?<=\w)(?=\w)|(?<!\w)(?!\w)",
}
_LINE_ANCHORS = _ANCHORS | {"AT_BEGINNING": r"(?<![^\n])", "AT_END": r"(?![^\n])"}
_SINGLE = {"LITERAL", "NOT_LITERAL", "ANY", "IN"}
_REFUSED = {
    "GROUPREF": "a back-reference, which is not finite-state",
    "GROUPREF_EXISTS": "a conditional group; write its cases as alternatives",
    "ATOMIC_GROUP": "an atomic group; use a plain one",
    "POSSESSIVE_REPEAT": "a possessive repeat; use a plain one",
}


class _Node(NamedTuple):
    kind: str  # read, fork, ahead, behind, match, or found (a look-ahead's match)
    following: list[int]
    operand: int = 0  # a set of characters, or a look-ahead's first node
    wanted: bool = True  # False for a negative look-around


_MATCH, _FOUND = 0, 1
# A node, and the look-aheads still undecided on the way to it, each as `wanted` and its own threads.
_Thread = tuple[int, frozenset[tuple[bool, "_Threads"]]]
_Threads = frozenset[_Thread]
_NOTHING: frozenset[Any] = frozenset()


def regex_automaton(pattern: str) -> Automaton:
    try:
        compiled = re.compile(pattern)
        program = _Program()
        start = program.add_all(_parser.parse(pattern), compiled.flags, _MATCH)
        classes, members = partition(list(program.sets))
        acceptor = _Subsets(program, members).acceptor(start, compiled.fullmatch("") is not None)
    except (re.error, OverflowError, ValueError) as error:
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError("its groups are nested too deeply") from None
    ends = np.flatnonzero(acceptor.final == 0).tolist()
    live = leading_to(ends, zip(acceptor.sources.tolist(), acceptor.targets.tolist(), strict=True))
    if 0 not in live:
        raise InputError(
            "it matches no transcript; those have single spaces between words and none at the ends"
        )
    return to_bytes(acceptor.select(np.isin(acceptor.targets, list(live))), classes).pack()


@cache
def _every_character() -> str:
    return np.arange(CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _ranges(item: tuple[Any, Any], flags: int) -> Ranges:
    state = _parser.State()
    one = _parser.SubPattern(state, [item])
    run = _parser.SubPattern(state, [item, (_parser.MAX_REPEAT, (0, _parser.MAXREPEAT, one))])
    return tuple(match.span() for match in _compiler.compile(run, flags).finditer(_every_character()))


class _Program:
    """Thompson's construction, from the end of the pattern to its start."""

    def __init__(self) -> None:
        self.nodes = [_Node("match", []), _Node("found", [])]
        self.sets: dict[Ranges, int] = {((ord(" "), ord(" ") + 1),): 0}
        self._set_numbers: dict[tuple[str, int], int] = {}
        self._class_budget = Budget(MAX_CLASSES, f"it has over {MAX_CLASSES} different character classes")
        self._budget = Budget(
            MAX_POSITIONS, f"with its repeats written out it has over {MAX_POSITIONS:,} parts"
        )

    def add_all(self, items: Any, flags: int, following: int) -> int:
        self._budget.spend(not items)
        for item in reversed(list(items)):
            self._budget.spend(1)
            following = self._add(item, flags, following)
        return following

    def _node(self, *fields: Any) -> int:
        self.nodes.append(_Node(*fields))
        return len(self.nodes) - 1

    def _set(self, item: tuple[Any, Any], flags: int) -> int:
        key = repr(item), flags
        if key not in self._set_numbers:
            letter = chr(item[1]) if item[0].name == "LITERAL" else ""
            if letter and (not flags & re.IGNORECASE or letter.lower() == letter.upper()):
                ranges: Ranges = ((item[1], item[1] + 1),)
            else:
                self._class_budget.spend(1)
                ranges = _ranges(item, flags)
            self._set_numbers[key] = self.sets.setdefault(ranges, len(self.sets))
        return self._set_numbers[key]

    def _add(self, item: tuple[Any, Any], flags: int, following: int) -> int:
        operator, operand = item[0].name, item[1]
        if operator in _SINGLE:
            return self._node("read", [following], self._set(item, flags))
        if operator == "BRANCH":
            return self._node("fork", [self.add_all(option, flags, following) for option in operand[1]])
        if operator == "FAILURE":
            return self._node("fork", [])
        if operator == "SUBPATTERN":
            _, added, removed, body = operand
            kept = flags & ~_TYPE_FLAGS if added & _TYPE_FLAGS else flags
            return self.add_all(body, (kept | added) & ~removed, following)
        if operator in ("MAX_REPEAT", "MIN_REPEAT"):
            return self._add_repeat(*operand, flags=flags, end=following)  # type: ignore[misc]
        if operator == "AT":
            anchors = _LINE_ANCHORS if flags & re.MULTILINE else _ANCHORS
            return self.add_all(_parser.parse(anchors[operand.name]), flags & _TYPE_FLAGS, following)
        if operator in ("ASSERT", "ASSERT_NOT"):
            (direction, body), wanted = operand, operator == "ASSERT"
            if direction > 0:
                return self._node("ahead", [following], self.add_all(body, flags, _FOUND), wanted)
            if len(body) == 1 and body[0][0].name in _SINGLE:
                return self._node("behind", [following], self._set(body[0], flags), wanted)
            raise InputError("it has a look-behind that is not one character or class; use a look-ahead")
        raise InputError(f"it has {_REFUSED.get(operator, operator)}")

    def _add_repeat(self, least: int, most: int, body: Any, flags: int, end: int) -> int:
        start = end
        if most == _parser.MAXREPEAT:
            start = self._node("fork", [end])
            self.nodes[start].following.append(self.add_all(body, flags, start))
        else:
            for _ in range(most - least):
                start = self._node("fork", [end, self.add_all(body, flags, start)])
        for _ in range(least):
            start = self.add_all(body, flags, start)
        return start


# Threads, the look-behind sets that hold the last character, and None within a word or else whether the
# text may end here.
_State = tuple[_Threads, frozenset[int], bool | None]


class _Subsets:
    """The subset construction over classes of characters. `members[k]` are the sets that hold class k."""

    def __init__(self, program: _Program, members: list[frozenset[int]]) -> None:
        self.nodes, self.members = program.nodes, members
        self.classes_in: dict[int, list[int]] = defaultdict(list)
        for label, sets in enumerate(members):
            for number in sets:
                self.classes_in[number].append(label)
        self.watched = frozenset(node.operand for node in self.nodes if node.kind == "behind")
        self.budget = Budget(
            MAX_STEPS,
            f"making it deterministic takes over {MAX_STEPS:,} steps; look for a long counted repeat after "
            "something that can match the same characters",
        )

    def acceptor(self, start: int, matches_empty: bool) -> Arcs:
        first: _State = frozenset([(start, _NOTHING)]), _NOTHING, matches_empty
        return crawl(first, self._expand)

    def _expand(self, state: _State) -> tuple[float, Iterator[tuple[int, _State, float]]]:
        return 0.0 if state[2] else -math.inf, self._arcs(*state)

    def _arcs(self, threads: _Threads, last: frozenset[int], may_end: bool | None) -> Iterator[Any]:
        threads = self._close(threads, last)
        readable = {self.nodes[index].operand for index, _ in threads}
        for label in sorted(set(self.classes_in[0]).union(*(self.classes_in[each] for each in readable))):
            sets = self.members[label]
            is_space = 0 in sets
            if is_space and may_end is not None:
                continue
            following, ends = self._read(threads, sets), self._accepts(threads) if is_space else None
            if following or ends:
                yield label, (following, sets & self.watched, ends), 0.0

    def _close(self, threads: _Threads, last: frozenset[int]) -> _Threads:
        """Moves each thread on until it must read, and drops those whose look-aheads have gone wrong."""
        waiting = []
        for index, pending in threads:
            closed = self._undecided([(wanted, self._close(inner, last)) for wanted, inner in pending])
            if closed is not None:
                waiting.append((index, closed))
        seen, resting = set(), []
        while waiting:
            index, pending = thread = waiting.pop()
            if thread in seen:
                continue
            seen.add(thread)
            self.budget.spend(2)
            kind, following, operand, wanted = self.nodes[index]
            if kind == "ahead":
                inner = self._close(frozenset([(operand, _NOTHING)]), last)
                if (more := self._undecided([(wanted, inner)])) is not None:
                    waiting.append((following[0], pending | more))
            elif kind == "fork" or (kind == "behind" and (operand in last) == wanted):
                waiting += [(target, pending) for target in following]
            elif kind != "behind":
                resting.append(thread)
        return frozenset(resting)

    @staticmethod
    def _undecided(looks: list[tuple[bool, _Threads]]) -> frozenset[tuple[bool, _Threads]] | None:
        """The look-aheads that are still open, or None if one has gone the wrong way."""
        still_open = []
        for wanted, inner in looks:
            found = (_FOUND, _NOTHING) in inner
            if inner and not found:
                still_open.append((wanted, inner))
            elif found != wanted:
                return None
        return frozenset(still_open)

    def _read(self, threads: _Threads, sets: frozenset[int]) -> _Threads:
        self.budget.spend(len(threads))
        moved = []
        for index, pending in threads:
            kind, following, operand, _ = self.nodes[index]
            if kind == "found" or (kind == "read" and operand in sets):
                looks = [(wanted, self._read(inner, sets)) for wanted, inner in pending]
                moved.append((following[0] if following else index, frozenset(looks)))
        return frozenset(moved)

    def _accepts(self, threads: _Threads) -> bool:
        return any(
            index in (_MATCH, _FOUND) and all(self._accepts(inner) == wanted for wanted, inner in pending)
            for index, pending in threads
        )
