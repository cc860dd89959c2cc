"""Reads hotword lists and lexicons."""

import os
import re
from collections.abc import Collection, Iterator
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from beamcli.core.errors import InputError, UsageError, warn
from beamcli.core.settings import MAX_WEIGHT, Settings, as_value
from beamcli.formats.tables import find_column, heading_key, read_cells
from beamcli.formats.text import read_text

MAX_ENTRIES = 2_000_000

_NUMBER = r"[+\-−]?(?:(?:\d+[.,]?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:nan|inf|infinity))"
# After a tab, or after a colon unless that is inside a number such as 10:30.
_WEIGHT = rf"(?:\t|(?<!\d)[:：]|[:：](?=[ +-]))\s*({_NUMBER})[\s,;]*$"
# In a file, a comma or semicolon may stand for the colon. Beyond this, the number may belong to the phrase.
_COMMA_WEIGHT = r"(?:(?<!\d)[,;]|[,;](?=[ +-]))\s*([+\-−]?(?:\d+[.,]?\d*|\.\d+))[\s,;]*$"
_LARGEST_COMMA_WEIGHT = 50
_PHRASE_HEADINGS = ("phrase", "word", "hotword", "keyword", "term", "text", "name")
_WEIGHT_HEADINGS = ("weight", "bonus", "boost", "score")


class Phrase(NamedTuple):
    text: str
    weight: float | None = None
    other_spellings: tuple[str, ...] = ()


class _File(NamedTuple):
    path: Path
    text: str


def read_phrases(source: Any) -> list[Phrase]:
    """From a file, a mapping of phrases to weights, or a list of Paths and `phrase | other :weight` lines."""
    return parse_phrases(hotword_content(source))


def listed_phrases(settings: Settings) -> list[Phrase]:
    """Those of `hotwords` and of `hotword`."""
    return read_phrases(settings.hotwords) + read_phrases(settings.hotword)


def hotword_content(source: Any) -> dict[Any, Any] | tuple[Any, ...]:
    """A copy with the text of its files, which is equal to another only if their phrases are."""
    items = as_value(source) if source is not None else ()
    if isinstance(items, dict):
        return items
    if isinstance(items, str | os.PathLike):
        items = (Path(items),)
    if isinstance(items, frozenset):
        items = tuple(sorted(items, key=str))
    if not isinstance(items, tuple):
        raise UsageError("hotwords takes a path, a list of strings or a mapping of phrases to weights")
    if set(map(type, items)) <= {str, Phrase}:
        return items
    return tuple(
        _File(Path(item), read_text(item)) if isinstance(item, os.PathLike) else item for item in items
    )


def parse_phrases(content: dict[Any, Any] | tuple[Any, ...]) -> list[Phrase]:
    _check_count(content, "hotwords")
    if isinstance(content, dict):
        return [_phrase(text)._replace(weight=_checked(weight, text)) for text, weight in content.items()]
    phrases: list[Phrase] = []
    for item in content:
        if isinstance(item, _File):
            phrases += _file_phrases(*item)
        elif (phrase := _phrase(item)).text:
            phrases.append(phrase)
    return phrases


def read_lexicon(source: Any) -> list[tuple[str, ...]]:
    """Each entry's fields: a word, then the tokens of its spelling if it has one."""
    if isinstance(source, str | os.PathLike):
        lines = _lines(source, read_text(source))
    elif isinstance(source, Collection) and all(
        isinstance(line, str) and "\0" not in line for line in source
    ):
        _check_count(source, "the lexicon")
        lines = list(map(str.strip, source))
    else:
        raise UsageError("lexicon takes a path or a list of strings")
    # The garbage collector soon stops visiting tuples of strings, and would never stop visiting lists.
    entries = [tuple(line.split()) for line in lines if line and line[:3] != ";;;"]
    if not entries:
        raise InputError("the lexicon is empty; expected a word on each line")
    return entries


