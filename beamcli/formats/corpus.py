"""Text with a sentence on each line, as language models are trained and tested on."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from beamcli.core.errors import InputError
from beamcli.formats.compressed import read_blocks
from beamcli.formats.transcripts.forms import looks_like_id

# Text prepared for IRSTLM or CMU Sphinx has these already.
_SENTENCE_MARKS = re.compile(r"</?[sS]>")
_LINES_INSPECTED = 200
_MAX_LINE_BYTES = 1 << 27


def read_corpus(path: Path) -> Iterator[str]:
    """Blocks of whole lines, with composed accents and without sentence marks."""
    lines_before = 0
    for block in read_blocks(path, _MAX_LINE_BYTES):
        try:
            text = block.decode()
        except UnicodeDecodeError as error:
            line = lines_before + block.count(b"\n", 0, error.start) + 1
            raise InputError(f"{path}, line {line}: the text is not UTF-8; save it as UTF-8") from None
        lines_before += block.count(b"\n")
        # Files joined with cat keep their byte-order marks.
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").replace("\0", " ")
        yield unicodedata.normalize("NFC", _SENTENCE_MARKS.sub(" ", text))


def begins_with_ids(block: str) -> bool:
    """Whether these look like `id text` lines, as references do."""
    rows = [row for line in block.split("\n", _LINES_INSPECTED)[:-1] if (row := line.split(maxsplit=1))]
    firsts = {row[0] for row in rows}
    fitting = sum(len(row) == 2 and looks_like_id(row[0]) for row in rows)
    return len(rows) == len(firsts) > 1 and fitting >= 0.8 * len(rows)


def without_ids(block: str) -> str:
    return re.sub(r"(?m)^[^\S\n]*\S+", "", block)
