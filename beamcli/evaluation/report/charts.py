"""The page's plots, as inline SVG, and the colour scale that the terminal's heat map shares."""

import math
from collections.abc import Callable, Sequence
from html import escape

import numpy as np

from beamcli.evaluation.metrics.figures import Figures
from beamcli.evaluation.report.summary import metric_name, oracle_depths, percent, points, setting_name

# As wide as a phone's screen, so that text keeps its size there.
_WIDTH, _HEIGHT = 350, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 346, 24, 180
_SHADES = np.array([(16, 92, 99), (62, 150, 137), (168, 211, 176), (244, 240, 214), (233, 186, 150)])

Scale = Callable[[float], float]


def heat_colours(rate: float, rates: Sequence[Sequence[float]]) -> tuple[str, str]:
    """A cell's background and text. The scale is steepest near the best, where differences matter."""
    low, high = np.min(rates), np.quantile(rates, 0.9)
    place = math.sqrt(min((rate - low) / (high - low), 1)) if high > low else float(rate > low)
    stops = np.linspace(0, 1, len(_SHADES))
    channels = (round(np.interp(place, stops, channel)) for channel in _SHADES.T)
    return "#{:02x}{:02x}{:02x}".format(*channels), "#ffffff" if place < 0.3 else "#1c2426"


def oracle_chart(report: Figures) -> str:
    curve, name = report["oracle"]["curve"], metric_name(report)
    depths = oracle_depths(report) if len(curve) > 10 else range(1, len(curve) + 1)
    across = (
        _logarithmic(1, len(curve)) if len(curve) > 10 else _linear(1, len(curve), _LEFT + 20, _RIGHT - 20)
    )
    up, grid = _rate_axis([*curve])
    line = [(across(depth), up(rate)) for depth, rate in enumerate(curve, 1)]
    marks = [
        _dot(across(depth), up(curve[depth - 1]), f"{depth}-best: {percent(curve[depth - 1])}", "series-0")
        + _text(across(depth), _BOTTOM + 18, str(depth))
        for depth in depths
    ]
    ends = [_text(line[end][0], line[end][1] - 10, percent(curve[end]), "value") for end in (0, -1)]
    return _figure(
        [grid, _line(line, "series-0"), *marks, *ends], "Hypotheses considered", f"Oracle {name}, %"
    )


def weight_chart(report: Figures, name: str, label: str) -> str:
    """The error rate as one weight moves and the others stay as tuned."""
    values, rates, best = (report["tuning"]["lines"][name][key] for key in ("values", "rates", "chosen"))
    across = _linear(0, len(values) - 1, _LEFT + 20, _RIGHT - 20)
    up, grid = _rate_axis(rates)
    parts = [grid, _line([(across(place), up(rate)) for place, rate in enumerate(rates)], "series-0")]
    for place, (value, rate) in enumerate(zip(values, rates, strict=True)):
        parts.append(_dot(across(place), up(rate), f"{value:g}: {percent(rate)}", "series-0", value == best))
        parts.append(_text(across(place), _BOTTOM + 18, f"{value:.3g}"))
    return _figure(parts, label, f"{metric_name(report)}, %")


def surface_chart(report: Figures) -> str:
    surface, weights = report["tuning"]["surface"], report["tuning"]["weights"]
    alphas, betas, rates = surface["alphas"], surface["betas"], surface["rates"]
    width, height = (_RIGHT - _LEFT) / len(betas), (_BOTTOM - _TOP) / len(alphas)
    parts = [
        _text(_LEFT + (place + 0.5) * width, _BOTTOM + 18, f"{beta:g}") for place, beta in enumerate(betas)
    ]
    outline = ""
    for row, alpha in enumerate(alphas):
        y = _BOTTOM - (row + 1) * height
        parts.append(_text(_LEFT - 8, y + height / 2 + 4, f"{alpha:g}", "end"))
        for column, (beta, rate) in enumerate(zip(betas, rates[row], strict=True)):
            x, (fill, ink) = _LEFT + column * width, heat_colours(rate, rates)
            box = f'x="{x:.1f}" y="{y:.1f}" width="{width - 1:.1f}" height="{height - 1:.1f}" rx="2"'
            parts.append(
                f'<rect {box} fill="{fill}"/><text class="cell" x="{x + width / 2:.1f}" '
                f'y="{y + height / 2 + 3:.1f}" style="fill:{ink}">{points(rate)}</text>'
            )
            if (alpha, beta) == (weights["alpha"], weights["beta"]):
                outline = f'<rect class="chosen" {box}/>'
    return _figure([*parts, outline], f"beta (cells are {metric_name(report)}, %)", "alpha")


