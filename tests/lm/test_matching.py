"""Every scorer finds the user's text in what the acoustic model writes, in any language."""

import numpy as np
import pytest

from beamcli import Decoder, score_lm, train_lm
from beamcli.core.characters import decompose

LATIN = "abcdefghijklmnopqrstuvwxyz"
TURKISH = LATIN + "çöüğış"
JAMO = "".join(map(chr, [*range(0x1100, 0x1113), *range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]))
BYTES = [f"<0x{byte:02X}>" for byte in range(0x80, 0xF0)]


def labels_of(letters):
    return ["<blank>", "|", *letters]


def spoken(labels, tokens):
    """Frames that are fairly sure of each token."""
    columns = [column for token in tokens for column in (labels.index(token.replace(" ", "|")), 0)]
    return 9 * np.eye(len(labels), dtype=np.float32)[columns] - 20


@pytest.mark.parametrize("constraint", ["grammar", "lexicon"])
@pytest.mark.parametrize(
    ("letters", "listed", "said"),
    [
        (TURKISH, ["İkinci", "Birinci"], "ikinci"),
        (TURKISH, ["Isıtıcı", "İsitici"], "ısıtıcı"),
        (TURKISH.upper() + "İ", ["ikinci", "ıkıncı"], "İKİNCİ"),
        (LATIN, ["José", "Rose"], "jose"),
        (LATIN, ["Straße", "Strauß"], "strasse"),
    ],
)
def test_constraints_follow_the_languages_pairs(constraint, letters, listed, said):
    labels = labels_of(dict.fromkeys(letters))
    best = Decoder(vocab=labels, **{constraint: listed[:1]}).decode(spoken(labels, said)).nbest[0]
    assert (best.text, best.mismatch) == (said, False)
    forced = Decoder(vocab=labels, on_mismatch="force", **{constraint: listed})
    assert forced.decode(spoken(labels, said)).text == said
    assert forced.align(spoken(labels, said), listed[0]).text == said


def test_two_words_do_not_become_one():
    labels = labels_of(LATIN + "ß")
    assert Decoder(vocab=labels, grammar=["Maßen"]).decode(spoken(labels, "massen")).nbest[0].mismatch


@pytest.mark.parametrize(
    ("unit", "letters", "text", "tokens"),
    [
        ("word", TURKISH, "IĞDIR İNEK", "ığdır inek"),
        ("word", TURKISH.upper() + "İ", "ığdır inek", "IĞDIR İNEK"),
        ("word", LATIN + "ß", "IN MASSEN", "in maßen"),
        ("word", LATIN + "ß", "IN MAßEN", "in maßen"),
        ("word", "ΟΔΣΗ", "η οδος", "Η ΟΔΟΣ"),
        ("word", JAMO, "오늘 날씨", decompose("오늘 날씨")),
        ("char", JAMO, "오늘 날씨", decompose("오늘 날씨")),
        ("char", LATIN + "\u0301\u0323", "á ẹ\u0301 a", decompose("á ẹ\u0301 a")),
        ("char", "오늘날씨", "오늘 날씨", "오늘 날씨"),
        ("word", BYTES, "오늘", [f"<0x{byte:02X}>" for byte in "오늘".encode()]),
        ("char", BYTES, "오늘", [f"<0x{byte:02X}>" for byte in "오늘".encode()]),
        ("word", LATIN + ".,'", "it's a brain, he said.", "it's a brain, he said."),
    ],
)
def test_decoding_scores_a_text_as_lm_score_does(unit, letters, text, tokens, tmp_path):
    labels, model = labels_of(dict.fromkeys(letters)), tmp_path / "model.arpa"
    train_lm([text] * 3, model, order=3, unit=unit)
    best = Decoder(vocab=labels, lm=model).decode(spoken(labels, tokens)).nbest[0]
    (scored,) = score_lm([best.text], model).scores
    assert (scored.unknown, scored.units) == (0, best.word_count)
    assert best.lm == pytest.approx(scored.lm, abs=1e-4)


def test_a_model_over_jamo_reads_whole_syllables(tmp_path):
    parts = sorted(set(decompose("오늘")))
    entries = "".join(f"-1\t{entry}\n" for entry in ["<unk>", "<s>", "</s>", "|", *parts])
    model, labels = tmp_path / "model.arpa", labels_of([*"오늘", *parts[:3]])
    model.write_text(f"\\data\\\nngram 1=9\n\n\\1-grams:\n{entries}\n\\end\\\n", encoding="utf-8")
    best = Decoder(vocab=labels, lm=model).decode(spoken(labels, "오늘")).nbest[0]
    assert best.lm == pytest.approx(-6 * np.log(10)) == score_lm(["오늘"], model).scores[0].lm


def test_spelled_out_words_are_not_a_character_model(tmp_path):
    labels, model, names = labels_of(LATIN), tmp_path / "model.arpa", ["brown", "smith", "clark", "davey"]
    train_lm([" ".join(name) for name in names], model, order=2)
    with pytest.warns(UserWarning, match='lm_unit="char"'):
        assert Decoder(vocab=labels, lm=model).decode(spoken(labels, "b r o w n")).nbest[0].word_count == 5
    assert score_lm(["b r o w n"], model).unit == "word"
    train_lm(names, model, order=2, unit="char")
    assert score_lm(["brown"], model).unit == "char"


@pytest.mark.parametrize(
    ("letters", "hotword", "tokens", "written"),
    [
        (LATIN, "José", "jose", "José"),
        (LATIN + "é", "José", "josé", "josé"),
        (TURKISH, "Iğdır", "ığdır", "ığdır"),
        (BYTES, "오늘", [f"<0x{byte:02X}>" for byte in "오늘".encode()], "오늘"),
    ],
)
def test_a_hotword_is_found_and_one_that_lost_an_accent_is_written_as_given(
    letters, hotword, tokens, written
):
    labels = labels_of(letters)
    best = Decoder(vocab=labels, hotwords={hotword: 3}).decode(spoken(labels, tokens)).nbest[0]
    assert (best.text, best.bias, best.hotwords) == (written, 3, (hotword,))
