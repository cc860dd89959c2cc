import math
from pathlib import Path

import jiwer
import numpy as np
import pytest

from beamcli import Decoder, UsageError, score_lm
from tests.ctc.oracles import LETTERS, PIECES, ToyModel, assert_same_list, brute_force, random_matrix, spoken
from tests.datasets import load_set

MODELS = Path(__file__).parent / "models"
WORD_LISTS = [["a", "ab", "ba"], ["ab", "bb", "aab"], ["b", "a", "abb"], ["ba", "bab", "aa"]]
SHARES = [0.5, 0.3, 0.15, 0.05]


def word_by_word(models, shares, words, unknown=None):
    """With `unknown`, each model's <unk> is moved to that log10 level."""
    states, total = [model.start() for model in models], 0.0
    for word in [*words, "</s>"]:
        probability = 0.0
        for index, model in enumerate(models):
            score, states[index] = model.score(states[index], word)
            if unknown is not None and (word,) not in model.grams:
                score += (unknown - model.grams["<unk>",][0]) * math.log(10)
            probability += shares[index] / sum(shares) * math.exp(score)
        total += math.log(probability)
    return total


@pytest.mark.parametrize("labels", [LETTERS, PIECES], ids=["letters", "pieces"])
@pytest.mark.parametrize("count", [2, 4])
def test_an_unpruned_search_equals_brute_force(tmp_path, labels, count):
    models = [ToyModel(words, seed) for seed, words in enumerate(WORD_LISTS[:count])]
    paths = []
    for seed, model in enumerate(models):
        written = ToyModel([word.upper() for word in model.known], seed) if seed % 2 else model
        model.grams["<unk>",] = written.grams["<unk>",] = -0.3 * (seed + 1), -0.2
        paths.append(written.write(tmp_path / f"{seed}.arpa"))
    weights = {"alpha": 0.7, "beta": 0.4, "unk_weight": 0, "lm_weights": SHARES[:count], "lm_unit": "word"}
    search = {"no_prune": True, "beam_width": 9999, "nbest": 500}
    decoder = Decoder(vocab=labels, blank="<blank>", layout="TV", lm=paths, **weights, **search)
    for seed in range(5):
        matrix = random_matrix(seed, 4 if labels is PIECES else 6, len(labels))
        expected = {
            text: score
            + 0.7 * word_by_word(models, SHARES[:count], text.split(), -0.3 * count)
            + 0.4 * len(text.split())
            for text, score in brute_force(matrix, labels).items()
        }
        result = decoder.decode(matrix)
        assert_same_list(result, expected)
        for found in result.nbest:
            assert found.lm == pytest.approx(
                word_by_word(models, SHARES[:count], found.text.split()), abs=1e-5
            )


def test_a_cased_model_mixes_with_a_caseless_one(tmp_path):
    labels = ["<blank>", "|", "a", "b", "A", "B"]
    cased, caseless = ToyModel(["Ab", "ab", "Ba"], 1), ToyModel(["AB", "BB"], 2)
    paths = [caseless.write(tmp_path / "upper.arpa"), cased.write(tmp_path / "cased.arpa")]
    decoder = Decoder(vocab=labels, blank="<blank>", lm=paths, score_boundary=False)
    for word in "Ab", "ab", "Ba", "bb", "Bb":
        own = [
            model.grams.get((form,), model.grams["<unk>",])[0]
            for model, form in ((cased, word), (caseless, word.upper()))
        ]
        found = decoder.score(random_matrix(0, 9, 6, zeros=0), word)
        assert found.lm == pytest.approx(math.log(np.mean(np.power(10, own))), abs=1e-5)


@pytest.mark.parametrize("recase", [str.upper, str.lower])
def test_a_vocabulary_in_one_case_finds_the_words_of_a_cased_model(tmp_path, recase):
    labels = ["<blank>", "|", *recase("ab")]
    cased, caseless = ToyModel(["Ab", "aa", "Ba"], 1), ToyModel(["AB", "BB"], 2)
    paths = [caseless.write(tmp_path / "upper.arpa"), cased.write(tmp_path / "cased.arpa")]
    decoder = Decoder(vocab=labels, lm=paths, score_boundary=False)
    for word in "Ab", "aa", "Ba", "bb":
        own = [
            model.grams.get((form,), model.grams["<unk>",])[0]
            for model, form in ((cased, word), (caseless, word.upper()))
        ]
        expected = np.mean(np.power(10, own))
        found = decoder.score(random_matrix(0, 9, 4, zeros=0), recase(word))
        assert found.lm == pytest.approx(math.log(expected), abs=1e-5)
        sentence = Decoder(vocab=labels, lm=paths).score(random_matrix(0, 9, 4, zeros=0), recase(word))
        plain = score_lm([recase(word)], paths, vocab=labels)
        assert plain.log10 * math.log(10) == pytest.approx(sentence.lm, abs=1e-5)


