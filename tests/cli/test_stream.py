import io
import json

import numpy as np
import pytest

from beamcli import align_files, stream_file
from tests.cli.running import beamcli
from tests.jobs.spoken import spoken, write_folder

TEXT = "THE QUICK BROWN FOX JUMPS"


def chunked(matrix, size):
    file = io.BytesIO()
    for start in range(0, len(matrix), size):
        np.save(file, matrix[start : start + size])
    return file.getvalue()


def transcript(out):
    lines = [json.loads(line) for line in out.splitlines()]
    assert [line["final"] for line in lines] == [False] * (len(lines) - 1) + [True]
    assert "".join(line["settled"] for line in lines) == lines[-1]["text"]
    return lines[-1]["text"], len(lines) - 1


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_replaying_gives_the_offline_text_and_score(sample, size):
    words = [sample / "posteriors.npy", "--lm", sample / "lm.arpa", "--format", "jsonl"]
    offline = json.loads(beamcli("decode", *words).out)
    out = beamcli("stream", *words, "--chunk-frames", size).out
    assert transcript(out) == (offline["text"], -(-len(np.load(words[0])) // size))
    assert json.loads(out.splitlines()[-1])["nbest"][0]["score"] == pytest.approx(
        offline["nbest"][0]["score"]
    )


@pytest.mark.parametrize("options", [[], ["--scale", "probs", "--layout", "VT"]])
def test_a_file_is_replayed_in_the_layout_and_scale_that_decode_finds(tmp_path, options):
    write_folder(tmp_path, {})
    np.save(tmp_path / "a.npy", np.exp(spoken(TEXT)).T)
    assert transcript(beamcli("stream", tmp_path / "a.npy", "--chunk-frames", 5, *options).out) == (TEXT, 15)


def test_chunks_come_from_standard_input_or_a_file_of_them(tmp_path):
    vocab = write_folder(tmp_path, {}) / "vocab.json"
    data = chunked(spoken(TEXT), 10)
    assert transcript(beamcli("stream", "--vocab", vocab, stdin=data).out) == (TEXT, 8)
    assert transcript(beamcli("stream", "-", "--vocab", vocab, "--chunk-frames", 5, stdin=data).out) == (
        TEXT,
        15,
    )
    assert beamcli("stream", "--vocab", vocab, "--format", "text", stdin=data).out == TEXT + "\n"
    (tmp_path / "chunks.npy").write_bytes(data)
    assert transcript(beamcli("stream", tmp_path / "chunks.npy").out) == (TEXT, 8)


def test_an_empty_stream_is_one_final_line():
    assert transcript(beamcli("stream").out) == ("", 0)


def test_a_cut_stream_is_an_error_and_never_final(tmp_path):
    vocab = write_folder(tmp_path, {}) / "vocab.json"
    status, out, err = beamcli("stream", "--vocab", vocab, stdin=chunked(spoken(TEXT), 30)[:-9])
    assert status == 1 and "chunk 3" in err
    assert [json.loads(line)["final"] for line in out.splitlines()] == [False, False]


def test_each_utterance_of_an_archive_is_a_stream_with_its_id(tmp_path):
    write_folder(tmp_path, {"all.npz": {"a": "ONE", "b": "TWO"}})
    lines = map(json.loads, beamcli("stream", tmp_path / "all.npz").out.splitlines())
    assert [(line["id"], line["text"]) for line in lines if line["final"]] == [("a", "ONE"), ("b", "TWO")]


def test_realtime_waits_for_each_chunk_to_be_spoken(tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    words = ["stream", write_folder(tmp_path, {"a.npy": "AB"}) / "a.npy", "--chunk-frames", 3, "--realtime"]
    assert beamcli(*words).status == 2
    beamcli(*words, "--frame-seconds", 1000)
    assert waits == pytest.approx([3000, 6000], rel=0.1)


def test_lines_have_the_words_and_segments_that_decode_gives(sample, tmp_path):
    np.save(tmp_path / "a.npy", np.concatenate(list(np.load(sample / "eval.npz").values())))
    words = [
        tmp_path / "a.npy",
        "--vocab",
        sample / "vocab.json",
        "--frame-seconds",
        0.02,
        "--split-pause",
        0.3,
    ]
    offline = json.loads(beamcli("decode", *words, "--nbest", 3, "--timestamps").out)
    lines = list(map(json.loads, beamcli("stream", *words, "--nbest", 3, "--timestamps").out.splitlines()))
    assert [segment for line in lines for segment in line["segments"]] == offline["segments"]
    assert [word["word"] for line in lines for word in line["words"]] == offline["text"].split()
    assert len(offline["segments"]) > 5
    for format in "srt", "vtt":
        beamcli("stream", *words, "-o", tmp_path / f"live.{format}")
        assert (tmp_path / f"live.{format}").read_text() == beamcli("decode", *words, "--format", format).out


def test_subtitles_reach_their_file_before_the_stream_is_cut(tmp_path):
    vocab, output = write_folder(tmp_path, {}) / "vocab.json", tmp_path / "live.srt"
    data = chunked(spoken(TEXT), 30)[:-9]
    assert beamcli("stream", "--vocab", vocab, "--frame-seconds", 0.02, "-o", output, stdin=data).status == 1
    assert output.read_text().endswith("\nTHE QUICK BROWN FOX\n\n")


def test_a_stream_never_writes_over_its_input_or_in_a_format_that_it_lacks(tmp_path):
    source = write_folder(tmp_path, {"a.npy": "AB"}) / "a.npy"
    for output in source, tmp_path / "vocab.json", tmp_path / "a.ctm":
        assert beamcli("stream", source, "-o", output).status == 2


def test_python_streams_and_aligns_files_as_the_commands_do(sample, tmp_path):
    source, refs = sample / "eval.npz", sample / "refs.txt"
    assert stream_file(source, tmp_path / "a.jsonl").done == len(np.load(source))
    assert (tmp_path / "a.jsonl").read_text() == beamcli("stream", source).out
    with pytest.warns(UserWarning, match="no input for 1 of the transcripts"):
        assert not align_files(source, refs, tmp_path / "b.jsonl").failed
    assert (tmp_path / "b.jsonl").read_text() == beamcli("align", source, "--refs", refs).out
