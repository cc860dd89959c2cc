"""Scores and word lists from every kind of model file."""

import os
from contextlib import suppress

import numpy as np
import pytest

from beamcli.core.errors import InputError, UsageError
from beamcli.core.layouts.ngram import CONTEXT, ScoreJob
from beamcli.lm.kenlm_binary import STORAGE_NAMES
from beamcli.lm.ngram import load_ngram
from beamcli.runtime.loader import run
from tests.lm.naive_ngram import (
    MODELS,
    kenlm_scores,
    model_scores,
    naive_scores,
    read_entries,
    sentences_for,
)

ENTRIES = read_entries(MODELS / "model.arpa")
WORDS = [ngram[0] for ngram in ENTRIES if len(ngram) == 1]
SENTENCES = sentences_for(ENTRIES)
BINARIES = sorted(path.name for path in MODELS.glob("*.bin"))
WITHOUT_WORDS = ["probing-no-words.bin", "trie-no-words.bin"]


def test_every_storage_is_covered():
    assert {load_ngram(MODELS / name, WORDS).storage for name in BINARIES} == set(STORAGE_NAMES)


@pytest.mark.parametrize("name", ["model.arpa", *BINARIES])
def test_scores_equal_the_arpa_definition(name):
    model = load_ngram(MODELS / name, WORDS)
    assert model.order == 4
    assert sorted(model.words()) == sorted(WORDS)
    assert [model.words()[index] for index in (0, model.begin_id, model.end_id)] == ["<unk>", "<s>", "</s>"]
    assert model.unigram_log10() == pytest.approx([ENTRIES[word,][0] for word in model.words()])
    tolerance = 0.3 if "quantised" in model.storage else 1e-5
    assert model_scores(model, SENTENCES) == pytest.approx(naive_scores(ENTRIES, 4, SENTENCES), abs=tolerance)


@pytest.mark.parametrize("name", ["model.arpa", *BINARIES])
def test_scores_equal_kenlm(name):
    expected = kenlm_scores(pytest.importorskip("kenlm"), MODELS / name, SENTENCES)
    assert model_scores(load_ngram(MODELS / name, WORDS), SENTENCES) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["model.arpa", "probing.bin", "rest-costs.bin", "trie.bin", "trie-qa.bin"])
def test_contexts_are_as_short_as_they_can_be(name):
    """The search recombines hypotheses whose contexts are equal, so no needless word may stay."""
    model = load_ngram(MODELS / name)
    continued = {ngram[:-1] for ngram in ENTRIES} | {ngram for ngram in ENTRIES if ENTRIES[ngram][1]}
    context, words = np.zeros(1, CONTEXT), model.words()
    for sentence in SENTENCES:
        history = ("<s>", *(word for word in sentence if word in words))
        ids = np.array([~model.begin_id, *map(words.index, history[1:])], np.int32)
        scores = np.empty(len(ids), np.float32)
        run("ngram.backoff.score_ids", ScoreJob(tables=model.tables, context=context, ids=ids, scores=scores))
        kept = tuple(words[index] for index in context[0]["words"][: context[0]["length"]][::-1])
        assert kept == next(history[n:] for n in range(len(history) + 1) if history[n:] in continued)


def test_public_models_score_as_kenlm_does(data):
    kenlm = pytest.importorskip("kenlm")
    corpus = data / "lm/small/corpus.txt"
    spoken = (data / "librispeech/dev-other.refs.txt").read_text().splitlines()[:300]
    english = [line.split()[1:] for line in spoken + corpus.read_text().splitlines()[:300]]
    cases = [(path, english) for path in [*data.glob("lm/**/*.bin"), *data.glob("lm/small/*.arpa*")]]
    cases += [(path, sentences_for(read_entries(path))) for path in data.glob("public/*/*.arpa")]
    assert len(cases) >= 15
    for path, sentences in cases:
        scores = model_scores(load_ngram(path, corpus), sentences)
        assert np.abs(scores - kenlm_scores(kenlm, path, sentences)).max() < 1e-5, path


def test_scores_that_kenlm_publishes(data):
    sentence = ["looking", "on", "a", "little", "the", "biarritz", "not_found", "more", "."]
    published = [-0.484652, -0.348837, -0.0155266, -0.00306122, -4.04005, -1.9889, -2.29666, -21.20632]
    scores = model_scores(load_ngram(data / "public/kenlm/test.arpa"), [sentence])
    assert scores == pytest.approx([*published, -0.51363, -0.0191651], abs=1e-5)


