import math

import numpy as np
import pytest

from beamcli import BeamError, Decoder, InputError, UsageError
from beamcli.core.results import Hypothesis, Result
from beamcli.sequence.rescoring.rescorer import Rescorer, Weights, rerank
from tests.sequence.test_fusion import ARPA


def first_pass(text, acoustic, lm, bias=0.0, alpha=0.5, beta=1.0):
    words = len(text.split())
    return Hypothesis(text, (), acoustic + alpha * lm + beta * words + bias, acoustic, lm, words, bias)


LIST = Result.of((first_pass("A B", -1, -4), first_pass("C", -2, -3), first_pass("D E F", -1, -9, bias=-1)))
TERMS = [[-20, -10, -4]]


def ranked(results):
    return [(h.text, h.score, h.rescore) for h in results[0].nbest]


def test_the_new_term_is_added_and_the_list_sorted():
    assert ranked(rerank([LIST], TERMS, Weights(0.5))) == [
        ("D E F", -5.5, -4),
        ("C", -7.5, -10),
        ("A B", -11, -20),
    ]


def test_a_weight_left_out_stays_that_of_the_first_pass():
    assert rerank([LIST], TERMS, Weights(0.5, alpha=0)) == rerank([LIST], TERMS, Weights(0.5, 0, 1))
    assert rerank([LIST], TERMS, Weights(0.5, beta=3)) == rerank([LIST], TERMS, Weights(0.5, 0.5, 3))
    assert ranked(rerank([LIST], TERMS, Weights(0.5, 0, 1)))[0] == ("D E F", -1, -4)


def test_rescoring_again_replaces_the_term():
    once = rerank([LIST], [[-1, -2, -4]], Weights(0.25))
    assert rerank(once, TERMS, Weights(0.5)) == rerank([LIST], TERMS, Weights(0.5))


def test_first_pass_weights_are_never_guessed():
    other = Result.of((first_pass("G", -1, -7, alpha=2),))
    for results, terms in (([LIST, other], [*TERMS, [-1]]), ([other], [[-1]])):
        with pytest.raises(InputError, match="give `alpha` and `beta`"):
            rerank(results, terms, Weights(alpha=0))


def test_a_length_penalty_still_ranks():
    nbest = (
        Hypothesis("A B", (), -4, -4, normalised_score=-2),
        Hypothesis("C", (), -3, -3, normalised_score=-3),
    )
    (result,) = rerank([Result.of(nbest)], [[-6, -3]], Weights(1))
    assert [(h.text, h.score, h.normalised_score) for h in result.nbest] == [("A B", -10, -5), ("C", -6, -6)]


def test_empty_lists_ties_and_impossible_texts():
    tied = Result.of((Hypothesis("B", (), -1, -1), Hypothesis("A", (), -1, -1)))
    results = rerank([tied, Result("", ())], [[-math.inf, -1], []], Weights(0))
    assert ranked(results) == [("B", -1, -math.inf), ("A", -1, -1)]
    assert results[1].nbest == ()


@pytest.mark.parametrize("weights", [{"weight": -1}, {"weight": math.nan}, {"weight": "1"}, {"alpha": -1}])
def test_weights_are_checked(weights):
    with pytest.raises(UsageError, match="expected a number"):
        Weights(**weights)


def test_ngram_terms_equal_kenlms(sample):
    oracle = pytest.importorskip("kenlm").Model(str(sample / "lm.arpa"))
    texts = ["boil the water.", "boil, the zorp", ""]
    listed = Result.of(tuple(Hypothesis(text, (), 0, 0) for text in texts))
    (result,) = Rescorer(lm=sample / "lm.arpa").rescore([listed], weight=0)
    expected = [oracle.score(text) * math.log(10) for text in ("BOIL THE WATER", "BOIL THE ZORP", "")]
    assert [hypothesis.rescore for hypothesis in result.nbest] == pytest.approx(expected, abs=1e-4)


def test_each_segment_is_reranked_apart():
    short = Result.of(LIST.nbest[:2])
    recording = Result.of_segments([LIST.placed(0, 1), Result("", ()).placed(1, 2), short.placed(3, 4)])
    (result,) = rerank([recording], [[*TERMS[0], -9, -1]], Weights(0.5, beta=1))
    assert [(each.start, each.text) for each in result.segments] == [(0, "D E F"), (1, ""), (3, "C")]
    assert (result.text, result.nbest[0].rescore) == ("D E F C", -5)


def listed(*texts):
    return Result.of(tuple(Hypothesis(text, (), -rank / 2, -rank / 2) for rank, text in enumerate(texts)))


def test_a_mixture_gives_the_term_that_decoding_gives(sample, tmp_path):
    (tmp_path / "other.arpa").write_text(ARPA.replace("abc", "flower"))
    options = {"lm": [sample / "lm.arpa", tmp_path / "other.arpa"], "lm_weights": [0.6, 0.4]}
    result = Decoder(vocab=sample / "vocab.json", nbest=5, **options).decode(
        np.load(sample / "posteriors.npy")
    )
    assert Rescorer(**options).score([result]) == [pytest.approx([h.lm for h in result.nbest], abs=1e-3)]


def test_a_model_over_tokens_tells_texts_apart_given_its_vocabulary(tmp_path):
    (tmp_path / "lm.arpa").write_text(
        ARPA.replace("abc", "c").replace("ab", "▁ab").replace("ba", "▁ba"), "utf-8"
    )
    rescorer = Rescorer(lm=tmp_path / "lm.arpa", vocab=["<blank>", "▁ab", "▁ba", "c"])
    expected = [-0.1 - 0.2 - 0.2 - 0.7, -0.3 - 0.5 - 0.2 - 1.2 - 0.7]
    assert rescorer.score([listed("ba ab", "abc")]) == [pytest.approx(np.log(10) * np.array(expected))]
    with pytest.raises(BeamError, match="vocab"):
        Rescorer(lm=tmp_path / "lm.arpa").score([listed("ba ab", "abc")])


@pytest.mark.parametrize("with_lm", [False, True])
def test_a_context_adds_to_the_bias(sample, with_lm):
    rescorer = Rescorer(lm=sample / "lm.arpa" if with_lm else None, context="Ask Johannes.")
    (result,) = rescorer.rescore([listed("CALL JOHANNUS", "CALL JOHANNES")])
    best, other = result.nbest
    assert (best.text, other.bias) == ("CALL JOHANNES", 0)
    assert best.score == pytest.approx(best.acoustic + best.bias + 0.5 * best.rescore)


def test_lists_may_come_from_an_iterator(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    rescorer = Rescorer(lm=tmp_path / "lm.arpa")
    assert [len(scores) for scores in rescorer.score(iter([LIST]))] == [3]
    assert rescorer.rescore(iter([LIST])) == rescorer.rescore([LIST])