def test_a_word_that_either_model_knows_is_known(tmp_path):
    paths = [ToyModel(words).write(tmp_path / f"{words[0]}.arpa") for words in (["ab", "aa"], ["bab", "aa"])]
    matrix = spoken(LETTERS, ["b", "a", "b"])
    options = {"vocab": LETTERS, "blank": 0, "layout": "TV"}
    for lm, is_known in (paths, True), (paths[0], False):
        scores = [
            Decoder(lm=lm, unk_weight=weight, **options).decode(matrix).nbest[0].score for weight in (0, 1)
        ]
        assert (scores[0] == scores[1]) == is_known


def test_a_model_without_weight_is_left_out(tmp_path):
    paths = [ToyModel(words).write(tmp_path / f"{words[0]}.arpa") for words in WORD_LISTS[:2]]
    decoder, matrix = Decoder(vocab=LETTERS, blank=0, lm=paths, nbest=5), random_matrix(0, 20, 4)
    alone = Decoder(vocab=LETTERS, blank=0, lm=paths[1], nbest=5).decode(matrix)
    assert decoder.decode(matrix) != alone
    assert decoder.replace(lm_weights=[0, 2]).decode(matrix) == alone


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lm": [MODELS / "trie.bin"] * 5}, "5 models"),
        ({"lm_weights": [1]}, "expected 2 shares"),
        ({"lm_weights": [0, 0]}, "lm_weights"),
        ({"lm_weights": [-1, 2]}, "lm_weights"),
        ({"lm_engine": "kenlm"}, "runs one model"),
    ],
)
def test_what_cannot_be_mixed_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        Decoder(**{"vocab": LETTERS, "lm": [MODELS / "trie.bin", MODELS / "model.arpa"]} | options)


def test_models_of_two_units_are_refused(tmp_path):
    words = ToyModel(["ab", "ba"]).write(tmp_path / "words.arpa")
    letters = ToyModel(["a", "b", "|"]).write(tmp_path / "letters.arpa")
    with pytest.raises(UsageError, match=r"letters\.arpa is a char model"):
        Decoder(vocab=LETTERS, blank=0, lm=[words, letters]).decode(random_matrix(0, 9, 4))


@pytest.fixture(scope="module")
def books_and_domain(data, tmp_path_factory):
    from beamcli import train_lm

    lines = [
        line
        for path in sorted(data.glob("librispeech/domain/*.txt"))
        for line in path.read_text().splitlines()
    ]
    path = tmp_path_factory.mktemp("domain") / "domain.arpa"
    train_lm(lines, path, order=3)
    return [data / "lm/books4.trie-q8.bin", path]


@pytest.mark.parametrize(("model", "most"), [("wav2vec2", 0.0665), ("parakeet", 0.0372)])
def test_a_little_text_of_the_domain_helps(data, books_and_domain, model, most):
    labels, matrices, references = load_set(data, model)
    results = Decoder(vocab=labels, lm=books_and_domain).decode_batch(matrices)
    assert jiwer.wer(references, [result.text.upper() for result in results]) <= most


def test_scores_are_the_weighted_sum_of_kenlms(data, books_and_domain):
    kenlm = pytest.importorskip("kenlm")
    models = [kenlm.Model(str(path)) for path in books_and_domain]
    labels, matrices, _ = load_set(data, "wav2vec2")
    for result in Decoder(vocab=labels, lm=books_and_domain, lm_weights=[0.7, 0.3]).decode_batch(matrices):
        own = np.array([[score for score, _, _ in model.full_scores(result.text)] for model in models])
        assert result.nbest[0].lm == pytest.approx(np.log([0.7, 0.3] @ 10**own).sum(), abs=1e-4)


def test_text_without_boundaries_does_not_start_after_an_unknown_word(tmp_path):
    path = tmp_path / "lm.arpa"
    unigrams = "-1\t<unk>\t-0.5\n-99\t<s>\t-0.3\n-1\t</s>\n-0.4\tab\t-0.2\n"
    path.write_text(
        f"\\data\\\nngram 1=4\nngram 2=1\n\n\\1-grams:\n{unigrams}\n\\2-grams:\n-0.1\t<unk> ab\n\n\\end\\\n"
    )
    assert score_lm(["ab"], path, score_boundary=False).log10 == pytest.approx(-0.4)
