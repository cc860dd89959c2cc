import pytest

from beamcli.core.errors import BeamError
from beamcli.formats.phrases import Phrase, read_phrases

EXPECTED = [Phrase("anouk", 20.5), Phrase("GPT-4", 8, ("gpt four",)), Phrase("ripe plums")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "anouk：20.5\nGPT-4 | gpt four :8\nripe plums\n"),
        ("bare.csv", "anouk,20.5\nGPT-4 | gpt four,8\nripe plums,\n,\n"),
        ("quoted.csv", '"Phrases","Weight"\r\n"anouk","20.5"\r\n"GPT-4|gpt four","8"\r\n"ripe plums",""'),
        ("european.CSV", "\ufeffword;boost\nanouk;20,5\nGPT-4 | gpt four;8\nripe plums;\n"),
        ("named.csv", "id,Boost,Term,Note\n1,20.5,anouk,a name\n2,8,GPT-4|gpt four\n3,,ripe plums,\n4,,,x\n"),
        ("tabs.tsv", "\nhotword\tscore\nanouk\t20.5\nGPT-4 | gpt four\t8\nripe plums\n"),
    ],
)
def test_hotwords_as_spreadsheets_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_phrases(tmp_path / name) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "anouk,3\n\ntobiah,n/a\n", "line 3: found 'n/a' after the phrase 'tobiah'"),
        ("a.csv", "3,anouk\n", "line 1: found 'anouk' after the phrase '3'"),
        ("a.csv", "anouk,3,a name\n", "found '3', 'a name'"),
        ("a.txt", "anouk :NaN\n", "is nan; expected a number"),
    ],
)
def test_a_weight_that_is_no_number_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(BeamError, match=message):
        read_phrases(tmp_path / name)


def test_an_empty_file_is_mentioned(tmp_path):
    (tmp_path / "empty.txt").write_text("# nothing yet\n")
    with pytest.warns(UserWarning, match="lists no hotwords"):
        assert read_phrases(tmp_path / "empty.txt") == []


def test_a_comma_gives_a_weight_only_in_a_file(tmp_path):
    typed = ["Boeing,747", "hello, Nan", "ada;5"]
    assert read_phrases(typed) == [Phrase(text) for text in typed]
    (tmp_path / "a.txt").write_text("hello, Nan\nada;5\n")
    assert read_phrases(tmp_path / "a.txt") == [Phrase("hello, Nan"), Phrase("ada", 5)]
    (tmp_path / "a.txt").write_text("ada\nBoeing,747\n")
    with pytest.raises(BeamError, match="line 2: 747 may be a weight or part of the phrase"):
        read_phrases(tmp_path / "a.txt")


def test_files_and_phrases_in_one_list_add_up(tmp_path):
    (tmp_path / "a.txt").write_text("anouk :20.5\n")
    (tmp_path / "b.csv").write_text("GPT-4 | gpt four,8\n")
    assert read_phrases([tmp_path / "a.txt", tmp_path / "b.csv", "ripe plums"]) == EXPECTED
