"""Tables as spreadsheets and corpora save them."""

import csv
import re
from collections import Counter

from beamcli.core.errors import InputError

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def find_column(headings: list[str], names: tuple[str, ...]) -> int | None:
    """The column with the first of these names that is among the headings."""
    return next((headings.index(name) for name in names if name in headings), None)


def read_cells(name: str, lines: list[str], delimiters: str) -> tuple[str, list[tuple[int, list[str]]]]:
    """The delimiter that comes first in most lines, and each row's line number and cells."""
    firsts = Counter(found[0] for line in lines[:1000] if (found := re.search(f"[{delimiters}]", line)))
    delimiter = max(firsts, key=firsts.__getitem__, default=delimiters[0])
    if delimiter == "\t":
        # Corpora leave quotation marks bare in TSV, and spreadsheets quote whole cells.
        def unquote(cell: str) -> str:
            return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell

        return delimiter, [(n, list(map(unquote, line.split("\t")))) for n, line in enumerate(lines, 1)]
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, strict=True)
    try:
        return delimiter, [(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise InputError(
            f"{name}, line {reader.line_num}: {error}; a cell with a quotation mark must be quoted, "
            "and the mark doubled"
        ) from None
