"""A report as small tables and sentences, which the terminal and the page both show."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from beamcli.core.settings import option_name
from beamcli.core.wording import counted
from beamcli.evaluation.metrics.alignment import KINDS
from beamcli.evaluation.metrics.figures import Figures

_LIST_DEPTHS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)


class Section(NamedTuple):
    """A table whose first `labels` columns are text and the rest figures, with sentences below it."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    marked: int | None = None  # the row that matters most
    labels: int = 1


def percent(fraction: float | None) -> str:
    return "n/a" if fraction is None else f"{100 * fraction:.2f}%"


def points(difference: float) -> str:
    return f"{100 * difference:.2f}"


def metric_name(report: Figures) -> str:
    return report["metric"].upper()


def unit_name(report: Figures) -> str:
    return "word" if report["metric"] == "wer" else "character"


def extent(report: Figures) -> str:
    unit = unit_name(report)
    return f"{counted(report['utterances'], 'utterance')}, {counted(report[f'reference_{unit}s'], unit)}"


def span(interval: Figures) -> str:
    drawn = f", over {interval['count']:,} speakers" if interval["unit"] == "speakers" else ""
    return f"{interval['level']:.0%} interval {points(interval['low'])} to {points(interval['high'])}{drawn}"


def uncertainty(report: Figures) -> str:
    return span(report["interval"]) if report["utterances"] > 1 else "too few utterances for an interval"


def accuracy(report: Figures) -> Section:
    """The system beside whatever it was compared with."""
    constraint = report.get("constraint", {})
    systems = {
        "Constrained" if constraint else "Output": report,
        "Free": constraint.get("free"),
        "Greedy": report.get("greedy"),
    }
    if (baseline := report.get("baseline")) and baseline["utterances"] < report["utterances"]:
        shared = f"on {baseline['utterances']:,}"
        systems |= {f"Output, {shared}": baseline["system"], f"Baseline, {shared}": baseline}
    elif baseline:
        systems["Baseline"] = baseline
    rows = [[name, *_rate_cells(report, system)] for name, system in systems.items() if system]
    notes = [_normalisation(report), *_coverage(report)]
    if constraint:
        left = counted(constraint["left"], "utterance")
        notes.insert(0, f"{left} ({percent(constraint['leaving_rate'])}) left the constraint.")
    if "baseline" in report:
        notes.insert(0, _comparison(report))
    return Section("How good is it?", ["", *_rate_headings(report)], rows, notes, marked=0)


def breakdowns(report: Figures) -> Iterator[Section]:
    for key, name in ("by_group", "speaker"), ("by_label", "label"):
        rows = [
            [row["name"], f"{row['utterances']:,}", f"{row['length']:,}", *_rate_cells(report, row)]
            for row in report.get(key, ())
        ]
        if rows:
            header = [name.title(), "Utterances", f"{unit_name(report).title()}s", *_rate_headings(report)]
            yield Section(f"By {name}", header, rows)


def oracle_depths(report: Figures) -> list[int]:
    deepest = report["oracle"]["depth"]
    return [*(depth for depth in _LIST_DEPTHS if depth < deepest), deepest]


def oracle(report: Figures) -> Section:
    lists, name = report["oracle"], metric_name(report)
    mendable, absent = lists["rerankable_errors"], lists["absent_errors"]
    depths = oracle_depths(report)
    rows = [[f"{depth:,}", percent(lists["curve"][depth - 1])] for depth in depths]
    notes = []
    if len(depths) == 1:
        rows, notes = [], [f"With one hypothesis for each utterance, the oracle {name} equals the {name}."]
    elif mendable + absent:
        notes.append(
            f"{counted(mendable + absent, 'error')}: {mendable:,} misranked (reranking could mend them) "
            f"and {absent:,} missed (no listed hypothesis does better)."
        )
    if (search := report.get("search")) and mendable + absent:
        unspellable = search["unspellable"]
        notes.append(
            f"The reference outscores the output in {counted(search['search_errors'], 'utterance')} "
            f"(failures of the search). In {search['model_errors']:,} the models prefer the wrong text."
            + (
                f" In {unspellable:,} the reference cannot be spelled or is not allowed."
                if unspellable
                else ""
            )
        )
    return Section("Missed or misranked?", ["Depth", f"Oracle {name}"], rows, notes, labels=0)


