"""References and hypotheses by id, whatever form they were saved in."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from beamcli.core.characters import compose
from beamcli.core.errors import InputError
from beamcli.formats.transcripts.forms import Form, looks_like_id, read_sheet, with_ids
from beamcli.formats.transcripts.nist import with_channels_named
from beamcli.formats.transcripts.rows import Row, Sheet
from beamcli.formats.vocabulary.word_marks import is_delimiter

_FILE_SUFFIX = re.compile(
    r"\.(wav|flac|mp3|ogg|opus|m4a|sph|webm|mp4|png|jpe?g|tiff?|bmp|np[yz]|csv|tsv|json|txt)$", re.IGNORECASE
)
_MANY_LINES = 20  # this many sentences hardly ever begin with as many different words


def read_transcripts(
    path: str | os.PathLike[str], ids: Sequence[str] | None = None, form: Form = "auto"
) -> dict[str, str]:
    """Every transcript in a file or folder, by id.

    `ids` are the inputs' ids in order. Bare lines are paired with them, and a manifest's audio paths are
    matched to them. Ids on one side only are for the caller to report.
    """
    rows = rows_by_id([read_sheet(Path(path), form)], ids)
    return {key: compose(row.text) for key, row in rows.items()}


def rows_by_id(sheets: Sequence[Sheet], ids: Sequence[str] | None = None) -> dict[str, Row]:
    """The rows of one file, or of a job's shards. Bare lines are numbered from 1 if no `ids` are given."""
    sheets = with_channels_named(sheets)
    sheets = list(map(with_ids, sheets)) if len(sheets) > 1 else [with_any_ids(sheets[0], ids)]
    sheets = list(map(_with_letters_joined, sheets))
    if len(sheets) == 1 and is_bare(sheets[0]):
        return _pair_in_order(sheets[0], ids)
    places: dict[str, tuple[Sheet, Row]] = {}
    for sheet in sheets:
        for row in sheet.rows:
            if row.id is None:
                raise InputError(f"{_place(sheet, row)}: no id, although other transcripts have one")
            key = compose(row.id)
            if key in places:
                raise InputError(
                    f"{_place(sheet, row)}: the id {key!r} was already used in {_place(*places[key])}; "
                    "give each utterance once"
                )
            places[key] = sheet, row
    renamed = match_ids(list(places), ids or ())
    return {renamed.get(key, key): row for key, (_, row) in places.items()}


def pair_sheets(
    references: Sheet, hypotheses: Sequence[Sheet]
) -> tuple[dict[str, Row], dict[str, Row], bool]:
    """Both sides by id, when there are no inputs to say what the ids are; and whether by line order."""
    references = with_any_ids(references, None)
    if is_bare(references) and len(hypotheses) == 1:
        other = with_any_ids(hypotheses[0], None)
        if references.plain and other.plain and _agree_on_ids(references, other):
            references, hypotheses = with_ids(references), [with_ids(other)]
        elif is_bare(other):
            # Lines at the end may be empty transcripts or just empty lines.
            count = max(_last_filled(references.rows), _last_filled(other.rows))
            if count > min(len(references.rows), len(other.rows)):
                count = max(sum(bool(row.text) for row in side.rows) for side in (references, other))
            numbers = [str(number + 1) for number in range(count)]
            references, other = (_with_letters_joined(side) for side in (references, other))
            return _pair_in_order(references, numbers), _pair_in_order(other, numbers), True
    if not is_bare(references):
        reference_rows = rows_by_id([references])
        hypotheses = [with_any_ids(sheet, list(reference_rows)) for sheet in hypotheses]
        by_order = len(hypotheses) == 1 and is_bare(hypotheses[0])
        return reference_rows, rows_by_id(hypotheses, list(reference_rows)), by_order
    hypothesis_rows = rows_by_id(hypotheses)
    references = with_any_ids(references, list(hypothesis_rows))
    if is_bare(references) and len(hypotheses) > 1:
        raise InputError(
            f"{references.name}: no ids, so its lines cannot be paired with several files; add ids"
        )
    return rows_by_id([references], list(hypothesis_rows)), hypothesis_rows, is_bare(references)


def is_bare(sheet: Sheet) -> bool:
    return bool(sheet.rows) and all(row.id is None for row in sheet.rows)


def possible_ids(sheet: Sheet) -> set[str]:
    """Every id that the sheet might be naming."""
    keys = (compose(row.id) for row in with_ids(sheet).rows if row.id is not None)
    return {form for key in keys for form in (key, *_shorter_forms(key))}


def _place(sheet: Sheet, row: Row) -> str:
    return f"{sheet.name}, line {row.line}" if row.line else sheet.name


