import itertools
import math
import random

import pytest

from beamcli.core.characters import fold
from beamcli.core.errors import InputError, UsageError
from beamcli.scorers.grammar.loading import load_grammar, read_grammar
from tests.scorers.automata import accepts, assert_well_formed, weight_of

WORDS = ["a", "ab", "é"]
LONGEST = 4
SENTENCES = [words for length in range(LONGEST + 1) for words in itertools.product(WORDS, repeat=length)]
LETTERS = "abcdefghijklmnopqrstuvwxyzé0123456789'打开灯关火"


def compiled(source, letters=LETTERS):
    return load_grammar(read_grammar(source), "\0".join(letters + "  "))


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("BEAMCLI_CACHE_DIR", str(tmp_path / "cache"))

    def load(text, name="grammar.txt", letters=LETTERS):
        (tmp_path / name).write_bytes(text.encode())
        constraint = compiled(tmp_path / name, letters)
        assert_well_formed(constraint.automaton)
        return constraint

    return load


def allowed(constraint, *texts):
    return [text for text in texts if accepts(constraint.automaton, fold(text))]


def assert_weights(constraint, expected, grammar):
    found = {words: weight_of(constraint.automaton, fold(" ".join(words))) for words in SENTENCES}
    found = {words: weight for words, weight in found.items() if weight > -math.inf}
    assert found == pytest.approx(expected, abs=1e-4), grammar


def best_of(pairs):
    return dict(sorted((pair for pair in pairs if len(pair[0]) <= LONGEST), key=lambda pair: pair[1]))


def joined(left, right):
    return best_of((a + b, x + y) for a, x in left.items() for b, y in right.items())


def random_expansion(rng, depth):
    """JSGF text, and a function from each rule's weighted sentences to its own."""
    if depth == 0:
        leaf = rng.choice([*WORDS, *WORDS, "<r0>", "<r1>", "<r1>", "<r2>", "<NULL>", "<VOID>"])
        fixed = {"<NULL>": {(): 0}, "<VOID>": {}} | {word: {(word,): 0} for word in WORDS}
        return leaf, lambda rules: (fixed | rules)[leaf]
    (a, first), (b, second) = (random_expansion(rng, rng.randrange(depth)) for _ in range(2))

    def either(rules, x, y):
        pairs = [(s, w + x) for s, w in first(rules).items()] + [(s, w + y) for s, w in second(rules).items()]
        return best_of(pairs)

    def repeated(rules):
        once = found = first(rules)
        for _ in range(LONGEST):
            found = best_of([*once.items(), *joined(found, once).items()])
        return found

    return rng.choice(
        [(f"{a} {b}", lambda rules: joined(first(rules), second(rules)))] * 3
        + [(f"(/1/ {a} | /3/ {b})", lambda rules: either(rules, math.log(0.25), math.log(0.75)))] * 2
        + [
            (f"({a} | {b} {{tag}})", lambda rules: either(rules, 0, 0)),
            (f"[{a}]", lambda rules: first(rules) | {(): 0}),
            (f"({a})+", repeated),
            (f"({a})*", lambda rules: repeated(rules) | {(): 0}),
        ]
    )


def test_random_jsgf_gives_each_sentence_its_best_derivation(load, monkeypatch):
    monkeypatch.setattr("beamcli.scorers.grammar.word_graph.BASE_STEPS", 5000)
    rng, compared = random.Random(0), 0
    for _ in range(250):
        bodies = {f"<r{number}>": random_expansion(rng, 3) for number in range(3)}
        text = "public " + "".join(f"{name} = {body};\n" for name, (body, _) in bodies.items())
        try:
            constraint = load(text)
        except InputError as error:
            assert any(reason in str(error) for reason in ["finite-state", "no sentence", "ambiguous"]), text
            continue
        rules, previous = {name: {} for name in bodies}, None
        while rules != previous:
            rules, previous = {name: derive(rules) for name, (_, derive) in bodies.items()}, rules
        assert_weights(constraint, rules["<r0>"], text)
        compared += 1
    assert compared > 120


def test_random_acceptors_give_each_sentence_its_best_path(load, monkeypatch):
    monkeypatch.setattr("beamcli.scorers.grammar.word_graph.BASE_STEPS", 5000)
    rng, compared = random.Random(0), 0
    for _ in range(100):
        arcs = [
            (rng.randrange(4), rng.randrange(4), rng.choice([*WORDS, "<eps>"]), rng.random())
            for _ in range(7)
        ]
        line = rng.choice(["{0} {1} {2} {3}\n", "{0}\t{1}\t{2}\t{2}\t{3}\n"])
        text = "".join(line.format(*arc) for arc in arcs) + "3 0.5\n"
        try:
            constraint = load(text)
        except InputError as error:
            assert "no sentence" in str(error) or "ambiguous" in str(error), text
            continue
        reached = [{(): 0} if state == arcs[0][0] else {} for state in range(4)]
        for source, target, word, cost in arcs * 20:
            moved = joined(reached[source], {() if word == "<eps>" else (word,): -cost})
            reached[target] = best_of([*reached[target].items(), *moved.items()])
        assert_weights(constraint, joined(reached[3], {(): -0.5}), text)
        compared += 1
    assert compared > 50