def hotwords(report: Figures) -> Section:
    found, name = report["hotwords"], metric_name(report)
    keys = "precision", "recall", "f_score", "listed_error_rate", "other_error_rate"
    note = (
        f"Listed phrases: {found['in_references']:,} in the references, {found['in_output']:,} in the "
        f"output, {found['hits']:,} in both."
    )
    header = ["Precision", "Recall", "F-score", f"{name}, listed", f"{name}, others"]
    return Section("Hotwords", header, [[percent(found[key]) for key in keys]], [note], labels=0)


def confusions(report: Figures) -> Section:
    rows = [
        [
            _clip(entry["reference"]) or "(inserted)",
            _clip(entry["output"]) or "(deleted)",
            f"{entry['count']:,}",
        ]
        for entry in report["confusions"]
    ]
    return Section("Commonest confusions", ["Reference", "Output", "Times"], rows, labels=2)


def tuning(report: Figures) -> Section:
    tuned, name = report["tuning"], metric_name(report)
    header = ["", *map(option_name, tuned["weights"]), name]
    rows = [
        [label, *map(_typed, weights.values()), percent(rate)]
        for label, weights, rate in (
            ("Before", tuned["start"], tuned["start_rate"]),
            ("Tuned", tuned["weights"], tuned["rate"]),
        )
    ]
    notes = [
        _expected_gain(report),
        f"Tried {counted(tuned['settings_tried'], 'setting')}. Each is judged with its neighbours, so a "
        "broad optimum beats a lucky point.",
    ]
    if tuned["held"]:
        notes.append(f"Held as typed: {', '.join(map(option_name, tuned['held']))}.")
    if tuned["at_limit"]:
        notes.append(f"At the end of the range searched: {', '.join(map(option_name, tuned['at_limit']))}.")
    return Section("Weights", header, rows, notes, marked=1)


def setting_name(row: Figures) -> str:
    return row["decoder"] + (f" {row['beam_width']}" if row["beam_width"] else "")


def sweep(report: Figures) -> Section:
    swept, metric = report["sweep"], report["metric"]
    rows = [
        [
            setting_name(row) + (" *" if row["recommended"] else ""),
            percent(row[metric]),
            percent(row[f"oracle_{metric}"]),
            f"{row['latency_median_ms']:.3f}",
            f"{row['latency_p95_ms']:.3f}",
            f"{row['real_time_factor']:.1e}",
            *(
                "n/a" if row[key] is None else f"{row[key]:.2f}"
                for key in ("peak_memory_mb", "search_memory_mb")
            ),
        ]
        for row in swept["rows"]
    ]
    marked, chosen = next(entry for entry in enumerate(swept["rows"]) if entry[1]["recommended"])
    options = f"--decoder {chosen['decoder']}" + (
        f" --beam-width {chosen['beam_width']}" if chosen["beam_width"] else ""
    )
    frames = f"frames of {1000 * swept['frame_seconds']:g} ms"
    notes = [
        f"* The cheapest setting that loses nothing: `{options}`",
        "Latency is for one utterance on one thread. "
        + (
            f"The real-time factor (RTF) assumes {frames}; give --frame-seconds if yours differ."
            if swept["frame_seconds_assumed"]
            else f"The real-time factor (RTF) is for {frames}."
        ),
        "Memory is the peak of a fresh process, and of the search's own buffers within it.",
    ]
    if any(row["decoder"] == "beam" for row in swept["rows"]):
        notes.append("The greedy and beam decoders use no language model, hotwords or constraint.")
    header = ["Setting", metric.upper(), "Oracle", "Median ms", "95th ms", "RTF", "Peak MB", "Search MB"]
    return Section("Accuracy against cost", header, rows, notes, marked)


def settings(report: Figures) -> Section:
    """Every setting that the run used, whether typed or by default."""
    values = [(name, value) for name, value in report["settings"].items() if value not in (None, [], "auto")]
    rows = [[option_name(name), _clip(_typed(value), 200)] for name, value in values if value is not False]
    rows += [[name.replace("_", " "), text] for name, text in report.get("method", {}).items()]
    rows += [[f"{name} SHA-256", digest] for name, digest in report["fingerprints"].items()]
    return Section("Settings and files", ["", ""], [*rows, ["beamcli", report["version"]]], labels=2)


