import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamcli.core.errors import InputError
from beamcli.formats.transcripts.files import pair_sheets, read_transcripts, rows_by_id
from beamcli.formats.transcripts.forms import HYPOTHESIS_NAMES, read_sheet
from beamcli.formats.transcripts.side_files import read_groups, read_replacements

EXPECTED = {"utt1": "café au lait", "utt2": "", "résumé3": "yes, please"}
FORMS = {
    "ids.txt": "utt1 café au lait\nutt2\nrésumé3 yes, please\n",
    "header.txt": "id text\nutt1 café au lait\nutt2\nrésumé3 yes, please\n",
    "tabs.txt": "utt1\tcafé au lait\nutt2\t\nrésumé3\tyes, please\n",
    "commas.txt": 'utt1,café au lait\nutt2,\nrésumé3,"yes, please"\n',
    "bare.tsv": "utt1\tcafé au lait\nutt2\nrésumé3\tyes, please\n",
    "voice.tsv": "client\tpath\tsentence\tvotes\n"
    "x\tutt1.mp3\tcafé au lait\t2\nx\tutt2.mp3\t\t0\ny\trésumé3.mp3\tyes, please\t1\n",
    "misnamed.tsv": "utt1;café au lait\nutt2;\nrésumé3;yes, please\n",
    "bare.csv": 'utt1,café au lait\nutt2,\nrésumé3,"yes, please"\n',
    "unquoted.csv": "utt1,café au lait\nutt2,\nrésumé3,yes, please\n",
    "titled.csv": "Test set;\n;\nText;Utterance ID\ncafé au lait;utt1\n;utt2\nyes, please;résumé3\n;\n",
    "sclite.trn": "café au lait (utt1)\n(utt2)\nyes, please (résumé3)\n",
    "sclite.txt": "café au lait (utt1)\n(utt2)\nyes, please (résumé3)\n",
    "sphinx.match": "café au lait (UTT1 -1200)\n(utt2 0)\nyes, please (résumé3 -95)\n",
    "marked.trn": "café { au / o } (lait) (utt1)\n{ @ / um } (utt2)\nyes, please (résumé3)\n",
    "sclite.stm": ";; a comment\nutt1 A ann 1.5 2.0 <o,f> lait\nutt1 A ann 0.0 1.5 café au\n"
    "utt2 A bo 0.0 1.0\nrésumé3 A bo 0.0 1.0 yes, please\n",
    "pylaia.txt": "utt1 c a f é <space> a u <space> l a i t\nutt2\nrésumé3 y e s , <space> p l e a s e\n",
    "manifest.json": "".join(
        json.dumps({"audio_filepath": f"/audio/{key}.wav", "text": text}, ensure_ascii=False) + "\n"
        for key, text in EXPECTED.items()
    ),
    "map.json": json.dumps(EXPECTED, indent=1, ensure_ascii=False),
    "list.json": json.dumps([{"key": key, "txt": text} for key, text in EXPECTED.items()], indent=1),
}
SAVED = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "empty lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
}


def save(folder, name, text):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def paired(folder, references, *hypotheses):
    sheets = [read_sheet(save(folder, f"hyps{n}.txt", text)) for n, text in enumerate(hypotheses)]
    reference_rows, rows, _ = pair_sheets(read_sheet(save(folder, "refs.txt", references)), sheets)
    return tuple({key: row.text for key, row in side.items()} for side in (reference_rows, rows))


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_transcripts_however_it_was_saved(tmp_path, name, saved):
    assert read_transcripts(save(tmp_path, name, SAVED[saved](FORMS[name])), list(EXPECTED)) == EXPECTED


def test_a_folder_is_read_by_the_paths_below_it(tmp_path):
    save(tmp_path, "a.txt", "\ufeffone\r\ntwo\r\n")
    save(tmp_path, "deep/b.txt", "three")
    save(tmp_path, "deep/1-2.trans.txt", "1-2-3 FOUR\n")
    save(tmp_path, "deep/._b.txt", "\0")
    assert read_transcripts(tmp_path) == {"a": "one two", "deep/b": "three", "1-2-3": "FOUR"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a cat\n\nthe dog\n", ["a cat", "", "the dog"]),
        ("a cat\nthe dog\n\n", ["a cat", "the dog", ""]),
        ("\na cat\n\nthe dog\n\nthe end\n\n", ["a cat", "the dog", "the end"]),
        ("1 3 5\n2 4\n5\n", ["1 3 5", "2 4", "5"]),
        ("AB123\nCD456\nEF789\n", ["AB123", "CD456", "EF789"]),
    ],
)
def test_bare_lines_follow_the_inputs(tmp_path, text, expected):
    ids = ["x", "y", "z"]
    assert read_transcripts(save(tmp_path, "refs.txt", text), ids) == dict(zip(ids, expected, strict=True))


