"""The forms in which references and hypotheses are saved, each read as rows of id and text."""

import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from beamcli.core.errors import InputError
from beamcli.formats.tables import heading_key, read_cells
from beamcli.formats.text import read_text
from beamcli.formats.transcripts.nist import CTM_LINE, STM_LINE, TRN_LINE, read_nist
from beamcli.formats.transcripts.rows import Row, Sheet, listed_row

Form = Literal["auto", "ids", "lines", "tsv", "csv", "jsonl", "trn", "stm", "ctm"]

# Column and field names, the most telling first.
_ID_NAMES = (
    *("id", "key", "utt", "uttid", "utteranceid", "segmentid", "audioid", "fileid", "audiofilepath"),
    *("wavfilename", "filename", "file", "filepath", "path", "audiopath", "audio", "wav", "image", "name"),
)
_TEXT_NAMES = ("text", "transcript", "transcription", "sentence", "txt", "wrd", "words", "label", "utterance")
# A manifest may hold both a reference and a prediction.
REFERENCE_NAMES = ("reference", "ref", "groundtruth", "truth", "target", *_TEXT_NAMES)
HYPOTHESIS_NAMES = ("predtext", "hypothesis", "hyp", "prediction", "pred", *_TEXT_NAMES)
SPEAKER_NAMES = ("speaker", "speakerid", "spk", "spkid", "clientid", "writer", "writerid", "group")
_FIELD_NAMES = (*_ID_NAMES, *REFERENCE_NAMES, *HYPOTHESIS_NAMES, "nbest")

_SUFFIX_FORMS: dict[str, Form] = {
    ".tsv": "tsv",
    ".csv": "csv",
    ".json": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".trn": "trn",
    ".stm": "stm",
    ".ctm": "ctm",
}
_JSON_START = re.compile(r'\s*(\[\s*)?(\{\s*("|$)|\[\s*$)')
_DELIMITED_ID = re.compile(r'"?(?=[^\s,;|]*[\d_])[^\s,;|]+[,;|](?!\d)')
_TOKEN_LIST = re.compile(r'"tokens": \[[0-9, ]*\]')  # most of an N-best file, and slow to parse for nothing
_TITLE_ROWS = 10  # how far down a table its header may lie


