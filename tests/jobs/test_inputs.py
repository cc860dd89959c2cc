"""Which files a job reads, under which ids, and with which vocabulary."""

import json
import os
import shutil
import sys

import numpy as np
import pytest

from tests.cli.running import beamcli
from tests.jobs.spoken import LABELS, numbered, spoken, write_folder

REVERSED = LABELS[:2] + LABELS[:1:-1]


def test_folders_are_walked_in_name_order_past_other_files(tmp_path):
    write_folder(
        tmp_path, {"b.npy": "BE", "a/z.v2.npy": "ZED", "c.npz": {"y": "WHY", "x": "EX"}, "d.csv": "DEE"}
    )
    write_folder(tmp_path / ".hidden", {"h.npy": "NO"})
    (tmp_path / "refs.txt").write_text("b BE\n")
    if os.name == "posix":
        (tmp_path / "a" / "loop").symlink_to(tmp_path)
        os.mkfifo(tmp_path / "pipe.npy")
    assert beamcli("decode", tmp_path) == (0, "a/z.v2 ZED\nb BE\ny WHY\nx EX\nd DEE\n", "")


@pytest.mark.parametrize(
    ("texts", "inputs", "expected"),
    [
        ({"a.npy": "ONE", "a.csv": "TWO", "b.npy": "BE"}, ["."], "a.csv TWO\na.npy ONE\nb BE\n"),
        ({"dev/a.npy": "ONE", "test/a.npy": "TWO"}, ["dev", "test"], "dev/a ONE\ntest/a TWO\n"),
        ({"dev/a.npy": "ONE", "test/a.npy": "TWO"}, ["dev/a.npy", "test/a.npy"], "dev/a ONE\ntest/a TWO\n"),
        (
            {"p.npz": {"k": "A", "l": "B"}, "q.npz": {"k": "C", "m": "D"}},
            ["."],
            "p/k A\np/l B\nq/k C\nq/m D\n",
        ),
        ({"p.npz": {"out": "A"}, "q.npz": {"out": "B"}}, ["."], "p A\nq B\n"),
        ({"k.npy": "A", "p.npz": {"k": "B", "l": "C"}}, ["."], "k A\np/k B\np/l C\n"),
        ({"a b.npy": "A", "a%20b.npy": "B"}, ["."], "a%20b.npy#1 A\na%20b.npy#2 B\n"),
    ],
)
def test_ids_never_collide(tmp_path, texts, inputs, expected):
    write_folder(tmp_path, texts)
    status, out, err = beamcli(
        "decode", *(tmp_path / name for name in inputs), "--vocab", tmp_path / "vocab.json"
    )
    assert (status, out) == (0, expected)
    assert "occurs more than once" in err


@pytest.mark.parametrize("others", [0, 80])
def test_rows_of_a_batch_are_named_alike_in_small_and_large_jobs(tmp_path, others):
    texts, expected = numbered(others)
    write_folder(tmp_path, texts | {"a.npy": "FIRST"})
    np.save(tmp_path / "batch.npy", np.stack([spoken("HELLO"), spoken("WORLD")]))
    assert beamcli("decode", tmp_path).out == "a FIRST\nbatch/0 HELLO\nbatch/1 WORLD\n" + expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_odd_names_stay_one_field(tmp_path):
    write_folder(tmp_path, {"a b.npy": "A", "c\nd.npy": "B", os.fsdecode(b"e\xff.npy"): "C", "é.npy": "D"})
    assert beamcli("decode", tmp_path).out == "a%20b A\nc%0Ad B\ne%FF C\né D\n"
    lines = beamcli("decode", tmp_path, "--format", "jsonl").out.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["a b", "c\nd", "e%FF", "é"]


@pytest.mark.parametrize(
    "listing", [b"b.npy\na.npy\n", b"\xef\xbb\xbfb.npy \r\n\r\na.npy", b"b.npy\0a.npy\0b.npy\0"]
)
def test_paths_on_standard_input_keep_their_order(tmp_path, monkeypatch, listing):
    monkeypatch.chdir(write_folder(tmp_path, {"a.npy": "AY", "b.npy": "BE"}))
    assert beamcli("decode", "-", stdin=listing) == (0, "b BE\na AY\n", "")


def test_a_list_of_one_path_still_prints_its_id(tmp_path, monkeypatch):
    monkeypatch.chdir(write_folder(tmp_path, {"a.npy": "AY"}))
    assert beamcli("decode", "-", stdin=b"a.npy\n").out == "a AY\n"


@pytest.mark.parametrize("jobs", [1, 3])
def test_bad_files_are_named_and_the_rest_decoded(tmp_path, jobs):
    texts, expected = numbered(5)
    write_folder(tmp_path, texts)
    broken = spoken("NAN")
    broken[4, 2] = np.nan
    np.save(tmp_path / "a-nan.npy", broken)
    np.save(tmp_path / "a-narrow.npy", spoken("AB")[:, :7])
    (tmp_path / "a-cut.npy").write_bytes((tmp_path / "u0000.npy").read_bytes()[:200])
    link = tmp_path / "a-link.npy"
    link.symlink_to("nowhere") if os.name == "posix" else link.touch()
    status, out, err = beamcli("decode", tmp_path, tmp_path / "gone" / "a-missing.npy", "--jobs", jobs)
    assert (status, out) == (1, expected)
    for name in ("nan", "narrow", "cut", "link", "missing"):
        assert f"a-{name}.npy" in err
    assert "5 of 10 inputs failed" in err


