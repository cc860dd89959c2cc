"""`Transcriber` and `beamcli transcribe`."""

import json
import shutil
from functools import cache

import numpy as np
import pytest

from beamcli import InputError, Transcriber, UsageError
from beamcli.core.characters import normalise
from beamcli.jobs.audio_files import list_audio
from tests.cli.running import beamcli

models = pytest.mark.models
CTC, WHISPER = "facebook/wav2vec2-base-960h", "openai/whisper-tiny"


@cache
def loaded(name):
    return Transcriber(name, window_seconds=10, timestamps=True)


@models
@pytest.mark.parametrize("name", [CTC, WHISPER])
def test_no_word_is_lost_or_doubled_and_each_is_timed_where_it_was_said(name, speech):
    silence, length = np.zeros(8 * 16_000, np.float32), len(speech) / 16_000
    seconds = []
    (result,) = loaded(name).transcribe_each(
        [np.concatenate([silence, *[speech] * 3, silence])], seconds.append
    )
    words = result.nbest[0].words
    assert (len(result.segments), len(words), " ".join(word.word for word in words)) == (
        2,
        3 * 13,
        result.text,
    )
    once = next(word for word in loaded(CTC).transcribe(speech).nbest[0].words if word.word == "BREAD")
    starts = [word.start for word in words if normalise(word.word) == "bread"]
    assert starts == pytest.approx(
        8 + once.start + length * np.arange(3), abs=0.5 if name == WHISPER else 0.05
    )
    assert sum(seconds) == pytest.approx(16 + 3 * length)


@models
@pytest.mark.parametrize("name", [CTC, WHISPER])
def test_silence_gives_no_text_and_hotwords_last_for_one_call(name, speech):
    transcriber = loaded(name)
    for length in 0, 10, 160_000:
        assert (
            transcriber.transcribe(np.zeros(length)).text,
            transcriber.transcribe(np.zeros(length)).segments,
        ) == ("", ())
    assert "bred" in transcriber.transcribe(speech, hotwords={"bred": 15}).text.lower()
    assert "bread" in transcriber.transcribe(speech).text.lower()
    with pytest.raises(InputError, match="mono floats"):
        transcriber.transcribe(np.zeros((9, 2)))


@models
@pytest.mark.parametrize("kind", ["ctc", "rnnt", "tdt"])
def test_recordings_that_are_searched_together_keep_their_order_and_results(tiny, speech, kind):
    transcriber = Transcriber(tiny[kind], dtype="float32", window_seconds=4, nbest=2, distinct="text")
    recordings = [speech[:32_000], "absent.wav", np.tile(speech, 10), np.zeros(9), speech[8000:40_000]]
    first, absent, long, empty, last = transcriber.transcribe_each(recordings)
    assert (isinstance(absent, InputError), empty.text, len(first.nbest)) == (True, "", 2)
    assert [each.text for each in (first, last)] == [
        transcriber.transcribe(recordings[at]).text for at in (0, 4)
    ]
    assert long.segments[-1].end == pytest.approx(10 * len(speech) / 16_000)


@pytest.fixture
def folder(tmp_path, sample):
    (tmp_path / "audio/deep").mkdir(parents=True)
    for name in "a.flac", "b.FLAC", "deep/c.flac", "._a.flac", "notes.txt":
        shutil.copy(sample / "speech.flac", tmp_path / "audio" / name)
    return tmp_path / "audio"


def test_ids_are_paths_below_the_folder(folder):
    assert list(list_audio(folder)) == ["a", "b", "deep/c"]
    (folder / "a.wav").touch()
    assert list(list_audio(folder))[:2] == ["a.flac", "a.wav"]


