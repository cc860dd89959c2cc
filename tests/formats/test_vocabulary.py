import json
import unicodedata

import numpy as np
import pytest

from beamcli import Decoder
from beamcli.core.errors import InputError, UsageError
from beamcli.core.vocabulary import to_text
from beamcli.formats.vocabulary.files import find_vocabulary, read_token_list
from beamcli.formats.vocabulary.word_marks import pieces_of
from tests.formats.reading import greedy, logits_of, reader_for

# Each file, and the labels of the columns that its model has. They all spell "é a#".
FILES = {
    "vocab.json": ('{"[PAD]": 4, "|": 0, "a": 1,\n"é": 2, "#": 3}', ["|", "a", "é", "#", ""]),
    "by_id.json": ('{"0": "<blank>", "1": " ", "2": "a",\n"3": "é", "4": "#"}', ["", " ", "a", "é", "#"]),
    "labels.json": ('[" ", "a",\n"é", "#", ""]', [" ", "a", "é", "#", ""]),
    "alphabet.json": ('{"labels": ["", " ", "a", "é", "#"],\n"is_bpe": false}', ["", " ", "a", "é", "#"]),
    "tokenizer.json": (
        '{"added_tokens": [{"id": 4, "content": "<pad>", "special": true}],\n'
        '"model": {"vocab": [["▁", 0], ["a", -1], ["é", -2], ["#", -3]]}}',
        [" ", "a", "é", "#", ""],
    ),
    "tokens.txt": ("<blk> 0\n▁ 1\na 2\né 3\n# 4\n#0 5\n#1 6\n", ["", " ", "a", "é", "#"]),
    "sherpa.txt": ("  0\na 1\né 2\n# 3\n<blk> 4\n", [" ", "a", "é", "#", ""]),
    "kaldi.txt": ("<eps> 0\n<blk> 1\n<space> 2\na 3\né 4\n# 5\n#0 6\n", ["", " ", "a", "é", "#"]),
    "from_one.txt": ("<space>\t1\né\t3\na\t2\n#\t4\n", ["", " ", "a", "é", "#"]),
    "ids_first.txt": ("0 <blank>\n1 |\n2 a\n3 é\n4 #\n", ["", " ", "a", "é", "#"]),
    "dict.ltr.txt": ("| 4\na 3\né 2\n# 1\n", ["", "<pad>", "</s>", "<unk>", " ", "a", "é", "#"]),
    "bpe.vocab": ("<unk>\t0\n▁\t-0\na\t-1\né\t-2.5\n#\t-3\n", ["<unk>", " ", "a", "é", "#", ""]),
    "alphabet.txt": ("# A label a line\n \na\né\n\\#\n# The end\n", [" ", "a", "é", "#", ""]),
    "fr_dict.txt": ("a\né\n#\n", ["", "a", "é", "#", " "]),
    "lines.txt": ("<space>\na\né\n#\n", ["", " ", "a", "é", "#"]),
    "chars.txt": (" aé#", [" ", "a", "é", "#", ""]),
    "vocab.txt": ("é\na\n###\n##s\n", ["<unk>", "é", "a", "#", "s", ""]),
}
SAVINGS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "empty lines": lambda text: "\n" + text.replace("\n", "\n\n") + "\n\n",
    "one empty line": lambda text: text.replace("\n", "\n\n", 1),
    "line of spaces": lambda text: text.replace("\n", "\n   \n", 1),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "no last line end": lambda text: text.rstrip("\n"),
}


def spell(vocab, columns, text, **options):
    columns = [" " if label == "|" else label for label in columns]
    tokens = [columns.index(character) for character in text if character in columns]
    return greedy(reader_for(vocab, **options), logits_of(tokens, len(columns), columns.index("")))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return folder / next(iter(files))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saving", SAVINGS)
def test_every_format_however_it_was_saved(tmp_path, name, saving):
    content, columns = FILES[name]
    path = write(tmp_path, {name: SAVINGS[saving](content)})
    assert spell(path, columns, "é a# é a# é a#") == "é a# é a# é a#"


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        (["A", "|", "|", "B", "<unk>", "</s>"], "A B"),
        (["a", "|", " ", "b"], "a| b"),
        (["a", "<space>", "|", "<SPACE>", "b"], "a | b"),
        (["a", "|", "b", "▁", "{", "}", "~", "Ġ"], "a|b▁{}~Ġ"),
        (["▁he", "llo", "<unk>", "▁", "<0xE4>", "<0xB8>", "<0xAD>", "|", "<sos/eos>"], "hello 中|"),
        (["caf", "Ã©", "Ġau", "Ċ", "lait", "<|endoftext|>", "##"], "café au lait##"),
        (["[CLS]", "play", "##ing", ",", "we", "中", "文", "[unused1]"], "playing, we中文"),
        (["new@@", "er", "我", "们", "o@@", "k", "@"], "newer 我们ok @"),
        (["new", "er</w>", "one</w>"], "newer one"),
        (["<", "b", ">", "[", "]", "\u3000", "x"], "<b>[]\u3000x"),
    ],
)
def test_word_marks(labels, text):
    assert to_text(b"".join(pieces_of(labels))) == text


def test_the_word_marks_option_overrides():
    assert greedy(reader_for(["", "a", "|", "b"], word_marks="none"), np.eye(4)) == "a|b"
    assert greedy(reader_for(["", "a", "|", " ", "b"], word_marks="pipe"), np.eye(5)[[1, 2, 4]]) == "a b"


