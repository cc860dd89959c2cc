"""The CTC search's scorers, in the autoregressive search."""

import math
import re

import numpy as np
import pytest

from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.scorers.assembly import TextScorer
from beamcli.sequence.generator import Generator
from beamcli.sequence.table import TableModel
from tests.sequence.tables import END, every_output, random_table

WORDS = ("ab", "ba", "abc")
ARPA = """
\\data\\
ngram 1=6
ngram 2=2

\\1-grams:
-2.0 <unk>
-99 <s> -0.3
-0.7 </s>
-0.5 ab -0.2
-0.9 ba -0.1
-1.2 abc

\\2-grams:
-0.1 <s> ba
-0.2 ba ab

\\end\\
"""
SCORERS = {
    "lm": {"lm": True, "alpha": 0.8, "beta": 2.0},
    "mixture": {"lm": True, "lm_weights": (0.3, 0.7), "alpha": 0.8},
    "context": {"context": "abc, " * 9 + "ba", "hotword": ["ab ba"]},
    "word bonus": {"beta": 1.5},
    "hotwords": {"hotwords": {"ba ab": 4.0, "abc": -2.0, "ab ab ab": 30.0}},
    "lexicon": {"lexicon": ["ab", "abc"], "mismatch_cost": 1.0},
    "grammar": {"grammar": ["ab ba", "ba abc ab", "abc"], "on_mismatch": "force"},
    "together": {"lm": True, "hotword": ["ba ba"], "regex": "(ab |ba )*ba", "mismatch_cost": 2.0},
}


def score_texts(texts, settings):
    """Letter by letter, where the search goes word by word."""
    letters = " abcz"
    scorer = TextScorer(Vocabulary(tuple(letters), tuple(map(str.encode, letters)), -1), settings)
    return scorer.score_tokens([list(map(letters.index, text)) for text in texts])


