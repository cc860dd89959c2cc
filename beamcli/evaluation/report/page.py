"""A report as one HTML page that needs no other file and no network."""

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from typing import Any, TextIO

from beamcli.core.settings import option_name
from beamcli.evaluation.metrics.figures import Figures
from beamcli.evaluation.metrics.scores import Scores
from beamcli.evaluation.report import charts, summary
from beamcli.evaluation.report.page_data import PageData
from beamcli.evaluation.report.summary import Section, percent

# Only the first block is parsed before the page shows. The others are compressed, and their N-best lists
# are unpacked only when one is opened.
_BLOCK = 1000
_TITLES = {"eval": "Evaluation", "tune": "Tuning", "sweep": "Sweep"}
_WEIGHTS = {
    "unk_weight": "Unknown-word cost",
    "hotword_bonus": "Hotword bonus",
    "lm_weights": "Share of model",
}


def write_page(stream: TextIO, report: Figures, scores: Scores) -> None:
    def source(*names: str) -> str:
        return "".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)

    script, data = source("texts.js", "page.js"), PageData(scores)
    # Whatever a transcript holds, the browser runs this one script and fetches nothing.
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'"
    title = _TITLES[report["command"]]
    warnings = [*report["warnings"], *report["coverage"]["failed"].values()]
    stream.write(f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}: {summary.metric_name(report)} {percent(report[report["metric"]])}</title>
<style>{source("page.css")}</style>
{_data("report", report)}{_data("spellings", data.spellings())}
</head><body>
<header><h1>{title}</h1><p>{summary.extent(report)} · {escape(summary.signature(report))}</p></header>
<main>{_card(Section("Warnings", notes=warnings), style="warnings") if warnings else ""}
<div class="tiles">{"".join(_tiles(report))}</div>
{"".join(_tables(report))}<div class="columns">{"".join(_cards(report))}</div>
{_utterances(report, scores)}{_reproduction(report)}</main>
""")
    order = scores.aligned.worst_first()
    for block, first in enumerate(range(0, len(order), _BLOCK)):
        places = order[first : first + _BLOCK]
        stream.write(_data(f"rows-{block}", list(map(data.row, places)), block > 0))
        stream.write(_data(f"lists-{block}", list(map(data.lists, places)), block > 0))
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


def _tiles(report: Figures) -> Iterator[str]:
    metric, other = ("wer", "cer") if report["metric"] == "wer" else ("cer", "wer")
    tiles = [
        (metric.upper(), report[metric], summary.uncertainty(report)),
        (other.upper(), report[other], "of characters" if other == "cer" else "of words"),
        ("Sentence errors", report["ser"], "of utterances"),
    ]
    if (depth := report["oracle"]["depth"]) > 1:
        tiles.append((f"Oracle {metric.upper()}", report[f"oracle_{metric}"], f"best of {depth:,}"))
    if "greedy" in report:
        tiles.append((f"Greedy {metric.upper()}", report["greedy"][metric], "with no search"))
    for name, value, remark in tiles:
        yield f"<div><span>{name}</span><b>{percent(value)}</b><small>{remark}</small></div>"


def _tables(report: Figures) -> Iterator[str]:
    """Those that need the page's whole width."""
    if "sweep" in report:
        yield _card(summary.sweep(report), charts.trade_off_chart(report))
    if "tuning" in report:
        yield _card(summary.tuning(report))
    yield _card(summary.accuracy(report))
    if report["advice"]:
        yield _card(Section("What should change?", notes=report["advice"]), style="advice")
    for section in summary.breakdowns(report):
        yield _card(section, style="groups", link="speaker" if section.header[0] == "Speaker" else "")


