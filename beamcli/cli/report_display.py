"""A report in the terminal. Users' text goes in as `Text`, so rich never reads it as markup."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import TextIO

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from beamcli.core.settings import option_name
from beamcli.core.wording import counted
from beamcli.evaluation.metrics.alignment import Alignment
from beamcli.evaluation.metrics.figures import Figures
from beamcli.evaluation.metrics.scores import Scores
from beamcli.evaluation.report import summary
from beamcli.evaluation.report.charts import heat_colours
from beamcli.evaluation.report.summary import Section, percent, points
from beamcli.formats.output.terminal import safe

_WIDEST = 100
_INDENT = 2
_CONTEXT = 6  # units shown on each side of an error
_MOST_GROUPS = 20
_MOST_LINES = 6  # of one utterance's alignment


def show_report(stream: TextIO, report: Figures, scores: Scores) -> None:
    console = Console(file=stream, highlight=False, markup=False, emoji=False)
    console.width = min(console.width, _WIDEST) if console.is_terminal else _WIDEST
    parts = {"eval": _evaluation, "tune": _tuning, "sweep": _sweep}[report["command"]]
    with console.capture() as captured:
        for part in parts(report, scores, console.width - _INDENT):
            console.print(part)
        console.print(Text("\n" + safe(summary.signature(report)), "dim"))
    stream.write(re.sub(r" +\n", "\n", captured.get()))


def _evaluation(report: Figures, scores: Scores, width: int) -> Iterator[RenderableType]:
    yield _headline(report)
    yield from _section(summary.accuracy(report))
    for section in summary.breakdowns(report):
        if len(section.rows) > _MOST_GROUPS:
            note = f"These are the worst of {len(section.rows):,}; --report has them all."
            section = section._replace(rows=section.rows[:_MOST_GROUPS], notes=[note])
        yield from _section(section)
    if "hotwords" in report:
        yield from _section(summary.hotwords(report))
    oracle = summary.oracle(report)
    if oracle.rows:
        depths, rates = zip(*oracle.rows, strict=True)
        oracle = oracle._replace(header=["Depth", *depths], rows=[[oracle.header[1], *rates]], labels=1)
    yield from _section(oracle)
    if report["worst"]:
        yield _title("Worst utterances")
        for entry, place in zip(report["worst"], scores.aligned.worst_first(), strict=False):
            length = counted(entry["length"], summary.unit_name(report))
            tally = f"{counted(entry['errors'], 'error')} in {length}"
            if entry is not report["worst"][0]:
                yield Text()
            yield _indented(Text.assemble((safe(entry["id"]), "bold"), (f"  {tally}", "dim")))
            yield from map(_indented, _alignment(scores.aligned, place, width))
    if report["confusions"]:
        yield from _section(summary.confusions(report))
    if report["advice"]:
        yield _title("What should change?")
        items = Table.grid(padding=(0, 1))
        for item in report["advice"]:
            items.add_row(Text("•", "cyan"), _sentence(item))
        yield _indented(items)


def _tuning(report: Figures, scores: Scores, width: int) -> Iterator[RenderableType]:
    yield _headline(report)
    tuned, name = report["tuning"], summary.metric_name(report)
    if surface := tuned["surface"]:
        yield _title(f"{name} in percent, by alpha (down) and beta (across)")
        grid = _heat_grid(surface["betas"])
        for alpha, rates in zip(surface["alphas"], surface["rates"], strict=True):
            chosen = [
                (alpha, beta) == (tuned["weights"]["alpha"], tuned["weights"]["beta"])
                for beta in surface["betas"]
            ]
            grid.add_row(f"{alpha:<5g}", *_heat_cells(rates, chosen, surface["rates"]))
        yield _indented(grid)
    for weight, line in tuned["lines"].items():
        yield _title(f"{name} in percent, by {option_name(weight)}")
        grid = _heat_grid(line["values"], labelled=False)
        chosen = [value == line["chosen"] for value in line["values"]]
        grid.add_row(*_heat_cells(line["rates"], chosen, [line["rates"]]))
        yield _indented(grid)
    section = summary.tuning(report)
    yield from _section(section._replace(notes=[*section.notes, *summary.accuracy(report).notes]))


def _sweep(report: Figures, scores: Scores, width: int) -> Iterator[RenderableType]:
    yield _headline(report)
    section = summary.sweep(report)
    yield from _section(section._replace(notes=[*section.notes, *summary.accuracy(report).notes]))


def _headline(report: Figures) -> Text:
    rate = f"{summary.metric_name(report)} {percent(report[report['metric']])}"
    return Text.assemble(
        (rate, "bold cyan"), f"  ({summary.uncertainty(report)})  on {summary.extent(report)}"
    )


def _title(title: str) -> Text:
    return Text("\n" + title, "bold")


def _indented(content: RenderableType) -> Padding:
    return Padding(content, (0, 0, 0, _INDENT), expand=False)


def _sentence(text: str) -> Text:
    sentence = Text(text)
    sentence.highlight_regex(r"`[^`]+`|--[a-z-]+", "cyan")
    return sentence


def _section(section: Section) -> Iterator[RenderableType]:
    if section.rows or section.notes:
        yield _title(section.title)
    if section.rows:
        table = Table(
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            header_style="dim",
            border_style="dim",
            collapse_padding=True,
        )
        for column, heading in enumerate(section.header):
            table.add_column(heading, justify="left" if column < section.labels else "right", overflow="fold")
        for place, row in enumerate(section.rows):
            table.add_row(
                *(Text(safe(cell)) for cell in row), style="bold" if place == section.marked else None
            )
        yield _indented(table)
    yield from (_indented(_sentence(note)) for note in section.notes)


def _heat_grid(values: list[float], labelled: bool = True) -> Table:
    grid = Table(box=None, padding=0, header_style="dim")
    if labelled:
        grid.add_column(style="dim")
    for value in values:
        grid.add_column(f"{value:g}", justify="center", overflow="fold")
    return grid


def _heat_cells(rates: list[float], chosen: list[bool], scale: list[list[float]]) -> Iterator[Text]:
    digits = max(len(points(rate)) for row in scale for rate in row)
    for rate, is_chosen in zip(rates, chosen, strict=True):
        fill, ink = heat_colours(rate, scale)
        figure = points(rate).rjust(digits)
        yield Text(
            f"[{figure}]" if is_chosen else f" {figure} ", f"{'bold ' if is_chosen else ''}{ink} on {fill}"
        )


def _columns(aligned: Alignment, place: int) -> Iterator[tuple[str, str, bool]]:
    """Pairs of units to set one above the other, and whether they agree. Long right stretches are cut."""
    for piece in aligned.pieces(place):
        reference, output = list(piece.reference), list(piece.output)
        if piece.right and len(reference) > 2 * _CONTEXT + 1:
            reference = output = [*reference[:_CONTEXT], "…", *reference[-_CONTEXT:]]
        for upper, lower in zip_longest(reference, output, fillvalue=""):
            yield safe(upper), safe(lower), piece.right


def _alignment(aligned: Alignment, place: int, width: int) -> Iterator[Text]:
    lines: list[tuple[Text, Text]] = []
    for upper, lower, right in _columns(aligned, place):
        size = max(cell_len(upper), cell_len(lower), 1)
        if not lines or lines[-1][0].cell_len + size > width:
            if len(lines) == _MOST_LINES:
                lines[-1][1].append("…")
                break
            lines.append((Text.assemble(("ref ", "dim")), Text.assemble(("out ", "dim"))))
        for line, unit, colour in zip(lines[-1], (upper, lower), ("green", "red"), strict=True):
            shown = unit or "*" * size
            line.append(shown, "" if right else f"bold {colour}" if unit else "dim")
            line.append(" " * (size - cell_len(shown)) + aligned.join(["", ""]))
    for pair in lines:
        yield from pair
