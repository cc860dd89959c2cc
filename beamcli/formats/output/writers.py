"""Every `--format`: how one result is written, and where a run of them goes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from beamcli.core.errors import InputError, UsageError, warn
from beamcli.core.results import Result, Word, lists_of
from beamcli.formats.output.atomic import PathLike, atomic_output, is_replaceable, refuse_overwriting
from beamcli.formats.output.terminal import safe_lines

T = TypeVar("T")
FormatName = Literal["text", "jsonl", "csv", "trn", "tsv", "ctm", "srt", "vtt"]

Write = Callable[[str, Iterable[str]], object]  # takes an id and the pieces of its rendered text

_SUFFIXES: dict[str, FormatName] = {
    ".txt": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".trn": "trn",
    ".tsv": "tsv",
    ".ctm": "ctm",
    ".srt": "srt",
    ".vtt": "vtt",
}
# Names that promise a format which transcripts do not have.
_FOREIGN_SUFFIXES = (
    r"\.(npy|npz|ark|scp|pt|pkl|h5|parquet|wav|flac|mp3|m4a|arpa|bin|gz|bz2|xz|zst|zip"
    r"|html?|xml|ya?ml|toml|xlsx?|ods|docx?|odt|rtf|pdf|stm|rttm|textgrid|eaf|ass|ssa|sub|lrc|ttml)"
)
_UNFIT_FOR_A_NAME = r"^\.|[%/\\:\x00-\x1f]"
if os.name == "nt":
    _UNFIT_FOR_A_NAME += r'|[<>"|?*]|[. ]$|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$)).'
_LONGEST_NAME = 255
_BREAKS_A_FIELD = re.compile(r"[\s\x00-\x1f\x7f-\x9f]")


class Format(NamedTuple):
    render: Callable[[str, Result], str | Iterator[str]]
    header: str = ""
    needs_times: bool = False
    needs_seconds: bool = False
    file_per_input: bool = False


def format_for(output: PathLike | None) -> FormatName | None:
    return promised_format(output, _SUFFIXES)


def promised_format(output: PathLike | None, by_suffix: Mapping[str, T]) -> T | None:
    """The format that a file's name promises, if any. A promise that cannot be kept is refused."""
    suffix = Path(output or "").suffix.lower()
    if suffix not in by_suffix and (suffix in _SUFFIXES or re.fullmatch(_FOREIGN_SUFFIXES, suffix)):
        raise UsageError(
            f"{output} is named as a {suffix} file, which this output is not;"
            f" end the name with one of {', '.join(by_suffix)}"
        )
    return by_suffix.get(suffix)


def plain_id(id: str) -> str:
    """An id as one field of a line: whitespace and control characters are percent-encoded."""
    return _BREAKS_A_FIELD.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), id)


def render(name: FormatName, id: str, result: Result, bare: bool = False) -> Iterable[str]:
    """One input's share of the output, in pieces. `bare` leaves the id out of a text line."""
    if name != "jsonl" and not result.text and not result.nbest:
        raise InputError(f"{id}: no match: no text that the constraint allows fits the frames")
    unmatched = [segment.start for segment in result.segments if not (segment.text or segment.nbest)]
    if name != "jsonl" and unmatched:
        message = f"{id}: no match in {len(unmatched)} of its segments, the first at {unmatched[0]:g}"
        warn(message)
    text = _one_line(result.text) + "\n" if bare and name == "text" else FORMATS[name].render(id, result)
    return [text] if isinstance(text, str) else text


def is_folder_output(name: FormatName, output: PathLike | None, count: int | None) -> bool:
    """Whether `output` is a folder to fill with a file for each of `count` inputs (None if unknown)."""
    if not FORMATS[name].file_per_input:
        return False
    if output is not None and (os.fspath(output).endswith(("/", os.sep)) or Path(output).is_dir()):
        return True
    several = count is None or count > 1
    if several and (not is_replaceable(output) or format_for(output) or Path(output or "").exists()):
        raise UsageError(f"{name} holds one recording a file, and there are several; give -o FOLDER")
    return several


