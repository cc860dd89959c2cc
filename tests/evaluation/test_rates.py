import pytest

from beamcli.evaluation.metrics.rates import ErrorCounter, Normalisation, choose_normalisation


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
    assert choose_normalisation(references, outputs)[:2] == (case, punctuation)


def test_a_choice_overrides_what_the_texts_suggest():
    rules = choose_normalisation(["It is."], ["it is"], case="count", spaces="ignore")
    assert rules == ("counted", "ignored", "ignored")


def test_ignoring_punctuation_keeps_spelling():
    text = "“Don’t,” she said—'twice'; it's well-known: 3.5 + 2 at 12:30…"
    expected = "don't she said twice it's well known 3.5 + 2 at 12:30"
    assert Normalisation("ignored", "ignored").apply(text) == expected


def test_accents_are_composed_and_marks_of_other_scripts_kept():
    assert Normalisation().errors("café", "cafe\u0301") == 0
    assert Normalisation("ignored", "ignored").apply("नमस्ते, दुनिया।") == "नमस्ते दुनिया"


def test_characters_lead_in_scripts_without_spaces():
    rules = choose_normalisation(["今天 天气 很好 OK"], ["今天天汽很好OK"])
    assert rules.metric == "cer"
    assert rules.errors("今天 天气 很好 OK", "今天天汽很好OK", "cer") == 1
    assert choose_normalisation(["the sign 水 means water"], ["the"]).metric == "wer"


def test_lost_references_count_under_every_setting():
    counter = ErrorCounter(["a b", "c"], Normalisation(), "wer", lost=2)
    assert counter.rate(counter.count(["a x", "c"])) == 3 / 5
    assert counter.count_best([["a x", "a b"], ["d", "e f"]]).tolist() == [0, 1]
