import jiwer
import numpy as np
import pytest

from beamcli.core.errors import InputError
from beamcli.core.results import Hypothesis, Result, Segment
from beamcli.evaluation.rescore_weights import fit_weights
from beamcli.sequence.rescoring.rescorer import rerank

TEXTS = ["a b c", "a b", "a x c", "a b c d", "x y c"]


def lists(count, informative):
    """The right text is the one that wins at weight 0.6, alpha 0.2 and beta 2, or else has won already."""
    random, results, scores, references = np.random.default_rng(0), [], [], []
    words = np.array([len(text.split()) for text in TEXTS])
    for _ in range(count):
        acoustic, lm, new = random.normal(-20, 3, (3, len(TEXTS)))
        nbest = [
            Hypothesis(text, (), a, a, m, n) for text, a, m, n in zip(TEXTS, acoustic, lm, words, strict=True)
        ]
        order = np.argsort(-acoustic)
        results.append(Result.of(tuple(nbest[place] for place in order)))
        scores.append(new[order].tolist())
        references.append(TEXTS[np.argmax(acoustic + informative * (0.6 * new + 0.2 * lm + 2 * words))])
    return results, scores, references


def test_planted_weights_are_found_and_the_rates_are_jiwers():
    results, scores, references = lists(300, informative=True)
    fit = fit_weights(results, scores, references)
    assert (fit.weights.weight, fit.weights.alpha, fit.weights.beta) == (0.6, 0.2, 2)
    assert fit.before == pytest.approx(jiwer.wer(references, [result.text for result in results]))
    assert fit.before > 0.1
    assert fit.after == fit.held_out == fit.oracle == 0


def test_a_given_weight_is_held_and_the_rate_is_that_of_reranking():
    results, scores, references = lists(100, informative=True)
    fit = fit_weights(results, scores, references, alpha=1.23)
    texts = [result.text for result in rerank(results, scores, fit.weights)]
    assert fit.weights.alpha == 1.23
    assert 0 < fit.after == pytest.approx(jiwer.wer(references, texts))


def test_segments_are_fitted_against_the_whole_reference():
    results, scores, references = lists(300, informative=True)
    closed = [[h._replace(text=h.text + " stop here now") for h in result.nbest] for result in results]
    recording = Result.of_segments(Segment(0, 1, nbest[0].text, tuple(nbest)) for nbest in closed)
    fit = fit_weights([recording], [np.concatenate(scores)], [" stop here now ".join([*references, ""])])
    assert (fit.weights.weight, fit.weights.alpha, fit.weights.beta, fit.after) == (0.6, 0.2, 2, 0)


def test_a_useless_model_gets_no_weight():
    assert fit_weights(*lists(300, informative=False)).weights.weight == 0


def test_lists_of_one_cannot_be_fitted():
    with pytest.raises(InputError, match="nbest"):
        fit_weights([Result.of((Hypothesis("a", (), 0, 0),))], [[-1]], ["a"])