@pytest.mark.parametrize("name", WITHOUT_WORDS)
def test_a_binary_without_words_asks_for_them(name, tmp_path):
    with pytest.raises(UsageError, match="`unigrams`"):
        load_ngram(MODELS / name)
    with pytest.raises(InputError, match=r"`unigrams` holds 4 of the \d+ words"):
        load_ngram(MODELS / name, ["kettle", "zebra"]).words()
    with pytest.raises(InputError, match=r"absent\.txt: .*[Ff]ile"):
        load_ngram(MODELS / name, tmp_path / "absent.txt")


@pytest.mark.parametrize("name", WITHOUT_WORDS)
def test_unigrams_may_be_in_any_case_and_have_other_columns(name, tmp_path):
    listed = tmp_path / "words.txt"
    listed.write_text("".join(f"{word.lower()} 7\r\n" for word in WORDS[3:]), encoding="utf-8-sig")
    model = load_ngram(MODELS / name, listed)
    assert model.words() == load_ngram(MODELS / name.replace("-no-words", "")).words()
    listed.write_text("\n".join(WORDS[:-1]))
    changed = load_ngram(MODELS / name, listed)
    assert changed.stamp != model.stamp
    with pytest.warns(UserWarning, match="^`unigrams` holds 117 of the 118 words"):
        assert set(changed.words()) == {"", *WORDS[:-1]}


def test_ids_outside_the_model_are_refused():
    model = load_ngram(MODELS / "trie.bin")
    for word in len(WORDS), ~len(WORDS):
        with pytest.raises(IndexError, match="the model has"):
            model.score_ids([word])


def test_what_is_not_a_model_is_named(tmp_path):
    whole = (MODELS / "trie.bin").read_bytes()
    contents = {
        b"": "expected a KenLM binary, or an ARPA file",
        b"some plain text\n": "beamcli lm train",
        whole[:3000]: "cut short",
        whole[:-40]: "word list",
        whole.replace(b"version 5", b"version 4"): "not version 5",
        whole.replace(b"format version 5", b"incomplete\n\0\0\0\0\0"): "did not finish",
        whole[:88] + b"\x0d" + whole[89:]: "orders up to 12",
    }
    for content, message in contents.items():
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(InputError, match=message):
            load_ngram(tmp_path / "model").words()
    others = {"": "a folder", "absent": "No such file"}
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        others["pipe"] = "a pipe"
    for name, message in others.items():
        with pytest.raises(InputError, match=message):
            load_ngram(tmp_path / name)


def damage(whole, random):
    """Cuts the bytes short, or overwrites a few, a run, or everything after some place."""
    broken, place = bytearray(whole), random.integers(len(whole) if random.random() < 0.7 else 200)
    match random.integers(6):
        case 0:
            del broken[place:]
        case 1:
            broken[place] = random.integers(256)
        case 2:
            for other in random.integers(150, len(whole), 200):
                broken[other] ^= 1 << random.integers(8)
        case 3:
            broken[place : place + 8] = random.bytes(8)
        case 4:
            length = min(random.integers(1, 4000), len(whole) - place)
            broken[place : place + length] = random.choice([b"\xff", b"\x7f", b"\x01"]).item() * length
        case 5:
            broken[place] = random.choice(list(b"0123456789-.e \t\n\r\\#"))
    return broken


@pytest.mark.filterwarnings("ignore:`unigrams` holds")
@pytest.mark.parametrize("name", ["model.arpa", *BINARIES])
def test_damaged_models_give_an_error_or_finite_scores(name, tmp_path):
    """Bounds checks turn any read outside the file into an IndexError, which fails this."""
    random = np.random.default_rng(0)
    whole, words = (MODELS / name).read_bytes(), load_ngram(MODELS / name, WORDS).words()
    ids = np.array([words.index(word) for sentence in SENTENCES for word in sentence if word in words])
    rounds, loaded = int(os.environ.get("BEAMCLI_FUZZ_ROUNDS", 120)), 0
    for attempt in range(rounds):
        path = tmp_path / f"{attempt}-{name}"  # Windows lets nobody write a file that is still mapped
        path.write_bytes(damage(whole, random))
        with suppress(InputError):
            model = load_ngram(path, WORDS)
            assert np.isfinite(model.score_ids(ids % model.tables.word_count)).all()
            assert np.isfinite(model.unigram_log10()).all()
            assert len(model.words()) == model.tables.word_count
            loaded += 1
    assert 0 < loaded < rounds
