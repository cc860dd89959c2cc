import gzip

import pytest

from beamcli.formats.compressed import read_blocks


@pytest.mark.parametrize(
    ("name", "content"), [("a.gz", b"text\n"), ("a.txt", gzip.compress(b"text\n"))], ids=["plain", "gzip"]
)
def test_the_content_says_how_a_file_is_compressed(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(read_blocks(tmp_path / name, 100)) == [b"text\n"]
