import itertools
import math

import jiwer
import numpy as np
import pytest

from beamcli import Decoder, InputError
from tests.ctc.oracles import (
    LETTERS,
    PIECES,
    ToyModel,
    assert_same_list,
    brute_force,
    random_matrix,
    spoken,
    text_of,
    token_sequences,
)
from tests.datasets import load_set

WORDS = ["a", "ab", "ba", "bb", "aab"]
EXACT = {"blank": "<blank>", "layout": "TV", "decoder": "exhaustive", "nbest": 500}
WEIGHTS = {"alpha": 0.7, "beta": 0.4, "unk_weight": 0}


def fused(model, words):
    return 0.7 * model.sentence(words) + 0.4 * len(words)


@pytest.mark.parametrize("labels", [LETTERS, PIECES], ids=["letters", "pieces"])
@pytest.mark.parametrize("engine", ["builtin", "custom", "upper case"])
def test_word_fusion_equals_brute_force(tmp_path, labels, engine):
    model = ToyModel(WORDS)
    written = ToyModel([word.upper() for word in WORDS]) if engine == "upper case" else model
    lm = model if engine == "custom" else written.write(tmp_path / "lm.arpa")
    decoder = Decoder(vocab=labels, lm=lm, **EXACT, **WEIGHTS)
    for seed in range(8):
        matrix = random_matrix(seed, 4 if labels is PIECES else 6, len(labels))
        expected = {
            text: score + fused(model, text.split()) for text, score in brute_force(matrix, labels).items()
        }
        assert_same_list(decoder.decode(matrix), expected)
        assert_same_list(
            decoder.replace(decoder="prefix", no_prune=True, beam_width=9999).decode(matrix), expected
        )


@pytest.mark.parametrize("labels", [LETTERS, PIECES], ids=["letters", "pieces"])
def test_every_lattice_entry_has_the_terms_of_its_own_text(tmp_path, labels):
    model = ToyModel(WORDS)
    decoder = Decoder(
        vocab=labels, blank="<blank>", lm=model.write(tmp_path / "lm.arpa"), nbest=40, hotwords=["abb", "a b"]
    )
    for seed in range(6):
        matrix = random_matrix(seed, 60, len(labels), sharpness=7)
        nbest = decoder.decode(matrix).nbest
        assert len({found.text for found in nbest}) == 40
        assert [found.score for found in nbest] == sorted((found.score for found in nbest), reverse=True)
        for found in nbest:
            alone = decoder.score(matrix, found.text)
            assert (found.lm, found.word_count) == (
                pytest.approx(model.sentence(found.text.split()), abs=1e-4),
                len(found.text.split()),
            )
            assert found.bias == pytest.approx(alone.bias, abs=1e-6)
            weights = decoder.resolved
            terms = found.acoustic + weights.alpha * found.lm + weights.beta * found.word_count + found.bias
            assert found.score == pytest.approx(terms, abs=1e-9)


def test_unknown_words_cost_more_the_longer_they_are_and_the_cost_scales_with_alpha(tmp_path):
    decoder = Decoder(vocab=LETTERS, lm=ToyModel(WORDS).write(tmp_path / "lm.arpa"), alpha=1)
    matrix = random_matrix(0, 30, 4, zeros=0)
    costs = [-decoder.score(matrix, text).bias for text in ("ab", "abab", "ababab", "abababab")]
    assert 0 == costs[0] < costs[1] < costs[2] < costs[3]
    assert decoder.replace(alpha=0.25).score(matrix, "abab").bias == pytest.approx(-costs[1] / 4)


@pytest.mark.parametrize("separator", ["|", "<space>", None])
def test_a_character_model_equals_brute_force(tmp_path, separator):
    model = ToyModel(["a", "b", *filter(None, [separator])])
    lm = model.write(tmp_path / "lm.arpa")
    decoder = Decoder(vocab=LETTERS, lm=lm, lm_unit="auto" if separator else "char", **EXACT, **WEIGHTS)
    for seed in range(6):
        matrix = random_matrix(seed, 6, 4)
        expected = {
            text: score + fused(model, [separator if c == " " else c for c in text if separator or c != " "])
            for text, score in brute_force(matrix, LETTERS).items()
        }
        assert_same_list(decoder.decode(matrix), expected)


