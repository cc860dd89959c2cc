"""Generated NIST files with all their markup, against sclite and against trying every reading."""

import itertools
import random
import re
import shutil
import subprocess

import pytest
from rapidfuzz.distance import Levenshtein

from beamcli import evaluate

needs_sclite = pytest.mark.skipif(not shutil.which("sctk"), reason="needs Debian's sctk")
WORDS = ["a", "b", "c", "d", "e", "f", "g", "h"]


def phrase(draw, most, marked=True, depth=0):
    """A list of words, and of lists of phrases for alternatives."""
    items = []
    for _ in range(draw.randint(0, most)):
        kind, word = draw.random() if marked else 1, draw.choice(WORDS)
        if kind < 0.2 and depth < 2:
            items.append([phrase(draw, 2, depth=depth + 1) for _ in range(draw.randint(2, 3))])
        else:
            items.append(f"({word})" if kind < 0.35 else word)
    return items


def readings(items):
    choices = [
        [words for option in item for words in readings(option)]
        if isinstance(item, list)
        else [[item[1:-1]], []]
        if item[0] == "("
        else [[item]]
        for item in items
    ]
    return [[word for words in chosen for word in words] for chosen in itertools.product(*choices)]


def heard(draw, items):
    """One reading, with mistakes."""
    words = []
    for item in items:
        said = heard(draw, draw.choice(item)) if isinstance(item, list) else [item.strip("()")]
        words += draw.choices([said, [], [draw.choice(WORDS)], [*said, draw.choice(WORDS)]], [7, 1, 1, 1])[0]
    return words


def written(items):
    return " ".join(
        "{ " + " / ".join(written(option) or "@" for option in item) + " }"
        if isinstance(item, list)
        else item
        for item in items
    )


def ctm_blocks(name, items, start, step):
    """Lines that must stay together. A CTM's alternatives do not nest."""
    for place, item in enumerate(items):
        at = start + place * step
        if isinstance(item, str):
            yield [f"{name} {at:.2f} {step * 0.9:.2f} {item} 0.9"]
            continue
        lines = []
        for mark, option in zip(["<ALT_BEGIN>", "<ALT>", "<ALT>"], item, strict=False):
            words = [word for word in option if isinstance(word, str)] or ["@"]
            lines += [
                f"{name} * * {mark}",
                *(f"{name} {at + n * 0.01:.2f} 0.02 {word} 0.9" for n, word in enumerate(words)),
            ]
        yield [*lines, f"{name} * * <ALT_END>"]


def compare(folder, draw, sides):
    """Our words and errors, and sclite's, by speaker. Only sclite gets its files sorted."""
    for side, (form, blocks) in zip(("ref", "hyp"), sides, strict=True):
        for name, order in (side, blocks), (f"shuffled-{side}", draw.sample(blocks, len(blocks))):
            (folder / f"{name}.{form}").write_text("".join(f"{line}\n" for block in order for line in block))
    (ref, _), (hyp, _) = sides
    command = f"sctk sclite -r ref.{ref} {ref} -h hyp.{hyp} {hyp} -i spu_id -D -o rsum stdout".split()
    table = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"\| *(\S+) *\| *\d+ +(\d+) *\| *(?:\d+ +){4}(\d+) +\d+ *\|", table)
    theirs = {name: (int(words), int(errors)) for name, words, errors in rows if name != "Sum"}
    return evaluate(folder / f"shuffled-ref.{ref}", folder / f"shuffled-hyp.{hyp}"), theirs


def assert_agreement(ours, theirs):
    assert {name: words for name, (words, _) in ours.items()} == {
        name: words for name, (words, _) in theirs.items()
    }
    excess = [theirs[name][1] - errors for name, (_, errors) in ours.items()]
    assert min(excess) == 0 and sum(excess) < 0.02 * sum(errors for _, errors in theirs.values())


def trn_pairs(draw, count):
    references = [phrase(draw, 6) for _ in range(count)]
    return [(items, heard(draw, items) + phrase(draw, 1)) for items in references]


def test_errors_are_the_fewest_of_any_reading(tmp_path):
    pairs = trn_pairs(random.Random(0), 300)
    for side, name in enumerate(("ref.trn", "hyp.trn")):
        (tmp_path / name).write_text(
            "".join(f"{written(pair[side])} (u{n})\n" for n, pair in enumerate(pairs))
        )
    fewest = [
        min(itertools.starmap(Levenshtein.distance, itertools.product(*map(readings, pair))))
        for pair in pairs
    ]
    assert [
        row["errors"] for row in evaluate(tmp_path / "ref.trn", tmp_path / "hyp.trn").by_utterance
    ] == fewest