def signature(report: Figures) -> str:
    """The main settings in one line."""
    chosen = dict(report["settings"])
    if models := chosen.get("lm"):
        chosen["lm"] = " + ".join(
            Path(model).name for model in (models if isinstance(models, list) else [models])
        )
    if report["normalisation"]["normalise"] != "none":
        chosen["normalise"] = report["normalisation"]["normalise"]
    shown = ["decoder", "beam_width", "lm", "lm_weights", "alpha", "beta", "normalise"]
    parts = [
        f"{name.removeprefix('beam_')} {_typed(chosen[name])}"
        for name in shown
        if chosen.get(name) is not None
    ]
    return " · ".join([*parts, f"beamcli {report['version']}"])


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return ("," if all(isinstance(item, int | float) for item in value) else ", ").join(
            map(_typed, value)
        )
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _rate_names(report: Figures) -> tuple[str, ...]:
    return ("wer", "cer", "ser") if report["metric"] == "wer" else ("cer", "wer", "ser")


def _rate_headings(report: Figures) -> list[str]:
    return [*map(str.upper, _rate_names(report)), "Substituted", "Deleted", "Inserted"]


def _rate_cells(report: Figures, rates: Figures) -> list[str]:
    prefix = "" if report["metric"] == "wer" else "character_"
    return [
        *(percent(rates[name]) for name in _rate_names(report)),
        *(f"{rates[prefix + kind]:,}" for kind in KINDS),
    ]


def _clip(text: str, length: int = 40) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _normalisation(report: Figures) -> str:
    rules = report["normalisation"]
    wording = {"counted": "counts", "ignored": "is ignored", "unused": "is used by neither side"}
    if rules["normalise"] != "none":
        applied = [f"Both sides went through Whisper's {rules['normalise']} normaliser."]
    elif rules["case"] == rules["punctuation"] == "unused":
        applied = ["Neither side uses case or punctuation."]
    else:
        applied = [f"Case {wording[rules['case']]}, and punctuation {wording[rules['punctuation']]}."]
    others = {
        "Case follows Turkish, with a dotted and a dotless I.": rules["turkic"]
        and rules["case"] == "ignored",
        "Tags such as [noise] and <s> are not words.": rules["tags"] == "ignored",
        f"Both sides were given {counted(rules['replacements'], 'replacement')}.": rules["replacements"],
        "CER ignores spaces.": rules["spaces"] == "ignored",
    }
    return " ".join([*applied, *filter(others.get, others)])


def _coverage(report: Figures) -> Iterator[str]:
    coverage = report["coverage"]
    if coverage["failed"]:
        yield f"{counted(len(coverage['failed']), 'utterance')} failed to decode, counted as deleted."
    if coverage["missing"]:
        outcome = "left out" if coverage["subset"] else "counted as deleted"
        yield f"{counted(len(coverage['missing']), 'reference')} had no utterance, {outcome}."
    if coverage["extra"]:
        yield f"{counted(len(coverage['extra']), 'utterance')} had no reference, left out."
    if coverage["paired_by"] == "order":
        yield "Lines were paired in order, not by id."


def _comparison(report: Figures) -> str:
    baseline = report["baseline"]
    verdict = "significant" if baseline["significant"] else "not significant"
    is_partial = baseline["utterances"] < report["utterances"]
    shared = f" on the {counted(baseline['utterances'], 'utterance')} that both have" if is_partial else ""
    return (
        f"Against the baseline{shared}, {metric_name(report)} changes by "
        f"{100 * baseline['difference']:+.2f} points "
        f"({span(baseline['interval'])}): {verdict}, p = {baseline['p_value']:.2g} in a paired test. "
        f"Better in {counted(baseline['better'], 'utterance')}, worse in {baseline['worse']:,}."
    )


def _expected_gain(report: Figures) -> str:
    expected = report["tuning"]["expected"]
    if expected is None:
        return "One utterance cannot show what to expect on unseen data."
    gain = f"{points(expected['gain'])} points of {metric_name(report)}"
    basis = f"{span(expected['interval'])}; {expected['folds']}-fold cross-validation"
    if expected["gain"] <= 0:
        return f"On unseen data, expect no gain: held-out utterances gained {gain} ({basis})."
    return f"On unseen data, expect a gain of {gain} ({basis})."
