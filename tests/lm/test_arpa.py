"""ARPA files as toolkits write them and as people edit them."""

import bz2
import gzip
import itertools
import lzma
import os
import re
import sys
import tracemalloc

import numpy as np
import pytest

from beamcli.core.errors import InputError
from beamcli.core.layouts.ngram import MAX_ORDER
from beamcli.formats import compressed
from beamcli.lm import arpa
from beamcli.lm.ngram import load_ngram
from tests.lm.naive_ngram import (
    MODELS,
    arpa_text,
    model_scores,
    naive_scores,
    read_entries,
    sentences_for,
)

TEXT = (MODELS / "model.arpa").read_bytes()
ENTRIES = read_entries(MODELS / "model.arpa")
SENTENCES = sentences_for(ENTRIES, count=100)
TINY = b"\\data\\\nngram 1=3\nngram 2=1\n\n\\1-grams:\n-99 <s> -1\n-1 </s>\n-2 a -0.5\n"
TINY += b"\\2-grams:\n-3 a a\n\\end\\\n"


@pytest.fixture
def load(tmp_path):
    def load_bytes(content):
        (tmp_path / "model").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_ngram(tmp_path / "model")

    return load_bytes


SAME_MODEL = {
    "gzip": gzip.compress(TEXT),
    "xz": lzma.compress(TEXT),
    "bzip2": bz2.compress(TEXT, 1),
    "Windows": b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n"),
    "empty lines": TEXT.replace(b"\n", b"\n \n\n"),
    "no empty lines": TEXT.replace(b"\n\n", b"\n").rstrip(),
    "spaces": TEXT.replace(b"\t", b"   ").replace(b"\n", b" \t\n "),
    "preamble": b"Made by a toolkit\nbeginning of data mark: \\data\\\nngram 1=nr\n" + TEXT + b"notes\n",
    "comments": TEXT.replace(b":\n", b":\n# a comment\n").replace(b"ngram 2", b"#\nngram 2"),
    "IRSTLM header": re.sub(rb"ngram (\d)=", rb"ngram  \1=     ", TEXT),
    "SRILM's absent back-offs": TEXT.replace(b"\t0\n", b"\n").replace(b"0\t<s>\t", b"-99\t<s>\t"),
    "exponents": re.sub(rb"-\d\.\d+", lambda number: b"%.20E" % float(number[0]), TEXT),
    "upper case": TEXT.upper(),
}


@pytest.mark.parametrize("block_bytes", [7, 1 << 20])
@pytest.mark.parametrize("form", SAME_MODEL)
def test_the_same_model_in_another_form(form, block_bytes, load, monkeypatch):
    monkeypatch.setattr(compressed, "_BLOCK_BYTES", block_bytes)
    sentences = [[word for word in sentence if "<" not in word] for sentence in SENTENCES]
    scores = model_scores(load(SAME_MODEL[form]), sentences)
    assert scores == pytest.approx(naive_scores(ENTRIES, 4, sentences), abs=1e-5)


@pytest.mark.parametrize("order", range(1, MAX_ORDER + 1))
def test_random_models_with_any_parts_pruned_away(order, load):
    random = np.random.default_rng(order)
    words = [
        "<unk>",
        "<s>",
        "</s>",
        "a",
        "1.5",
        "\x0b\x01",
        "eightchr",
        "eightchr\x1f",
        "é\xa0" * 9,
        "\\",
        "#",
    ]
    ngrams = [(word,) for word in words]
    ngrams += [tuple(random.choice(words, random.integers(order) + 1).tolist()) for _ in range(200)]
    entries = {ngram: (-random.random() * 3, -random.random() * random.integers(2)) for ngram in ngrams}
    sentences = sentences_for(entries)
    scores = model_scores(load(arpa_text(entries, order)), sentences)
    assert scores == pytest.approx(naive_scores(entries, order, sentences), abs=1e-5)


def test_numbers_are_rounded_correctly(load):
    random = np.random.default_rng(0)
    values = -(10 ** random.uniform(-12, 2, 3000))
    fields = [f"{value:.{random.integers(1, 25)}{random.choice(list('efg'))}}" for value in values]
    fields += ["-.5", "-5.", "-0", "+0", "-1e+1", "-1e-400"]
    model = load(arpa_text({(f"w{index}",): (field, 0) for index, field in enumerate(fields)}, 1))
    assert model.unigram_log10()[1:].tolist() == np.array(list(map(float, fields)), np.float32).tolist()


@pytest.mark.parametrize(
    ("line", "log10"), [(b"0.001 a", 0), (b"-inf a", -100), (b"-Inf a -inf", -100), (b"-1e99 a", -100)]
)
def test_extreme_probabilities(line, log10, load):
    assert load(TINY.replace(b"-2 a -0.5", line)).unigram_log10()[3] == log10


def test_a_missing_unk_is_all_but_impossible(load):
    assert model_scores(load(TINY), [["b"]]).tolist() == [-101, -1]


