"""Posteriors written as text: delimited numbers, or JSON arrays."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from beamcli.core.errors import InputError
from beamcli.formats.text import read_text
from beamcli.formats.vocabulary.json_files import parse_json

MAX_TEXT_BYTES = 256 << 20
_PEEKED_BYTES = 1 << 16


def read_delimited(path: Path) -> np.ndarray:
    """A frame a line. Titles, a header, an index column and a closing delimiter are passed over."""
    numbered = _filled_lines(_read(path))
    if not numbered:
        raise InputError(f"{path} is empty; expected a frame a line, with a score for each token")
    delimiter = _delimiter(numbered[len(numbered) // 2][1])
    titles = next((i for i, (_, line) in enumerate(numbered) if _is_data(line, delimiter)), None)
    if titles is None and len(numbered) > 1:
        raise InputError(
            f"{path} holds no rows of numbers; expected a frame a line, with a score for each token"
        )
    headed = bool(titles)
    numbered = numbered[titles:]
    lines = [_cleaned(line, delimiter) for _, line in numbered]
    first = lines[0].split(delimiter)
    numbering = [str(column) for column in range(len(first))]
    if len(lines) > 1 and "." in lines[1] and first in (numbering, ["", *numbering[:-1]]):  # pandas' header
        headed, numbered, lines = True, numbered[1:], lines[1:]
    try:
        matrix = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        raise _first_fault(path, [number for number, _ in numbered], lines, delimiter) from None
    counts = matrix[:, 0] - np.arange(len(matrix))
    if headed and (
        first[0] == "" or (len(matrix) > 2 and counts[0] in (0, 1) and (counts == counts[0]).all())
    ):
        return matrix[:, 1:]
    return matrix


def read_json(path: Path) -> dict[str | None, np.ndarray | InputError]:
    """Arrays by key, like an archive's. A file's only array has the key None."""
    content = parse_json(_read(path), path)
    if isinstance(content, dict):
        return {key: _to_array(value, f"{path}[{key}]") for key, value in content.items()}
    array = _to_array(content, str(path))
    if isinstance(array, InputError) and _depth(content) == 3:  # matrices of several lengths
        return {str(index): _to_array(value, f"{path}[{index}]") for index, value in enumerate(content)}
    return {None: array}


def looks_like_matrix(path: Path) -> bool:
    """Whether a text file starts as posteriors do, and not as transcripts, a manifest or a vocabulary."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            start = file.read(_PEEKED_BYTES)
    except OSError:
        return True  # so that the failure is reported
    suffix = path.suffix.lower()
    if suffix == ".json":
        flat_members = r'(?:"[^"]*+"\s*+:\s*+(?:\[[^][]*+\]|[^][{},]++)\s*+,\s*+)*+'
        opening = rf'\s*+(?:\{{\s*+{flat_members}"[^"]*+"\s*+:\s*+)?\[\s*+\[[\s[]*+[-\dNI\]]|\s*+\[\s*+\]'
        return re.match(opening, start) is not None
    lines = [line for _, line in _filled_lines(start)[:6]]
    if not lines:
        return suffix != ".txt"
    delimiter = _delimiter(lines[-1])
    rows = [_cleaned(line, delimiter).split(delimiter) for line in lines]
    numeric = [
        row for row in rows if len(row) > 1 and all(map(_is_number, row[:-1])) and _is_data(row[-1], None)
    ]
    if 2 * len(numeric) < len(rows):
        return False
    # Lengths and token-id transcripts are whole numbers too, but in two columns or in ragged rows.
    widths = {len(row) for row in numeric}
    return any(not cell.strip().isdigit() for cell in numeric[-1][1:]) or (
        len(widths) == 1 and min(widths) > 2
    )


def _read(path: Path) -> str:
    if os.path.isfile(path) and path.stat().st_size > MAX_TEXT_BYTES:  # noqa: PTH113
        raise InputError(f"{path} is over {MAX_TEXT_BYTES >> 20} MB, the limit for text; save it as .npy")
    return read_text(path)


def _filled_lines(text: str) -> list[tuple[int, str]]:
    lines = enumerate(text.split("\n"), 1)
    return [(number, line) for number, line in lines if line.strip(' \t,;"') and not _is_comment(line)]


def _is_comment(line: str) -> bool:
    return line[0] == "#" and not re.match(r"#[A-Z]+[/!?]", line)  # a spreadsheet's #N/A is a bad cell


def _delimiter(line: str) -> str | None:
    """None is any white space."""
    line = line.strip()
    if re.fullmatch(r"-?\d+,\d+( +-?\d+,\d+)+", line):
        return None
    return next((mark for mark in ";\t,|" if mark in line), None)


def _cleaned(line: str, delimiter: str | None) -> str:
    if delimiter != ",":
        line = line.replace(",", ".")  # a decimal comma
    elif '"' in line:
        line = re.sub(r'"(-?\d+),([\deE+-]+)"', r"\1.\2", line)
    return line.replace('"', "").replace("−", "-").rstrip().rstrip(delimiter)


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return cell.isascii() and "_" not in cell  # float() takes more than NumPy does


def _is_data(line: str, delimiter: str | None) -> bool:
    """A row with a few bad cells is still a row, to be reported. A header of labels has a few digits."""
    cells = _cleaned(line, delimiter).split(delimiter)
    numbers = [cell for cell in cells if _is_number(cell)]
    return (
        2 * len(numbers) >= len(cells)
        and (len(numbers) >= len(cells) - 1 or len(max(numbers, key=len)) > 1)
        and bool(numbers)
    )


def _first_fault(path: Path, numbers: list[int], lines: list[str], delimiter: str | None) -> InputError:
    width = len(lines[0].split(delimiter))
    for number, line in zip(numbers, lines, strict=True):
        cells = line.split(delimiter)
        for column, cell in enumerate(cells, 1):
            if not _is_number(cell.strip()):
                return InputError(f"{path}: line {number}, field {column} is {cell!r:.40}; expected a number")
        if len(cells) != width:
            return InputError(
                f"{path}: line {number} has {len(cells)} values, but line {numbers[0]} has {width}; "
                "is the file cut?"
            )
    return InputError(f"{path}: expected a frame a line, with a number for each token")


def _depth(value: Any) -> int:
    depth = 0
    while isinstance(value, list) and depth < 4:
        depth, value = depth + 1, next((item for item in value if item != []), None)
    return depth


def _to_array(value: Any, place: str) -> np.ndarray | InputError:
    try:
        if _depth(value) < 2:
            return np.array(
                value,
                object if isinstance(value, list) and any(isinstance(item, str) for item in value) else None,
            )
        return np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        rows = [len(row) if isinstance(row, list) else None for row in value]
        odd = next((index for index, width in enumerate(rows) if width != rows[0]), None)
        found = "a value is not a number" if odd is None else f"row {odd} differs in length from row 0"
        return InputError(f"{place}: {found}; expected a list of frames, each with a number for every token")
