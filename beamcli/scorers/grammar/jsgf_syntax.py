"""Parses the JSpeech Grammar Format into trees of sequences, choices and repeats."""

import math
import re
from functools import cache
from typing import Any, NamedTuple

import lark

from beamcli.core.errors import InputError

_SYNTAX = r"""
start: _HEADER? (name | import_ | rule)*
name: "grammar" WORD ";"
import_: "import" NAME ";"
rule: [PUBLIC] NAME "=" choice ";"
choice: option ("|" option)*
option: [WEIGHT] item+
?item: WORD -> word
     | QUOTED -> quoted
     | NAME -> reference
     | "(" choice ")"
     | "[" choice "]" -> optional
     | item "*" -> star
     | item "+" -> plus
     | item _TAG

_HEADER.2: /#JSGF[^;\n]*;?/i
PUBLIC: "public"
NAME: /<[^<>\n]+>/
WEIGHT: /\/[^\/*\n][^\/\n]*\//
QUOTED: /"(?:[^"\\\n]|\\.)*"/
WORD: /[^\s;=|*+<>()\[\]{}\/"]+/
_TAG: /\{(?:[^}\\]|\\[\s\S])*\}/
%ignore /\s+/
%ignore /\/\/[^\n]*/
%ignore /\/\*[\s\S]*?\*\//
"""
_EXPECTED = {"WORD": "a word", "NAME": "a <rule>", "SEMICOLON": ";", "EQUAL": "=", "RPAR": ")", "RSQB": "]"}


class Reference(NamedTuple):
    name: str
    line: int


class Chain(NamedTuple):
    parts: list["Node"]


class Choice(NamedTuple):
    options: list[tuple["Node", float]]  # each with its log weight


class Repeat(NamedTuple):
    """One or more times."""

    body: "Node"


Node = str | Reference | Chain | Choice | Repeat


class Rule(NamedTuple):
    name: str
    line: int
    public: bool
    body: Node


class _Builder(lark.Transformer):
    def start(self, statements: list[Rule | None]) -> list[Rule]:
        return list(filter(None, statements))

    def name(self, _: Any) -> None:
        return None

    def import_(self, children: list[Any]) -> None:
        (name,) = children
        raise InputError(f"line {name.line}: import {name} is not supported; copy those rules into this file")

    def rule(self, children: list[Any]) -> Rule:
        public, name, body = children
        return Rule(name[1:-1].strip(), name.line, public is not None, body)

    def choice(self, options: list[tuple[Any, Node]]) -> Node:
        written = [weight for weight, _ in options if weight is not None]
        if not written:
            return options[0][1] if len(options) == 1 else Choice([(node, 0.0) for _, node in options])
        if len(written) < len(options):
            raise InputError(f"line {written[0].line}: give every alternative a weight, or none of them")
        weights = list(map(_weight, written))
        if not 0 < (total := sum(weights)) < math.inf:
            raise InputError(f"line {written[0].line}: the weights add up to {total:g}; expected more than 0")
        pairs = zip(options, weights, strict=True)
        return Choice([(node, math.log(weight) - math.log(total)) for (_, node), weight in pairs if weight])

    def option(self, children: list[Any]) -> tuple[Any, Node]:
        parts = [part for part in children[1:] if part != ""] or [""]
        return children[0], parts[0] if len(parts) == 1 else Chain(parts)

    def word(self, children: list[Any]) -> Node:
        return str(children[0])

    def quoted(self, children: list[Any]) -> Node:
        return re.sub(r"\\(.)", r"\1", children[0][1:-1])

    def reference(self, children: list[Any]) -> Node:
        name = children[0][1:-1].strip()
        return "" if name == "NULL" else Choice([]) if name == "VOID" else Reference(name, children[0].line)

    def optional(self, children: list[Node]) -> Node:
        return Choice([(children[0], 0.0), ("", 0.0)])

    def plus(self, children: list[Node]) -> Node:
        return Repeat(children[0])

    def star(self, children: list[Node]) -> Node:
        return self.optional([self.plus(children)])


def _weight(token: Any) -> float:
    try:
        weight = float(token.strip("/ \t").rstrip("fFdD"))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"line {token.line}: the weight {token} is not a number of 0 or more, such as /0.5/")
    return weight


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_SYNTAX, parser="lalr", transformer=_Builder())


def parse_rules(text: str) -> list[Rule]:
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except lark.UnexpectedToken as error:
        found = "the end of the file" if error.token.type == "$END" else repr(error.token[:40])
        accepted = error.accepts or error.expected
        expected = " or ".join(shown for name, shown in _EXPECTED.items() if name in accepted)
        hint = "; does the rule before it lack its ;" if error.token == "=" else ""
        raise InputError(f"line {error.line}: found {found} where JSGF expects {expected}{hint}") from None
    except lark.UnexpectedCharacters as error:
        raise InputError(
            f"line {error.line}, column {error.column}: {error.char!r} is not closed or is out of place; "
            "put a word that contains it in double quotes"
        ) from None