def _file_phrases(path: Path, text: str) -> list[Phrase]:
    lines = _lines(path, text)
    if path.suffix.lower() in (".csv", ".tsv"):
        phrases = list(_table_phrases(str(path), lines))
    else:
        phrases = [_line_phrase(path, number, line) for number, line in enumerate(lines, 1) if line]
    if not phrases:
        warn(f"{path} lists no hotwords")
    return phrases


def _line_phrase(path: Path, number: int, line: str) -> Phrase:
    phrase = _phrase(line)
    if line.isalpha() or phrase.weight is not None or not (found := re.search(_COMMA_WEIGHT, line)):
        return phrase
    text, weight = line[: found.start()], _number(found[1])
    if abs(weight) > _LARGEST_COMMA_WEIGHT:
        raise InputError(
            f"{path}, line {number}: {found[1]} may be a weight or part of the phrase; "
            f"write '{text} :{found[1]}' or '{text} {found[1]}'"
        )
    return _phrase(text)._replace(weight=weight)


def _table_phrases(name: str, lines: list[str]) -> Iterator[Phrase]:
    """A header that names both columns lets them stand anywhere, among others."""
    rows = [(line, cells) for line, cells in read_cells(name, lines, ",;\t")[1] if any(map(str.strip, cells))]
    headings = [heading_key(cell).removesuffix("s") for cell in rows[0][1]] if rows else []
    found = (find_column(headings, names) for names in (_PHRASE_HEADINGS, _WEIGHT_HEADINGS))
    columns = [column for column in found if column is not None]
    if len(columns) == 2:
        rows = [(line, [cells[place] for place in columns if place < len(cells)]) for line, cells in rows[1:]]
    elif columns and sum(map(bool, map(str.strip, rows[0][1]))) == 1:
        del rows[0]
    for line, cells in rows:
        text, *rest = [*filter(None, map(str.strip, cells))] or [""]
        if len(rest) > 1 or (rest and not re.fullmatch(_NUMBER, rest[0])):
            raise InputError(
                f"{name}, line {line}: found {', '.join(map(repr, rest))} after the phrase {text!r}; "
                "expected only its weight, or nothing"
            )
        if text:
            yield _phrase("\t".join([text, *rest]))


def _lines(path: object, text: str) -> list[str]:
    """Stripped, with comments left empty."""
    if "\0" in text:
        raise InputError(f"{path} holds a NUL character; expected UTF-8 text")
    lines = text.split("\n")
    _check_count(lines, path)
    return ["" if line.startswith("# ") else line for line in map(str.strip, lines)]


def _check_count(lines: Collection[Any], name: object) -> None:
    if len(lines) > MAX_ENTRIES:
        raise InputError(f"{name} has {len(lines):,} lines, and the limit is {MAX_ENTRIES:,}")


def _number(written: str) -> float:
    return float(written.replace("−", "-").replace(",", "."))


def _phrase(line: Any) -> Phrase:
    if isinstance(line, Phrase):
        return line
    if not isinstance(line, str) or "\0" in line:
        raise UsageError(f"the hotword {line!r} is not a string of text")
    if line.isalpha():
        return Phrase(line)
    line, weight = line.strip(), None
    if found := re.search(_WEIGHT, line):
        line, weight = line[: found.start()], _checked(_number(found[1]), line)
    spellings = [" ".join(part.split()).strip(' ",;') for part in line.split("|")]
    text, *others = [spelling for spelling in spellings if spelling] or [line]
    return Phrase(text, weight, tuple(others))


def _checked(weight: Any, phrase: str) -> float | None:
    if weight is None:
        return None
    if not (isinstance(weight, Real) and abs(float(weight)) <= MAX_WEIGHT):
        raise UsageError(
            f"the weight of {phrase!r} is {weight!r}; expected a number of at most {MAX_WEIGHT:g} either way"
        )
    return float(weight)