@pytest.fixture(params=SCORERS)
def scorers(request, tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    options = SCORERS[request.param]
    (tmp_path / "other.arpa").write_text(ARPA.replace("ba", "zz").replace("-1.2", "-0.3"))
    if "lm_weights" in options:
        return options | {"lm": (tmp_path / "lm.arpa", tmp_path / "other.arpa")}
    return options | {"lm": tmp_path / "lm.arpa"} if "lm" in options else options


@pytest.mark.parametrize("search", [{"beam_width": 400}, {"decoder": "exhaustive"}])
def test_wide_search_equals_brute_force(scorers, search):
    for seed in range(8):
        table, power = random_table(seed, WORDS, separator=" "), seed % 2
        texts, lengths, acoustic, _ = zip(*every_output(table, 4, " "), strict=True)
        scores = (acoustic + score_texts(texts, Settings(**scorers))["fusion"]) / np.array(lengths) ** power
        expected = [at for at in np.argsort(-scores)[:3] if scores[at] > -np.inf]
        found = (
            Generator(table, max_length=4, nbest=3, length_penalty=power, **scorers, **search)
            .generate()
            .nbest
        )
        assert [each.text for each in found] == [texts[at] for at in expected]
        assert [each.normalised_score or each.score for each in found] == pytest.approx(scores[expected])


def test_early_stopping_changes_nothing(scorers):
    for seed in range(12):
        table = random_table(seed, WORDS, depth=5, separator=" ")
        generator = Generator(
            table, max_length=5, beam_width=2 + seed % 2, length_penalty=seed % 3 / 2, **scorers
        )
        early = generator.generate()
        generator._plan = generator._plan._replace(stop_early=False)
        assert generator.generate() == early


def test_terms_add_up(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    table = {"": {"ab": 0.6, "ba": 0.4}, "ab": {"ba": 1}, "ba": {"ab": 1}}
    best = Generator(table, lm=tmp_path / "lm.arpa", alpha=2, beta=0.25, hotword="AB", hotword_bonus=3)
    best = best.generate().nbest[0]
    assert (best.text, best.word_count, best.bias, best.hotwords) == ("ba ab", 2, 3, ("AB",))
    assert best.lm == pytest.approx((-0.1 - 0.2 - 0.2 - 0.7) * math.log(10))
    assert best.score == pytest.approx(math.log(0.4) + 2 * best.lm + 0.5 + 3)


MANY = {"": {f"word{number}": 0.0099 for number in range(100)} | {"rare": 1e-6}}


@pytest.mark.parametrize(
    "scorer",
    [
        {"hotwords": {"rare": 15}},
        {"grammar": ["rare"]},
        {"lexicon": ["rare"], "on_mismatch": "force"},
        {"regex": "r.*", "on_mismatch": "force"},
    ],
)
@pytest.mark.parametrize("width", [1, 2])
def test_a_token_far_down_the_list_can_be_lifted(scorer, width):
    assert Generator(MANY, beam_width=width, **scorer).generate().text == "rare"


def test_half_spelled_hotwords_do_not_evict_the_right_text():
    table = {"": {"a": 0.9, "x": 0.05, "y": 0.05}, "*": {END: 1}}
    assert Generator(table, beam_width=2, hotwords={"xx": 1000, "yy": 1000}).generate().text == "a"


class Looping(TableModel):
    may_loop = True


def test_a_model_that_may_loop_is_paid_once_for_each_phrase():
    table = {
        "": {"ada": 1},
        "ada": {"bo": 0.5, END: 0.5},
        "ada bo": {"ada": 0.1, END: 0.9},
        "*": {"ada": 0.9, END: 0.1},
    }
    options = {"hotwords": {"ada": 5, "bo": 2}, "max_length": 60, "nbest": 3}
    assert Generator(table, **options).generate().nbest[0].truncated
    found = Generator(Looping(table), **options).generate().nbest
    assert [(each.text, each.bias) for each in found] == [("ada bo", 7), ("ada", 5), ("ada bo ada", 7)]
    assert [each.score for each in found] == pytest.approx([each.acoustic + each.bias for each in found])


def spelling(text):
    return {text[:length]: {letter: 1} for length, letter in enumerate(text)}


def test_a_context_leaves_a_neural_decoders_own_words_to_it():
    table = {"": {"call": 1}, "call": {"jon": 0.6, "johann": 0.4}}
    assert Generator(Looping(table), context="Johann").generate().text == "call jon"


@pytest.mark.parametrize("scorer", [{"hotword": "zanzibar"}, {"context": "Off to Zanzibar."}])
def test_a_loop_that_the_limit_cuts_is_paid_once_too(scorer):
    once, looped = (
        Generator(Looping(spelling("zanzibar " * 4)), max_length=length, **scorer).generate().nbest[0]
        for length in (8, 35)
    )
    assert looped.text.split() == ["zanzibar"] * 4
    assert looped.bias == pytest.approx(once.bias) and once.bias > 1


def test_a_context_settles_a_close_call():
    table = {"": {"call": 1}, "call": {"jon": 0.6, "johann": 0.4}}
    assert Generator(table).generate().text == "call jon"
    assert Generator(table, context="Attendees: Johann, Mary.").generate().text == "call johann"


def test_a_mixture_knows_the_words_of_each_model(tmp_path):
    models = [tmp_path / "a.arpa", tmp_path / "b.arpa"]
    for path, text in zip(models, (ARPA, ARPA.replace("abc", "new")), strict=True):
        path.write_text(text)
    best = (
        Generator({"": {"new": 1, "ab": 1e-9, "ba": 1e-9}}, lm=models, lm_weights=[0.75, 0.25])
        .generate()
        .nbest[0]
    )
    word = 0.75 * 10 ** (-0.3 - 2.0) + 0.25 * 10 ** (-0.3 - 1.2)
    assert (best.text, best.lm) == ("new", pytest.approx(math.log(word * 10**-0.7), abs=1e-4))


def test_a_model_that_may_loop_cannot_hide_from_a_grammar_in_punctuation():
    table = {"*": {".": 0.998, "stop": 1e-9, END: 0.001}}
    best = Generator(Looping(table), grammar=["stop"], on_mismatch="force").generate().nbest[0]
    assert (best.text, best.truncated) == ("stop", None)


def test_a_text_outside_an_open_grammar_is_not_evicted_by_false_starts():
    table = {"": {"hello": 0.9, "a": 0.05, "b": 0.05}, "hello": {END: 1}, "*": {"c": 1e-9, END: 0.99}}
    best = Generator(table, beam_width=2, grammar=["a c", "b c"]).generate().nbest[0]
    assert (best.text, best.mismatch) == ("hello", True)


def test_a_forced_pattern_is_always_matched():
    for seed in range(30):
        generator = Generator(random_table(seed), max_length=4, nbest=3, regex="A+B?C", on_mismatch="force")
        assert all(re.fullmatch("A+B?C", each.text) for each in generator.generate().nbest)


@pytest.mark.parametrize(("mode", "texts"), [("open", ["go home"]), ("unk", ["go <unk>"]), ("force", [])])
def test_leaving_a_lexicon(mode, texts):
    found = Generator({"": {"go": 1}, "go": {"home": 1}}, lexicon=["go"], on_mismatch=mode).generate().nbest
    assert [(each.text, each.mismatch) for each in found] == [(text, True) for text in texts]


def test_a_lexicon_with_spellings_writes_its_headwords(tmp_path):
    (tmp_path / "lexicon.txt").write_text("cat k a t\nat a t\n")
    assert Generator(spelling("kat at"), lexicon=tmp_path / "lexicon.txt").generate().text == "cat at"


def test_an_unspellable_hotword_is_named():
    with pytest.warns(UserWarning, match="xyz"):
        Generator({"": {"A": 1}}, hotword="xyz")


def test_hotwords_are_kept_as_they_were_given():
    table, listed = {"": {"a": 0.9, "b": 0.1}}, ["b"]
    generators = [Generator(table, hotwords=given) for given in (listed, iter(["b"]))]
    listed.clear()
    assert [each.replace(beam_width=3).generate().text for each in generators] == ["b", "b"]
