import json
import re
import shutil

import jiwer
import numpy as np
import pytest

from beamcli import Decoder, evaluate_decoder
from beamcli.formats.transcripts.files import read_transcripts
from tests.cli.running import beamcli


def report_of(*words, status=0):
    outcome = beamcli("eval", *words, "--format", "json")
    assert outcome.status == status, outcome.err
    return json.loads(outcome.out)


def transcripts(*words):
    lines = map(json.loads, beamcli("decode", *words, "--format", "jsonl").out.splitlines())
    return {line["id"]: line["text"] for line in lines}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "refs.txt").write_text("u1 the cat sat\nu2 on the mat\nu3 at noon\n")
    (tmp_path / "hyps.txt").write_text("u3 at noon\nu1 the cat sat\nu2 on a mat\n")
    return tmp_path


@pytest.fixture
def decoding(sample):
    return [sample / "tune.npz", "--refs", sample / "tune.refs.txt", "--lm", sample / "lm.arpa"]


def test_with_no_input_it_decodes_what_the_references_name(sample, monkeypatch):
    monkeypatch.chdir(sample)
    references, texts = read_transcripts("refs.txt"), transcripts("posteriors.npy", "eval.npz")
    report = report_of("--refs", "refs.txt")
    assert report["utterances"] == len(references) == 26
    assert report["wer"] == jiwer.wer(list(references.values()), [texts[key] for key in references])
    assert f"WER {report['wer']:.2%}" in beamcli("eval", "--refs", "refs.txt").out


def test_one_named_matrix_is_scored_alone(sample):
    assert report_of(sample / "posteriors.npy", "--refs", sample / "refs.txt")["utterances"] == 1


@pytest.mark.parametrize("options", [[], ["--beam-width", 2], ["--nbest", 3], ["--length-penalty", 1]])
def test_the_transcripts_scored_are_those_of_decode(sample, decoding, folder, options):
    beamcli("decode", decoding[0], *decoding[3:], *options, "--format", "jsonl", "-o", "out.jsonl")
    direct = report_of(*decoding, *options, "--worst", 25)
    stored = report_of(*decoding[1:3], "--hyps", "out.jsonl", "--worst", 25)
    assert direct["worst"] == stored["worst"] != []
    assert direct["oracle"]["depth"] == (3 if "--nbest" in options else 10)
    assert direct["oracle_wer"] < direct["wer"] < direct["greedy"]["wer"]


@pytest.mark.parametrize("name", ["report.json", "report.html"])
def test_a_report_runs_again(decoding, folder, name):
    options = ["--alpha", 0.9, "--beta", 2, "--hotword", "kettle"]
    first = report_of(*decoding, *options, "--normalise", "basic", "--report", name)
    assert report_of(*decoding[:3], "--config", name) | {"command_line": first["command_line"]} == first
    assert transcripts(decoding[0], "--config", name) == transcripts(decoding[0], *decoding[3:], *options)
    assert set(first["fingerprints"]) == {"vocab", "lm", "references"}
    assert set(first["method"]) == {"formula", "length_normalisation", "tie_rule"}


def test_running_again_notices_another_model(sample, decoding, folder):
    shutil.copy(sample / "lm.arpa", "lm.arpa")
    report_of(*decoding[:3], "--lm", "lm.arpa", "--report", "report.json")
    beamcli("lm", "train", sample / "corpus.txt", "--order", 2, "-o", "lm.arpa")
    assert "lm.arpa has changed" in beamcli("eval", *decoding[:3], "--config", "report.json").err


def test_search_errors_are_those_where_the_reference_outscores_the_output(sample, decoding):
    decoder = Decoder(vocab=sample / "vocab.json", lm=sample / "lm.arpa", beam_width=1)
    references, matrices = read_transcripts(decoding[2]), np.load(decoding[0])
    expected = [
        key
        for key, matrix in matrices.items()
        if decoder.score(matrix, references[key]).score
        > decoder.score(matrix, decoder.decode(matrix).text).score
    ]
    assert report_of(*decoding, "--beam-width", 1)["search"]["search_error_ids"] == expected != []
    assert evaluate_decoder(decoder, matrices, references).figures["search"]["search_error_ids"] == expected


