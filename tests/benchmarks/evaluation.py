"""`tune`, `eval` and the report's page, timed as whole processes.

    python -m tests.benchmarks.evaluation [tune] [scale]

Needs BEAMCLI_TEST_DATA. `scale` repeats the wav2vec2 set's 10-best lists to 100,000 utterances.
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path
from string import ascii_uppercase

import jiwer

from beamcli.formats.transcripts.files import read_transcripts
from tests.benchmarks.harness import BEAMCLI, DATA, LM, measure
from tests.evaluation.browser import CHROMIUM, chromium_page

UTTERANCES = 100_000


def run(*words):
    """The command's output, its wall and CPU seconds, and its peak memory in MB."""
    figures, output = measure([*BEAMCLI, *words])
    return output, *figures


def tune(folder):
    print(
        "| Set | `tune`, s | CPU s | Settings tried | Weights | `eval` WER before | after | Expected gain |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for model, hotwords in ("wav2vec2", False), ("parakeet", False), ("wav2vec2", True):
        tuning_set, test_set = (
            [DATA / model / f"{name}.npz", "--refs", DATA / model / f"{name}.refs.txt", "--format", "json"]
            + ["--hotwords", DATA / model / f"{name}.hotwords.txt"] * hotwords
            for name in ("tune", "eval")
        )
        before = json.loads(run("eval", *test_set, "--lm", LM)[0])
        out, wall, cpu, _ = run("tune", *tuning_set, "--lm", LM, "-o", folder / "settings.toml")
        tuning = json.loads(out)["tuning"]
        after = json.loads(run("eval", *test_set, "--config", folder / "settings.toml")[0])
        weights = ", ".join(f"{name} {value:g}" for name, value in tuning["weights"].items())
        print(
            f"| {model}{', hotwords' * hotwords} | {wall:.1f} | {cpu:.1f} | {tuning['settings_tried']} "
            f"| {weights} | {before['wer']:.2%} | {after['wer']:.2%} "
            f"| {100 * tuning['expected']['gain']:.2f} |"
        )


def scale(folder):
    options = ["--lm", LM, "--nbest", 10, "--format", "jsonl"]
    lines = run("decode", DATA / "wav2vec2/eval.npz", *options)[0].splitlines()
    references = read_transcripts(DATA / "wav2vec2/eval.refs.txt")
    records = list(map(json.loads, lines))
    with (folder / "refs.txt").open("w") as refs, (folder / "hyps.jsonl").open("w") as hyps:
        for number in range(UTTERANCES):
            record = records[number % len(records)]
            # A cipher of its own keeps each copy's errors, and stops the page from compressing unduly well.
            letters = "".join(random.Random(number).sample(ascii_uppercase, 26))
            cipher = str.maketrans(ascii_uppercase, letters)
            nbest = [entry | {"text": entry["text"].translate(cipher)} for entry in record["nbest"]]
            print(f"u{number}", references[record["id"]].translate(cipher), file=refs)
            print(json.dumps({"id": f"u{number}", "text": nbest[0]["text"], "nbest": nbest}), file=hyps)
    print(f"| {UTTERANCES:,} 10-best lists | s | CPU s | Peak MB | WER | Oracle WER |")
    print("|---|---|---|---|---|---|")
    page, files = folder / "report.html", ["--refs", folder / "refs.txt", "--hyps", folder / "hyps.jsonl"]
    for name, more in ("`eval --hyps`", []), ("with `--report`", ["--report", page]):
        out, wall, cpu, peak = run("eval", *files, "--format", "json", *more)
        wer, oracle = (json.loads(out)[key] for key in ("wer", "oracle_wer"))
        print(f"| {name} | {wall:.1f} | {cpu:.1f} | {peak:.0f} | {wer:.2%} | {oracle:.2%} |")
    print(jiwer_row(records, references))
    if CHROMIUM:
        open_page(page)


def jiwer_row(records, references):
    """WER, CER and oracle WER by a plain loop, on one copy of the set, with the time scaled up."""
    started = time.process_time()
    truths, texts = [references[record["id"]] for record in records], [record["text"] for record in records]
    wer, _ = jiwer.wer(truths, texts), jiwer.cer(truths, texts)
    best = [
        min((entry["text"] for entry in record["nbest"]), key=lambda text: jiwer.wer(truth, text))
        for truth, record in zip(truths, records, strict=True)
    ]
    oracle = jiwer.wer(truths, best)
    cpu = (time.process_time() - started) * UTTERANCES / len(records)
    return f"| a loop over jiwer in memory, scaled up | | {cpu:.1f} | | {wer:.2%} | {oracle:.2%} |"


def open_page(path):
    with chromium_page() as page:
        marks = [time.perf_counter()]
        page.goto(path.as_uri(), wait_until="commit")
        for selector in ".tiles", "#rows tr", f"#count:text-is('1–50 of {UTTERANCES:,}')":
            page.wait_for_selector(selector, timeout=120_000)
            marks.append(time.perf_counter())
        page.fill("#search", "u99999")
        page.wait_for_selector("#count:text-is('1–1 of 1')")
        search = time.perf_counter() - marks[-1]
    print("\n| Page, MB | Summary shown, s | First utterances, s | All loaded, s | First search, s |")
    print("|---|---|---|---|---|")
    times = " | ".join(f"{mark - marks[0]:.2f}" for mark in marks[1:])
    print(f"| {path.stat().st_size / 1e6:.0f} | {times} | {search:.2f} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("tune", "scale"):
        with tempfile.TemporaryDirectory() as scratch:
            {"tune": tune, "scale": scale}[part](Path(scratch))
        print()