def _cards(report: Figures) -> Iterator[str]:
    if tuning := report.get("tuning"):
        if tuning["surface"]:
            yield _card(Section("Tuning surface"), charts.surface_chart(report))
        for axis in tuning["lines"]:
            name, *number = axis.split()
            yield _card(
                Section(" ".join([_WEIGHTS[name], *number])),
                charts.weight_chart(report, axis, option_name(name)),
            )
    if "hotwords" in report:
        yield _card(summary.hotwords(report))
    if report["oracle"]["depth"] > 1 or "search" in report:
        curve = charts.oracle_chart(report) if report["oracle"]["depth"] > 1 else ""
        yield _card(summary.oracle(report)._replace(rows=()), curve)
    if report["confusions"]:
        yield _card(summary.confusions(report), style="confusions", link="confusion")


def _utterances(report: Figures, scores: Scores) -> str:
    has_oracle = report["oracle"]["depth"] > 1 and any(each is not None for each in scores.fewest_errors)
    has_baseline = "baseline" in report
    filters = {
        "all": "All",
        "wrong": "With errors",
        "better": has_baseline and "Better than the baseline",
        "worse": has_baseline and "Worse than the baseline",
        "mendable": has_oracle and "Reranking could mend",
        "search": "search" in report and "Search errors",
        "left": "constraint" in report and "Left the constraint",
    }
    columns = {
        "length": f"{summary.unit_name(report).title()}s",
        "errors": "Errors",
        "rate": summary.metric_name(report),
        "change": has_baseline and "Change",
        "oracle": has_oracle and "Oracle",
    }
    options = "".join(f'<option value="{key}">{name}</option>' for key, name in filters.items() if name)
    heads = "".join(
        f'<th><button data-sort="{key}">{name}</button></th>' for key, name in columns.items() if name
    )
    return f"""<section id="utterances"><h2>Utterances</h2>
<div class="tools"><input id="search" type="search" placeholder="Search ids and words" aria-label="Search">
<select id="filter" aria-label="Show">{options}</select>
<button id="narrowed" hidden></button>
<span class="key"><del>reference</del> <ins>output</ins></span></div>
<div class="tools pages"><span id="count" role="status"></span>
<button id="previous">Previous</button><button id="next">Next</button></div>
<table><thead><tr><th class="label"><button data-sort="id">Id</button></th>
<th class="label text">Alignment</th>{heads}<th></th></tr></thead><tbody id="rows"></tbody></table></section>
"""


def _reproduction(report: Figures) -> str:
    settings = _card(summary.settings(report), style="settings")
    if "command_line" not in report:
        return settings
    command = f'<pre id="command">{escape(report["command_line"])}</pre>'
    note = "It prints these figures. Add `--report NAME.html` to write this page again."
    return _card(Section("What reproduces this", notes=[note]), command) + settings


def _card(section: Section, figure: str = "", style: str = "", link: str = "") -> str:
    """With a `link`, each row leads to its utterances."""

    def cells(tag: str, texts: Sequence[str], target: str = "") -> str:
        shown = [f"<bdi>{escape(text)}</bdi>" for text in texts[: section.labels]]
        labels = (f'<a href="#{target}">{text}</a>' if target else text for text in shown)
        return "".join(f'<{tag} class="label">{text}</{tag}>' for text in labels) + "".join(
            f"<{tag}>{escape(text)}</{tag}>" for text in texts[section.labels :]
        )

    head = f"<thead><tr>{cells('th', section.header)}</tr></thead>" if any(section.header) else ""
    rows = "".join(
        ('<tr class="marked">' if place == section.marked else "<tr>")
        + cells("td", row, link and f"{link}={place}")
        + "</tr>"
        for place, row in enumerate(section.rows)
    )
    table = f'<div class="scroll"><table>{head}<tbody>{rows}</tbody></table></div>' if rows else ""
    notes = "".join(
        "<p>" + re.sub(r"`([^`]+)`|(?<!\w)(--[a-z-]+)", r"<code>\1\2</code>", escape(note)) + "</p>"
        for note in section.notes
    )
    return f'<section class="{style}"><h2>{escape(section.title)}</h2>{figure}{table}{notes}</section>\n'
