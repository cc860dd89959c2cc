import json
import os
import random
import time

import numpy as np
import pytest

from tests.cli.running import beamcli, start
from tests.jobs.spoken import numbered, spoken, write_folder


@pytest.fixture
def job(tmp_path):
    texts, expected = numbered(6)
    return write_folder(tmp_path / "in", texts), tmp_path / "out.txt", expected


def test_resuming_retries_failed_files_and_redoes_changed_ones(job):
    folder, output, expected = job
    sound = (folder / "u0002.npy").read_bytes()
    (folder / "u0002.npy").write_bytes(sound[:100])
    assert beamcli("decode", folder, "-o", output).status == 1
    assert output.read_text() == expected.replace("u0002 C OK\n", "")
    assert beamcli("decode", folder, "-o", output, "--resume").status == 1

    (folder / "u0002.npy").write_bytes(sound)
    np.save(folder / "u0004.npy", spoken("Z OK"))
    (folder / "u0005.npy").unlink()
    status, _, err = beamcli("decode", folder, "-o", output, "--resume")
    assert (status, err) == (0, "beamcli: kept 3 of 5 from before\n")
    assert output.read_text() == expected.replace("E OK", "Z OK").replace("u0005 F OK\n", "")


@pytest.mark.parametrize("first_run", [[], ["--resume"]])
@pytest.mark.parametrize(
    "change",
    [["--beam-width", 3], ["--format", "jsonl"], ["--shard", "1/2"], ["--blank", 1], ["--hotword", "OK"]],
)
def test_resuming_refuses_other_settings(job, first_run, change):
    folder, output, expected = job
    beamcli("decode", folder, "-o", output, *first_run)
    status, _, err = beamcli("decode", folder, "-o", output, "--resume", *change)
    assert status == 2 and change[0] in err
    assert output.read_text() == expected
    assert beamcli("decode", folder, "-o", output, "--resume", "--jobs", 1).status == 0


def test_resuming_refuses_an_edited_vocabulary_but_not_one_saved_again(job):
    folder, output, _ = job
    beamcli("decode", folder, "-o", output, "--resume")
    text = (folder / "vocab.json").read_text()
    (folder / "vocab.json").write_text(text)
    assert "kept 6 of 6" in beamcli("decode", folder, "-o", output, "--resume").err
    (folder / "vocab.json").write_text(text.replace('"A"', '"a"'))
    assert beamcli("decode", folder, "-o", output, "--resume").status == 2


def test_a_finished_job_leaves_only_its_output(job):
    folder, output, _ = job
    beamcli("decode", folder, "-o", output)
    assert sorted(path.name for path in output.parent.iterdir()) == ["in", "out.txt"]


def test_a_journal_cut_or_damaged_anywhere_still_gives_the_right_output(job):
    folder, output, expected = job
    beamcli("decode", folder, "-o", output, "--resume")
    journal = output.with_name(".out.txt.resume")
    whole = journal.read_bytes()
    records = range(whole.index(b"\n") - 2, len(whole), 7)
    damaged = [whole[:cut] for cut in (0, 9, *records)] + [whole.replace(b"C OK", b"X OK")]
    for content in damaged:
        journal.write_bytes(content)
        assert beamcli("decode", folder, "-o", output, "--resume").status == 0
        assert output.read_text() == expected


def test_a_job_killed_at_random_moments_gives_the_same_bytes(tmp_path):
    folder = write_folder(tmp_path / "in", numbered(600)[0])
    words = ["decode", folder, "--nbest", 10, "-o"]
    beamcli(*words, tmp_path / "unbroken.jsonl")
    output, journal = tmp_path / "out.jsonl", tmp_path / ".out.jsonl.resume"
    generator, size = random.Random(0), 0
    for attempt in range(3):
        size += generator.randrange(20_000, 100_000)
        with start(*words, output, *["--resume"] * bool(attempt)) as process:
            while process.poll() is None and not (journal.exists() and journal.stat().st_size > size):
                time.sleep(0.001)
            process.kill()
        assert not output.exists() or output.read_bytes() == (tmp_path / "unbroken.jsonl").read_bytes()
    status, _, err = beamcli(*words, output, "--resume")
    assert status == 0 and "kept 0 " not in err
    assert output.read_bytes() == (tmp_path / "unbroken.jsonl").read_bytes()
    assert len(json.loads(output.read_text().splitlines()[-1])["nbest"]) > 0
    assert not list(tmp_path.glob(".*.partial"))


def test_resuming_needs_a_file(job):
    assert beamcli("decode", job[0], "--resume").status == 2
    assert beamcli("decode", job[0], "--resume", "-o", "/dev/null").status == 2


def test_work_is_kept_unless_the_content_may_have_changed(job):
    folder, output, expected = job
    beamcli("decode", folder, "-o", output, "--resume")
    for path in folder.iterdir():
        path.chmod(0o700)
    before = (folder / "u0004.npy").stat()
    np.save(folder / "u0004.npy", spoken("Z OK"))
    os.utime(folder / "u0004.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    moved = folder.rename(folder.with_name("moved"))
    assert "kept 5 of 6" in beamcli("decode", moved, "-o", output, "--resume").err
    assert output.read_text() == expected.replace("E OK", "Z OK")
