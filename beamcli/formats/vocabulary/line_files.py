"""Vocabularies in plain text: a token a line, alone or with its id, count or score."""

import re
from itertools import pairwise, takewhile
from pathlib import Path

from beamcli.core.characters import compose
from beamcli.core.errors import InputError
from beamcli.formats.tables import find_column, heading_key, read_cells
from beamcli.formats.vocabulary.labels import (
    DEEPSPEECH,
    FAIRSEQ,
    LINES,
    MAPPING,
    PADDLE,
    SENTENCEPIECE,
    TokenList,
    checked_labels,
    labels_by_id,
)
from beamcli.formats.vocabulary.word_marks import BLANK_NAMES, PAD_NAMES, is_special

FAIRSEQ_SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
_HEADER_LINES = 5  # a title may stand above the header
# The most telling first.
_TOKEN_HEADINGS = (
    "token",
    "char",
    "character",
    "symbol",
    "piece",
    "grapheme",
    "unit",
    "label",
    "text",
    "word",
)
_ID_HEADINGS = ("tokenid", "charid", "labelid", "id", "index", "idx", "column")
_PADDLE_NAMES = r"ppocr|paddle|^(?!char|letter|token|vocab|lang|unit|label|phone)\w+_dict\.txt$"


def text_tokens(text: str, path: Path) -> TokenList:
    # Not splitlines(): it also breaks at characters that are tokens, such as U+2028.
    lines = text.rstrip("\n").split("\n")
    if table := _table_tokens(lines, str(path)):
        return table
    commented = any(re.match(r"#[ \t]+[^\d\s-]", line) for line in lines if line[:1] == "#")
    numbered = [(n, line) for n, line in enumerate(lines, 1) if not (commented and _is_comment(line))]
    filled = [line for _, line in numbered if line.strip(" \t")]
    if len(filled) == 1 and not is_special(filled[0]):
        return _one_line(filled[0], str(path))
    return _with_numbers(filled, path) or _bare_tokens(numbered, path, commented)


def _table_tokens(lines: list[str], source: str) -> TokenList | None:
    """The tokens, if a header names their column."""
    for start, line in enumerate(lines[:_HEADER_LINES], 1):
        headings = [heading_key(cell) for cell in re.split(r"[,;\t]", line)]
        # In a plain list, the line `token` or `token 7` lists that word.
        is_table = len(headings) > 1 or source.lower().endswith((".csv", ".tsv"))
        if (
            is_table
            and find_column(headings, _TOKEN_HEADINGS) is not None
            and not any(map(str.isdigit, headings))
        ):
            return _table_rows(headings, [""] * start + lines[start:], source)
    return None


def _table_rows(headings: list[str], lines: list[str], source: str) -> TokenList:
    """Without a column of ids, the rows are in order."""
    token_column, id_column = find_column(headings, _TOKEN_HEADINGS) or 0, find_column(headings, _ID_HEADINGS)
    pairs: list[tuple[str, int | str]] = []
    for number, cells in read_cells(source, lines, ",;\t")[1]:
        if not any(map(str.strip, cells)) and (id_column is not None or " " not in cells):
            continue
        if len(cells) != len(headings):
            raise InputError(
                f"{source}: line {number} has {len(cells)} cells, but the header has {len(headings)}; "
                "a token that is the delimiter must be quoted"
            )
        index = str(len(pairs)) if id_column is None else cells[id_column].strip().removesuffix(".0")
        label = cells[token_column].strip(" ") or cells[token_column][:1]
        pairs.append((label, int(index) if _is_count(index) else index))
    blanks = [label for label, _ in pairs if label.lower() in BLANK_NAMES or label.lower() in PAD_NAMES]
    if "" in blanks and len(blanks) > 1:
        raise InputError(
            f"{source}: a token's cell is empty; if it stands for the space, write <space> in it"
        )
    return TokenList(labels_by_id(pairs, source), source, "table" if id_column is None else MAPPING)


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not re.fullmatch(r"#\S*[ \t]-?[\d.]+", line)


def _one_line(line: str, source: str) -> TokenList:
    if line.strip(" ").count(" ") > 1:
        return TokenList(checked_labels(line.split(), source), source, "tokens on one line")
    composed = compose(line)
    uncomposed = tuple(line) if len(line) != len(composed) else ()
    return TokenList(
        checked_labels(composed, source), source, "one line of characters", uncomposed=uncomposed
    )


