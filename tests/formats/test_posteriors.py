import io
import json
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from beamcli.core.errors import InputError
from beamcli.formats.posteriors import npy
from beamcli.formats.posteriors.files import is_posteriors, list_entries, read_lengths
from beamcli.formats.posteriors.npy import read_chunks
from tests.formats.reading import LETTERS, padded, read_file, reader_for, spoken

LABELS = ["", *LETTERS]
TEXTS = {"u1": "we sell eggs", "u2": "all good books seem too short", "u3": "no"}
MATRICES = {key: spoken(text) for key, text in TEXTS.items()}
LENGTHS = [len(matrix) for matrix in MATRICES.values()]
# Only the lengths can tell this padding from speech.
NOISY_BATCH = np.stack(
    [np.concatenate([matrix, *[spoken("zz")] * 40])[: max(LENGTHS)] for matrix in MATRICES.values()]
)
NUMBERED = dict(zip("012", TEXTS.values(), strict=True))
SMALL = np.array([[0.5, -1.25, 3], [-2, 0.125, 1e-3], [7, 8, -9.5], [1, 2.5, 3]])


def loaded(path):
    return [entry.load() for entry in list_entries(path, reader_for())]


def npy_bytes(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def claiming(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue() + bytes(64)


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8", "i1", ">i8", "u2", "?"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_load_as_numpy_loads_them(tmp_path, dtype, order):
    array = np.abs(SMALL).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "b.npz", array)
    np.savez_compressed(tmp_path / "c.npz", array)
    with (tmp_path / "d.logits").open("wb") as file:
        np.lib.format.write_array(file, array, version=(3, 0))
    for path in tmp_path.iterdir():
        (found,) = loaded(path)
        assert found.dtype == array.dtype and np.array_equal(found, array)


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_large_arrays_are_mapped_unless_compressed(tmp_path, monkeypatch, save):
    monkeypatch.setattr(npy, "MAPPED_BYTES", 1 << 20)
    array = np.random.default_rng(0).normal(size=(100_000, 29)).astype("f4")
    array[20_000:] = 1
    save(tmp_path / "long", array)
    (found,) = loaded(next(tmp_path.iterdir()))
    assert np.array_equal(found, array)
    assert isinstance(found.base, np.memmap) == (save is not np.savez_compressed)


def test_small_archives_do_not_stay_open(tmp_path):
    resource = pytest.importorskip("resource")
    np.savez(tmp_path / "a.npz", SMALL)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        entries = [entry for _ in range(250) for entry in list_entries(tmp_path / "a.npz", reader_for())]
        assert np.array_equal(entries[-1].load(), SMALL)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_threads_load_one_archive_together(tmp_path):
    arrays = {f"k{i}": SMALL + i for i in range(200)}
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda entry: entry.load(), list_entries(tmp_path / "a.npz", reader_for())))
    assert np.array_equal(found, list(arrays.values()))


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        (MATRICES, TEXTS),
        ({key: matrix[None] for key, matrix in MATRICES.items()}, TEXTS),
        (MATRICES | {"vocab": LABELS, "frame_seconds": 0.02}, TEXTS),
        (dict(zip(TEXTS, NOISY_BATCH, strict=True)) | {"lengths": LENGTHS}, TEXTS),
        ({"u3": NOISY_BATCH[2], "u3_len": LENGTHS[2], "u1": MATRICES["u1"]}, {"u3": "no", "u1": TEXTS["u1"]}),
        ({"u3": MATRICES["u3"]}, {"u3": "no"}),
        ({"logits": MATRICES["u3"]}, {None: "no"}),
        ({"logits": NOISY_BATCH[2:], "lens": LENGTHS[2:], "ids": ["u3"]}, {"u3": "no"}),
        ({"logits": NOISY_BATCH, "lengths": LENGTHS, "ids": list(TEXTS)}, TEXTS),
        ({"x": NOISY_BATCH.swapaxes(0, 1), "x_lens": LENGTHS, "utt_ids": np.array(list(TEXTS), "S")}, TEXTS),
        ({"arr_0": NOISY_BATCH, "arr_1": LENGTHS}, NUMBERED),
        ({"p": NOISY_BATCH, "n_valid": LENGTHS, "text_ids": list(TEXTS)}, TEXTS),
        (
            {
                "p": NOISY_BATCH,
                "input_lengths": LENGTHS,
                "target_lengths": [1, 1, 1],
                "targets": np.eye(3, dtype=int),
            },
            NUMBERED,
        ),
        ({"p": padded(list(MATRICES.values()), -100).swapaxes(0, 1), "ids": [0, 1, 2]}, NUMBERED),
        ({"a": MATRICES["u3"], "b": np.empty(0)}, {"a": "no", "b": ""}),
    ],
)
def test_archives(tmp_path, members, expected):
    np.savez(tmp_path / "a.npz", **members)
    assert read_file(tmp_path / "a.npz", LABELS) == expected
    if not any(np.asarray(value).dtype.kind == "S" for value in members.values()):
        (tmp_path / "a.json").write_text(json.dumps({k: np.asarray(v).tolist() for k, v in members.items()}))
        assert read_file(tmp_path / "a.json", LABELS) == expected


