"""`beamcli lm train` and `beamcli lm score`."""

import gzip
import json
import lzma
import sys
import unicodedata

import numpy as np
import pytest

from beamcli import UsageError, score_lm, train_lm
from beamcli.lm.ngram import load_ngram
from tests.cli.running import beamcli, start
from tests.lm.naive_ngram import MODELS, kenlm_scores, model_scores, naive_scores, read_entries

TEXT = "le café est chaud\nle thé est vert\nl'eau est chaude\n"
PIECES = ["<blank>", "▁l", "▁le", "st", "▁e", "▁est", "▁", *"acdefhlrstuvé'"]


def train(*options, text=TEXT):
    status, out, err = beamcli("lm", "train", *options, stdin=text.encode())
    assert status == 0, err
    return out


def score(model, text, *options):
    status, out, err = beamcli(
        "lm", "score", "--lm", model, "--format", "json", *options, stdin=text.encode()
    )
    assert status == 0, err
    return json.loads(out)


def words_of(tmp_path, *options, text=TEXT):
    train("-o", tmp_path / "model.arpa", *options, text=text)
    return load_ngram(tmp_path / "model.arpa").words()[3:]


@pytest.fixture
def vocab(tmp_path):
    def write(labels):
        (tmp_path / "vocab.json").write_text(json.dumps(labels))
        return tmp_path / "vocab.json"

    return write


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", " \n\n").replace(" ", "\t\xa0 ").rstrip().encode(),
        unicodedata.normalize("NFD", TEXT).encode(),
        "".join(f"<s> {line} </s>\n" for line in TEXT.splitlines()).encode(),
        gzip.compress(TEXT.encode()),
        lzma.compress(TEXT.encode()),
    ],
    ids=["Windows", "old Mac", "loose spaces", "decomposed", "sentence marks", "gzip", "xz"],
)
def test_the_same_text_in_another_form(content, tmp_path):
    (tmp_path / "text").write_bytes(content)
    assert train(tmp_path / "text") == beamcli("lm", "train", stdin=content).out == train()


def test_several_files_are_one_corpus(tmp_path):
    (tmp_path / "text").write_text(TEXT.rstrip(), encoding="utf-8")
    assert train(tmp_path / "text", "-", tmp_path / "text") == train(text=TEXT * 3)


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".xz", lzma)])
def test_the_suffix_asks_for_compression(suffix, codec, tmp_path):
    train("-o", tmp_path / f"model.arpa{suffix}")
    assert codec.decompress((tmp_path / f"model.arpa{suffix}").read_bytes()).decode() == train()


@pytest.mark.parametrize("text", [TEXT, "a\n", "a <unk> <UNK> a\n"])
@pytest.mark.parametrize("options", ["--order 1", "--order 6", "--prune 9", "--prune 0,1", "--unit char"])
def test_tiny_models_load_in_kenlm(text, options, tmp_path):
    kenlm, path = pytest.importorskip("kenlm"), tmp_path / "model.arpa"
    train(*options.split(), "-o", path, text=text)
    sentences = [line.split() for line in (TEXT + "a | a\n").splitlines()]
    assert model_scores(load_ngram(path), sentences) == pytest.approx(kenlm_scores(kenlm, path, sentences))


def test_a_character_model_names_the_space(tmp_path, vocab):
    assert words_of(tmp_path, "--unit", "char", text="ab c\n") == ["a", "b", "|", "c"]
    assert words_of(tmp_path, "--unit", "char", text="a| c\n") == ["a", "|", "<space>", "c"]
    unspaced = vocab(["<blank>", "你", "好"])
    assert words_of(tmp_path, "--unit", "char", "--vocab", unspaced, text="你 好。\n") == ["你", "好"]


def test_a_token_model_uses_nemo_codes(tmp_path, vocab):
    words = words_of(tmp_path, "--unit", "token", "--vocab", vocab(PIECES), text="Le thé, est x\n")
    assert [PIECES[ord(word) - 100] for word in words] == ["▁le", "▁", "t", "h", "é", "▁est"]


