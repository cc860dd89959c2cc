import math

import pytest

from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Hypothesis, Result
from beamcli.sequence.rescoring.rescorer import Rescorer, Weights, rerank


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