def test_a_json_list_of_matrices(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([matrix.tolist() for matrix in MATRICES.values()]))
    assert read_file(tmp_path / "a.json", LABELS) == NUMBERED


@pytest.mark.parametrize(
    "content",
    [
        "{0}\n{1}\n{2}\n",
        "{0}, {1}, {2}",
        "[{0}, {1}, {2}]",
        "u3 {2}\nu1\t{0}\n\nu2 {1}\n",
        "\ufeffid,frames\r\nu1,{0}\r\nu2,{1}\r\nu3,{2}\r\n",
        '{{"u1": {0}, "u2": {1}, "u3": {2}}}',
    ],
)
def test_lengths_from_a_file(tmp_path, content):
    (tmp_path / "lengths.txt").write_bytes(content.format(*LENGTHS).encode())
    lengths = read_lengths(tmp_path / "lengths.txt")
    np.savez(tmp_path / "batch.npz", logits=NOISY_BATCH, ids=list(TEXTS))
    np.savez(tmp_path / "keys.npz", **dict(zip(TEXTS, NOISY_BATCH.swapaxes(1, 2), strict=True)))
    for name in ("batch.npz", "keys.npz"):
        assert read_file(tmp_path / name, LABELS, lengths) == TEXTS


def test_lengths_by_id_reach_files_in_folders(tmp_path):
    (tmp_path / "b").mkdir()
    np.save(tmp_path / "b" / "u.npy", NOISY_BATCH[2])
    assert read_file(tmp_path / "b" / "u.npy", LABELS, {"u": 1, "b/u": LENGTHS[2]}) == {None: "no"}
    with pytest.raises(InputError, match="none for 'u'"):
        read_file(tmp_path / "b" / "u.npy", LABELS, {"v": 1})


def table(delimiter, end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in SMALL.tolist())


@pytest.mark.parametrize(
    "content",
    [
        table(","),
        table(", "),
        table(";", ";\r\n"),
        table("\t", "\n\n"),
        table("  ", " \n"),
        table(";").replace(".", ","),
        table(" ").replace(".", ","),
        '"' + table('","', '"\n"')[:-1],
        "\ufeff# scores\n" + table(" "),
        "Model 3\n\n<blank>,a,1\n" + table(",") + ",,\n",
        "0,1,2\n" + table(","),
        ",0,1,2\n" + "".join(f"{i},{row}\n" for i, row in enumerate(table(",").split())),
        "frame,_,a,b\n" + "".join(f"{i},{row}\n" for i, row in enumerate(table(",").split(), 1)),
    ],
)
def test_delimited_text(tmp_path, content):
    (tmp_path / "m.csv").write_bytes(content.encode())
    assert is_posteriors(tmp_path / "m.csv")
    assert np.array_equal(loaded(tmp_path / "m.csv"), [SMALL])


def zipped(content, flip=None):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("k.npy", content)
    return stream.getvalue().replace(*flip) if flip else stream.getvalue()


