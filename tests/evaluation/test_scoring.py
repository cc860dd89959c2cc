import itertools

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from beamcli import Hypothesis, Result, Segment, UsageError, Word, evaluate
from beamcli.evaluation.metrics.statistics import bootstrap_interval, paired_p_value

sentences = st.lists(st.sampled_from(["a", "b", "ab", "it's", "é", "cat"]), max_size=6).map(" ".join)
corpora = st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=5)), min_size=1, max_size=6)


def listed(texts):
    return Result.of(tuple(Hypothesis(text, (), -rank, -rank) for rank, text in enumerate(texts)))


def recording(lists):
    return Result.of_segments(
        Segment(at, at + 1.0, texts[0], listed(texts).nbest) for at, texts in enumerate(lists)
    )


def report_of(corpus, **scoring):
    return evaluate(
        [reference for reference, _ in corpus], [listed(texts) for _, texts in corpus], **scoring
    ).figures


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


@hypothesis_settings(max_examples=100)
@given(sentences, st.lists(st.lists(sentences, min_size=1, max_size=3), min_size=2, max_size=3))
def test_the_oracle_of_segments_equals_trying_every_choice(reference, lists):
    curve = evaluate([reference], [recording(lists)]).figures["oracle"]["curve"]
    fewest = [
        min(
            errors(reference, " ".join(chosen))
            for chosen in itertools.product(*(each[:depth] for each in lists))
        )
        for depth in range(1, max(map(len, lists)) + 1)
    ]
    assert curve == [count / max(len(reference.split()), 1) for count in fewest]


def test_segments_need_not_follow_the_lines_of_an_stm(tmp_path):
    (tmp_path / "a.stm").write_text("talk 1 ann 0 1.5 one two three\ntalk 1 bo 1.5 3 four five\n")
    lists = [["one to", "one two"], ["tree for", "three for", "three four"], ["five"]]
    report = evaluate(tmp_path / "a.stm", {"talk": recording(lists)})
    assert report.figures["oracle"]["curve"] == [3 / 5, 1 / 5, 0]
    assert [(row["group"], row["output"]) for row in report.by_utterance] == [
        ("ann", "one to tree"),
        ("bo", "for five"),
    ]


def test_an_ignored_stretch_needs_times_in_seconds(tmp_path):
    (tmp_path / "a.stm").write_text("talk 1 ann 0 1 one\ntalk 1 gap 1 2 IGNORE_TIME_SEGMENT_IN_SCORING\n")

    def timed(unit):
        words = Word("one", 0 * unit, unit, 1), Word("cough", unit, 2 * unit, 1)
        return {"talk": Result.of((Hypothesis("one cough", (), 0, 0, words=words),))}

    assert evaluate(tmp_path / "a.stm", timed(1.0)).wer == 0
    with pytest.raises(ValueError, match="no word times in seconds"):
        evaluate(tmp_path / "a.stm", timed(50))


def test_lists_dicts_and_files_give_the_same_report(tmp_path):
    refs, hyps = {7: "a b", 8: "", 9: "c"}, {9: "c", 7: "a x", 8: "y"}
    (tmp_path / "refs.trn").write_text("a b (7)\n(8)\nc (9)\n")
    in_order = [hyps[key] for key in refs]
    for sides in (
        (refs, hyps),
        (refs, in_order),
        (refs.values(), iter(in_order)),
        (tmp_path / "refs.trn", hyps),
    ):
        report = evaluate(*sides)
        assert (report.wer, [row["errors"] for row in report.by_utterance]) == (2 / 3, [1, 1, 0])


@pytest.mark.parametrize(
    ("refs", "hyps", "options", "message"),
    [
        (["a", "b"], ["a"], {}, "1 utterances and the other 2"),
        ("a b", "a c", {}, "give texts as a list"),
        (["a"], [None], {}, "expected a str or a Result"),
        (["a"], ["a"], {"normalize": "english"}, "no option 'normalize'.* normalise"),
        (["a"], ["a"], {"case": "no"}, "`case` is 'no'"),
        (["a"], ["a"], {"normalise": "basic", "case": "count"}, "`normalise` drops case"),
    ],
)
def test_wrong_calls(refs, hyps, options, message):
    with pytest.raises(UsageError, match=message):
        evaluate(refs, hyps, **options)


def test_a_missing_transcript_is_warned_of_and_counts_unless_in_a_subset():
    for subset, wer in (False, 1 / 3), (True, 0):
        with pytest.warns(UserWarning, match="1 reference had no utterance.*: b"):
            assert evaluate({"a": "one two", "b": "three"}, {"a": "one two"}, subset=subset).wer == wer


def test_a_baseline_is_compared_only_where_both_have_a_transcript():
    refs, hyps = dict.fromkeys(range(25), "a b c"), dict.fromkeys(range(25), "a b x")
    with pytest.warns(UserWarning, match="15 references had no transcript in the baseline"):
        baseline = evaluate(refs, hyps, baseline={key: hyps[key] for key in range(10)}).figures["baseline"]
    assert (baseline["utterances"], baseline["difference"], baseline["significant"]) == (10, 0, False)


def test_speakers_are_drawn_whole():
    speakers = [f"s{number // 20}" for number in range(80)]
    refs, hyps = ["a b"] * 80, ["a x" if speaker == "s0" else "a b" for speaker in speakers]
    apart, grouped = (evaluate(refs, hyps, baseline=refs, groups=groups) for groups in (None, speakers))
    merged = evaluate([" ".join(refs[:20])] * 4, [" ".join(hyps[at : at + 20]) for at in range(0, 80, 20)])
    assert [(row["name"], row["wer"]) for row in grouped.by_group] == [
        ("s0", 0.5),
        ("s1", 0),
        ("s2", 0),
        ("s3", 0),
    ]
    assert grouped.figures["interval"] == merged.figures["interval"] | {"unit": "speakers"}
    assert apart.figures["baseline"]["significant"] and grouped.figures["baseline"]["p_value"] == 1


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