def trade_off_chart(report: Figures) -> str:
    rows, metric = report["sweep"]["rows"], report["metric"]
    latencies = [max(row["latency_median_ms"], 1e-4) for row in rows]
    low, high = min(latencies) / 1.2, max(latencies) * 1.2
    across = _logarithmic(low, high)
    up, grid = _rate_axis([row[metric] for row in rows])
    ticks = [step * 10.0**power for power in range(-4, 7) for step in (1, 2, 5)]
    ticks = [tick for tick in ticks if low <= tick <= high]
    parts = [grid, *(_text(across(tick), _BOTTOM + 18, f"{tick:g}") for tick in ticks or [latencies[0]])]
    spots = [(across(latency), up(row[metric])) for row, latency in zip(rows, latencies, strict=True)]
    for series, decoder in enumerate(sorted({row["decoder"] for row in rows}, reverse=True)):
        style = f"series-{series}"
        parts.append(
            _line([spot for row, spot in zip(rows, spots, strict=True) if row["decoder"] == decoder], style)
        )
        legend = _RIGHT - 70 * (series + 1)
        parts.append(_dot(legend, 8, decoder, style) + _text(legend + 9, 12, decoder, "start"))
        for row, (x, y) in zip(rows, spots, strict=True):
            if row["decoder"] == decoder:
                parts.append(
                    _dot(x, y, f"{setting_name(row)}: {percent(row[metric])}", style, row["recommended"])
                )
    labelled: list[tuple[float, float]] = []
    for row, (x, y) in sorted(zip(rows, spots, strict=True), key=lambda pair: not pair[0]["recommended"]):
        if row["beam_width"] and all(abs(x - u) > 20 or abs(y - v) > 12 for u, v in labelled):
            labelled.append((x, y))
            parts.append(_text(x, y - 12, str(row["beam_width"]), "value"))
    return _figure(parts, "Median latency, ms, with beam widths", f"{metric_name(report)}, %")


def _linear(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (end - start) * ((value - low) / (high - low) if high > low else 0.5)


def _logarithmic(low: float, high: float) -> Scale:
    scale = _linear(math.log(low), math.log(high), _LEFT + 20, _RIGHT - 20)
    return lambda value: scale(math.log(value))


def _rate_axis(rates: Sequence[float]) -> tuple[Scale, str]:
    """A vertical scale between round percentages, and its grid lines."""
    reach = max(max(rates) - min(rates), 0.001)
    power = 10 ** math.floor(math.log10(reach / 4))
    step = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= reach / 4)
    first, last = math.floor(min(rates) / step), math.floor(max(rates) / step + 0.3) + 1
    up = _linear(first * step, last * step, _BOTTOM, _TOP)
    lines = (
        _line([(_LEFT, up(tick * step)), (_RIGHT, up(tick * step))], "grid")
        + _text(_LEFT - 8, up(tick * step) + 4, f"{100 * tick * step:g}", "end")
        for tick in range(first, last + 1)
    )
    return up, "".join(lines)


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}">{escape(text)}</text>'


def _line(corners: Sequence[tuple[float, float]], style: str) -> str:
    return f'<polyline class="{style}" points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in corners)}"/>'


def _dot(x: float, y: float, tip: str, style: str, chosen: bool = False) -> str:
    centre = f'cx="{x:.1f}" cy="{y:.1f}"'
    ring = f'<circle class="chosen" {centre} r="8"/>' if chosen else ""
    return f'<circle class="{style}" {centre} r="4"><title>{escape(tip)}</title></circle>{ring}'


def _figure(parts: Sequence[str], across: str, up: str) -> str:
    side = f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 13, up)}</g>'
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(f"{up} by {across}")}">'
        f"{''.join(parts)}{_text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, across)}{side}</svg>"
    )
