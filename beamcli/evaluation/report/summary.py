"""A report as small tables and sentences, which the terminal and the page both show."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from beamcli.core.settings import option_name
from beamcli.evaluation.metrics.figures import Report

_KINDS = ("substitutions", "deletions", "insertions")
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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def metric_name(report: Report) -> str:
    return report["metric"].upper()


def unit_name(report: Report) -> str:
    return "word" if report["metric"] == "wer" else "character"


def extent(report: Report) -> str:
    unit = unit_name(report)
    return f"{counted(report['utterances'], 'utterance')}, {counted(report[f'reference_{unit}s'], unit)}"


def span(interval: Report) -> str:
    return f"{interval['level']:.0%} interval {points(interval['low'])} to {points(interval['high'])}"


def uncertainty(report: Report) -> str:
    return span(report["interval"]) if report["utterances"] > 1 else "too few utterances for an interval"


def accuracy(report: Report) -> Section:
    """The system beside whatever it was compared with."""
    constraint = report.get("constraint", {})
    systems = {
        "Constrained" if constraint else "Output": report,
        "Free": constraint.get("free"),
        "Greedy": report.get("greedy"),
        "Baseline": report.get("baseline"),
    }
    rates, prefix = (
        (("wer", "cer", "ser"), "") if report["metric"] == "wer" else (("cer", "wer", "ser"), "character_")
    )
    rows = [
        [name, *(percent(system[rate]) for rate in rates), *(f"{system[prefix + kind]:,}" for kind in _KINDS)]
        for name, system in systems.items()
        if system
    ]
    notes = [_normalisation(report), *_coverage(report)]
    if constraint:
        left = counted(constraint["left"], "utterance")
        notes.insert(0, f"{left} ({percent(constraint['leaving_rate'])}) left the constraint.")
    if "baseline" in report:
        notes.insert(0, _comparison(report))
    header = ["", *map(str.upper, rates), "Substituted", "Deleted", "Inserted"]
    return Section("How good is it?", header, rows, notes, marked=0)


def oracle_depths(report: Report) -> list[int]:
    deepest = report["oracle"]["depth"]
    return [*(depth for depth in _LIST_DEPTHS if depth < deepest), deepest]


def oracle(report: Report) -> Section:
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


def hotwords(report: Report) -> Section:
    found, name = report["hotwords"], metric_name(report)
    keys = "precision", "recall", "f_score", "listed_error_rate", "other_error_rate"
    note = (
        f"Listed phrases: {found['in_references']:,} in the references, {found['in_output']:,} in the "
        f"output, {found['hits']:,} in both."
    )
    header = ["Precision", "Recall", "F-score", f"{name}, listed", f"{name}, others"]
    return Section("Hotwords", header, [[percent(found[key]) for key in keys]], [note], labels=0)


def confusions(report: Report) -> Section:
    rows = [
        [
            _clip(entry["reference"]) or "(inserted)",
            _clip(entry["output"]) or "(deleted)",
            f"{entry['count']:,}",
        ]
        for entry in report["confusions"]
    ]
    return Section("Commonest confusions", ["Reference", "Output", "Times"], rows, labels=2)


def tuning(report: Report) -> Section:
    tuned, name = report["tuning"], metric_name(report)
    header = ["", *map(option_name, tuned["weights"]), name]
    rows = [
        [label, *(f"{value:g}" for value in weights.values()), percent(rate)]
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


def setting_name(row: Report) -> str:
    return row["decoder"] + (f" {row['beam_width']}" if row["beam_width"] else "")


def sweep(report: Report) -> Section:
    swept, metric = report["sweep"], report["metric"]
    rows = [
        [
            setting_name(row) + (" *" if row["recommended"] else ""),
            percent(row[metric]),
            percent(row[f"oracle_{metric}"]),
            f"{row['latency_median_ms']:.3f}",
            f"{row['latency_p95_ms']:.3f}",
            f"{row['real_time_factor']:.1e}",
            "n/a" if row["peak_memory_mb"] is None else f"{row['peak_memory_mb']:.1f}",
            f"{row['search_memory_mb']:.2f}",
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


def settings(report: Report) -> Section:
    """What reproduces the report."""
    values = [(name, value) for name, value in report["settings"].items() if value not in (None, [], "auto")]
    rows = [[option_name(name), _clip(str(value), 200)] for name, value in values if value is not False]
    rows += [[name.replace("_", " "), text] for name, text in report.get("method", {}).items()]
    rows += [[f"{name} SHA-256", digest] for name, digest in report["fingerprints"].items()]
    return Section("What reproduces this", ["", ""], [*rows, ["beamcli", report["version"]]], labels=2)


def signature(report: Report) -> str:
    """The main settings in one line."""
    chosen = report["settings"]
    shown = ["decoder", "beam_width", "lm", "alpha", "beta"]
    parts = [
        f"{name.removeprefix('beam_')} {Path(chosen[name]).name if name == 'lm' else chosen[name]}"
        for name in shown
        if chosen.get(name) is not None
    ]
    return " · ".join([*parts, f"beamcli {report['version']}"])


def _clip(text: str, length: int = 40) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _normalisation(report: Report) -> str:
    rules = report["normalisation"]
    wording = {"counted": "counts", "ignored": "is ignored", "unused": "is used by neither side"}
    spaces = " CER ignores spaces." if rules["spaces"] == "ignored" else ""
    if rules["case"] == rules["punctuation"] == "unused":
        return "Neither side uses case or punctuation." + spaces
    return f"Case {wording[rules['case']]}, and punctuation {wording[rules['punctuation']]}.{spaces}"


def _coverage(report: Report) -> Iterator[str]:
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


def _comparison(report: Report) -> str:
    baseline = report["baseline"]
    verdict = "significant" if baseline["significant"] else "not significant"
    return (
        f"Against the baseline, {metric_name(report)} changes by {100 * baseline['difference']:+.2f} points "
        f"({span(baseline['interval'])}): {verdict}, p = {baseline['p_value']:.2g} in a paired test. "
        f"Better in {counted(baseline['better'], 'utterance')}, worse in {baseline['worse']:,}."
    )


def _expected_gain(report: Report) -> str:
    expected = report["tuning"]["expected"]
    if expected is None:
        return "One utterance cannot show what to expect on unseen data."
    gain = f"{points(expected['gain'])} points of {metric_name(report)}"
    basis = f"{span(expected['interval'])}; {expected['folds']}-fold cross-validation"
    if expected["gain"] <= 0:
        return f"On unseen data, expect no gain: held-out utterances gained {gain} ({basis})."
    return f"On unseen data, expect a gain of {gain} ({basis})."
