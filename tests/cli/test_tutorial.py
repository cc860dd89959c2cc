import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.cli.running import beamcli

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def run_page(sample, tmp_path, monkeypatch):
    shutil.copytree(sample, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)

    def run(name):
        blocks = re.findall(r"```sh\n(.*?)```", (DOCS / name).read_text("utf-8"), re.DOTALL)
        outcomes = [beamcli(*shlex.split(line)[1:]) for line in "".join(blocks).splitlines()]
        assert [outcome.err for outcome in outcomes if outcome.status] == []
        return [outcome.out for outcome in outcomes]

    return run


def test_the_tutorial_does_what_it_says(run_page):
    printed = run_page("tutorial.md")
    scored = [out for out in printed if "How good is it?" in out]
    plain, page, tuned, hotwords = (float(re.match(r"WER ([\d.]+)%", out)[1]) for out in scored)
    assert hotwords < tuned < 0.65 * plain and tuned < page < 0.92 * plain
    assert "): significant" in " ".join(scored[2].split())
    assert f"```text\n{printed[-1]}```" in (DOCS / "tutorial.md").read_text("utf-8")


def test_the_examples_of_the_evaluation_page_run(run_page):
    *_, first, again = run_page("evaluation.md")
    assert first == again