def test_a_vocabulary_sets_case_and_punctuation(tmp_path, vocab):
    letters = vocab(["<pad>", "|", "'", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"])
    text = "“Well-known,” she said; 'it’s fine.'\n"
    assert " ".join(words_of(tmp_path, "--vocab", letters, text=text)) == "WELL KNOWN SHE SAID IT'S FINE"
    assert "train with its --vocab" in beamcli("lm", "train", stdin=text.encode()).err


def test_ids_are_not_words():
    with_ids = "".join(f"utt-{number} {line}\n" for number, line in enumerate(TEXT.splitlines()))
    status, _, err = beamcli("lm", "train", stdin=with_ids.encode())
    assert (status, "give --ids" in err) == (2, True)
    assert train("--ids", text=with_ids) == train()
    assert "utt-1" in train("--no-ids", text=with_ids)
    assert score(MODELS / "trie.bin", with_ids) == score(MODELS / "trie.bin", TEXT)


@pytest.mark.parametrize(
    ("words", "stdin", "status", "message"),
    [
        ("train --order 13", b"a", 2, "expected 1 to 12"),
        ("train --prune 1,0", b"a", 2, "never fall"),
        ("train --prune 0,x", b"a", 2, "such as 0,0,1"),
        ("train --prune 0 0 1", b"a", 2, "use commas"),
        ("train --order 2 --prune 0,0,1", b"a", 2, "up to 2 counts"),
        ("train --unit token", b"a", 2, "--vocab"),
        ("train -o model.bin", b"a", 2, "name it model.arpa"),
        ("train -o old.arpa", b" \n\n", 1, "has 0 words"),
        ("train -o old.arpa", b"a\ncaf\xe9\n", 1, "line 2: the text is not UTF-8"),
        ("train absent.txt", b"", 1, "absent.txt: No such file"),
        ("train old.arpa -o old.arpa", b"", 2, "would overwrite the input"),
        ("score", b"a", 2, "--lm"),
        ("score --lm old.arpa", b"\n", 1, "no sentences"),
        ("score --lm old.arpa -o old.arpa", b"a", 2, "named as a .arpa file"),
    ],
)
def test_mistakes_are_named_and_lose_nothing(words, stdin, status, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = (MODELS / "model.arpa").read_bytes()
    (tmp_path / "old.arpa").write_bytes(old)
    outcome = beamcli("lm", *words.split(), stdin=stdin)
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


def test_redirected_input_is_not_overwritten(tmp_path):
    (tmp_path / "text").write_text("a b\n")
    with (tmp_path / "text").open() as source:
        process = start("lm", "train", "-o", tmp_path / "text", stdin=source)
        process.communicate()
    status = 1 if sys.platform == "win32" else 2  # Windows itself refuses to replace an open file
    assert (process.returncode, (tmp_path / "text").read_text()) == (status, "a b\n")


def test_scores_and_perplexity():
    sentences = [["PUT", "THE", "KETTLE", "ON"], ["THE", "ZEBRA", "IS", "WARM"]]
    expected = naive_scores(read_entries(MODELS / "model.arpa"), 4, sentences)
    report = score(MODELS / "model.arpa", "PUT THE KETTLE ON\n\nThe zebra, is warm.\n")
    assert [row["log10"] for row in report["scores"]] == pytest.approx([sum(expected[:5]), sum(expected[5:])])
    assert report["scores"][0]["lm"] == pytest.approx(sum(expected[:5]) * np.log(10))
    assert report["perplexity"] == pytest.approx(10 ** -expected.mean())
    assert report["known_perplexity"] == pytest.approx(10 ** -np.delete(expected, 6).mean())
    assert (report["sentences"], report["units"], report["unknown_rate"]) == (2, 8, 1 / 8)


def test_text_output():
    words, text = ("lm", "score", "--lm", MODELS / "probing.bin"), "THE \x1b[2J\n"
    report, lines = score(MODELS / "probing.bin", text), beamcli(*words, stdin=text.encode()).out.splitlines()
    assert lines[:2] == ["log10\twords\tunknown\ttext", f"{report['log10']:.4f}\t2\t1\tTHE \\x1b[2J"]
    assert lines[2] == "# sentences: 1; words: 2; unknown: 1 (50.00%)"
    assert lines[3].startswith(f"# perplexity: {report['perplexity']:.2f}")
    assert beamcli(*words, "--summary", stdin=text.encode()).out.splitlines() == lines[2:]


@pytest.mark.parametrize(("unit", "units"), [("word", 4), ("char", 15), ("token", 11)])
def test_text_is_put_in_the_models_unit_and_case(unit, units, tmp_path, vocab):
    options, path = ("--vocab", vocab(PIECES)), tmp_path / "model.arpa"
    train("--unit", unit, "-o", path, *options)
    plain = score(path, "le thé est vert\n", *options)
    assert (plain["unit"], plain["units"], plain["unknown"]) == (unit, units, 0)
    assert plain["perplexity"] < 3
    assert score(path, "LE THE\u0301, est vert!\n", *options)["log10"] == plain["log10"]


def test_text_without_spaces_is_split_into_the_models_words(tmp_path):
    train("-o", tmp_path / "model.arpa", text="现在 是 北京时间\n北京 几点 了\n")
    report = score(tmp_path / "model.arpa", "现在是北京时间\n现在 是 北京时间\n")
    assert report["scores"][0]["log10"] == report["scores"][1]["log10"]


PROSE = "He has a brain.\n“He was the friend (of the family)—and kind,” isn’t he? Well-known.\n"


def test_punctuation_is_set_apart_as_the_decoder_sets_it(tmp_path, vocab):
    apart = "He has a brain . “ was the friend ( of family ) — and kind , ” isn't he ? Well-known"
    assert " ".join(words_of(tmp_path, text=PROSE)) == apart
    assert score(tmp_path / "model.arpa", PROSE)["unknown"] == 0
    assert "brain." in words_of(tmp_path, "--as-is", text=PROSE)
    letters = vocab(["<pad>", "|", *"abcdefghijklmnopqrstuvwxyz'.,"])
    written = "he has a brain . was the friend of family and kind , isn't well known"
    assert " ".join(words_of(tmp_path, "--vocab", letters, text=PROSE)) == written


def test_a_paragraph_is_cut_where_the_vocabulary_cannot_end_a_sentence(vocab):
    letters = vocab(["<pad>", "|", *"abcdefghijklmnopqrstuvwxyz"])
    assert train("--vocab", letters, text="A b. “C!” D?\n") == train(text="a b\nc\nd\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("现在几点了？\n请换TV台。\n", "现 在 几 点 了 ？ 请 换 T V 台 。"),
        ("现在 几点 了\n", "现在 几点 了"),
        ("วันนี้ดีมาก มากมาก\n", "ว ั น ี ้ ด ม า ก |"),
        ("we flew to 北京\n", "we flew to 北京"),
    ],
)
def test_unsegmented_text_gives_a_character_model(text, words, tmp_path):
    assert " ".join(words_of(tmp_path, text=text)) == words


def test_a_mixture_is_scored_word_by_word(tmp_path):
    paths, words = [MODELS / "model.arpa", tmp_path / "own.arpa"], ["THE", "KETTLE", "IS", "WARM"]
    train("-o", paths[1], text="the kettle is warm\nthe tea is not\n")
    first = naive_scores(read_entries(paths[0]), 4, [words])
    second = naive_scores(read_entries(paths[1]), 4, [[word.lower() for word in words]])
    expected = np.log10(0.7 * 10**first + 0.3 * 10**second)
    report = score(paths[0], " ".join(words), "--lm", paths[1], "--lm-weights", "0.7,0.3")
    assert report["perplexity"] == pytest.approx(10 ** -expected.mean(), rel=1e-5)
    assert score_lm([" ".join(words)], paths, lm_weights=[7, 3]).perplexity == report["perplexity"]


def test_python_trains_on_sentences_files_or_both(tmp_path):
    text, model = tmp_path / "text", tmp_path / "model.arpa"
    text.write_text(TEXT, encoding="utf-8")
    for corpus, copies in (iter(TEXT.splitlines()), 1), (str(text), 1), ([text, TEXT, text], 3):
        assert train_lm(corpus, model)[:3] == ("word", 3 * copies, 11 * copies)
        assert model.read_text(encoding="utf-8") == train(text=TEXT * copies)
    with pytest.raises(UsageError, match="`order` is 0"):
        train_lm(text, model, order=0)
    with pytest.raises(UsageError, match="would overwrite"):
        train_lm(text, text)