def test_random_lists_allow_their_sentences_only():
    rng = random.Random(0)
    for size in range(1, 60):
        chosen = rng.choices(SENTENCES, k=size)
        constraint = compiled([" ".join(words).upper() for words in chosen])
        assert_well_formed(constraint.automaton)
        assert_weights(constraint, dict.fromkeys(chosen, 0), chosen)


COMMANDS = """#JSGF V1.0 UTF-8 en;
/** Commands; <none> = here. */
grammar com.example.home;
public <switch> = [please] turn (on {1} | off {0\\}}) the <home.thing> ; // to the end of the line
public <go> = go to ("New York" | café | "AC/DC" | public grammar);
<thing> = /3/ light | /1.0f/ fan | /0/ oven;
"""


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff\r\n" + fold(text).replace("\n", "\r\n\r\n")])
def test_jsgf_syntax(load, save):
    constraint = load(save(COMMANDS))
    good = ["please turn on the fan", "GO TO NEW YORK", "go to café", "go to ac dc", "go to public grammar"]
    assert allowed(constraint, *good, "turn on the oven", "light", "go to new", "") == good
    assert weight_of(constraint.automaton, "turn off the light") == pytest.approx(math.log(0.75))


@pytest.mark.parametrize(
    "rules",
    [
        "public <n> = x | x and <n>;",
        "public <n> = x | <n> and x;",
        "public <n> = x | <n> and <n>;",
        "public <n> = x [<more>]; <more> = and <n> <NULL>;",
        "public <n> = [<more>] x; <more> = <n> and;",
    ],
)
def test_recursion_at_either_end(load, rules):
    good = ["x", "x and x", "x and x and x and x"]
    assert allowed(load(rules), *good, "x and", "and x", "x x", "") == good


@pytest.mark.parametrize(
    "text",
    [
        "public <a> = (打开 | 打) (灯 | 开关 | TV set);",
        "打开 灯\n打开开关\n打开 TV set\n打 灯\n打 开关\n打TV set",
        "0 1 打开\n0 1 打\n1 2 灯\n1 2 开关\n1 3 TV\n3 2 set\n2",
    ],
)
def test_spaces_are_optional_beside_scripts_without_them(load, text):
    good = ["打开灯", "打开 灯", "打 开 灯", "打开关", "打开开关", "打开tv set", "打 tv set"]
    assert allowed(load(text), *good, "打开tvset", "打开", "打  灯", "灯") == good


def test_a_long_quoted_token(load):
    sentence = " ".join(map(str, range(200)))
    constraint = load(f'public <a> = /1/ "{sentence}" | /3/ "{sentence[:64]}";')
    assert weight_of(constraint.automaton, sentence) == pytest.approx(math.log(0.25))
    assert allowed(constraint, sentence[:-1], sentence[:64]) == [sentence[:64]]


def test_jsgf_is_parsed_once_until_it_changes(load, monkeypatch):
    load(COMMANDS)
    with monkeypatch.context() as patch:
        patch.delattr("beamcli.scorers.grammar.jsgf.parse_rules")
        again = load(COMMANDS)
    assert allowed(again, "turn on the fan")
    assert allowed(load(COMMANDS.replace("fan", "pan")), "turn on the fan", "turn on the pan") == [
        "turn on the pan"
    ]


def test_skipped_spaces_keep_weights(load):
    constraint = load("public <a> = (/1/ tv | /3/ tvs | /4/ 打) (/1/ 灯 | /3/ 火);")
    for text, probability in {"tv灯": 1 / 32, "tv 火": 3 / 32, "打火": 12 / 32, "打 灯": 4 / 32}.items():
        assert weight_of(constraint.automaton, text) == pytest.approx(math.log(probability))


def test_punctuation_that_the_model_lacks_is_left_out(load):
    text = "# greetings\nHello, it’s twenty-one.\n"
    assert allowed(
        load(text, letters=LETTERS + ",’-."), "hello, it’s twenty-one.", "hello it's twenty one"
    ) == ["hello, it’s twenty-one."]
    constraint = load(text)
    assert allowed(constraint, "hello it's twenty one", "# greetings", "greetings") == [
        "hello it's twenty one"
    ]