@pytest.mark.parametrize(
    "names", [[chr(100 + token) for token in range(6)], PIECES[:6]], ids=["codes", "labels"]
)
def test_a_token_model_scores_each_text_by_its_best_tokenisation(tmp_path, names):
    model = ToyModel(names)
    decoder = Decoder(vocab=PIECES, lm=model.write(tmp_path / "lm.arpa"), **EXACT, **WEIGHTS)
    for seed in range(6):
        matrix, expected = random_matrix(seed, 4, len(PIECES)), {}
        for tokens, score in token_sequences(matrix, 6).items():
            text, total = text_of(PIECES, tokens), score + fused(model, [names[token] for token in tokens])
            expected[text] = max(expected.get(text, -math.inf), total)
        assert_same_list(decoder.decode(matrix), expected)
    assert decoder.describe()["LM unit"] == "token"


def segmentations(text):
    for cuts in itertools.product(["", " "], repeat=max(0, len(text) - 1)):
        yield "".join(map("".join, itertools.zip_longest(text, cuts, fillvalue=""))).split()


def test_word_boundaries_are_searched_where_the_script_has_none(tmp_path):
    labels, model = ["<blank>", "天", "气", "好"], ToyModel(["天", "天气", "好", "好天气"])
    decoder = Decoder(vocab=labels, lm=model.write(tmp_path / "lm.arpa"), **EXACT, **WEIGHTS)
    for seed in range(6):
        matrix = random_matrix(seed, 5, 4)
        expected = {
            text: score + max(fused(model, words) for words in segmentations(text))
            for text, score in brute_force(matrix, labels).items()
        }
        result = decoder.decode(matrix)
        assert_same_list(result, expected)
        assert decoder.score(matrix, result.text).score == pytest.approx(result.nbest[0].score)


def test_accents_match_however_the_model_and_the_vocabulary_encode_them(tmp_path):
    for word, frames in itertools.product(["café", "cafe\u0301"], [[*"café"], [*"cafe\u0301"]]):
        labels, model = ["<blank>", " ", *"cafeé\u0301"], ToyModel([word, "face"])
        decoder = Decoder(vocab=labels, lm=model.write(tmp_path / "lm.arpa"))
        (found,) = decoder.decode(spoken(labels, frames)).nbest
        assert (found.text, found.lm, found.bias) == (
            "café",
            pytest.approx(model.sentence([word]), abs=1e-5),
            0,
        )


def test_marks_that_the_model_lacks_are_kept_and_unseen(tmp_path):
    labels, model = [*LETTERS, ",", "."], ToyModel(WORDS)
    decoder = Decoder(
        vocab=labels, lm=model.write(tmp_path / "lm.arpa"), hotwords=["ab ba"], hotword_bonus=2, lexicon=WORDS
    )
    (found,) = decoder.decode(spoken(labels, [*"ab,|ba|."])).nbest
    assert (found.text, found.word_count, found.bias, found.hotwords) == ("ab, ba .", 2, 2, ("ab ba",))
    assert found.lm == pytest.approx(model.sentence(["ab", "ba"]), abs=1e-5)


def test_a_mark_that_is_a_word_of_the_model_is_scored_as_one(tmp_path):
    labels, model = [*LETTERS, ","], ToyModel([*WORDS, ","])
    (found,) = (
        Decoder(vocab=labels, lm=model.write(tmp_path / "lm.arpa")).decode(spoken(labels, [*"ab,|a"])).nbest
    )
    assert (found.text, found.lm) == ("ab, a", pytest.approx(model.sentence(["ab", ",", "a"]), abs=1e-5))