def read_sheet(path: Path, form: Form = "auto", text_names: tuple[str, ...] = REFERENCE_NAMES) -> Sheet:
    """Reads a file, a folder of .txt files, or standard input for "-"."""
    if path.is_dir():
        return Sheet(str(path), list(_folder_rows(path)))
    name = "standard input" if str(path) == "-" else str(path)
    try:
        with io.TextIOWrapper(
            sys.stdin.buffer if str(path) == "-" else path.open("rb"), "utf-8-sig"
        ) as stream:
            return _parse(name, stream, _SUFFIX_FORMS.get(path.suffix.lower()), form, text_names)
    except UnicodeDecodeError:
        raise InputError(f"{name}: this is not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def with_ids(sheet: Sheet) -> Sheet:
    """Plain lines as `id text`, without empty lines or a header."""
    if not sheet.plain:
        return sheet
    parts = ((row.text.split(None, 1), row.line) for row in sheet.rows if row.text)
    rows = [Row(words[0], "".join(words[1:]), line) for words, line in parts]
    headings = [heading_key(cell or "") for row in rows[:1] for cell in (row.id, row.text)]
    has_header = rows and headings[0] in _ID_NAMES and headings[1] in (*_TEXT_NAMES, *SPEAKER_NAMES)
    return Sheet(sheet.name, rows[1:] if has_header else rows)


def looks_like_id(word: str) -> bool:
    return re.search(r"[\d_/]|\.\w{3,4}$", word) is not None


def _parse(name: str, stream: Iterator[str], hint: Form | None, form: Form, names: tuple[str, ...]) -> Sheet:
    head = []
    for line in stream:
        head.append(line)
        if line.strip():
            break
    # N-best lists can be far larger than their texts, so JSON is never held whole.
    if form == "jsonl" or (form == "auto" and (hint == "jsonl" or _JSON_START.match("".join(head[-1:])))):
        return Sheet(name, list(_json_rows(name, chain(head, stream), names)))
    lines = [line.rstrip("\n") for line in chain(head, stream)]
    if any("\0" in line for line in lines):
        raise InputError(f"{name}: this is not UTF-8 text; save the file as UTF-8")
    if hint == "tsv" and not any("\t" in line for line in lines):
        hint = None
    if form == "auto":
        form = hint or _guess_form([line for line in lines if line.strip()], names)
    if form in ("tsv", "csv"):
        return Sheet(name, _table_rows(name, lines, form, names))
    if form in ("trn", "stm", "ctm"):
        return Sheet(name, read_nist(name, lines, form))
    rows = [Row(None, line.strip(), number) for number, line in enumerate(lines, 1)]
    sheet = Sheet(name, rows, plain=form != "lines")
    return with_ids(sheet) if form == "ids" else sheet


def _guess_form(lines: list[str], names: tuple[str, ...]) -> Form:
    lines = [line for line in lines if not line.startswith(";;")]
    if not lines:
        return "auto"
    if all(map(CTM_LINE.fullmatch, lines)):
        return "ctm"
    if all(map(STM_LINE.fullmatch, lines)):
        return "stm"
    if 2 * sum("\t" in line.strip() for line in lines) > len(lines):
        return "tsv"
    endings = list(map(TRN_LINE.fullmatch, lines))
    if all(ending and " " not in ending[2] for ending in endings):
        named = {ending[2] for ending in endings if ending}
        if len(named) == len(endings) and (len(named) > 1 or any(map(looks_like_id, named))):
            return "trn"
    header = {heading_key(cell) for cell in re.split("[,;|]", lines[0])}
    if (header & set(names) and header & set(_ID_NAMES)) or all(map(_DELIMITED_ID.match, lines)):
        return "csv"
    return "auto"


def _folder_rows(folder: Path) -> Iterator[Row]:
    for path in sorted(folder.rglob("*.[tT][xX][tT]")):
        below = path.relative_to(folder)
        if any(part.startswith(".") for part in below.parts):
            continue
        if path.name.endswith(".trans.txt"):  # LibriSpeech keeps a chapter's lines in one file
            yield from read_sheet(path, "ids").rows
        else:
            yield Row(below.with_suffix("").as_posix(), " ".join(read_text(path).split()), 0)


def _join_words(rows: list[Row]) -> list[Row]:
    words: dict[str | None, list[Row]] = {}
    for row in rows:
        words.setdefault(row.id, []).append(row)
    return [group[0]._replace(text=" ".join(row.text for row in group)) for group in words.values()]


def _find(headings: Iterable[str], names: tuple[str, ...]) -> str | None:
    by_name = {heading_key(heading): heading for heading in reversed(list(headings))}
    return next((by_name[name] for name in names if name in by_name), None)


def _table_rows(name: str, lines: list[str], form: Form, names: tuple[str, ...]) -> list[Row]:
    delimiter, table = read_cells(name, lines, "\t" if form == "tsv" else ",;\t|")
    filled = [(number, cells) for number, cells in table if any(map(str.strip, cells))]
    if not filled:
        return []
    id_column: int | None
    speaker_column = None
    for place, (number, cells) in enumerate(filled[:_TITLE_ROWS]):
        text_heading, id_heading = _find(cells, (*names, "word")), _find(cells, _ID_NAMES)
        if text_heading and (id_heading or (place == 0 and not any(map(looks_like_id, cells)))):
            text_column, width = cells.index(text_heading), len(cells)
            speaker_heading = _find(cells, SPEAKER_NAMES)
            named = text_heading, speaker_heading
            others = [column for column, cell in enumerate(cells) if cell.strip() and cell not in named]
            id_column = cells.index(id_heading) if id_heading else others[0] if len(others) == 1 else None
            speaker_column = cells.index(speaker_heading) if speaker_heading else None
            timed_words = heading_key(text_heading) == "word" and "start" in cells
            table = [row for row in table if row[0] > number and row[1] != cells]
            break
    else:
        id_column, text_column = _unnamed_columns(name, filled)
        width, timed_words = max(text_column, id_column or 0) + 1, False
    rows = []
    for number, cells in table:
        if id_column is not None and not any(map(str.strip, cells)):
            continue
        if text_column == width - 1:  # a text typed without quotes keeps its commas
            cells = [*cells[:text_column], delimiter.join(cells[text_column:]).rstrip(delimiter)]
        elif any(map(str.strip, cells[width:])):
            raise InputError(f"{name}, line {number}: more than {width} cells; put the text in quotes")
        cells = [cell.strip() for cell in cells] + [""] * width
        if id_column is not None and not cells[id_column]:
            raise InputError(f"{name}, line {number}: the id is empty; give every row one")
        key, speaker = (None if column is None else cells[column] for column in (id_column, speaker_column))
        rows.append(Row(key, cells[text_column], number, speaker=speaker or None))
    return _join_words(rows) if timed_words else rows


def _unnamed_columns(name: str, table: list[tuple[int, list[str]]]) -> tuple[int | None, int]:
    """Which columns hold the id and the text, in a table without a header."""
    used = [[column for column, cell in enumerate(cells) if cell.strip()] for _, cells in table]
    first = min(columns[0] for columns in used)
    widths = {len(columns) for columns in used}
    if widths == {1} and all(len(cells) == 1 for _, cells in table):
        return None, first
    if min(widths - {1}, default=2) > 2 and not all(cells[-1].startswith(" ") for _, cells in table):
        raise InputError(
            f"{name}, line {table[0][0]}: {max(widths)} columns and no header that names the text; "
            "add a first row that calls one column `id` and one `text`"
        )
    pairs = [[*cells, ""][first : first + 2] for _, cells in table]
    text_first = all(
        len(pair) == 2 and looks_like_id(pair[1]) and " " not in pair[1].strip() for pair in pairs
    )
    if text_first and any(" " in pair[0].strip() and not looks_like_id(pair[0]) for pair in pairs):
        return first + 1, first
    return first, first + 1


def _json_rows(name: str, lines: Iterator[str], names: tuple[str, ...]) -> Iterator[Row]:
    fields: dict[tuple[str, ...], list[str | None]] = {}
    for number, record in _json_records(name, lines, names):
        if isinstance(record, str):
            yield Row(None, record, number)
            continue
        keys = tuple(record) if isinstance(record, dict) else ()
        if keys not in fields:
            fields[keys] = [_find(keys, wanted) for wanted in (_ID_NAMES, names, SPEAKER_NAMES)]
        id_field, text_field, speaker_field = fields[keys]
        if text_field is None and "error" in keys:
            continue  # an utterance that failed, which then counts as missing
        try:
            best = record[text_field] if text_field else record["nbest"][0]
            text = best["text"] if isinstance(best, dict) else best
            key = record[id_field] if id_field else None
            if not isinstance(text, str) or (id_field and not isinstance(key, str | int)):
                raise TypeError
            row = listed_row(None if key is None else str(key).strip(), text, record, number)
            if speaker_field and record[speaker_field] is not None:
                row = row._replace(speaker=str(record[speaker_field]))
            # JSON can spell half a surrogate pair, which could never be printed.
            "".join(
                [row.id or "", row.speaker or "", text, *["".join(of.texts) for of in row.lists]]
            ).encode()
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            raise InputError(
                f'{name}, line {number}: expected an object such as {{"id": "a", "text": "hello"}}'
            ) from None
        yield row


def _json_records(name: str, lines: Iterator[str], names: tuple[str, ...]) -> Iterator[tuple[int, Any]]:
    """JSON Lines, or else one JSON list of records or one object that maps ids to texts."""
    first = True
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            try:
                value = json.loads(_TOKEN_LIST.sub('"tokens": 0', line))
            except json.JSONDecodeError:
                if not first:
                    raise
                value = json.loads("".join([line, *lines]))
        except (ValueError, RecursionError) as error:
            place = number + (getattr(error, "lineno", 1) - 1 if first else 0)
            raise InputError(
                f"{name}, line {place}: not valid JSON; expected one whole object a line"
            ) from None
        if first and isinstance(value, dict) and not _find(value, _FIELD_NAMES):
            value = [{"id": key, names[0]: text} for key, text in value.items()]
        yield from ((number, record) for record in (value if isinstance(value, list) else [value]))
        first = False