def test_invisible_characters_are_passed_over(load):
    assert allowed(load("o\xadpen\0\n\ufeffshut\u200bit"), "open", "shut it") == ["open", "shut it"]


def test_numeric_labels_use_the_symbol_table(load, tmp_path):
    text = "5 1 1 1\n1 2 0 0\n1 2 2 2\n2\n"
    with pytest.raises(InputError, match=r"G\.syms or words\.txt"):
        load(text, "G.fst.txt")
    (tmp_path / "words.txt").write_text("<eps> 0\nlights 1\non 2\n")
    assert allowed(load(text, "G.fst.txt"), "lights", "lights on", "on") == ["lights", "lights on"]
    assert allowed(load(text, "numbers.list"), "5 1 1 1", "lights") == ["5 1 1 1"]
    assert allowed(load("1 2 3\n4 5 6"), "1 2 3", "3") == ["1 2 3"]


DOUBLING = "public " + "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(40)) + f"<r40> = {'a' * 50};"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("public <a> =\n x <a> y | z;", "line 2: <a> can recur .* not finite-state"),
        ("public <a> = <b> x | z; <b> = y <a>;", "not finite-state"),
        ("public <a> = <b>;", "line 1: the rule <b> is not defined"),
        ("public <a> = x;\n<a> = y;", "line 2: <a> is already defined on line 1"),
        ("<a> = x;", "no rule is public"),
        ("public <a> = x\n<b> = y;", "line 2: found '='.* lack its ;"),
        ("public <a> = (x | y;", r"found ';' where JSGF expects .*\)"),
        ("public <a> = x", "the end of the file"),
        ('public <a> = "x;', "column 14"),
        ("public <a> = /2/ x | y;", "every alternative a weight"),
        ("public <a> = /-1/ x | /2/ y;", "/-1/ is not a number of 0 or more"),
        ("public <a> = /0/ x;", "add up to 0"),
        ("public <a> = x <a>;", "allows no sentence"),
        pytest.param(DOUBLING, "too large", id="doubling"),
        ("public <a> = (a | b)* a" + " (a | b)" * 30 + ";", "too ambiguous"),
        ("0 1 a b\n1", "line 1: .* transducer"),
        ("0 1 a\n1 2 b", "no final state"),
        ("0 1 a\n1 x b\n2", "line 2: found '1 x b'"),
        ("0 1 a 0,5\n1", "line 1: the cost '0,5'"),
        ("0 1 <eps> -1\n1 0 <eps>\n1", "cost is negative"),
        ("\n \n", "empty"),
        pytest.param("a " * 6000, "over 10,000 characters", id="long line"),
        ('<?xml version="1.0"?>\n<grammar/>', "SRGS"),
        ("# doors\nFSG_BEGIN door\nTRANSITION 0 1 1.0 open\nFSG_END", "Sphinx FSG"),
        ("oh mighty computer /1e-40/\nhello /1e-10/", "Sphinx keyword list"),
        ("$digit = one | two;\n( $digit )", "HTK"),
        ("VERSION=1.0\nN=2 L=1\nI=0 W=open", "HTK"),
        ("S : NS_B DOOR NS_E", "Julius"),
        ("S -> open DOOR", "BNF"),
        ("\\data\\\nngram 1=2", "ARPA"),
        ("[Lights]\nturn (on | off) the light", "another syntax"),
        ("открой дверь\nзакрой дверь\nopen", "cannot spell 2 of the grammar's 3 entries"),
    ],
)
def test_refusals_name_the_file_and_the_reason(load, text, reason, monkeypatch):
    monkeypatch.setattr("beamcli.scorers.grammar.word_graph.BASE_STEPS", 5000)
    with pytest.raises(InputError, match=f"grammar.txt: .*{reason}"):
        load(text)


@pytest.mark.parametrize("source", [[], [1], 5, b"a"])
def test_a_list_holds_strings(source):
    with pytest.raises(UsageError, match="list of one or more sentences"):
        read_grammar(source)


@pytest.mark.parametrize(
    "text", [COMMANDS, "0 1 a a 0.5\n1 2 <eps> <eps>\n1 1 灯 灯 1e-3\n2 Infinity\n2 1.5\n"]
)
def test_damaged_files_load_or_are_refused(load, text):
    rng, loaded = random.Random(0), 0
    for _ in range(300):
        start = rng.randrange(len(text))
        insert = rng.choice([*' \n\0;=|*+<>()[]{}/"\\#0-', "nan", "1e999", "²", "<VOID>", ""])
        try:
            load(text[:start] + insert + text[start + rng.randrange(4) :])
            loaded += 1
        except InputError as error:
            assert "grammar.txt: " in str(error)
    assert 0 < loaded < 300