def test_a_missing_sentence_end_is_unknown(load):
    assert model_scores(load(TINY.replace(b"</s>", b"<UNK>")), [["a"]]).tolist() == [-3, -1.5]


def test_the_first_of_repeated_entries_counts(load):
    repeated = TINY.replace(b"-3 a a\n", b"-3 a a\n-4 a a\n").replace(b"-0.5\n", b"-0.5\n-7 a\n")
    model = load(repeated.replace(b"1=3", b"1=4").replace(b"2=1", b"2=2"))
    assert model.words() == ["<unk>", "<s>", "</s>", "a"]
    assert model_scores(model, [["a", "a"]]).tolist() == [-3, -3, -1.5]


def test_words_need_not_be_utf8(load):
    assert load(TINY.replace(b" a", b" \xe9")).words()[3] == "\udce9"


def test_a_model_that_compresses_to_almost_nothing(load):
    words = [f"w{index}" for index in range(20)]
    ngrams = itertools.chain(*(itertools.product(words, repeat=n) for n in (1, 2, 3)))
    content = lzma.compress(arpa_text(dict.fromkeys(ngrams, (-1, -1)), 3).encode())
    assert len(content) < 20**3
    assert model_scores(load(content), [["w19", "w0", "w7"]])[:3].tolist() == [-1, -1, -1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"-3 a a", b"-3 a b", r"line 10: found '-3 a b'; expected 2 words that are all among the 1-grams"),
        (b"-3 a a", b"-3 a", "line 10: found '-3 a'; expected a probability and 2 word"),
        (b"-2 a", b"-2,5 a", "line 8: .* expected a log10 probability"),
        (b"-2 a", b"nan a", "line 8: .* expected a log10 probability"),
        (b"-0.5", b"inf", "line 8: .* back-off"),
        (b"-0.5", b"-0.5 0", "line 8: .* back-off"),
        (b"1=3", b"1=4", "promises 4 1-grams and the file has 3"),
        (b"2=1", b"2=0", "promises 0 2-grams and the file has 1"),
        (b"ngram 2=1", b"", r"line 9: .* expected \\end\\"),
        (b"ngram 2=1", b"ngram 3=1", "line 3: .* expected 'ngram 2=COUNT'"),
        (b"\\2-grams", b"\\3-grams", r"line 9: .* expected \\2-grams:"),
        (b"\\end\\\n", b"", "cut short"),
        (b" a\n\\end\\\n", b"", "cut short"),
        (b"\\data", b"iARPA\n\\data", "compile-lm"),
        (b"\\data", b"\xff\xfe\\\0d\0", "UTF-16"),
    ],
)
@pytest.mark.parametrize("block_bytes", [7, 1 << 20])
def test_faults_are_named(old, new, message, block_bytes, load, monkeypatch):
    monkeypatch.setattr(compressed, "_BLOCK_BYTES", block_bytes)
    with pytest.raises(InputError, match=message):
        load(TINY.replace(old, new))


def test_too_high_an_order_is_refused(load):
    with pytest.raises(InputError, match="an order up to 12"):
        load(arpa_text({("a",): (-1, 0)}, 13))


@pytest.mark.parametrize("codec", [gzip, lzma, bz2])
def test_damaged_compression_is_named(codec, load):
    whole = codec.compress(TEXT)
    for broken in whole[:-3], whole[:500], whole[:500] + bytes(20) + whole[520:]:
        with pytest.raises(InputError, match="cut short or damaged"):
            load(broken)


@pytest.mark.parametrize(("filler", "message"), [(b"\n", "the rest of the header"), (b"a", "over 4 MiB")])
def test_endless_filler_is_refused_early(filler, message, load):
    with pytest.raises(InputError, match=message):
        load(gzip.compress(b"\\data\\\n") + gzip.compress(filler * 2**20) * 5000)


def test_claims_in_the_header_take_no_memory(load):
    load(TINY)
    tracemalloc.start()
    with pytest.raises(InputError, match="promises 999,999,999,999,999 2-grams"):
        load(TINY.replace(b"2=1", b"2=999999999999999"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_a_file_is_parsed_once_until_it_changes(load, tmp_path, monkeypatch):
    first, path = load(TINY), tmp_path / "model"
    with monkeypatch.context() as patch:
        patch.delattr(arpa, "parse_arpa")
        assert load_ngram(path).stamp == first.stamp
    status = path.stat()
    path.write_bytes(TINY.replace(b"-2 a", b"-7 a"))
    if os.name == "posix":  # Python sees no other time of change on Windows
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    changed = load_ngram(path)
    assert (first.unigram_log10()[3], changed.unigram_log10()[3]) == (-2, -7)
    assert changed.stamp != first.stamp


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(is_terminal, load, monkeypatch, capsys):
    monkeypatch.setattr(compressed, "_PROGRESS_FROM_BYTES", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    assert load(gzip.compress(TEXT)).order == 4
    assert ("Reading 'model'" in capsys.readouterr().err) == is_terminal