def test_phonemes_are_spaced_apart():
    phonemes = ["", *(first + second for first in "AEIOU" for second in "HWYR"), "K", "T"]
    assert greedy(reader_for(phonemes), np.eye(23)[[21, 1, 22]]) == "K AH T"


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.json", '{"": 0, "é": 1, "é": 2, "\u3000": 3}'), ("a.txt", "<blank>\né\ne\u0301\n\u3000\n")],
)
def test_tokens_that_normalise_alike_keep_their_columns(tmp_path, name, content):
    assert read_token_list(write(tmp_path, {name: content})).labels[1:] == ("é", "é", "\u3000")


def test_a_combining_mark_in_a_line_of_characters_can_have_its_own_column(tmp_path):
    path = write(tmp_path, {"chars.txt": "ae\u0301b"})
    assert spell(path, ["a", "e", "\u0301", "b", ""], "abe\u0301" * 4) == "abé" * 4


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("a\n\nb\nc\n", ["a", "", "b", "c"]),
        ("\na\nb\nc\n", [" ", "a", "b", "c", ""]),
        ("<blk>\na\nb\n\nc\n", ["", "a", "b", " ", "c"]),
    ],
)
def test_an_empty_line_is_a_token_where_the_columns_need_one(tmp_path, content, columns):
    text = "ab c ab c ab c" if " " in columns else "abcabcabcabc"
    assert spell(write(tmp_path, {"letters.txt": content}), columns, text) == text


def test_added_tokens_may_or_may_not_have_columns(tmp_path):
    vocab = {"|": 0, "a": 1, "[UNK]": 2, "[PAD]": 3}
    path = write(tmp_path, {"vocab.json": vocab, "added_tokens.json": {"<s>": 4, "</s>": 5}})
    for source in (path, vocab, vocab | {"<s>": 4, "</s>": 5}):
        for columns in (4, 6):
            assert greedy(reader_for(source), np.eye(columns)[[1, 3, 1, 0, 2, 1, columns - 1]]) == "aa a"


@pytest.mark.parametrize(
    "space", ["<sp>", "<SP>", "[SPACE]", "{space}", "(spc)", "<|space|>", "<ws>", "␣", "SPACE", "sp"]
)
@pytest.mark.parametrize("word_marks", ["auto", "space"])
def test_a_token_that_names_the_space_is_the_space(space, word_marks):
    decoder = Decoder(vocab=["<ctc>", space, "a", "b"], word_marks=word_marks)
    assert decoder.decode(np.eye(4)[[2, 1, 3]]).text == "a b"


def test_a_word_piece_is_no_name_of_the_space():
    assert Decoder(vocab=["", "▁air", "space", "sp"]).decode(np.eye(4)[[1, 2, 1, 3]]).text == "airspace airsp"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", "", "0 tokens"),
        ("v.txt", "a 0\nb 1\nc 1\nd 3\n", "'b' and 'c' both have id 1"),
        ("v.txt", "a 0\nb 1\nc\nd 3\n", "line 'c'"),
        ("v.txt", "u1 the cat sat\nu2 on a mat\n", "line 1"),
        ("v.txt", "token,id\na,0\nb,1\nc,x\n", "'c' has id 'x'"),
        ("v.csv", "id,char,freq\n0,a,5\n1,,,4\n", "line 3 has 4 cells"),
        ("v.csv", "id,char\n0,<pad>\n1,\n2,a\n", "write <space>"),
        ("v.csv", "0,a,5\n1,b,4\n2,c,4\n", "no header"),
        ("v.json", '{"a": 0, "b": 99999999999}', "from 0 to 999,999"),
        ("v.json", '["a", 3]', "entry 1"),
        ("v.json", '["a",\n"b"', "line 2"),
        ("v.json", "[" * 100_000, "nested too deeply"),
        ("v.json", '{"a": {"x": 0}, "b": {"x": 0}}', "target_lang"),
        ("v.json", '{"model": {"type": "BPE"}}', "transformers"),
        ("v.model", "x", r"\.vocab"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_vocabularies_are_explained(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as raised:
        read_token_list(write(tmp_path, {name: content}))
    assert name in str(raised.value)


@pytest.mark.parametrize(
    "content",
    [
        'token,id\n<blank>,0\na,1\n",",2\n',
        'id,char,freq\n2.0,",",7\n0.0,<blank>,9\n1.0,a,8\n',
        '"Count";"Token";"Note"\n"9";"<blank>";""\n"8";"a";"x;y"\n"7";",";""\n;;\n',
        "My labels\n\nlabel\tindex\tfreq\n<blank>\t0\t1\na\t1\t1\n,\t2\t1\n",
        ',symbol\n0,<blank>\n1, a\n2,","\n',
        "'<blank>' => 0\n'a' => 1\n',' => 2\n================\n'starting_index' => 0\n",
    ],
)
def test_tables_of_tokens_and_ids(tmp_path, content):
    assert read_token_list(write(tmp_path, {"v.txt": content})).labels == ("<blank>", "a", ",")


def test_a_vocabulary_is_found_beside_the_input(tmp_path):
    matrix = write(tmp_path, {"set/a.npy": "", "set/refs.txt": ""})
    assert find_vocabulary(matrix) is None
    above = write(tmp_path, {"vocab.json": ""})
    assert (find_vocabulary(matrix), find_vocabulary(matrix.parent)) == (None, above)
    for name in ("words.txt", "bpe.vocab", "syms.txt", "tokens.txt"):
        assert write(matrix.parent, {name: ""}) == find_vocabulary(matrix) == find_vocabulary(matrix.parent)


def test_rival_vocabularies_are_not_chosen_between(tmp_path):
    write(tmp_path, {"en_dict.txt": "", "fr_dict.txt": ""})
    with pytest.raises(UsageError, match=r"en_dict.txt, fr_dict.txt"):
        find_vocabulary(tmp_path / "a.npy")
