"""Release 0.1.0 wrote the files beside this one from sample_data. Only their paths were made relative."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from beamcli import Decoder
from tests.cli.running import beamcli

STORED = Path(__file__).parent
SAID = "PUT THE BREAD IN THE OVEN AND BOIL SOME WATER FOR THE TEA"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("settings.toml", {"alpha": 1.25, "hotword": ("tea",), "hotword_bonus": 6}),
        ("report.json", {"alpha": 0.7, "beam_width": 12, "beam_threshold": 7}),
        ("report.html", {"alpha": 0.7, "beam_width": 12, "beam_threshold": 7}),
    ],
)
def test_settings_and_reports_are_repeated(sample, name, expected):
    assert beamcli("decode", sample / "posteriors.npy", "--config", STORED / name) == (0, SAID + "\n", "")
    decoder = Decoder(config=STORED / name)
    assert decoder.decode(np.load(sample / "posteriors.npy")).text == SAID
    assert {key: getattr(decoder.settings, key) for key in expected} == expected


def test_a_folder_of_posteriors_is_read_as_described(sample, tmp_path):
    for source in (STORED / "posteriors.toml", sample / "vocab.json", sample / "posteriors.npy"):
        shutil.copy(source, tmp_path)
    status, out, _ = beamcli("decode", tmp_path, "--format", "ctm")  # which needs the length of a frame
    assert status == 0 and [line.split()[4] for line in out.splitlines()][:3] == SAID.split()[:3]


def test_lists_are_scored(tmp_path):
    (tmp_path / "refs.txt").write_text(f"posteriors {SAID} POT\n")
    words = ["--hyps", STORED / "nbest.jsonl", "--refs", tmp_path / "refs.txt", "--format", "json"]
    assert json.loads(beamcli("eval", *words).out)["wer"] == pytest.approx(1 / 14)


def test_lists_are_rescored_whole_with_stored_weights():
    before = json.loads((STORED / "nbest.jsonl").read_text())["nbest"]
    after = json.loads(beamcli("rescore", STORED / "nbest.jsonl", "--config", STORED / "rescore.toml").out)
    by_text = {hypothesis["text"]: hypothesis for hypothesis in after["nbest"]}
    for old in before:
        new = by_text[old["text"]]
        assert new["score"] == pytest.approx(old["acoustic"] + old["bias"])  # the stored weights are all 0
        assert all(new[field] == old[field] for field in old.keys() - {"score"})
