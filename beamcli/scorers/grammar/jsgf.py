"""Expands JSGF rules into a graph of words.

Each use of a rule gets its own copy. Rules that refer to one another are copied together, and their
references become loops, which is exact when they all stand last, or all first, in their rules. A rule
that refers only to itself may do both.
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from beamcli.core.errors import InputError
from beamcli.scorers.grammar.acceptor import Budget, reachable
from beamcli.scorers.grammar.jsgf_syntax import Chain, Choice, Node, Reference, Repeat, Rule, parse_rules
from beamcli.scorers.grammar.word_graph import WordGraph

MAX_EXPANDED_SIZE = 3_000_000


class _Use(NamedTuple):
    """A reference, and whether it stands first or last in its rule."""

    reference: Reference
    first: bool
    last: bool


class _Group(NamedTuple):
    """A rule with all those that it refers to and that refer back."""

    names: list[str]
    all_last: bool


class _Copy(NamedTuple):
    """Where each rule of a group's copy starts and ends."""

    group: _Group
    ends: dict[str, tuple[int, int]]


def read_jsgf(text: str) -> WordGraph:
    rules: dict[str, Rule] = {}
    for rule in parse_rules(text):
        if rules.setdefault(rule.name, rule) is not rule:
            raise InputError(
                f"line {rule.line}: <{rule.name}> is already defined on line {rules[rule.name].line}"
            )
    public = [(Reference(rule.name, rule.line), 0.0) for rule in rules.values() if rule.public]
    if not public:
        raise InputError("no rule is public; write `public` before each rule that is a whole sentence")
    return _Expansion(rules).graph(Choice(public))  # type: ignore[arg-type]


def _uses(body: Node) -> Iterator[_Use]:
    waiting = [(body, True, True)]
    while waiting:
        node, first, last = waiting.pop()
        if isinstance(node, Reference):
            yield _Use(node, first, last)
        elif isinstance(node, Chain):
            end = len(node.parts) - 1
            waiting += [(part, first and i == 0, last and i == end) for i, part in enumerate(node.parts)]
        elif isinstance(node, Choice):
            waiting += [(option, first, last) for option, _ in node.options]
        elif isinstance(node, Repeat):
            waiting.append((node.body, False, False))


class _Expansion:
    def __init__(self, rules: dict[str, Rule]) -> None:
        self.rules = rules
        self.uses = {name: list(_uses(rule.body)) for name, rule in rules.items()}
        self.callees = {name: {self.resolve(use.reference) for use in self.uses[name]} for name in rules}
        self.groups: dict[str, _Group] = {}
        self.budget = Budget(
            MAX_EXPANDED_SIZE,
            f"the grammar is too large: with its rules written out it has over {MAX_EXPANDED_SIZE:,} "
            "characters and operators",
        )

    def resolve(self, reference: Reference) -> str:
        for name in reference.name, reference.name.rpartition(".")[2]:
            if name in self.rules:
                return name
        raise InputError(f"line {reference.line}: the rule <{reference.name}> is not defined")

    def group_of(self, name: str) -> _Group:
        if name not in self.groups:
            below = reachable([name], self.callees)
            self.budget.spend(len(below) // 4)
            callers: dict[str, list[str]] = {}
            for caller in below:
                for callee in self.callees[caller]:
                    callers.setdefault(callee, []).append(caller)
            names = reachable([name], callers)
            loops = [
                use
                for rule in sorted(names)
                for use in self.uses[rule]
                if self.resolve(use.reference) in names
            ]
            all_last, all_first = all(use.last for use in loops), all(use.first for use in loops)
            middle = [use for use in loops if not (use.first or use.last)]
            if middle or not (all_last or all_first or len(names) == 1):
                reference = (middle or loops)[0].reference
                raise InputError(
                    f"line {reference.line}: <{reference.name}> can recur with words on both sides of it, so "
                    "the grammar is not finite-state; recur only at the start or the end, or use * or +"
                )
            self.groups |= dict.fromkeys(names, _Group(sorted(names), all_last))
        return self.groups[name]

    def graph(self, root: Node) -> WordGraph:
        graph, new_state = WordGraph(final={1: 0.0}), count(2).__next__
        # Each entry asks for paths from a source to a target. A weight goes down to the first word.
        waiting: list[tuple[Node, int, int, float, _Copy]] = [(root, 0, 1, 0.0, _Copy(_Group([], True), {}))]
        while waiting:
            node, source, target, weight, copy = waiting.pop()
            self.budget.spend(1 + len(node) if isinstance(node, str) else 3)
            if isinstance(node, str):
                graph.arcs.append((source, target, node, weight))
            elif isinstance(node, Choice):
                waiting += [
                    (option, source, target, weight + own, copy) for option, own in node.options[::-1]
                ]
            elif isinstance(node, Chain):
                states = [source, *(new_state() for _ in node.parts[1:]), target]
                for i, part in reversed(list(enumerate(node.parts))):
                    waiting.append((part, states[i], states[i + 1], 0.0 if i else weight, copy))
            elif isinstance(node, Repeat):
                start, end = new_state(), new_state()
                graph.arcs += [(source, start, "", weight), (end, start, "", 0.0), (end, target, "", 0.0)]
                waiting.append((node.body, start, end, 0.0, copy))
            elif (name := self.resolve(node)) in copy.ends:
                start, end = copy.ends[name]
                # Only a reference that stands first leaves from the start of its rule.
                if copy.group.all_last or source != start:
                    graph.arcs.append((source, start, "", weight))
                else:
                    graph.arcs.append((end, target, "", weight))
            else:
                group, shared = self.group_of(name), new_state()
                ends = {
                    rule: (new_state(), shared) if group.all_last else (shared, new_state())
                    for rule in group.names
                }
                graph.arcs += [(source, ends[name][0], "", weight), (ends[name][1], target, "", 0.0)]
                waiting += [(self.rules[rule].body, *ends[rule], 0.0, _Copy(group, ends)) for rule in ends]
        return graph
