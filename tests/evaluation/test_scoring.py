import itertools

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from beamcli.evaluation.metrics.figures import Choices, Outputs, Scores
from beamcli.evaluation.metrics.statistics import bootstrap_interval, paired_p_value

sentences = st.lists(st.sampled_from(["a", "b", "ab", "it's", "é", "cat"]), max_size=6).map(" ".join)
corpora = st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=5)), min_size=1, max_size=6)


def report_of(corpus, **choices):
    references = {str(number): reference for number, (reference, _) in enumerate(corpus)}
    lists = {str(number): tuple((text, None) for text in texts) for number, (_, texts) in enumerate(corpus)}
    outputs = Outputs({key: entries[0][0] for key, entries in lists.items()}, lists)
    return Scores(references, outputs, Choices(**choices)).report()


def errors(reference, text):
    counts = jiwer.process_words(reference, text)
    return counts.substitutions + counts.deletions + counts.insertions


@hypothesis_settings(max_examples=60)
@given(corpora)
def test_counts_equal_jiwers(corpus):
    references, texts = [reference for reference, _ in corpus], [texts[0] for _, texts in corpus]
    report, words = report_of(corpus), jiwer.process_words(references, texts)
    for name in ("wer", "substitutions", "deletions", "insertions"):
        assert report[name] == getattr(words, name)
    assert report["cer"] == jiwer.cer(references, texts)
    assert report["reference_words"] == words.hits + words.substitutions + words.deletions
    assert report["ser"] == np.mean([one != other for one, other in zip(references, texts, strict=True)])


@hypothesis_settings(max_examples=60)
@given(corpora)
def test_the_oracle_equals_a_plain_loop(corpus):
    report = report_of(corpus)
    totals = [
        sum(min(errors(reference, text) for text in texts[:depth]) for reference, texts in corpus)
        for depth in range(1, max(len(texts) for _, texts in corpus) + 1)
    ]
    assert report["oracle"]["curve"] == [total / max(report["reference_words"], 1) for total in totals]
    assert report["oracle_wer"] == report["oracle"]["curve"][-1]
    assert report["oracle"]["absent_errors"] == totals[-1]
    assert report["oracle"]["rerankable_errors"] == totals[0] - totals[-1]


def test_characters_are_counted_as_jiwer_counts_them_without_spaces():
    report = report_of([("今天 天气 很好", ["今天天汽好啊啊", "今天天气很好"])])
    counts = jiwer.process_characters("今天天气很好", "今天天汽好啊啊")
    assert (report["metric"], report["cer"], report["oracle_cer"]) == ("cer", counts.cer, 0)
    for kind in ("substitutions", "deletions", "insertions"):
        assert report[f"character_{kind}"] == getattr(counts, kind)


def test_confusions_join_neighbouring_errors():
    report = report_of([("wait a while now", ["wait awhile now"])] * 2 + [("go on", ["go"])])
    assert [tuple(entry.values()) for entry in report["confusions"]] == [
        ("a while", "awhile", 2),
        ("on", "", 1),
    ]
    assert [entry["id"] for entry in report["worst"]] == ["0", "1", "2"]


def test_a_failed_utterance_counts_even_in_a_subset():
    references = {"a": "one two", "b": "three four", "c": "five"}
    outputs = Outputs({"a": "one two"}, failed={"b": "cut short"})
    assert Scores(references, outputs, Choices()).report()["wer"] == 3 / 5
    assert Scores(references, outputs, Choices(subset=True)).report()["wer"] == 2 / 4


def test_the_interval_matches_a_plain_bootstrap():
    random = np.random.default_rng(1)
    lengths = random.integers(3, 30, 200)
    wrong = random.binomial(lengths, random.beta(1, 8, 200))
    draws = random.integers(0, 200, (4000, 200))
    expected = np.quantile(wrong[draws].sum(1) / lengths[draws].sum(1), [0.025, 0.975])
    assert bootstrap_interval(wrong, lengths) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("differences", [[1, 2, 1, 0, 3, -1, 1, 2], [1, -1, 2], [0, 0], [-1] * 7])
def test_the_paired_test_matches_every_permutation(differences):
    totals = [np.dot(signs, differences) for signs in itertools.product((-1, 1), repeat=len(differences))]
    exact = np.mean(np.abs(totals) >= abs(sum(differences)))
    assert paired_p_value(np.array(differences)) == pytest.approx(exact, abs=0.01)