BAD_FILES = {
    "cut.npy": (npy_bytes(SMALL)[:-5], "needs 96 bytes, but 91 follow"),
    "header.npy": (npy_bytes(SMALL)[:40], "header is cut"),
    "nothing.npy": (b"", "is empty"),
    "two.npy": (npy_bytes(SMALL) * 2, "beamcli stream"),
    "object.npy": (npy_bytes(np.array([SMALL, None], object)), "object array"),
    "huge.npy": (claiming((10**9, 10**4)), "40,000,000,000,000 bytes"),
    "hollow.npy": (claiming((10**15, 0, 3)), "damaged"),
    "huge.npz": (zipped(claiming((10**9, 10**4))), r"\[k\].*40,000,000,000,000 bytes"),
    "cut.npz": (zipped(npy_bytes(SMALL))[:-30], "cut, damaged"),
    "flipped.npz": (zipped(npy_bytes(np.tile(SMALL, 99)), (b"\xe0\x3f", b"\xe1\x3f")), r"\[k\] is cut, dam"),
    "model.pt": (b"PK", "pickle"),
    "sound.wav": (b"RIFF\0\0", "beamcli posteriors"),
    "empty.csv": (b"", "is empty"),
    "cleared.tsv": (b"\t\t\r\n\r\n", "is empty"),
    "cut.csv": (b"1.5,2,3\n\n4,5\n", "line 3 has 2 values, but line 1 has 3"),
    "word.csv": (b"1.5,x,3\n4,5,6\n", "line 1, field 2 is 'x'"),
    "sheet.csv": (b"1.5,2,3\n#N/A,5,6\n", "line 2, field 1"),
    "gap.csv": (b"1.5,2,3\n4,,6\n", "line 2, field 2 is ''"),
    "refs.txt": (b"a the cat\nb a dog\n", "no rows of numbers"),
    "ragged.json": (b"[[1, 2], [3, 4], [5]]", "row 2"),
    "cut.json": (b"[[1, 2], [3", "column 12"),
    "vocab.json": (b'{"a": 0}', "no matrix"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_and_nothing_is_allocated_for_them(tmp_path, name):
    content, message = BAD_FILES[name]
    (tmp_path / name).write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message) as raised:
            loaded(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()
    assert name in str(raised.value)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"ids": ["a", "a", "b"]}, "2 distinct ids for 3"),
        ({"ids": np.array(list(TEXTS), object)}, "object array"),
        ({"lengths": [1, 2]}, "2 lengths"),
        ({"in_len": LENGTHS, "out_len": LENGTHS}, "in_len, out_len"),
    ],
)
def test_a_batch_with_unusable_ids_or_lengths_is_not_decoded(tmp_path, members, message):
    np.savez(tmp_path / "a.npz", logits=NOISY_BATCH, **members)
    (entry,) = list_entries(tmp_path / "a.npz", reader_for(LABELS))
    with pytest.raises(InputError, match=f"a.npz.*{message}"):
        entry.load()


def test_a_bad_member_fails_alone(tmp_path):
    np.savez(tmp_path / "a.npz", a=SMALL, b=np.array([None]), c=SMALL)
    first, bad, last = list_entries(tmp_path / "a.npz", reader_for())
    assert np.array_equal(first.load(), last.load())
    with pytest.raises(InputError, match=r"a.npz\[b\]"):
        bad.load()


def test_a_folders_other_files_are_not_posteriors(tmp_path):
    others = {
        "vocab.json": '{"a": 0}',
        "labels.json": '["a", "b"]',
        "tokenizer.json": '{"model": {"vocab": [["a", 0.0]]}}',
        "tokens.txt": "0 0\n1 1\n",
        "truth.txt": "1 5 3 2\n2 4 4\n",
        "manifest.csv": "id,seconds,text\n1,2.5,hello\n2,3.5,there\n",
        "durations.tsv": "1\t2.5\n2\t3.5\n".replace("1\t", "a\t").replace("2\t", "b\t"),
        "notes.txt": "",
        "._a.npy": "",
        "lm.arpa": "",
    }
    matrices = {
        "a.txt": table(" "),
        "b.json": "[[-1, 2]]",
        "c.json": '{"ids": ["a"], "p": [[[0.5]]]}',
        "d.NPY": "",
    }
    for name, content in (others | matrices).items():
        (tmp_path / name).write_text(content)
    np.save(tmp_path / "lengths.npy", LENGTHS)
    np.save(tmp_path / "camera_lens.npy", SMALL)
    assert {path.name for path in tmp_path.iterdir() if is_posteriors(path)} == {*matrices, "camera_lens.npy"}


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 7))


def test_chunks_are_read_as_they_come():
    chunks = [SMALL, SMALL[:0], SMALL[:1].astype(">f2")]
    stream = Trickle(b"".join(map(npy_bytes, chunks)) + npy_bytes(SMALL)[:-1])
    found = read_chunks(stream)
    assert np.array_equal(next(found), SMALL) and stream.tell() == len(npy_bytes(SMALL))
    assert all(np.array_equal(next(found), chunk) for chunk in chunks[1:])
    with pytest.raises(InputError, match=r"chunk 4.*cut"):
        next(found)
    with pytest.raises(InputError, match="chunk 1 claims"):
        next(read_chunks(io.BytesIO(claiming((10**9, 10**4)))))
