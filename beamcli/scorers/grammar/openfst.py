"""Reads an acceptor in OpenFst's text format, as `fstprint` writes it."""

import math
import re
from pathlib import Path

from beamcli.core.errors import InputError
from beamcli.core.settings import MAX_WEIGHT
from beamcli.formats.text import read_text
from beamcli.scorers.grammar.word_graph import WordGraph

# Besides the names for an empty arc: sentence marks, and Kaldi's disambiguation symbols.
_SILENT = re.compile(r"<eps>|<epsilon>|ε|@0@|</?s>|#\d+", re.IGNORECASE)
_COST = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)"
_ARC_LINE = re.compile(r"\d+\s+\d+(?:\s+\S+){1,3}")
_FINAL_LINE = re.compile(rf"\d+(?:\s+{_COST})?", re.IGNORECASE)


def looks_like_openfst(lines: list[str]) -> bool:
    """Whether most lines fit, so that a typing error is reported and not taken for a sentence."""
    arcs = [line for line in lines if _ARC_LINE.fullmatch(line)]
    finals = sum(_FINAL_LINE.fullmatch(line) is not None for line in lines)
    has_words = not all(line.split()[2].isdecimal() for line in arcs)
    return bool(arcs) and 2 * (len(arcs) + finals) > len(lines) and (finals > 0 or has_words)


def read_openfst(text: str, path: Path) -> WordGraph:
    rows = [(number, line.split()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    arc_rows = [row for _, row in rows if len(row) > 2]
    label_columns = 2 if _has_output_labels(arc_rows) else 1
    labels = {label for row in arc_rows for label in row[2 : 2 + label_columns]}
    symbols = _symbols(path, labels) if labels and all(map(str.isdecimal, labels)) else {}
    words = {label: symbols.get(label, label) for label in labels}
    words = {label: "" if _SILENT.fullmatch(word) else word for label, word in words.items()}
    graph = WordGraph()
    states: dict[str, int] = {}  # the first line's source is the start
    for number, row in rows:
        state_columns = 2 if len(row) > 2 else 1
        cost_column = 2 + label_columns if len(row) > 2 else 1
        if not all(map(str.isdecimal, row[:state_columns])) or not 0 <= len(row) - cost_column <= 1:
            expected = " ".join(["source target", *["word"] * label_columns, "[cost]"])
            raise InputError(
                f"line {number}: found {' '.join(row)[:60]!r}; expected `{expected}` or `state [cost]`"
            )
        ends = [states.setdefault(state.lstrip("0"), len(states)) for state in row[:state_columns]]
        cost = _cost(row[cost_column], number) if len(row) > cost_column else 0.0
        if len(row) > 2 and words[row[2]] != words[row[cost_column - 1]]:
            raise InputError(
                f"line {number}: the arc reads {row[2]} and writes {row[3]}, so this is a transducer; "
                "make it an acceptor with fstproject"
            )
        if cost < math.inf and len(row) > 2:
            graph.arcs.append((ends[0], ends[1], words[row[2]], -cost))
        elif cost < math.inf:
            graph.final[ends[0]] = -cost
    if not graph.final:
        raise InputError("the acceptor has no final state; add a line that holds only such a state's number")
    return graph


def _has_output_labels(arc_rows: list[list[str]]) -> bool:
    """A fourth column is an acceptor's cost or a second label, and only the whole file tells which."""
    if any(len(row) == 3 for row in arc_rows):
        return False
    return all(row[2] == row[3] for row in arc_rows) or any(
        len(row) > 4 or not re.fullmatch(_COST, row[3].replace(",", "."), re.IGNORECASE) for row in arc_rows
    )


def _cost(field: str, line: int) -> float:
    cost = float(field) if re.fullmatch(_COST, field, re.IGNORECASE) else math.nan
    if not (abs(cost) <= MAX_WEIGHT or cost == math.inf):
        raise InputError(f"line {line}: the cost {field[:40]!r} is not a number within ±{MAX_WEIGHT:,.0f}")
    return cost


def _symbols(path: Path, labels: set[str]) -> dict[str, str]:
    """The word for each numeric label, from the symbol table beside the acceptor."""
    stem = path.name.partition(".")[0]
    names = [f"{stem}.syms", f"{stem}.isyms", "words.txt", "words.syms", "isyms.txt"]
    table = next(
        (found for name in names if (found := path.with_name(name)).is_file() and found != path), None
    )
    if table is None:
        raise InputError(
            f"its labels are all numbers; put the symbol table beside it as {stem}.syms or words.txt. "
            f"If the lines are sentences and not an OpenFst acceptor, name the file {stem}.list"
        )
    symbols = {row[1]: row[0] for row in map(str.split, read_text(table).split("\n")) if len(row) == 2}
    if labels <= set(symbols.values()):
        return {}  # the numbers are themselves the words
    symbols["0"] = "<eps>"
    if missing := labels - symbols.keys():
        raise InputError(f"the label {min(missing)} is not in {table}, whose lines should be `word number`")
    return symbols