def test_inputs_may_lie_far_apart_or_on_two_drives(sample, tmp_path):
    for name in ("posteriors.npy", "vocab.json"):
        shutil.copy(sample / name, tmp_path)
    status, out, _ = beamcli("decode", sample / "posteriors.npy", tmp_path / "posteriors.npy")
    ids, texts = zip(*(line.split(" ", 1) for line in out.splitlines()), strict=True)
    assert (status, len(set(ids)), len(set(texts))) == (0, 2, 1)


def test_an_empty_output_among_the_inputs_is_not_one_of_them(tmp_path):
    (write_folder(tmp_path, {"a.npy": "HI"}) / "out.csv").touch()
    assert beamcli("decode", tmp_path, "-o", tmp_path / "out.csv") == (0, "", "")
    assert (tmp_path / "out.csv").read_text() == "id,text\na,HI\n"


def test_a_folder_without_posteriors_is_an_error(tmp_path):
    status, out, err = beamcli("decode", tmp_path)
    assert (status, out) == (1, "")
    assert "no posteriors in" in err


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("files", [1, 70])
def test_shards_cover_the_job_once(tmp_path, first, files):
    write_folder(tmp_path, numbered(files)[0] | {"z.npz": {key: key for key in "ABCDEFG"}})
    parts = [beamcli("decode", tmp_path, "--shard", f"{first + n}/3").out.splitlines() for n in range(3)]
    assert sorted(line for part in parts for line in part) == sorted(
        beamcli("decode", tmp_path).out.splitlines()
    )
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


def test_a_shard_with_too_little_evidence_reads_as_the_whole_job_does(tmp_path):
    """The blank is unlisted and first, which the one-letter file alone could not show."""
    write_folder(tmp_path, {"a.npy": "THE QUICK BROWN FOX JUMPS OVER THE DOG"})
    (tmp_path / "vocab.json").write_text(json.dumps([" ", *LABELS[2:]]))
    np.save(tmp_path / "b.npy", spoken("Q")[:1])
    assert beamcli("decode", tmp_path, "--shard", "2/2") == (0, "b Q\n", "")


def test_a_shard_may_be_empty(tmp_path):
    write_folder(tmp_path, {"a.npy": "A"})
    assert beamcli("decode", tmp_path, "--shard", "2/2", "-o", tmp_path / "out.txt") == (0, "", "")
    assert (tmp_path / "out.txt").read_text() == ""


def test_columns_that_fit_no_reading_name_the_file(tmp_path):
    np.save(write_folder(tmp_path, {}) / "narrow.npy", spoken("AB")[:, :7])
    status, _, err = beamcli("decode", tmp_path / "narrow.npy")
    assert status == 1 and "narrow.npy" in err and "7 columns" in err


@pytest.mark.parametrize("shard", ["3/2", "1/0", "1", "-1/2", "a/b"])
def test_a_bad_shard_is_wrong_usage(tmp_path, shard):
    assert beamcli("decode", write_folder(tmp_path, {"a.npy": "A"}), "--shard", shard).status == 2


def test_folders_with_different_vocabularies_are_refused(tmp_path):
    one = write_folder(tmp_path / "one", {"a.npy": "AY"})
    two = write_folder(tmp_path / "two", {"b.npy": "BE"}, REVERSED)
    for inputs in ([one, two], [tmp_path], [one / "a.npy", two / "b.npy"]):
        status, out, err = beamcli("decode", *inputs)
        assert (status, out) == (2, "")
        assert str(one / "vocab.json") in err and str(two / "vocab.json") in err
    (two / "vocab.json").unlink()
    assert beamcli("decode", one, two).status == 2


def test_copies_of_one_vocabulary_agree(tmp_path):
    write_folder(tmp_path / "one", {"a.npy": "AY"})
    two = write_folder(tmp_path / "two", {"b.npy": "BE"})
    (two / "vocab.json").write_text(json.dumps(json.loads((two / "vocab.json").read_text()), indent=2))
    assert beamcli("decode", tmp_path) == (0, "one/a AY\ntwo/b BE\n", "")


def test_a_stored_vocabulary_that_differs_from_the_inputs_own_is_pointed_out(tmp_path):
    write_folder(tmp_path / "old", {}, REVERSED)
    (tmp_path / "settings.toml").write_text('vocab = "old/vocab.json"')
    new = write_folder(tmp_path / "new", {"a.npy": "AB"})
    status, out, err = beamcli("decode", new, "--config", tmp_path / "settings.toml")
    assert (status, out) == (0, "a ZY\n")
    assert "a different one lies beside the input" in err


def test_posteriors_toml_describes_its_tree_and_cannot_set_the_search(tmp_path):
    write_folder(tmp_path, {"deep/er/a.npy": "HI"})
    (tmp_path / "vocab.json").rename(tmp_path / "letters.json")
    (tmp_path / "posteriors.toml").write_text(
        'vocab = "letters.json"\nframe_seconds = 0.5\nlm = "absent.bin"'
    )
    matrix = tmp_path / "deep/er/a.npy"
    assert beamcli("decode", matrix, "--format", "ctm").out.startswith("a 1 0.000 2.000 HI")
    assert beamcli("decode", matrix, "--format", "ctm", "--frame-seconds", 1).out.startswith(
        "a 1 0.000 4.000 HI"
    )


@pytest.mark.parametrize("jobs", [1, 4])
def test_another_models_matrix_is_a_bad_file_even_without_a_vocabulary(tmp_path, jobs):
    for number in range(60):
        np.save(tmp_path / f"{number:02}.npy", spoken("ABC", LABELS[: 7 if number % 10 == 5 else 5]))
    status, out, err = beamcli("decode", tmp_path, "--jobs", jobs)
    assert (status, out) == (1, "".join(f"{number:02} 2 3 4\n" for number in range(60) if number % 10 != 5))
    assert "6 of 60" in err