def test_a_model_of_another_language_is_refused(tmp_path):
    decoder = Decoder(vocab=LETTERS, lm=ToyModel(["да", "нет", "ab"]).write(tmp_path / "lm.arpa"))
    with pytest.raises(InputError, match="can spell only 33%"):
        decoder.decode(random_matrix(0, 5, 4))


def test_an_error_in_a_custom_model_reaches_the_caller():
    class Failing(ToyModel):
        def score(self, state, word):
            if word == "</s>":
                raise ZeroDivisionError("from the model")
            return super().score(state, word)

    with pytest.raises(ZeroDivisionError, match="from the model"):
        Decoder(vocab=LETTERS, lm=Failing(WORDS)).decode(random_matrix(0, 5, 4))


def word_error_rate(decoder, matrices, references):
    texts = [
        result.text.upper().replace(",", "").replace(".", "") for result in decoder.decode_batch(matrices)
    ]
    return 100 * jiwer.wer(references, texts)


@pytest.mark.parametrize(("name", "limit"), [("wav2vec2", 7.14), ("parakeet", 4.04)])
def test_accuracy_on_real_posteriors(data, name, limit):
    labels, matrices, references = load_set(data, name)
    decoder = Decoder(vocab=labels, lm=data / "lm/books4.trie-q8.bin")
    assert word_error_rate(decoder, matrices, references) <= limit
    unweighted = [result.text for result in decoder.replace(alpha=0, beta=0).decode_batch(matrices)]
    assert unweighted == [result.text for result in Decoder(vocab=labels).decode_batch(matrices)]


def test_both_engines_give_the_same_transcripts(data):
    pytest.importorskip("kenlm")
    labels, matrices, _ = load_set(data, "wav2vec2")
    decoder = Decoder(vocab=labels, lm=data / "lm/books4.trie-q8.bin")
    for ours, theirs in zip(
        decoder.decode_batch(matrices), decoder.replace(lm_engine="kenlm").decode_batch(matrices), strict=True
    ):
        assert (ours.text, ours.nbest[0].lm) == (theirs.text, pytest.approx(theirs.nbest[0].lm, abs=1e-3))


def test_confident_punctuation_survives_on_real_posteriors(data):
    labels, matrices, references = load_set(data, "wav2vec2")
    random, marked, inserted = np.random.default_rng(0), [], 0
    for matrix in matrices:
        best = matrix.argmax(axis=1)
        word_ends = np.flatnonzero((best == labels.index("|")) & (np.roll(best, 1) != best))
        places = word_ends[random.random(len(word_ends)) < 0.1]
        rows = np.full((len(places), len(labels) + 2), -20.0)
        rows[range(len(places)), len(labels) + random.integers(2, size=len(places))] = 0
        marked.append(np.insert(np.pad(matrix, ((0, 0), (0, 2)), constant_values=-30), places, rows, axis=0))
        inserted += len(places)
    plain = Decoder(vocab=labels, lm=data / "lm/books4.trie-q8.bin")
    decoder = plain.replace(vocab=[*labels, ",", "."])
    kept = sum(result.text.count(",") + result.text.count(".") for result in decoder.decode_batch(marked))
    assert kept >= 0.99 * inserted > 500
    assert (
        abs(word_error_rate(decoder, marked, references) - word_error_rate(plain, matrices, references)) < 0.1
    )


def test_the_mandarin_character_model_mends_a_particle(data):
    folder = data / "public/wenet_zh"
    with np.load(folder / "test.npz") as archive:
        batch, lengths = archive["batch_log_ctc_probs"], archive["batch_len"]
    decoder = Decoder(vocab=folder / "words.txt", alpha=0.5, beta=0)
    for lm, second in (None, "几点了"), (folder / "character_corpus.arpa", "几点啦"):
        assert [r.text for r in decoder.replace(lm=lm).decode_batch(batch, lengths=lengths)] == [
            "换一首歌",
            second,
        ]
    with_words = decoder.replace(lm=folder / "segmented_corpus.arpa").decode_batch(batch, lengths=lengths)
    assert (with_words[0].text, with_words[0].nbest[0].word_count) == ("换一首歌", 3)
