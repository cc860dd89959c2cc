"""A report as one HTML page that needs no other file and no network."""

import base64
import hashlib
import json
import math
import re
import zlib
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from typing import Any, TextIO

from beamcli.core.settings import option_name
from beamcli.evaluation.metrics.figures import Report, Scores
from beamcli.evaluation.report import charts, summary
from beamcli.evaluation.report.summary import Section, percent

# Only the first block is parsed before the page shows. The others are compressed, and their N-best lists
# are unpacked only when one is opened.
_BLOCK = 1000
_TITLES = {"eval": "Evaluation", "tune": "Tuning", "sweep": "Sweep"}


def write_page(stream: TextIO, report: Report, scores: Scores) -> None:
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    # Whatever a transcript holds, the browser runs this one script and fetches nothing.
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'"
    title, metric = _TITLES[report["command"]], summary.metric_name(report)
    sweep = _card(summary.sweep(report), charts.trade_off_chart(report)) if "sweep" in report else ""
    stream.write(f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}: {metric} {percent(report[report["metric"]])}</title>
<style>{style}</style>
{_data("report", report)}
</head><body>
<header><h1>{title}</h1><p>{summary.extent(report)} · {escape(summary.signature(report))}</p></header>
<div class="tiles">{"".join(_tiles(report))}</div>
<main>{sweep}<div class="columns">{"".join(_cards(report))}</div>
<section id="utterances"><h2>Utterances</h2>
<div class="tools"><input id="search" type="search" placeholder="Search ids and text" aria-label="Search">
<select id="filter" aria-label="Show">
<option value="all">All</option><option value="wrong">With errors</option>
<option value="mendable">Reranking could mend</option><option value="search">Search errors</option></select>
<span class="key"><del>reference</del> <ins>output</ins></span><span id="count" role="status"></span></div>
<table><thead><tr><th class="label"><button data-sort="id">Id</button></th>
<th class="label">Alignment</th>
<th><button data-sort="length">{summary.unit_name(report).title()}s</button></th>
<th><button data-sort="errors">Errors</button></th><th><button data-sort="rate">{metric}</button></th>
<th><button data-sort="oracle">Oracle</button></th><th></th></tr></thead><tbody id="rows"></tbody></table>
<div class="tools pages"><button id="previous">Previous</button><button id="next">Next</button></div>
</section>{_card(summary.settings(report), style="settings")}</main>
""")
    order = scores.aligned.worst_first()
    for block, first in enumerate(range(0, len(order), _BLOCK)):
        places = order[first : first + _BLOCK]
        stream.write(_data(f"rows-{block}", [_row(scores, place) for place in places], block > 0))
        stream.write(_data(f"lists-{block}", [_list(scores, place) for place in places], block > 0))
        if block == 0:
            stream.write(f"<script>{script}</script>\n")
    stream.write("</body></html>\n")


def _data(name: str, value: Any, packed: bool = False) -> str:
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    if packed:
        text = base64.b64encode(zlib.compress(text.encode(errors="backslashreplace"), 1)).decode()
    kind = "application/zlib" if packed else "application/json"
    safe = text.replace("<", "\\u003c")
    return f'<script type="{kind}" id="{name}">{safe}</script>\n'


def _row(scores: Scores, place: int) -> list[Any]:
    """Its alignment is the texts that are right, and [reference, output] pairs where they are not."""
    aligned, key = scores.aligned, scores.ids[place]
    pieces = [
        aligned.join(piece.reference)
        if piece.right
        else [aligned.join(piece.reference), aligned.join(piece.output)]
        for piece in aligned.pieces(place)
    ]
    flags = {
        "failed": key in scores.outputs.failed,
        "missing": key not in scores.outputs.texts and key not in scores.outputs.failed,
        "search error": scores.is_search_error(place),
        "left the constraint": key in scores.outputs.left_constraint,
    }
    errors = scores.list_errors[scores.metric][place]
    tags = [name for name, raised in flags.items() if raised]
    return [key, pieces, int(aligned.lengths[place]), errors[0], min(errors), len(errors), tags]


def _list(scores: Scores, place: int) -> list[Any]:
    entries = zip(scores.nbest[place], scores.list_errors[scores.metric][place], strict=True)
    return [
        [text, round(score, 3) if score is not None and math.isfinite(score) else None, errors]
        for (text, score), errors in entries
    ]


def _tiles(report: Report) -> Iterator[str]:
    metric, other = ("wer", "cer") if report["metric"] == "wer" else ("cer", "wer")
    tiles = [
        (metric.upper(), report[metric], summary.uncertainty(report)),
        (other.upper(), report[other], "of characters" if other == "cer" else "of words"),
        ("Sentence errors", report["ser"], "of utterances"),
        (f"Oracle {metric.upper()}", report[f"oracle_{metric}"], f"best of {report['oracle']['depth']:,}"),
    ]
    if "greedy" in report:
        tiles.append((f"Greedy {metric.upper()}", report["greedy"][metric], "with no search"))
    for name, value, remark in tiles:
        yield f"<div><span>{name}</span><b>{percent(value)}</b><small>{remark}</small></div>"


def _cards(report: Report) -> Iterator[str]:
    if tuning := report.get("tuning"):
        yield _card(summary.tuning(report))
        if tuning["surface"]:
            yield _card(Section("Tuning surface"), charts.surface_chart(report))
        for name in tuning["lines"]:
            title = "Unknown-word cost" if name == "unk_weight" else "Hotword bonus"
            yield _card(Section(title), charts.weight_chart(report, name, option_name(name)))
    yield _card(summary.accuracy(report))
    if "hotwords" in report:
        yield _card(summary.hotwords(report))
    if report["advice"]:
        yield _card(Section("What should change?", notes=report["advice"]), style="advice")
    curve = charts.oracle_chart(report) if report["oracle"]["depth"] > 1 else ""
    yield _card(summary.oracle(report)._replace(rows=()), curve)
    if report["confusions"]:
        yield _card(summary.confusions(report))


def _card(section: Section, figure: str = "", style: str = "") -> str:
    def cells(tag: str, texts: Any) -> str:
        kinds = [' class="label"' if column < section.labels else "" for column in range(len(texts))]
        return "".join(
            f"<{tag}{kind}>{escape(text)}</{tag}>" for kind, text in zip(kinds, texts, strict=True)
        )

    head = f"<thead><tr>{cells('th', section.header)}</tr></thead>" if any(section.header) else ""
    rows = "".join(
        ('<tr class="marked">' if place == section.marked else "<tr>") + cells("td", row) + "</tr>"
        for place, row in enumerate(section.rows)
    )
    table = f'<div class="scroll"><table>{head}<tbody>{rows}</tbody></table></div>' if rows else ""
    notes = "".join(
        "<p>" + re.sub(r"`([^`]+)`|(--[a-z-]+)", r"<code>\1\2</code>", escape(note)) + "</p>"
        for note in section.notes
    )
    return f'<section class="{style}"><h2>{escape(section.title)}</h2>{figure}{table}{notes}</section>\n'
