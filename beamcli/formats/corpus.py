"""Text with a sentence on each line, as language models are trained and tested on."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path

from beamcli.core.characters import compose
from beamcli.core.errors import InputError, UsageError, warn
from beamcli.formats.compressed import read_blocks
from beamcli.formats.transcripts.forms import looks_like_id

# A file, or any number of sentences and `Path`s
Corpus = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# Text prepared for IRSTLM or CMU Sphinx has these already.
_SENTENCE_MARKS = re.compile(r"</?[sS]>")
_LINES_INSPECTED = 200
_MAX_LINE_BYTES = 1 << 27
_BLOCK_SENTENCES = 10_000


def corpus_files(corpus: Corpus) -> list[Path]:
    """Those that can be told without using up an iterator. `-` is standard input."""
    parts = _parts(corpus)
    paths = [part for part in parts if isinstance(part, os.PathLike)] if isinstance(parts, Sequence) else []
    return [Path("/dev/stdin" if os.fspath(path) == "-" else path) for path in paths]


def corpus_blocks(corpus: Corpus, ids: bool | None, may_guess: bool) -> Iterator[str]:
    """Blocks of whole lines, with composed accents and without sentence marks.

    `ids` says whether a file's lines begin with ids. Serial numbers look the same, so where a wrong guess
    would go unseen the user has to say.
    """
    for are_sentences, group in groupby(_parts(corpus), lambda part: isinstance(part, str)):
        while are_sentences and (sentences := list(islice(group, _BLOCK_SENTENCES))):
            yield _cleaned("\n".join([*map(str, sentences), ""]))
        for path in group:
            if not isinstance(path, os.PathLike):
                raise UsageError(f"the text holds a {type(path).__name__}; expected strings or Paths")
            has_ids = ids
            for block in _read_file(Path(path)):
                if has_ids is None and (has_ids := _begins_with_ids(block)):
                    found = f"the lines of {path} seem to begin with ids"
                    if not may_guess:
                        raise UsageError(f"{found}; give --ids to leave them out, or --no-ids to keep them")
                    warn(f"{found}, which are left out; --no-ids keeps them")
                yield re.sub(r"(?m)^[^\S\n]*\S+", "", block) if has_ids else block


def _parts(corpus: Corpus) -> Iterable[str | os.PathLike[str]]:
    return [Path(corpus)] if isinstance(corpus, str | os.PathLike) else corpus


def _read_file(path: Path) -> Iterator[str]:
    lines_before = 0
    for block in read_blocks(path, _MAX_LINE_BYTES):
        try:
            text = block.decode()
        except UnicodeDecodeError as error:
            line = lines_before + block.count(b"\n", 0, error.start) + 1
            raise InputError(f"{path}, line {line}: the text is not UTF-8; save it as UTF-8") from None
        lines_before += block.count(b"\n")
        yield _cleaned(text)


def _cleaned(text: str) -> str:
    # Files joined with cat keep their byte-order marks.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").replace("\0", " ")
    return compose(_SENTENCE_MARKS.sub(" ", text))


def _begins_with_ids(block: str) -> bool:
    """Whether these look like `id text` lines, as references do."""
    rows = [row for line in block.split("\n", _LINES_INSPECTED)[:-1] if (row := line.split(maxsplit=1))]
    firsts = {row[0] for row in rows}
    fitting = sum(len(row) == 2 and looks_like_id(row[0]) for row in rows)
    return len(rows) == len(firsts) > 1 and fitting >= 0.8 * len(rows)
