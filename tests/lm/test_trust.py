"""At default settings, a language model does no harm."""

import math
import re
import string

import jiwer
import pytest

from beamcli import Decoder
from tests.ctc.oracles import ToyModel, spoken
from tests.datasets import load_set

LABELS = ["<blank>", "|", *string.ascii_lowercase]


def without_unknown(arpa):
    counted = re.sub(r"ngram 1=(\d+)", lambda count: f"ngram 1={int(count[1]) - 1}", arpa)
    return re.sub(r".*<unk>.*\n", "", counted)


def error_rate(decoder, matrices, references):
    return 100 * jiwer.wer(references, [result.text.upper() for result in decoder.decode_batch(matrices)])


@pytest.mark.parametrize(
    "change",
    [
        without_unknown,
        lambda arpa: re.sub(r"\S+\t<unk>", "-99\t<unk>", arpa),
        lambda arpa: re.sub(r"<unk>\t\S+", "<unk>\t-99", arpa),
    ],
    ids=["no <unk>", "impossible <unk>", "impossible back-off"],
)
def test_unknown_words_are_not_glued_together(tmp_path, change):
    path = ToyModel(["go", "forward", "ten", "metres", "stop"]).write(tmp_path / "lm.arpa")
    path.write_text(change(path.read_text()))
    frames = [{"|": 0, "<blank>": -4} if letter == " " else letter for letter in "if it rains we stay in"]
    assert (
        Decoder(vocab=LABELS, blank=0, layout="TV", lm=path).decode(spoken(LABELS, frames)).text
        == "if it rains we stay in"
    )


def test_the_reported_score_is_still_the_models_own(tmp_path):
    model = ToyModel(["go", "stop"])
    path = model.write(tmp_path / "lm.arpa")
    path.write_text(without_unknown(path.read_text()))
    model.grams["<unk>",] = -100, 0
    (found,) = Decoder(vocab=LABELS, blank=0, layout="TV", lm=path).decode(spoken(LABELS, "go|in")).nbest
    assert found.lm == pytest.approx(model.sentence(["go", "in"]), abs=1e-4)
    assert found.lm < -100 * math.log(10) < -200 < found.score


@pytest.mark.parametrize("model", ["wav2vec2", "parakeet"])
def test_no_small_model_is_much_worse_than_none(data, sample, tmp_path, model):
    labels, matrices, references = load_set(data, model)
    greedy = error_rate(Decoder(vocab=labels, decoder="greedy"), matrices, references)
    small = [sample / "lm.arpa", data / "lm/small/pruned.arpa"]
    for path in list(small):
        small.append(tmp_path / path.name)
        small[-1].write_text(without_unknown(path.read_text()))
    for path in *small, *data.glob("public/kenlm/*.arpa"), *data.glob("public/pyctcdecode/*.arpa"):
        assert error_rate(Decoder(vocab=labels, lm=path), matrices, references) <= greedy + 0.7, path


@pytest.mark.parametrize("model", ["wav2vec2", "parakeet"])
@pytest.mark.parametrize("temperature", [2, 3])
def test_flat_posteriors_are_not_overruled(data, model, temperature):
    labels, matrices, references = load_set(data, model)
    greedy = error_rate(Decoder(vocab=labels, decoder="greedy"), matrices, references)
    decoder = Decoder(vocab=labels, lm=data / "lm/books4.trie-q8.bin")
    assert error_rate(decoder, [matrix / temperature for matrix in matrices], references) <= greedy + 0.7