def _with_letters_joined(sheet: Sheet) -> Sheet:
    """PyLaia and Kaldi's handwriting recipes write "the mill" as `t h e <space> m i l l`."""
    tokens = (token for row in sheet.rows for token in row.text.split())
    spaces = set()
    for token in tokens:
        if len(compose(token)) > 1:
            if not is_delimiter(token):
                return sheet
            spaces.add(token)
    if not spaces:
        return sheet

    def joined(text: str) -> str:
        return "".join(" " if token in spaces else token for token in text.split())

    return sheet._replace(rows=[row._replace(text=joined(row.text), markup=()) for row in sheet.rows])


def with_any_ids(sheet: Sheet, ids: Sequence[str] | None) -> Sheet:
    """Splits plain lines into id and text, if their first words are ids."""
    if not sheet.plain:
        return sheet
    rows = with_ids(sheet).rows
    if spaced := {compose(unquote(known)) for known in ids or () if " " in unquote(known)}:
        most = max(known.count(" ") for known in spaced)
        rows = [_with_spaced_id(row, spaced, most) for row in rows]
    firsts = [compose(row.id or "") for row in rows]
    if ids:
        known = len(match_ids(list(set(firsts)), ids))
        if known and 2 * known >= min(len(rows), len(ids)):
            return Sheet(sheet.name, rows)
    # Transcripts of token numbers, or of one serial number each, begin with no id.
    has_words = any(row.text and not f"{row.id}{row.text}".replace(" ", "").isdigit() for row in rows)
    if has_words and sum(map(looks_like_id, firsts)) > 0.8 * len(rows):
        return Sheet(sheet.name, rows)
    return sheet


def _with_spaced_id(row: Row, ids: set[str], most_spaces: int) -> Row:
    """A file's name may have spaces, and people type it so."""
    words = [row.id or "", *row.text.split(" ", most_spaces)]
    for count in range(len(words), 1, -1):
        if compose(" ".join(words[:count])) in ids:
            return Row(" ".join(words[:count]), " ".join(words[count:]), row.line)
    return row


def _agree_on_ids(one: Sheet, other: Sheet) -> bool:
    """Whether two plain files begin their lines with ids that look like words."""
    sides = [with_ids(sheet).rows for sheet in (one, other)]
    firsts = [[row.id or "" for row in rows] for rows in sides]
    shared = set(firsts[0]) & set(firsts[1])
    if any(len(set(words)) < len(words) for words in firsts) or len(shared) < max(min(map(len, firsts)), 1):
        return False
    rest = " ".join(row.text for row in sides[0])
    if rest.isupper() and "".join(shared).islower():
        return True
    unlike_sentences = firsts[0] != firsts[1] or len(shared) >= _MANY_LINES or max(map(len, shared)) == 1
    return bool(rest.strip()) and len(shared) > 1 and unlike_sentences


def _last_filled(rows: list[Row]) -> int:
    return max((place for place, row in enumerate(rows, 1) if row.text), default=0)


def _pair_in_order(sheet: Sheet, ids: Sequence[str] | None) -> dict[str, Row]:
    """An empty line is an empty transcript where the count needs it to be."""
    needed = _last_filled(sheet.rows)
    if ids is None:
        ids = [str(number + 1) for number in range(needed)]
    rows = sheet.rows[: len(ids)] if needed <= len(ids) else [row for row in sheet.rows if row.text]
    if len(rows) != len(ids):
        example = f" (such as {ids[0]!r})" if ids else ""
        raise InputError(
            f"{sheet.name}: {len(rows)} lines for {len(ids)} utterances, and they do not begin with the "
            f"utterances' ids{example}; give one line for each utterance in order, or `id text` lines"
        )
    return dict(zip(ids, rows, strict=True))


def _shorter_forms(key: str) -> Iterator[str]:
    """A path without its suffix, then with ever fewer folders. `decode` writes a space as %20."""
    parts = _FILE_SUFFIX.sub("", unquote(key).replace("\\", "/")).split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def match_ids(keys: list[str], ids: Iterable[str]) -> dict[str, str]:
    """The id that each key names: the same, or else the same file in any case, where only one pair fits."""
    free = {compose(known): known for known in ids}
    matched = {key: free.pop(key) for key in keys if key in free}
    if not free or len(matched) == len(keys):
        return matched
    whole: dict[str, list[str]] = {}
    tails: dict[str, list[str]] = {}
    for name, known in free.items():
        for place, form in enumerate(_shorter_forms(name.lower())):
            (tails if place else whole).setdefault(form, []).append(known)
    claims = {}
    for key in keys:
        if key not in matched:
            forms = list(_shorter_forms(key.lower()))
            found = next((whole[form] for form in forms if form in whole), tails.get(forms[0], []))
            if len(found) == 1:
                claims[key] = found[0]
    claimed = Counter(claims.values())
    return matched | {key: known for key, known in claims.items() if claimed[known] == 1}