def test_bare_lines_must_be_as_many_as_the_inputs(tmp_path):
    with pytest.raises(InputError, match="2 lines for 3 utterances"):
        read_transcripts(save(tmp_path, "refs.txt", "one\ntwo\n"), ["a", "b", "c"])


def test_other_ids_are_not_taken_for_words(tmp_path):
    path = save(tmp_path, "refs.txt", "utt1 hello\nutt2 world\n")
    assert read_transcripts(path, ["a", "b"]) == {"utt1": "hello", "utt2": "world"}
    assert read_transcripts(path, ["a", "b"], "lines") == {"a": "utt1 hello", "b": "utt2 world"}


def test_ids_may_have_spaces(tmp_path):
    path = save(tmp_path, "refs.txt", "my talk one two\nyour%20talk three\n")
    assert read_transcripts(path, ["my talk", "your talk"]) == {"my talk": "one two", "your talk": "three"}


def test_a_name_that_fits_two_inputs_is_given_to_neither(tmp_path):
    path = save(tmp_path, "refs.tsv", "01.wav\tone\nb/02.wav\ttwo\ncall.ch1\tthree\n")
    found = read_transcripts(path, ["a/01", "b/01", "a/02", "b/02", "call.ch2"])
    assert found == {"01.wav": "one", "b/02": "two", "call.ch1": "three"}


def test_a_repeated_id_names_both_places(tmp_path):
    with pytest.raises(InputError, match=r"line 3: the id 'u1' was already used in .*line 1"):
        read_transcripts(save(tmp_path, "refs.txt", "u1 a\nu2 b\nu1 c\n"))
    with pytest.raises(InputError, match=r"hyps1.txt, line 1.*hyps0.txt"):
        paired(tmp_path, "u1 a\n", "u1 a\n", "u1 a\n")


def test_two_files_of_bare_lines_pair_in_order(tmp_path):
    references, hypotheses = paired(tmp_path, "hello world\ngood day\n\n", "hello word\n\n")
    assert references == {"1": "hello world", "2": "good day"}
    assert hypotheses == {"1": "hello word", "2": ""}


@pytest.mark.parametrize(
    ("references", "hypotheses"),
    [
        ("a x\nb y\n", "a x\nb z\n"),
        ("one x\ntwo y\n", "two z\none x\n"),
        ("one X\ntwo Y\n", "one X\ntwo Z\n"),
    ],
)
def test_ids_that_look_like_words_are_known_by_both_files(tmp_path, references, hypotheses):
    assert [text.lower() for text in paired(tmp_path, references, hypotheses)[0].values()] == ["x", "y"]


def test_bare_lines_on_one_side_take_the_ids_of_the_other(tmp_path):
    expected = {"u1": "a b", "u2": "c"}
    assert paired(tmp_path, "a b\nc\n", "u1 a b\nu2 c\n") == (expected, expected)
    assert paired(tmp_path, "u1 a b\nu2 c\n", "a b\nc\n") == (expected, expected)


def test_transcripts_of_digits_may_have_ids(tmp_path):
    assert paired(tmp_path, "u1 1 2\nu2 3\n", "u1 1 2\nu2 4\n")[0] == {"u1": "1 2", "u2": "3"}


def test_shards_may_be_empty(tmp_path):
    assert paired(tmp_path, "one a\ntwo b\n", "two b\n", "", "one c\n")[1] == {"two": "b", "one": "c"}


def test_a_manifest_holds_both_sides(tmp_path):
    path = save(tmp_path, "out.json", '{"audio_filepath": "a.wav", "text": "said", "pred_text": "heard"}\n')
    assert read_transcripts(path, ["a"]) == {"a": "said"}
    assert read_sheet(path, "auto", HYPOTHESIS_NAMES).rows[0].text == "heard"


