"""What `Decoder` does with its settings and with the values given to one call."""

import inspect
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import beamcli
from beamcli import Decoder, InputError, UsageError
from tests.ctc.oracles import ALPHABET, LETTERS, ToyModel, random_matrix, said

DOUBTFUL = said("call ada", {6: {"v": -2}})


@pytest.mark.parametrize(
    "nothing", [{"hotwords": []}, {"hotwords": {}}, {"hotwords": [""]}, {"context": " "}]
)
def test_an_empty_scorer_changes_nothing(nothing):
    plain = Decoder(vocab=LETTERS, blank=0, layout="TV")
    empty, full = (
        plain.replace(**nothing),
        plain.replace(**{name: {"context": "ab"}.get(name, ["ab"]) for name in nothing}),
    )
    assert empty.plan == plain.plan != full.plan
    for seed in range(10):
        matrix = random_matrix(seed, 40, len(LETTERS), sharpness=4)
        assert empty.decode(matrix) == plain.decode(matrix) == full.decode(matrix, **nothing)


def test_the_plan_is_as_wide_as_its_widest_scorer(sample):
    def limits(**options):
        plan = Decoder(**options).plan
        return plan.width, plan.reach, plan.beam_threshold

    lm = sample / "lm.arpa"
    assert limits() == limits(hotwords={"ada": 0}) == limits(lm=lm) == (32, 6, 5)
    assert limits(lm=lm, alpha=0.8) == limits(lm=[lm, lm]) == (32, 5, 7)
    assert limits(hotwords={"ada": 7}) == (32, 8, 8)
    assert limits(grammar=["ada"]) == limits(grammar=["ada"], hotwords=["ada"]) == (64, 15, 12)
    assert limits(grammar=["ada"], beam_width=5, beam_threshold=3) == (5, 15, 3)


@pytest.mark.parametrize(
    "options", [{"hotwords": {"a": -20, "b": None}}, {"lexicon": ["a"], "on_mismatch": "force"}]
)
def test_the_resolved_settings_give_the_same_search(options):
    decoder = Decoder(nbest=5, **options)
    assert Decoder(**vars(decoder.resolved)).plan == decoder.plan


def test_a_list_is_read_when_it_is_given():
    listed = ["bob"]
    decoder = Decoder(vocab=ALPHABET, hotwords=listed)
    assert decoder.decode(DOUBTFUL, hotwords=listed).text == "call ada"
    listed.append("ava")
    assert decoder.replace(nbest=2).decode(DOUBTFUL).text == "call ada"
    assert decoder.replace(hotwords=listed).decode(DOUBTFUL).text == "call ava"
    assert decoder.decode(DOUBTFUL, hotwords=listed).text == "call ava"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("hotwords", "bob", "ava"),
        ("context", "bob " * 9, "ava " * 9),
        ("lexicon", "call\nada", "call\nava"),
        ("grammar", "call ada", "call ava"),
    ],
)
def test_a_file_is_read_when_it_is_given(tmp_path, name, before, after):
    path = tmp_path / "words.txt"
    with pytest.raises(InputError, match=r"words\.txt"):
        Decoder(vocab=ALPHABET, **{name: path})
    path.write_text(before)
    decoder = Decoder(vocab=ALPHABET, **{name: path})
    for_one_call = {name: path} if name in ("hotwords", "context") else None
    assert decoder.replace().decode(DOUBTFUL, **for_one_call or {}).text == "call ada"
    path.write_text(after)
    for unchanged in decoder, decoder.replace(nbest=2), pickle.loads(pickle.dumps(decoder)):
        assert unchanged.decode(DOUBTFUL).text == "call ada"
    assert decoder.replace(**{name: path}).decode(DOUBTFUL).text == "call ava"
    if for_one_call:
        path.write_text(before)
        assert decoder.decode(DOUBTFUL, **for_one_call).text == "call ada"
        path.write_text(after)
        assert decoder.decode(DOUBTFUL, **for_one_call).text == "call ava"


def test_a_model_that_is_given_again_is_read_again(tmp_path):
    path = ToyModel(["call", "ada"]).write(tmp_path / "lm.arpa")
    decoder = Decoder(vocab=ALPHABET, lm=path, alpha=2)
    assert decoder.decode(DOUBTFUL).text == "call ada"
    ToyModel(["call", "ava", "bob"]).write(path)
    assert decoder.replace(lm=path).decode(DOUBTFUL).text == "call ava"


def test_a_settings_file_changes_a_decoder_and_keywords_change_that(tmp_path):
    (tmp_path / "s.toml").write_text('hotword = ["ava"]\nnbest = 3\n')
    changed = Decoder(vocab=ALPHABET, beam_width=9, nbest=5).replace(config=tmp_path / "s.toml", nbest=2)
    assert [hypothesis.text for hypothesis in changed.decode(DOUBTFUL).nbest] == ["call ava", "call ada"]
    assert changed.settings.beam_width == 9