def test_ignored_case_and_punctuation_do_not_hide_search_errors(decoding, folder):
    references = read_transcripts(decoding[2])
    plain = report_of(*decoding, "--beam-width", 1)
    (folder / "cased.txt").write_text(
        "".join(f"{key} {text.capitalize()}.\n" for key, text in references.items())
    )
    cased = report_of(*decoding[:2], "cased.txt", *decoding[3:], "--beam-width", 1)
    assert (cased["wer"], cased["search"]) == (plain["wer"], plain["search"])
    assert cased["normalisation"]["case"] == cased["normalisation"]["punctuation"] == "ignored"


def test_a_reference_that_cannot_be_spelled_is_counted_apart(sample, folder):
    (folder / "one.txt").write_text("posteriors PUT 2 BREADS\n")
    search = report_of(sample / "posteriors.npy", "--refs", "one.txt")["search"]
    assert (search["unspellable"], search["search_errors"], search["model_errors"]) == (1, 0, 0)


def test_a_failed_utterance_counts_as_deleted(sample, folder):
    shutil.copy(sample / "vocab.json", folder)
    for key in ("u1", "u2", "u3"):
        shutil.copy(sample / "posteriors.npy", f"{key}.npy")
    np.save("u2.npy", np.full((5, 32), np.nan))
    (folder / "u3.npy").write_bytes(b"\x93NUMPY")
    report = report_of("--refs", "refs.txt", "--subset", status=1)
    assert sorted(report["coverage"]["failed"]) == ["u2", "u3"]
    assert (report["utterances"], report["deletions"]) == (3, 5)


def test_missing_and_extra_ids_are_named(folder):
    (folder / "hyps.txt").write_text("u1 the cat sat\nu2 on the mat\nu9 more\n")
    outcome = beamcli("eval", "--refs", "refs.txt", "--hyps", "hyps.txt", "--format", "json")
    assert (outcome.status, json.loads(outcome.out)["wer"]) == (1, 2 / 8)
    assert "u3" in outcome.err and "u9" in outcome.err
    assert report_of("--refs", "refs.txt", "--hyps", "hyps.txt", "--subset")["wer"] == 0


def test_shards_score_as_the_whole(decoding, folder):
    for shard in (1, 2, 3):
        beamcli("decode", decoding[0], "--shard", f"{shard}/3", "-o", f"part{shard}.txt")
    whole = report_of(*decoding[:3])["wer"]
    assert (
        report_of(*decoding[1:3], "--hyps", "part1.txt", "part2.txt", "--hyps", "part3.txt")["wer"] == whole
    )


def test_hypotheses_may_be_piped(folder):
    outcome = beamcli("eval", "--refs", "refs.txt", "--hyps", "-", stdin=(folder / "hyps.txt").read_bytes())
    assert "WER 12.50%" in outcome.out


def test_a_baseline_is_compared_in_pairs(folder):
    (folder / "other.txt").write_text("u1 a cat\nu2 on a mat\nu3 at noon\n")
    baseline = report_of("--refs", "refs.txt", "--hyps", "hyps.txt", "--baseline", "other.txt")["baseline"]
    assert (baseline["wer"], baseline["difference"], baseline["better"], baseline["worse"]) == (
        3 / 8,
        -2 / 8,
        1,
        0,
    )
    assert (baseline["p_value"], baseline["significant"]) == (1, False)


@pytest.mark.parametrize(
    ("limit", "status"), [("0.125", 0), ("0.12", 1), ("13%", 0), ("12", 1), ("1", 1), ("0", 1), ("x", 2)]
)
def test_max_wer_sets_the_exit_status(folder, limit, status):
    assert beamcli("eval", "--refs", "refs.txt", "--hyps", "hyps.txt", "--max-wer", limit).status == status


def test_speakers_come_from_a_column_or_from_a_file(folder):
    (folder / "refs.csv").write_text("id,speaker,text\nu1,ann,the cat sat\nu2,bo,on the mat\nu3,Bo,at noon\n")
    (folder / "utt2spk").write_text("u3 bo\nU1 ann\nu2 bo\n")
    for words in ["--refs", "refs.csv"], ["--refs", "refs.txt", "--groups", "utt2spk"]:
        report = report_of(*words, "--hyps", "hyps.txt")
        assert [(row["name"], row["wer"]) for row in report["by_group"]] == [("bo", 1 / 5), ("ann", 0)]
        assert [(row["id"], row["errors"]) for row in report["by_utterance"]] == [
            ("u1", 0),
            ("u2", 1),
            ("u3", 0),
        ]
        assert re.search(r"bo +2 +5 +20.00%", beamcli("eval", *words, "--hyps", "hyps.txt").out)