def test_lists_and_timed_words_are_read(tmp_path):
    line = '{"id": 7, "nbest": [{"text": "a", "score": -1}, {"text": "b", "score": null}]}'
    row = rows_by_id([read_sheet(save(tmp_path, "out.jsonl", line))])["7"]
    assert (row.text, row.lists[0].texts, row.lists[0].terms[0, 1]) == ("a", ("a", "b"), -1)
    assert read_transcripts(save(tmp_path, "out.ctm", "u 1 0 1 a 0.9\nu 1 1 1 b 0.8\n")) == {"u": "a b"}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("utt2spk", "u1 rené\nu2 bo\n"),
        ("a.tsv", "u1\trené\nu2\tbo\n"),
        ("a.csv", "speaker;age;id\nrené;3;u1\nbo;4;u2\n"),
        ("a.json", '{"u1": "rené", "u2": "bo"}'),
    ],
)
def test_groups_in_every_form(tmp_path, name, text, saved):
    assert read_groups(save(tmp_path, name, SAVED[saved](text))) == {"u1": "rené", "u2": "bo"}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    "text",
    [
        "# mine\nall right => alright\ncafé cafe\num =>\n",
        "all right\talright\ncafé\tcafe\num\t\n",
        "From,To\nall right,alright\ncafé,cafe\num,\n",
        '{"all right": "alright", "café": "cafe", "um": ""}',
    ],
)
def test_replacements_in_every_form(tmp_path, text, saved):
    found = read_replacements(save(tmp_path, "mine.txt", SAVED[saved](text)))
    assert found == {"all right": "alright", "café": "cafe", "um": ""}


@pytest.mark.parametrize("text", ["a b\nall right alright\n", "a b\na c\n", "a b\nalone\n"])
def test_an_unclear_replacement_is_refused(tmp_path, text):
    with pytest.raises(InputError, match="line 2"):
        read_replacements(save(tmp_path, "mine.txt", text))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "u1,12,hello\nu2,13,world\n", "3 columns and no header"),
        ("a.csv", 'id,text\nu1,"hello\nu2,world\n', "line 3"),
        ("a.csv", "id,text,votes\nu1,yes, please,2\n", "line 2: more than 3 cells"),
        ("a.trn", "a { b / c (u1)\n", "line 1: alternatives are opened"),
        ("a.ctm", "u A 0 1 a\nu A * * <ALT>\n", "line 2: alternatives are opened"),
        ("a.ctm", "u A 0,5 1 a\n", "line 1: found '0,5'"),
        ("a.stm", "u A ann 0.0\n", "line 1: expected `id channel speaker"),
        ("a.trn", "hello (u1)\nworld\n", "line 2"),
        ("a.jsonl", '{"id": "a", "text": "x"}\n{"id": "b", "te', "line 2: not valid JSON"),
        ("a.jsonl", '{"id": "a", "text": null}\n', "line 1: expected an object"),
        ("a.jsonl", '{"id": "a", "text": "\\ud800"}\n', "line 1: expected an object"),
        ("a.jsonl", '{"id": "a", "text": "x"}\n{"text": "y"}\n', "line 2: no id"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.txt", "u\x001\x00", "UTF-8"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_file_is_refused_with_its_place(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_transcripts(save(tmp_path, name, text))


@given(
    name=st.sampled_from(sorted(FORMS)),
    edits=st.lists(
        st.tuples(
            st.integers(0, 200),
            st.integers(0, 9),
            st.binary(max_size=2) | st.text('",;\t\n(){}[]:1 ', max_size=3).map(str.encode),
        ),
        max_size=4,
    ),
    ids=st.sampled_from([None, list(EXPECTED)]),
)
def test_fuzzing_gives_transcripts_or_a_clear_error(tmp_path_factory, name, edits, ids):
    content = FORMS[name].encode()
    for start, length, inserted in edits:
        content = content[:start] + inserted + content[start + length :]
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(content)
    try:
        found = read_transcripts(path, ids)
    except InputError as error:
        assert name in str(error)
    else:
        assert all(isinstance(value, str) for pair in found.items() for value in pair)