@models
def test_a_job_reports_a_bad_file_and_resumes_and_shards(tiny, folder, tmp_path):
    words, output = ("transcribe", folder, "--model", tiny["tdt"]), tmp_path / "out.txt"
    (folder / "a.flac").write_text("not audio")
    status, _, err = beamcli(*words, "-o", output)
    assert (status, "a.flac: cannot be read" in err, len(output.read_text().splitlines())) == (1, True, 2)
    shutil.copy(folder / "b.FLAC", folder / "a.flac")
    assert beamcli(*words, "-o", output, "--resume") == (0, "", "beamcli: kept 2 of 3 from before\n")
    shards = [beamcli(*words, "--shard", f"{part}/2").out for part in (1, 2)]
    assert sorted("".join(shards).splitlines()) == output.read_text().splitlines()
    other = beamcli("transcribe", folder, "--model", tiny["rnnt"], "-o", output, "--resume")
    assert other.status and "--model" in other.err


@models
def test_a_manifest_gives_one_recording_its_hotwords(tiny, folder, tmp_path):
    (tmp_path / "manifest.jsonl").write_text('{"id": "b", "hotwords": ["ab"]}\n')
    words = "transcribe", folder, "--model", tiny["tdt"], "--manifest", tmp_path / "manifest.jsonl"
    lines = map(json.loads, beamcli(*words, "--format", "jsonl").out.splitlines())
    assert [line["segments"][0]["nbest"][0]["bias"] > 0 for line in lines] == [False, True, False]


@models
@pytest.mark.parametrize(("suffix", "mark"), [("srt", " --> "), ("vtt", "WEBVTT"), ("ctm", "speech 1 ")])
def test_timed_formats(tiny, sample, tmp_path, suffix, mark):
    output = tmp_path / f"out.{suffix}"
    assert beamcli("transcribe", sample / "speech.flac", "--model", tiny["tdt"], "-o", output) == (0, "", "")
    assert mark in output.read_text()


@models
def test_the_download_is_announced_before_it_starts(monkeypatch, sample, tmp_path):
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))

    def offline(*_, **__):
        raise InputError("no network")

    monkeypatch.setattr("beamcli.models.pretrained.load_part", offline)
    notice, error = beamcli("transcribe", sample / "speech.flac").err.splitlines()
    assert ("parakeet-tdt-0.6b-v3 (2.5 GB)" in notice, "no network" in error) == (True, True)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"vocab": ["a"]}, "not for audio"),
        ({"window_seconds": 1}, "from 4 to 300"),
        ({"task": "sing"}, "choose one of"),
        ({"decoder": "exhaustive"}, "too many"),
        ({"lm": "absent.arpa"}, "absent.arpa"),
    ],
)
def test_options_are_checked_before_the_model_is_fetched(options, reason):
    with pytest.raises((UsageError, InputError), match=reason):
        Transcriber("./no-such-model", **options)


@models
def test_a_model_of_another_kind_is_refused(tiny):
    with pytest.raises(InputError, match="expected a CTC, transducer or Whisper model"):
        Transcriber(tiny["gpt2"])


@models
@pytest.mark.parametrize("kind", ["ctc", "tdt"])
def test_hotwords_may_be_an_iterator(tiny, speech, kind):
    listed, iterated = (
        Transcriber(tiny[kind], dtype="float32", hotwords=given).transcribe(speech).nbest[0]
        for given in (["ab"], iter(["ab"]))
    )
    assert iterated == listed and listed.hotwords is not None


@models
def test_a_tokenizer_that_lowers_its_output_is_followed(tmp_path):
    from transformers import Wav2Vec2CTCTokenizer

    from beamcli.models.pretrained import column_labels

    (tmp_path / "vocab.json").write_text('{"[PAD]": 0, "|": 1, "A": 2, "B": 3}')
    for lowers in False, True:
        tokenizer = Wav2Vec2CTCTokenizer(tmp_path / "vocab.json", pad_token="[PAD]", do_lower_case=lowers)
        assert column_labels(tokenizer, 4) == ["[PAD]", "|", *tokenizer.decode([2, 3])]