def test_a_manifest_gives_each_utterance_its_hotwords_and_context(decoding, folder):
    references = read_transcripts(decoding[2])
    hints = [{"id": key, "hotwords": text.split()[:2], "context": text} for key, text in references.items()]
    (folder / "hints.jsonl").write_text("".join(json.dumps(line) + "\n" for line in hints))
    texts = transcripts(decoding[0], *decoding[3:], "--manifest", "hints.jsonl")
    report = report_of(*decoding, "--manifest", "hints.jsonl")
    assert {row["id"]: row["output"] for row in report["by_utterance"]} == texts
    assert report["wer"] < report_of(*decoding)["wer"]
    assert report["hotwords"]["in_references"] >= len(references)


def test_a_split_recording_is_scored_against_its_whole_reference_or_an_stm(sample, decoding, folder):
    references, matrices = read_transcripts(decoding[2]), np.load(decoding[0])
    pause = np.eye(32, dtype=np.float32)[[0] * 100] * 30
    np.save("talk.npy", np.concatenate([part for key in references for part in (matrices[key], pause)]))
    (folder / "whole.txt").write_text("talk " + " ".join(references.values()))
    lines = (f"talk 1 ann {at} {at + 1} {text}\n" for at, text in enumerate(references.values()))
    (folder / "talk.stm").write_text("".join(lines))
    options = ["talk.npy", "--vocab", sample / "vocab.json", *decoding[3:], "--frame-seconds", 0.02]
    whole, cut = (
        report_of(*options, "--split-pause", 1.5, "--refs", name) for name in ("whole.txt", "talk.stm")
    )
    assert (whole["utterances"], cut["utterances"]) == (1, len(references))
    assert (whole["wer"], whole["oracle_wer"]) == (cut["wer"], cut["oracle_wer"])
    assert whole["oracle_wer"] == pytest.approx(report_of(*decoding)["oracle_wer"], abs=0.01)
    assert whole["oracle_wer"] < report_of(*options, "--refs", "whole.txt")["oracle_wer"]


def test_hotword_measures(folder):
    (folder / "refs.txt").write_text("u1 Ada Lovelace met Bob\nu2 call Bob now\nu3 no name\n")
    (folder / "hyps.txt").write_text("u1 ada lovelace met rob\nu2 call bob bob now\nu3 no game\n")
    options = ["--hotword", "ada lovelace", "--hotword", "BOB"]
    found = report_of("--refs", "refs.txt", "--hyps", "hyps.txt", *options)["hotwords"]
    assert (found["precision"], found["recall"], found["f_score"]) == (2 / 3, 2 / 3, 2 / 3)
    assert (found["listed_error_rate"], found["other_error_rate"]) == (2 / 4, 1 / 5)


def test_a_constraint_is_shown_beside_free_decoding(sample):
    options = ["--refs", sample / "commands/refs.txt", "--vocab", sample / "vocab.json"]
    report = report_of(*options, "--grammar", sample / "commands/commands.jsgf")
    assert report["wer"] < report["constraint"]["free"]["wer"] == report_of(*options)["wer"]
    assert report["constraint"]["leaving_rate"] == 2 / report["utterances"]


def test_users_text_stays_text_in_the_terminal(folder):
    (folder / "hyps.txt").write_text("u1 [bold]x[/] \x1b[2m :cat:\nu2 on the mat\nu3 at noon\n")
    out = beamcli(
        "eval", "--refs", "refs.txt", "--hyps", "hyps.txt", "--punctuation", "count", "--tags", "count"
    ).out
    assert "\x1b" not in out
    assert re.search(r"\[bold\]x\[/\] +\\x1b\[2m +:cat:", out)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--report", "refs.txt"], "one of .html"),
        (["-o", "hyps.txt"], "would overwrite"),
        (["-o", "a", "--report", "a"], "both name"),
        (["--alpha", "1"], "--alpha cannot change"),
        (["a.npy"], "would not be decoded"),
    ],
)
def test_wrong_usage(folder, words, message):
    outcome = beamcli("eval", "--refs", "refs.txt", "--hyps", "hyps.txt", *words)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(("model", "most"), [("wav2vec2", 0.0714), ("parakeet", 0.0404)])
def test_real_posteriors_at_default_settings(data, model, most):
    report = report_of("--refs", data / model / "eval.refs.txt", "--lm", data / "lm/books4.trie-q8.bin")
    assert report["oracle_wer"] < report["wer"] <= most
    assert report["search"]["unspellable"] == 0
