import json

import numpy as np
import pytest

from beamcli import Decoder, sweep
from tests.cli.running import beamcli


def test_each_row_is_what_eval_gives(sample, tmp_path):
    options = ["--refs", sample / "refs.txt", "--lm", sample / "lm.arpa", "--format", "json"]
    page = tmp_path / "page.html"
    outcome = beamcli("sweep", *options, "--widths", "1,16,64", "--frame-seconds", 0.02, "--report", page)
    report = json.loads(outcome.out)
    greedy, *rows = report["sweep"]["rows"]
    assert greedy["wer"] == report["greedy"]["wer"]
    for row in rows:
        alone = json.loads(beamcli("eval", *options, "--beam-width", row["beam_width"]).out)
        assert (row["wer"], row["oracle_wer"]) == (alone["wer"], alone["oracle_wer"])
        assert 0 < row["latency_median_ms"] <= row["latency_p95_ms"]
        assert 0 < row["search_memory_mb"] < row["peak_memory_mb"]
    cheapest = min(rows, key=lambda row: row["wer"])
    assert [row for row in rows if row["recommended"]] == [cheapest]
    assert report["settings"]["beam_width"] == cheapest["beam_width"]
    assert "Median latency" in page.read_text()


def test_memory_follows_the_search():
    flat = np.random.default_rng(0).normal(size=(12, 40)).astype(np.float32)
    decoder = Decoder(no_prune=True, blank=0)
    narrow, wide = sweep(decoder, [flat], ["1 2"], widths=[4000, 1], decoders=["prefix"])
    assert wide.search_memory_mb > 10 * narrow.search_memory_mb
    assert wide.peak_memory_mb > narrow.peak_memory_mb + wide.search_memory_mb / 10


@pytest.mark.parametrize("words", [["--widths", "0"], ["--widths", "4,x"], ["--decoders", "fast"]])
def test_wrong_lists(sample, words):
    outcome = beamcli("sweep", "--refs", sample / "refs.txt", *words)
    assert (outcome.status, words[0] in outcome.err) == (2, True)
