import jiwer
import pytest

from beamcli import evaluate
from beamcli.formats.audio import read_audio
from beamcli.formats.transcripts.files import read_transcripts


def normalised(text, **scoring):
    return evaluate([text], [text], **scoring).by_utterance[0]["reference"]


@pytest.mark.parametrize(
    ("references", "outputs", "case", "punctuation"),
    [
        (["IT'S HERE"], ["ITS HERE"], "unused", "unused"),
        (["IT IS"], ["it is"], "ignored", "unused"),
        (["It is, Tom."], ["IT IS TOM"], "ignored", "ignored"),
        (["It is, Tom."], ["It is tom!"], "counted", "counted"),
        (["It is, Tom."], ["IT <unk> [noise]"], "ignored", "ignored"),
        (["well-known, yes"], ["well-known yes"], "unused", "ignored"),
        (["well-known"], ["well known"], "unused", "ignored"),
        (["AB-123"], ["AB-128"], "unused", "counted"),
        (["It is."] * 50, ["it is"] * 49 + ["McCoy is."], "ignored", "ignored"),
        (["It is."], [""], "counted", "counted"),
    ],
)
def test_case_and_punctuation_count_only_when_both_sides_use_them(references, outputs, case, punctuation):
    applied = evaluate(references, outputs).figures["normalisation"]
    assert (applied["case"], applied["punctuation"]) == (case, punctuation)


def test_a_choice_overrides_what_the_texts_suggest():
    assert evaluate(["It is."], ["it is"], case="count").wer == 1 / 2


def test_ignoring_punctuation_keeps_spelling():
    text = "“Don’t,” she said—'twice'; it's well-known: 3.5 + 2 at 12:30…"
    expected = "don't she said twice it's well known 3.5 + 2 at 12:30"
    assert normalised(text, case="ignore", punctuation="ignore") == expected


def test_accents_are_composed_and_marks_of_other_scripts_kept():
    assert evaluate(["café"], ["cafe\u0301"]).wer == 0
    assert normalised("नमस्ते, दुनिया।", punctuation="ignore") == "नमस्ते दुनिया"


@pytest.mark.parametrize(
    ("reference", "output", "wer"),
    [
        ("Irmak İçin", "ırmak için", 0),
        ("Ilık ilk", "ilık ılk", 1),
        ("In Maßen", "in massen", 1 / 2),
        ("ΟΔΟΣ", "οδος", 0),
    ],
)
def test_case_follows_the_languages_own_pairs(reference, output, wer):
    assert evaluate([reference], [output]).wer == wer


def test_characters_lead_in_scripts_without_spaces():
    report = evaluate(["今天 天气 很好 OK"], ["今天天汽很好OK"])
    assert (report.figures["metric"], report.cer) == ("cer", 1 / 8)
    assert evaluate(["the sign 水 means water"], ["the"]).figures["metric"] == "wer"


def test_single_words_split_into_characters_are_warned_of():
    with pytest.warns(UserWarning, match="references are split into characters"):
        evaluate(["t h e", "m i l l"], ["the", "mill"])
    assert evaluate(["t h e", "m i l l"], ["the", "mill"], spaces="ignore").cer == 0


def test_tags_are_not_words_unless_counted():
    text = "<s> see [noise] a[i] ++UM++ in [1] </s>"
    assert (normalised(text), normalised(text, tags="count")) == ("see a[i] in [1]", text)


def test_replacements_are_of_whole_words_on_both_sides_and_in_one_pass():
    spellings = {
        "OK": "okay",
        "all right": "alright",
        "all": "every",
        "&": "and",
        "okay": "fine",
        "t": "tea",
        "颜色": "色",
    }
    text = "Ok, all  right: all R&D don't look 的颜色"
    expected = "okay alright every r and d don't look 的色"
    assert normalised(text, replace=spellings, case="ignore", punctuation="ignore") == expected
    assert evaluate(["COLOUR IT"], ["COLOR IT"], replace={"colour": "color"}).wer == 0


def test_the_report_names_the_option_when_the_sides_write_numbers_differently():
    sides = ["Mr. Lee paid $25 for the colour."], ["MISTER LEE PAID TWENTY FIVE DOLLARS FOR THE COLOR"]
    assert "--normalise english" in evaluate(*sides).figures["advice"][0]
    assert evaluate(*sides, normalise="english").wer == 0
    assert "--normalise" not in str(evaluate(["room 25 is shut"], ["room 26 is short"]).figures["advice"])


def test_english_is_whispers_and_no_more():
    assert normalised("It's the cause, I dunno", normalise="english") == "it is the cause i dunno"
    assert normalised("Où (sic) est-ce?", normalise="basic") == "où est ce"


@pytest.mark.models
def test_english_gives_jiwers_rate_over_whispers_normaliser(data):
    transformers = pytest.importorskip("transformers")
    processor = transformers.WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    paths = sorted((data / "librispeech/audio").iterdir())
    features = processor(
        [read_audio(path, 16000) for path in paths], sampling_rate=16000, return_tensors="pt"
    )
    hyps = processor.batch_decode(
        model.generate(features.input_features, language="en"), skip_special_tokens=True
    )
    known = read_transcripts(data / "librispeech/dev-other.refs.txt")
    refs = [known[path.stem] for path in paths]
    expected = jiwer.wer(*([processor.tokenizer.normalize(text) for text in side] for side in (refs, hyps)))
    assert evaluate(refs, hyps, normalise="english").wer == expected != evaluate(refs, hyps).wer