def test_a_long_marked_reference_scores_as_its_parts(tmp_path):
    draw = random.Random(0)
    pairs = [(written(said), written(heard(draw, said))) for said, _ in trn_pairs(draw, 700)]
    parted = [
        [f"{text} {' '.join(f'w{n}{letter}' for letter in 'abcdefgh')}" for text in pair]
        for n, pair in enumerate(pairs)
    ]
    for name, texts in zip(("ref", "hyp"), zip(*parted, strict=True), strict=True):
        (tmp_path / f"{name}.trn").write_text("".join(f"{text} (u{n})\n" for n, text in enumerate(texts)))
        (tmp_path / f"long-{name}.trn").write_text(" ".join(texts) + " (u1)\n")
    parts, whole = (
        evaluate(tmp_path / f"{kind}ref.trn", tmp_path / f"{kind}hyp.trn") for kind in ("", "long-")
    )
    assert whole.by_utterance[0]["errors"] == sum(row["errors"] for row in parts.by_utterance)


@needs_sclite
@pytest.mark.parametrize("seed", range(2))
def test_trn(tmp_path, seed):
    draw = random.Random(seed)
    pairs = trn_pairs(draw, 400)
    sides = [
        ("trn", [[f"{written(pair[side])} ({'Ss'[side]}{n}-1)"] for n, pair in enumerate(pairs)])
        for side in (0, 1)
    ]
    report, theirs = compare(tmp_path, draw, sides)
    assert_agreement(
        {row["id"][:-2].lower(): (row["length"], row["errors"]) for row in report.by_utterance}, theirs
    )


@needs_sclite
@pytest.mark.parametrize("seed", range(2))
def test_stm_against_ctm(tmp_path, seed):
    draw, stm, ctm = random.Random(seed), [[';; LABEL "F" "Female" "Female talkers"']], []
    for recording, channel in itertools.product(range(10, 20), "AB"):
        for turn, (said, output) in enumerate(trn_pairs(draw, 12)):
            text = "IGNORE_TIME_SEGMENT_IN_SCORING" if turn % 5 == 3 else written(said)
            label = draw.choice(["<O,F>", "<O,M>", ""])
            times = f"{turn * 5 + 1}.00 {turn * 5 + 4}.50"
            stm.append([f"Call{recording} {channel} s{recording}{channel}{turn} {times} {label} {text}"])
            # Words run over the turn's ends and into the gaps.
            ctm += ctm_blocks(
                f"call{recording} {channel}", output, turn * 5 + draw.uniform(0.3, 1), 4 / (len(output) + 0.1)
            )
    report, theirs = compare(tmp_path, draw, [("stm", stm), ("ctm", ctm)])
    assert_agreement(
        {row["group"].lower(): (row["length"], row["errors"]) for row in report.by_utterance}, theirs
    )
    assert {row["name"] for row in report.figures["by_label"]} == {"O", "M", "F: Female"}


@needs_sclite
@pytest.mark.parametrize("seed", range(2))
def test_ctm_against_ctm(tmp_path, seed):
    draw, sides = random.Random(seed), [("ctm", []), ("ctm", [])]
    for recording, channel in itertools.product(range(100, 200), "AB"):
        for (_, blocks), items in zip(sides, trn_pairs(draw, 1)[0], strict=True):
            blocks += ctm_blocks(f"c{recording} {channel}", ["so", *items, "end"], 1, 0.3)
    report, theirs = compare(tmp_path, draw, sides)
    assert_agreement(
        {row["id"].lower(): (row["length"], row["errors"]) for row in report.by_utterance}, theirs
    )


def test_a_channel_that_is_silent_in_the_output_keeps_the_other_paired(tmp_path):
    (tmp_path / "a.stm").write_text("c 1 ann 0 1 hello\nc 2 bo 0 1 good day\n")
    (tmp_path / "a.ctm").write_text("c B 0.5 0.2 day\nc B 0.1 0.2 good\n")
    with pytest.warns(UserWarning, match="no utterance, counted as deleted: c-1"):
        assert evaluate(tmp_path / "a.stm", tmp_path / "a.ctm").wer == 1 / 3