@contextmanager
def open_writer(
    name: FormatName, output: PathLike | None, as_folder: bool, inputs: Iterable[PathLike]
) -> Iterator[Write]:
    header = FORMATS[name].header
    if not as_folder:
        refuse_overwriting(output, inputs)
        with atomic_output(output) as stream:
            stream.write(header)
            shown = safe_lines if stream.isatty() else str
            yield lambda _, pieces: stream.writelines(map(shown, pieces))
        return
    at_risk = [path for path in inputs if os.fspath(path).lower().endswith(f".{name}")]
    written: dict[str, str] = {}

    def write(id: str, pieces: Iterable[str]) -> None:
        path = Path(output or "", f"{_relative_path(id)}.{name}")
        twin = written.setdefault(str(path).casefold(), str(path))
        if any(len(os.fsencode(part)) > _LONGEST_NAME for part in path.parts):
            raise InputError(f"the id {id!r} is too long to name a file")
        if twin != str(path) and path.exists() and path.samefile(twin):
            raise InputError(f"{path} and {twin} are one file on this disk; rename one of the inputs")
        with atomic_output(path, at_risk) as stream:
            stream.writelines([header, *pieces])

    yield write


def _relative_path(id: str) -> str:
    """An archive's key may be anything, but its file must stay inside the folder and be no other's."""
    parts = id.split("/")
    if any(part in ("", ".", "..") for part in parts):
        parts = [id]
    return "/".join(re.sub(_UNFIT_FOR_A_NAME, lambda found: f"%{ord(found[0]):02X}", part) for part in parts)


def _one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(text.splitlines())


def _words(result: Result) -> Iterator[Word]:
    for part in lists_of(result):
        for best in part.nbest[:1]:
            yield from best.words or ()


def _text(id: str, result: Result) -> str:
    return f"{plain_id(id)} {_one_line(result.text)}\n" if result.text else f"{plain_id(id)}\n"


def _jsonl(id: str, result: Result) -> Iterator[str]:
    from beamcli.formats.output.nbest import result_pieces

    return result_pieces(id, result)


def _cell(text: str, quoted_for: str = '"') -> str:
    text = " ".join(text.split())
    if text.startswith(("=", "+", "-", "@")):
        text = "'" + text  # a spreadsheet would run it as a formula
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in quoted_for) else text


def _csv(id: str, result: Result) -> str:
    return ",".join(_cell(text, quoted_for='",') for text in (id, result.text)) + "\n"


def _trn(id: str, result: Result) -> str:
    return f"{_one_line(result.text)} ({plain_id(id)})\n"


def _tsv(id: str, result: Result) -> str:
    name = _cell(plain_id(id))
    return "".join(
        f"{name}\t{_cell(word.word)}\t{round(word.start, 6)}\t{round(word.end, 6)}\t{word.confidence:.4f}\n"
        for word in _words(result)
    )


def _ctm(id: str, result: Result) -> str:
    # Each word is a recording's, on channel 1, with a start and a duration.
    return "".join(
        f"{plain_id(id)} 1 {word.start:.3f} {word.end - word.start:.3f} {plain_id(word.word)}"
        f" {word.confidence:.4f}\n"
        for word in _words(result)
    )


def _srt(_: str, result: Result) -> str:
    from beamcli.formats.output.subtitles import subtitles

    return subtitles("srt", result)


def _vtt(_: str, result: Result) -> str:
    from beamcli.formats.output.subtitles import subtitles

    return subtitles("vtt", result)


FORMATS: dict[FormatName, Format] = {
    "text": Format(_text),
    "jsonl": Format(_jsonl),
    "csv": Format(_csv, "id,text\n"),
    "trn": Format(_trn),
    "tsv": Format(_tsv, "id\tword\tstart\tend\tconfidence\n", needs_times=True),
    "ctm": Format(_ctm, needs_times=True, needs_seconds=True),
    "srt": Format(_srt, needs_times=True, needs_seconds=True, file_per_input=True),
    "vtt": Format(_vtt, "WEBVTT\n\n", needs_times=True, needs_seconds=True, file_per_input=True),
}
