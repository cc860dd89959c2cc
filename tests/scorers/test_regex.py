import itertools
import random
import re

import pytest

from beamcli.core.errors import UsageError
from beamcli.scorers.grammar.loading import compile_regex
from tests.scorers.automata import accepts, assert_well_formed

ATOMS = [*"abAé1 .", "[ab]", "[^a]", r"\d", r"\s", r"\S", "[é-猫]", r"[^\d ]"]
ANCHORS = ["^", "$", r"\A", r"\Z", "(?<=a)", "(?<![ b])", r"(?a:\b)", r"(?a:\B)"]
TEXTS = [
    text
    for length in range(5)
    for text in map("".join, itertools.product("abAé1 ", repeat=length))
    if text == " ".join(text.split())
] + ["猫", "É", "٣", "😀", "a\n", "a\nb", "\n", "a\tb"]


def random_pattern(rng, depth):
    if depth == 0:
        return rng.choice(ANCHORS if rng.random() < 0.15 else ATOMS)
    shape = rng.choice(
        [
            "@@",
            "@@",
            "@@@",
            "(@|@)",
            "(?:@|)",
            "(@)*",
            "(@)+?",
            "(@)?",
            "(@){2}",
            "(@){1,3}",
            "(?=@)@",
            "(?!@)@",
        ]
        + [f"(?{flag}:@)" for flag in "ism"]
    )
    return re.sub("@", lambda _: random_pattern(rng, rng.randrange(depth)), shape)


def test_random_patterns_agree_with_fullmatch():
    rng = random.Random(0)
    for _ in range(80):
        pattern = random_pattern(rng, 4)
        expected = list(filter(re.compile(pattern).fullmatch, TEXTS))
        try:
            automaton = compile_regex(pattern, "").automaton
        except UsageError as error:
            assert "matches no transcript" in str(error) and not expected, pattern
            continue
        assert_well_formed(automaton)
        assert [text for text in TEXTS if accepts(automaton, text)] == expected, pattern


@pytest.mark.parametrize("pattern", [r"\w", r"\W", r"\d", r"(?a)\w", "(?i)[k-t]", "(?i)ß", ".", r".\b"])
def test_classes_are_pythons_own(pattern):
    automaton = compile_regex(pattern, "").automaton
    edges = [0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF, 0x212A, 0x1E9E]
    for point in [*range(33, 0x400), *range(0x400, 0xD800, 61), *range(0xE000, 0x110000, 997), *edges]:
        assert accepts(automaton, chr(point)) == bool(re.fullmatch(pattern, chr(point))), hex(point)


def test_a_plate():
    constraint = compile_regex(r"[A-Z]{2}(?!00)\d{2} ?[A-Z]{3}", "")
    texts = ["AB12 CDE", "AB12CDE", "AB00 CDE", "ab12 cde", "AB12  CDE", "AB12 CD", ""]
    assert [text for text in texts if accepts(constraint.automaton, text)] == texts[:2]


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        (r"(a+)b\1", "back-reference"),
        (r"..(?<=ab)", "look-behind"),
        (r"(a)?(?(1)b|c)", "conditional"),
        (r"a*+a", "possessive"),
        (r"(?>a*)a", "atomic"),
        (r"[a-", "unterminated character set at position 0"),
        (r"a  b", "matches no transcript"),
        (r"(a{1000}){1000}", "over 50,000 parts"),
        (r"(){4000000000}", "over 50,000 parts"),
        (r"a{99999999999}", "too large"),
        (r"[ab]*a[ab]{30}", "deterministic"),
        ("".join(f"[a{chr(300 + n)}]" for n in range(301)), "300 different character classes"),
        ("(" * 2000 + ")" * 2000, "nested"),
        (b"a", "as a string"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_give_the_reason(pattern, reason, monkeypatch):
    monkeypatch.setattr("beamcli.scorers.grammar.regex.MAX_STEPS", 50_000)
    with pytest.raises(UsageError, match=reason):
        compile_regex(pattern, "")