def _with_numbers(lines: list[str], path: Path) -> TokenList | None:
    """The tokens, if every line pairs a token with a number."""
    source = str(path)
    before_footer = takewhile(lambda line: line != "=" * 16, lines)  # SpeechBrain's last part lists no tokens
    rows = list(map(_fields, before_footer))
    if len(rows) > 2 and re.fullmatch(r"(?i)\w+[ \t,;]+(id|index|count|score)", lines[0].strip()):
        del rows[0]
    if 2 * sum(len(row) == 2 for row in rows) <= len(rows):
        return None
    if odd := next((row for row in rows if len(row) != 2), None):
        raise InputError(
            f"{path}: the line {' '.join(odd)!r:.40} lacks the token and number that the others have"
        )
    if all(_is_count(first) for first, _ in rows) and not all(_is_count(second) for _, second in rows):
        pairs = [(label, int(index)) for index, label in rows]
        return TokenList(labels_by_id(pairs, source), source, MAPPING)
    labels = [label for label, _ in rows]
    if not all(_is_count(number) for _, number in rows):
        if all(re.fullmatch(r"0|-[\d.]+(e[-+]?\d+)?|0\.0+", number) for _, number in rows):
            return TokenList(checked_labels(labels, source), source, SENTENCEPIECE)
        return None
    numbers = [int(number) for _, number in rows]
    if not any(numbers):  # a character model's scores
        return TokenList(checked_labels(labels, source), source, SENTENCEPIECE)
    if _are_ids(numbers):
        return TokenList(labels_by_id(zip(labels, numbers, strict=True), source), source, MAPPING)
    # fairseq puts its four special tokens before those that the file lists.
    listed = [label for label in labels if label not in FAIRSEQ_SPECIALS]
    return TokenList(checked_labels([*FAIRSEQ_SPECIALS, *listed], source), source, FAIRSEQ)


def _fields(line: str) -> list[str]:
    if found := re.fullmatch(
        r"""(['"])(.*)\1(?: => |[,;])(\d+)|(.|[^ \t,;]+)[,;](\d+)""", line
    ):  # SpeechBrain, CSV
        return [found[2].replace('""', '"'), found[3]] if found[1] else [found[4], found[5]]
    fields = [
        field for field in line.removesuffix(" #fairseq:overwrite").replace("\t", " ").split(" ") if field
    ]
    return [" ", *fields] if len(fields) == 1 and line[0] == " " else fields  # the space token's own line


def _is_count(field: str) -> bool:
    return field.isascii() and field.isdigit() and len(field) < 19


def _are_ids(numbers: list[int]) -> bool:
    """Ids rise, or cover a range. Counts fall, repeat or are far apart."""
    if all(earlier >= later for earlier, later in pairwise(numbers)) and numbers[-1] > 0:
        return False
    rising = sum(earlier < later for earlier, later in pairwise(numbers)) >= 0.9 * (len(numbers) - 1)
    dense = max(numbers) < 2 * len(numbers) and 2 * len(set(numbers)) > len(numbers)
    return rising or dense or numbers[0] == 0


def _bare_tokens(numbered: list[tuple[int, str]], path: Path, commented: bool) -> TokenList:
    tokens = []
    for number, line in numbered:
        token = line.strip(" \t") if len(line) > 1 else line
        if " " in token[1:] or "\t" in token[1:]:
            raise InputError(
                f"{path}: line {number} is {token!r:.40}; "
                "expected a lone token on every line, or a token and a number on every line"
            )
        tokens.append("#" if token == "\\#" else token)
    if 2 * sum(bool(re.search(".[,;].", token)) for token in tokens) > len(tokens):
        raise InputError(
            f"{path} is a table, but no header says what its columns are; name them token and id"
        )
    style = LINES
    if commented or path.name.lower().startswith("alphabet"):
        style = DEEPSPEECH
    elif re.search(_PADDLE_NAMES, path.name.lower()) and not any(map(is_special, filter(None, tokens))):
        style = PADDLE
    empty_line = tokens.index("") if tokens.count("") == 1 else None
    return TokenList(checked_labels(filter(None, tokens), str(path)), str(path), style, empty_line=empty_line)