@pytest.mark.parametrize("collect", [lambda words: dict.fromkeys(words).keys(), iter, np.array, set])
def test_any_collection_of_hotwords_will_do(collect):
    plain, words = Decoder(vocab=ALPHABET), ["bob", "ava"]
    for _ in range(2):
        assert plain.decode(DOUBTFUL, hotwords=collect(words)).text == "call ava"
    assert [r.text for r in plain.decode_batch([DOUBTFUL] * 3, hotwords=collect(words))] == ["call ava"] * 3
    assert plain.replace(hotwords=collect(words)).replace(nbest=2).decode(DOUBTFUL).text == "call ava"


@pytest.mark.parametrize(
    "given", [{"hotwords": 3}, {"hotwords": [3]}, {"hotwords": {"a": [1]}}, {"context": ["a"]}]
)
def test_a_value_of_another_kind_is_refused(given):
    with pytest.raises(UsageError):
        Decoder(vocab=ALPHABET).decode(DOUBTFUL, **given)


@pytest.mark.parametrize("jobs", [1, 3])
def test_each_matrix_of_a_batch_can_have_its_own_hotwords_and_context(jobs):
    decoder, matrix = Decoder(vocab=ALPHABET, hotwords=["ava"]), said("ada", {1: {"v": -1, "n": -1}})
    hotwords, contexts = (
        [["ana"], [], None, {"ada": -9}, []] * 8,
        [None, None, "", "ana " * 9, "ava " * 9] * 8,
    )
    results = decoder.decode_batch([matrix] * 40, jobs, hotwords=hotwords, context=contexts)
    assert [result.text for result in results] == ["ana", "ada", "ava", "ana", "ava"] * 8
    assert results[3] == decoder.replace(hotwords=hotwords[3], context=contexts[3]).decode(matrix)
    with pytest.raises(UsageError, match="40 contexts for 2 matrices"):
        decoder.decode_batch([matrix] * 2, context=contexts)


def test_a_list_that_is_read_later_belongs_to_its_own_call():
    decoder = Decoder(vocab=ALPHABET)
    first, _ = (decoder.decode(DOUBTFUL, hotwords={word: 3}) for word in ("ava", "call"))
    assert (first.nbest[0].hotwords, first.nbest[0].bias) == (("ava",), 3)


@pytest.mark.parametrize("cut", range(0, 25, 3))
def test_a_stream_s_phrase_under_way_survives_a_change_of_list(cut):
    stream, matrix = (
        Decoder(vocab=ALPHABET).stream(hotwords={"call ada": 2, "bob": 1}),
        said("oh call ada now"),
    )
    stream.feed(matrix[:cut])
    stream.feed(matrix[cut:], hotwords={"calm": 9, "call ada": 2, "all": 9, "now": 0.5}, context="")
    assert stream.finish().nbest[0].bias == 2.5


def test_inspect_shows_the_plan():
    shown = beamcli.inspect(vocab=ALPHABET, hotwords={"darn": -10}).search
    assert (shown["beam_threshold"], shown["beam_threshold_near_a_cost"]) == ("5", "12")


def test_a_batch_of_torch_tensors():
    torch = pytest.importorskip("torch")
    tensors = [torch.tensor(said(text), requires_grad=True) for text in ("call", "ada")]
    assert [result.text for result in Decoder(vocab=ALPHABET).decode_batch(tensors)] == ["call", "ada"]


@pytest.mark.parametrize("lengths", [None, [2, 6]])
def test_a_ragged_first_matrix_spoils_only_its_own_place(lengths):
    matrices = [[[0.5, 0.5], [1.0]], said("ada")]
    ragged, good = Decoder(vocab=ALPHABET).decode_batch(matrices, lengths=lengths, errors="return")
    assert (type(ragged), "rows differ in length" in str(ragged), good.text) == (InputError, True, "ada")


def test_threads_that_score_with_one_custom_model_do_not_disturb_one_another():
    class Yielding(ToyModel):
        def score(self, state, word):
            time.sleep(0)
            return super().score(state, word)

    model, texts = Yielding(["a", "b", "ab"]), ["a b ab a b", "ab ab b a", "b a a ab", "b b"] * 50
    decoder, interval = Decoder(vocab=ALPHABET, lm=model), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            scores = list(pool.map(lambda text: decoder.score(said(text), text).lm, texts))
    finally:
        sys.setswitchinterval(interval)
    assert scores == pytest.approx([model.sentence(text.split()) for text in texts])


@pytest.mark.parametrize(("theirs", "ours"), [("lm_weight", "alpha"), ("hotword_weight", "hotword_bonus")])
def test_another_library_s_keyword_is_told_our_name(theirs, ours):
    decoder = Decoder(vocab=ALPHABET)
    for call in Decoder, decoder.replace, lambda **wrong: decoder.decode(DOUBTFUL, **wrong):
        with pytest.raises(UsageError, match=rf"did you mean {ours}\?"):
            call(**{theirs: 1})


def test_editors_see_every_keyword():
    parameters = inspect.signature(Decoder).parameters
    assert list(parameters) == ["config", *vars(Decoder().settings)]
    assert (parameters["nbest"].annotation, parameters["nbest"].default) == (int, 1)
