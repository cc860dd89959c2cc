import dataclasses
import pickle
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest

from beamcli import UsageError
from beamcli.adapters import pyctcdecode as ours
from tests.adapters.libraries import (
    LABELS,
    LM,
    LOGITS,
    OPENING,
    TEXT,
    assert_same_words,
    real_pyctcdecode,
    utterances,
)


@pytest.fixture(scope="module")
def decoder():
    return ours.build_ctcdecoder(LABELS, LM)


def on_both(program):
    return program(real_pyctcdecode()), program(ours)


def spoken(labels, path):
    """Probabilities that plainly say these columns."""
    return np.eye(len(labels))[path] * 0.99 + 0.01 / len(labels)


@pytest.mark.parametrize("model", [None, LM], ids=["no model", "model"])
def test_beams_have_the_same_shape_text_frames_and_scores(model):
    theirs, mine = on_both(lambda library: library.build_ctcdecoder(LABELS, model).decode_beams(OPENING))
    assert type(mine) is list and [beam[4] for beam in mine] == sorted((b[4] for b in mine), reverse=True)
    text, _, frames, logit_score, lm_score = mine[0]
    assert (text, [logit_score, lm_score]) == (theirs[0][0], pytest.approx(theirs[0][-2:], abs=0.05))
    assert_same_words(frames, theirs[0][2])
    assert {type(frame) for _, span in frames for frame in span} == {int}
    assert {beam[0] for beam in theirs[:5]} <= {beam[0] for beam in mine}


def test_batches_agree_to_the_frame_where_one_alignment_is_likely():
    sharp = [spoken(LABELS, matrix.argmax(axis=1)) for matrix in utterances()]

    def program(library):
        decoder = library.build_ctcdecoder(LABELS)
        return decoder.decode_batch(None, sharp), decoder.decode_beams_batch(None, sharp)

    (their_texts, their_beams), (texts, beams) = on_both(program)
    assert texts == their_texts and {len(each[0]) for each in beams} == {len(their_beams[0][0])}
    assert [each[0][:2] for each in beams] == [each[0][:2] for each in their_beams]
    with ThreadPool(2) as pool:
        assert ours.build_ctcdecoder(LABELS).decode_beams_batch(pool, sharp) == beams


@pytest.mark.parametrize(
    "labels",
    [
        [" ", "a", "b", "c"],
        ["a", "|", "b", "_"],
        ["|", "a", " ", "b", "[PAD]", "[UNK]"],
        ["▁a", "b", "▁", "c", "<unk>"],
        ["a", "##b", "c", "##d", "<pad>", "<unk>"],
        ["猫", "が", "好", "き"],
    ],
    ids=" ".join,
)
def test_labels_mean_the_same(labels):
    def program(library):
        alphabet = library.Alphabet.build_alphabet(labels)
        best = library.BeamSearchDecoderCTC(alphabet).decode_beams(
            spoken(alphabet.labels, [0, 1, 1, 2, 3, 0])
        )[0]
        return alphabet.dumps(), best[0], best[2]

    theirs, mine = on_both(program)
    assert mine == theirs


def test_each_word_of_a_hotword_earns_its_weight_and_weights_can_be_reset():
    def program(library):
        decoder = library.build_ctcdecoder(LABELS, LM)
        best = [decoder.decode_beams(OPENING, hotwords=["BREAD PUT"], hotword_weight=3.0)[0]]
        for weights in {"alpha": 0.2, "beta": 0.7}, {"lm_score_boundary": False}:
            decoder.reset_params(**weights)
            best.append(decoder.decode_beams(OPENING)[0])
        return [beam[4] - beam[3] for beam in best]

    theirs, mine = on_both(program)
    assert mine == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("model", [None, LM], ids=["no model", "model"])
def test_a_folder_saved_by_either_loads_in_the_other(model, tmp_path):
    libraries = real_pyctcdecode(), ours
    for saver, loader in libraries, libraries[::-1]:
        (folder := tmp_path / saver.__name__).mkdir()
        saved = saver.build_ctcdecoder(LABELS, model, alpha=0.3, beta=1.0, unk_score_offset=-7.0)
        saved.save_to_dir(str(folder))
        loaded = loader.BeamSearchDecoderCTC.load_from_dir(str(folder))
        expected, found = saved.decode_beams(OPENING)[0], loaded.decode_beams(OPENING)[0]
        assert (found[0], found[4]) == (expected[0], pytest.approx(expected[4], abs=0.05))
        assert model is None or loaded._language_model.unk_score_offset == -7


def test_a_hub_model_is_read_from_the_hubs_cache(decoder, tmp_path):
    pytest.importorskip("huggingface_hub")
    decoder.save_to_dir(tmp_path / "models--team--asr/snapshots" / (revision := "0" * 40))
    options = {"cache_dir": str(tmp_path), "revision": revision, "local_files_only": True}
    loaded = ours.BeamSearchDecoderCTC.load_from_hf_hub("team/asr", **options)
    assert loaded.decode_beams(LOGITS) == decoder.decode_beams(LOGITS)


def test_a_beam_is_a_dataclass_too_and_outlives_the_callers_array(decoder):
    logits = LOGITS.copy()
    best = decoder.decode_beams(logits)[0]
    logits[:] = logits[::-1].copy()
    assert best.text_frames == decoder.decode_beams(LOGITS)[0][2]
    assert dataclasses.astuple(best) == tuple(best) == pickle.loads(pickle.dumps(best))
    assert dataclasses.replace(best, text="X") == ("X", *best[1:])
    assert pickle.loads(pickle.dumps(decoder)).decode(LOGITS) == TEXT


def test_partial_decoding_ends_where_decode_beams_does(decoder):
    beams, *caches = decoder.get_starting_state()
    hotwords, heard = ours.HotwordScorer.build_scorer(["BREAD"], weight=2.0), []
    for start in range(0, len(LOGITS), 20):
        earlier, is_end = beams, start + 20 >= len(LOGITS)
        chunk = LOGITS[start : start + 20]
        beams = decoder.partial_decode_beams(
            chunk, *caches, beams, start, hotword_scorer=hotwords, is_end=is_end
        )
        heard.append(f"{beams[0].text} {beams[0].partial_word}".strip())
    whole = decoder.decode_beams(LOGITS, hotwords=["BREAD"], hotword_weight=2.0)
    assert [beam.text for beam in beams[:3]] == [beam.text for beam in whole[:3]]
    assert beams[0].text_frames == [frames for _, frames in whole[0].text_frames]
    assert beams[0].lm_score == pytest.approx(whole[0].lm_score, abs=1e-3)
    assert heard[len(heard) // 2].startswith("PUT THE BREAD") and heard[-1] == TEXT
    assert earlier[0].text_frames == beams[0].text_frames[: len(earlier[0].text_frames)] != []
    with pytest.raises(UsageError, match="last beams"):
        decoder.partial_decode_beams(chunk, *caches, earlier, start)


def test_what_has_no_equivalent_or_cannot_be_right_is_an_error(decoder, tmp_path):
    mistakes = {
        "lm_start_state": lambda: decoder.decode(LOGITS, lm_start_state=object()),
        "columns": lambda: decoder.decode(LOGITS[:, :20]),
        "twice": lambda: ours.build_ctcdecoder(["a", "a"]),
        "alphabet.json": lambda: ours.BeamSearchDecoderCTC.load_from_dir(tmp_path),
        "absent.arpa": lambda: ours.build_ctcdecoder(LABELS, "absent.arpa"),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(ValueError, match=cause):
            mistake()
