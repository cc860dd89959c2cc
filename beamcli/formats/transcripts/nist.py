"""TRN, STM and CTM files, read as sclite reads them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain

from beamcli.core.errors import InputError
from beamcli.formats.transcripts.rows import (
    Mark,
    Markup,
    OptionalWord,
    Row,
    Sheet,
    TimedWords,
    Turn,
    marked_row,
)

# Sphinx writes a score after the id.
TRN_LINE = re.compile(r"(.*)\(\s*([^()]*?[^()\s])(?: +-?\d+(?:\.\d+)?)?\s*\)\s*")
CTM_LINE = re.compile(r"(\S+\s+){2}(\d+\.\d+\s+\d+\.\d+|\*\s+\*)(\s+\S+){1,4}\s*")
STM_LINE = re.compile(r"(\S+\s+){3}\d+\.\d+\s+\d+\.\d+(\s.*)?")

_LABEL = re.compile(r';;\s*LABEL\s+"([^"]*)"\s+"([^"]*)"')
_IGNORED = "ignore_time_segment_in_scoring"
_CTM_MARKS = {"<ALT_BEGIN>": Mark.OPEN, "<ALT>": Mark.OR, "<ALT_END>": Mark.CLOSE}
_SAME_CHANNELS = {"1": "a", "2": "b"}


def read_nist(name: str, lines: Sequence[str], form: str) -> list[Row]:
    """A row for each line of a TRN, and for each channel of each recording in an STM or CTM."""
    rows = [Row(None, line.strip(), number) for number, line in enumerate(lines, 1)]
    rows = [row for row in rows if row.text and not row.text.startswith(";;")]
    if form == "trn":
        return [_trn_row(name, row) for row in rows]
    headings = {found[1].lower(): found[2] for found in map(_LABEL.match, lines) if found}
    read = partial(_ctm_row, name) if form == "ctm" else partial(_stm_row, name, headings=headings)
    channels = defaultdict(list)
    for row in rows:
        cells = row.text.split(None, 5)
        if len(cells) < 5:
            fields = "start duration word" if form == "ctm" else "speaker start end text"
            raise InputError(f"{name}, line {row.line}: expected `id channel {fields}`, as in {form.upper()}")
        channels[cells[0].lower(), cells[1].lower()].append(row._replace(id=cells[0], channel=cells[1]))
    return [
        read(group)._replace(id=group[0].id, line=group[0].line, channel=group[0].channel)
        for group in channels.values()
    ]


def with_channels_named(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Adds the channel to the id of each recording that has several. Channels 1 and 2 are A and B."""

    def channel_of(row: Row) -> str:
        return _SAME_CHANNELS.get(str(row.channel), str(row.channel).lower())

    channels: dict[str, dict[str, str]] = defaultdict(dict)
    for row in chain.from_iterable(sheet.rows for sheet in sheets):
        if row.channel:
            channels[str(row.id).lower()].setdefault(channel_of(row), row.channel)

    def named(row: Row) -> Row:
        names = channels[str(row.id).lower()] if row.channel else {}
        return row._replace(id=f"{row.id}-{names[channel_of(row)]}", channel=None) if len(names) > 1 else row

    return [sheet._replace(rows=list(map(named, sheet.rows))) if channels else sheet for sheet in sheets]


def _trn_row(name: str, row: Row) -> Row:
    match = TRN_LINE.fullmatch(row.text)
    if not match:
        raise InputError(f"{name}, line {row.line}: expected `text (id)`, as in sclite's .trn files")
    return marked_row(match[2], _markup(name, row.line, match[1]), row.line)


def _stm_row(name: str, rows: list[Row], headings: dict[str, str]) -> Row:
    turns = []
    for row in rows:
        recording, channel, speaker, start, end, *words = row.text.split()
        labels = words.pop(0)[1:-1].split(",") if words and re.fullmatch("<.*>", words[0]) else []
        text = " ".join(words)
        spoken = marked_row(
            f"{recording}-{channel}-{start}", _markup(name, row.line, text), row.line
        )._replace(
            speaker=speaker,
            labels=tuple(_label(label, headings) for label in labels if label),
        )
        times = _seconds(name, row, start), _seconds(name, row, end)
        turns.append(Turn(*times, None if _IGNORED in text.lower() else spoken))
    turns.sort(key=lambda turn: turn.start)
    return Row(
        None, " ".join(turn.row.text for turn in turns if turn.row and turn.row.text), turns=tuple(turns)
    )


def _label(label: str, headings: dict[str, str]) -> str:
    return f"{label}: {headings[label.lower()]}" if headings.get(label.lower()) else label


def _ctm_row(name: str, rows: list[Row]) -> Row:
    """The lines between <ALT_BEGIN> and <ALT_END> stay together. All else is sorted by time."""
    timed: list[tuple[float, TimedWords]] = []
    tokens: list[str | Mark] = []
    spans: list[tuple[float, float]] = []
    for row in rows:
        start, duration, word = row.text.split()[2:5]
        if word.upper() in _CTM_MARKS:
            tokens.append(_CTM_MARKS[word.upper()])
        else:
            tokens += _words([word])
            spans.append((_seconds(name, row, start), _seconds(name, row, duration)))
        if tokens.count(Mark.OPEN) <= tokens.count(Mark.CLOSE) or row is rows[-1]:
            markup = _balanced(name, row.line, tokens)
            if spans:
                middle = max(begins + lasts / 2 for begins, lasts in spans)
                timed.append((min(spans)[0], TimedWords(middle, markup)))
            tokens, spans = [], []
    words = tuple(entry for _, entry in sorted(timed, key=lambda pair: pair[0]))
    return marked_row(None, [token for word in words for token in word.markup])._replace(words=words)


def _seconds(name: str, row: Row, written: str) -> float:
    try:
        if math.isfinite(seconds := float(written)):
            return seconds
    except ValueError:
        pass
    raise InputError(f"{name}, line {row.line}: found {written!r}; expected a time in seconds, such as 1.25")


def _markup(name: str, line: int, text: str) -> Markup:
    """A slash parts alternatives only between braces."""
    tokens: list[str | Mark] = []
    depth = 0
    for part in re.split("([{}])", text):
        if part in ("{", "}"):
            tokens.append(Mark(part))
            depth += 1 if part == "{" else -1
            continue
        for place, alternative in enumerate(part.split("/") if depth else [part]):
            tokens += [Mark.OR] * (place > 0) + [*_words(alternative.split())]
    return _balanced(name, line, tokens)


def _words(written: Iterable[str]) -> list[str]:
    """@ is no word, and one in brackets is optional."""
    return [
        OptionalWord(word[1:-1]) if word[0] == "(" and word[-1] == ")" else word
        for word in written
        if word != "@"
    ]


def _balanced(name: str, line: int, tokens: Sequence[str | Mark]) -> Markup:
    depth = 0
    for token in tokens:
        if token in (Mark.OR, Mark.CLOSE) and not depth:
            break
        depth += (token is Mark.OPEN) - (token is Mark.CLOSE)
    else:
        if not depth:
            return tuple(tokens)
    raise InputError(
        f"{name}, line {line}: alternatives are opened and not closed, or closed and not opened; "
        "expected { a / b }, or in a CTM <ALT_BEGIN>, <ALT> and <ALT_END> in that order"
    )
