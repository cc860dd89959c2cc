"""The two-column files that go with references: groups of utterances, and spellings to replace."""

import json
import re
from pathlib import Path

from beamcli.core.characters import compose
from beamcli.core.errors import InputError
from beamcli.formats.tables import heading_key, read_cells
from beamcli.formats.text import read_text
from beamcli.formats.transcripts.forms import SPEAKER_NAMES, read_sheet, with_ids

_HEADINGS = {"from", "to", "old", "new", "source", "target", "word", "original", "spelling", "replacement"}
_ARROW = re.compile(r"\s*(?:=>|->|→)\s*")


def read_groups(path: Path) -> dict[str, str]:
    """Kaldi's utt2spk, or any table of ids and speakers."""
    sheet = read_sheet(path, text_names=SPEAKER_NAMES)
    groups: dict[str, str] = {}
    for row in with_ids(sheet).rows:
        if row.id is None or not row.text:
            raise InputError(f"{path}, line {row.line}: expected an id and its group, as in `utt1 alice`")
        if groups.setdefault(compose(row.id), compose(row.text)) != compose(row.text):
            raise InputError(f"{path}, line {row.line}: {row.id!r} has another group already; give it one")
    return groups


def read_replacements(path: Path) -> dict[str, str]:
    """A JSON object, or a line for each spelling and what it becomes."""
    text = compose(read_text(path))
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f'{path}: {error}; expected an object such as {{"ok": "okay"}}') from None
    lines = ["" if line.startswith("#") else line for line in text.split("\n")]
    filled = list(filter(str.strip, lines))
    if any("\t" in line for line in filled) or all(re.search("[,;]", line) for line in filled):
        table = read_cells(str(path), lines, "\t" if "\t" in text else ",;")[1]
    else:
        parts = (_ARROW.split(line) if _ARROW.search(line) else line.split() for line in lines)
        table = list(enumerate(parts, 1))
    replacements: dict[str, str] = {}
    for number, cells in table:
        cells = [" ".join(cell.split()) for cell in cells]
        is_header = not replacements and {heading_key(cell) for cell in cells} <= _HEADINGS
        if is_header or not any(cells):
            continue
        if len(cells) < 2 or not cells[0] or any(cells[2:]):
            raise InputError(
                f"{path}, line {number}: expected a spelling and what it becomes, as in "
                "`all right => alright`, parted on every line by =>, by a tab or by a comma"
            )
        if replacements.setdefault(cells[0], cells[1]) != cells[1]:
            raise InputError(f"{path}, line {number}: {cells[0]!r} has another replacement already; keep one")
    if not replacements:
        raise InputError(f"{path} is empty; expected lines such as `all right => alright`")
    return replacements
