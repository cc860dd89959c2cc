import math
from itertools import pairwise

import numpy as np
import pytest

from beamcli import Decoder
from tests.ctc.oracles import (
    ALPHABET,
    LETTERS,
    PIECES,
    ToyModel,
    assert_same_list,
    brute_force,
    random_matrix,
    said,
    spoken,
)


def bonus(word, context, unigram, alpha):
    share = context.count(word) / (len(context) + 50)
    gain = alpha * math.log(0.7 + 0.3 * share / unigram)
    return min(gain, 7) if gain >= 0.7 else 0


def with_rare_words(model):
    """<unk> is likely enough to be taken as it is stated."""
    for word in set(model.known) - {"a"}:
        model.grams[word,] = round(model.grams[word,][0] - 2, 3), model.grams[word,][1]
    model.grams["<unk>",] = -0.9, -0.2
    return model


@pytest.mark.parametrize("labels", [LETTERS, PIECES], ids=["letters", "pieces"])
@pytest.mark.parametrize("search", [{"decoder": "exhaustive"}, {"no_prune": True, "beam_width": 10_000}])
def test_context_with_mixed_models_and_hotwords_equals_brute_force(tmp_path, labels, search):
    models = [
        with_rare_words(ToyModel(words, seed)) for seed, words in enumerate([["a", "ab"], ["a", "ba", "b"]])
    ]
    shares, context = [0.7, 0.3], ["ab", "ba", "b", "a"] * 5 + ["bb"] * 99 + ["abb"]
    options = {"alpha": 0.8, "beta": 0.4, "unk_weight": 0, "hotwords": {"ab": -0.5, "b a": 1}, "nbest": 500}
    paths = [model.write(tmp_path / f"{index}.arpa") for index, model in enumerate(models)]
    decoder = Decoder(
        vocab=labels, blank="<blank>", layout="TV", lm=paths, lm_weights=shares, **options, **search
    )

    def mixed(states, word):
        scores, states = zip(*map(lambda model, state: model.score(state, word), models, states), strict=True)
        return np.dot(shares, np.exp(scores)), states

    def unigram(word):
        known = [10 ** model.grams[word,][0] for model in models if word in model.known]
        return sum(known) / len(models) or 10**-0.9

    def fusion(text):
        total, states, words = 0.0, [model.start() for model in models], text.split()
        for word in [*words, "</s>"]:
            probability, states = mixed(states, word)
            total += 0.8 * math.log(probability)
        total += sum(0.4 + bonus(word, context, unigram(word), 0.8) for word in words)
        return total - 0.5 * words.count("ab") + list(pairwise(words)).count(("b", "a"))

    assert sum(bonus(word, context, unigram(word), 0.8) > 0 for word in set(context)) >= 3
    for seed in range(3):
        matrix = random_matrix(seed, 4 if labels is PIECES else 6, len(labels), zeros=0.05)
        expected = {text: score + fusion(text) for text, score in brute_force(matrix, labels).items()}
        result = decoder.decode(matrix, context=" ".join(context))
        assert len(result.nbest) == len(expected)
        assert_same_list(result, expected, 1e-4)


def test_a_word_of_the_context_that_the_model_lacks_becomes_known(tmp_path):
    model = with_rare_words(ToyModel(["call", "all"]))
    decoder, matrix = Decoder(vocab=ALPHABET, lm=model.write(tmp_path / "lm.arpa"), alpha=1), said("zebedee")
    assert decoder.decode(matrix).nbest[0].bias < -3
    expected = bonus("zebedee", ["zebedee"] * 99, 10**-0.9, 1)
    assert decoder.decode(matrix, context="zebedee " * 99).nbest[0].bias == pytest.approx(expected) != 0
    assert decoder.decode(matrix, context="call " * 10_000 + "zebedee").nbest[0].bias == 0


@pytest.mark.parametrize(
    "text",
    [
        "# Agenda\r\n\t* **Zoë's** plan",
        "<agenda>[zoe's](plan)",
        "“Agenda”→ZOË’S…plan™",
        "'agenda',\0zoe's/plan.\ud800",
    ],
)
def test_text_is_taken_as_it_is(text):
    decoder, matrix = (
        Decoder(vocab=[*ALPHABET, "'"]),
        np.pad(said("agenda"), [(0, 0), (0, 1)], constant_values=-30),
    )
    clean = decoder.replace(context="agenda zoe's plan")
    assert decoder.decode(matrix, context=text) == clean.decode(matrix) != decoder.decode(matrix)
    assert decoder.replace(context=text).describe() == clean.describe()


def test_without_a_model_the_rarer_words_are_helped():
    decoder, matrix = Decoder(vocab=ALPHABET), said("in kalamate", {0: {"o": -1}, 10: {"a": -1}})
    assert decoder.decode(matrix, context="Olives on toast, from Kalamata.").text == "in kalamata"
    stream = decoder.stream(context="Olives on toast, from Kalamata.")
    stream.feed(matrix)
    assert stream.finish().text == "in kalamata"


def test_a_script_without_spaces():
    labels = ["<blank>", *"换一首歌哥"]
    matrix = spoken(labels, ["换", "一", "首", {"哥": 0, "歌": -1}])
    assert Decoder(vocab=labels).decode(matrix, context="这首歌很好听。").text == "换一首歌"


def test_letters_that_meet_by_chance_earn_nothing():
    letters = "กขคงจ"
    text = "".join(np.random.default_rng(0).choice(list(letters), 5000))
    matrix = spoken(["<blank>", *letters], list(letters))
    assert Decoder(vocab=["<blank>", *letters]).decode(matrix, context=text).nbest[0].bias == 0


def test_a_file_name_given_as_text_is_mentioned():
    with pytest.warns(UserWarning, match="taken as the text itself"):
        Decoder(context="agenda.txt")
