import pickle
import shutil

import kaldi_native_io as kaldi
import numpy as np
import pytest

from beamcli.core.errors import InputError
from beamcli.formats.posteriors.files import list_entries
from tests.cli.running import beamcli
from tests.formats.reading import LETTERS, log_softmax, read_file, reader_for, spoken

LABELS = ["", *LETTERS]
TEXTS = {"line1": "the mill", "é/2": "by the old bridge"}
MATRICES = {key: log_softmax(spoken(text)).astype("f4") for key, text in TEXTS.items()}
METHODS = kaldi.CompressionMethod


def write(writer=kaldi.FloatMatrixWriter, options="", *method):
    with writer(f"ark,scp{options}:a.ark,a.scp") as table:
        for key, matrix in MATRICES.items():
            table.write(key, matrix.astype("f8") if writer is kaldi.DoubleMatrixWriter else matrix, *method)


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "how",
    [
        (kaldi.FloatMatrixWriter,),
        (kaldi.FloatMatrixWriter, ",t"),
        (kaldi.DoubleMatrixWriter,),
        (kaldi.CompressedMatrixWriter, "", METHODS.kSpeechFeature),
        (kaldi.CompressedMatrixWriter, "", METHODS.kTwoByteAuto),
        (kaldi.CompressedMatrixWriter, "", METHODS.kOneByteAuto),
    ],
)
def test_every_kind_of_archive_and_its_index(how):
    write(*how)
    for name in ("a.ark", "a.scp", shutil.copy("a.ark", "a.txt")):
        assert read_file(name, LABELS) == TEXTS


def test_text_with_zero_probabilities_and_windows_line_ends(tmp_path):
    (tmp_path / "a.ark").write_bytes(b"\xef\xbb\xbfu  [\r\n -inf 0 -inf\r\n -inf -inf 0 ]\r\n\r\nv [ ]\r\n")
    assert read_file("a.ark", ["", "a", "b"]) == {"u": "ab", "v": ""}


def test_a_folder_gives_each_utterance_once_with_pylaias_symbols(tmp_path):
    write()
    symbols = ["<ctc>", "<space>", *LETTERS[1:]]
    (tmp_path / "syms.txt").write_text("".join(f"{label} {id}\n" for id, label in enumerate(symbols)))
    assert beamcli("decode", ".").out.split() == ["line1", "the", "mill", "é/2", "by", "the", "old", "bridge"]


def test_a_cut_archive_fails_at_the_cut(tmp_path):
    write()
    (tmp_path / "a.ark").write_bytes((tmp_path / "a.ark").read_bytes()[:-1])
    for name in ("a.ark", "a.scp"):
        whole, cut = list_entries(name, reader_for())
        assert np.array_equal(whole.load(), MATRICES["line1"])
        with pytest.raises(InputError, match=r"é/2.* is cut"):
            cut.load()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.scp", b"u echo x > made |\n", "commands"),
        ("a.scp", b"u b.ark:3[0:4]\n", "ranges"),
        ("a.scp", b"u -\n", "no such file"),
        ("a.ark", b"u PKL" + pickle.dumps([[1.0]]), "pickles"),
        ("a.ark", b"u \0BFM \4\xff\xff\xff\x7f\4\x20\0\0\0", "cut"),
        ("a.ark", b"u [\n 1 2\n 3 ]\n", "number of columns"),
        ("a.ark", b"u [\n 1 2 ]\nu [\n 3 4 ]\n", "twice"),
        ("a.ark", b"", "no matrix"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_of_matrices_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_file(name, LABELS)
    assert [path.name for path in tmp_path.iterdir()] == [name]
