"""The figures of a report, as its JSON holds them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from beamcli.evaluation.metrics.alignment import KINDS, Alignment, rate
from beamcli.evaluation.metrics.hotwords import hotword_measures, phrases_of
from beamcli.evaluation.metrics.options import RECORDED, Metric
from beamcli.evaluation.metrics.scores import Scores
from beamcli.evaluation.metrics.statistics import LEVEL, by_speaker, interval, paired_p_value

Figures = dict[str, Any]

_CONFUSIONS = 10
_SHORT_FORM = re.compile(
    r"(?<![^\W_])(\d|(mr|mrs|dr|prof|st|jr|sr|capt|gen|col|lt|rev|etc|vs)\b)", re.IGNORECASE
)


def figures_of(scores: Scores) -> Figures:
    aligned, outputs, rules, scoring = scores.aligned, scores.outputs, scores.rules, scores.truth.scoring
    curve = scores.oracle_errors(scores.metric).tolist()
    sizes = [len(each.errors) for oracle in scores.oracles(scores.metric) for each in oracle.lists]
    figures = {
        "metric": scores.metric,
        "utterances": len(scores.ids),
        "reference_words": int(scores.by_metric["wer"].lengths.sum()),
        "reference_characters": int(scores.by_metric["cer"].lengths.sum()),
        **_rates(scores.by_metric, scores.metric),
        "oracle_wer": scores.oracle_rate("wer"),
        f"oracle_{scores.metric}": scores.oracle_rate(scores.metric),
        "interval": interval(aligned.errors, aligned.lengths, scores.groups),
        "oracle": {
            "depth": len(curve),
            "curve": list(map(aligned.rate_of, curve)),
            "mean_list_length": sum(sizes) / len(sizes) if sizes else 1.0,
            "rerankable_errors": curve[0] - curve[-1],
            "absent_errors": curve[-1],
        },
        "normalisation": {
            **{name: getattr(rules, name) for name in ("case", "punctuation", "spaces", "tags", "normalise")},
            "replacements": len(rules.replacements),
            "turkic": rules.turkic,
        },
        "scoring": {name: scoring.get(name) for name in RECORDED},
        "coverage": {
            "paired_by": "order" if scores.truth.by_order else "id",
            "subset": scoring["subset"],
            "missing": scores.missing,
            "extra": scores.extra,
            "failed": outputs.failed,
        },
    }
    if outputs.greedy:
        figures["greedy"] = _rates(scores.align(outputs.greedy), scores.metric)
    if outputs.margins:
        figures["search"] = _search(scores)
    if outputs.phrases is not None or outputs.hotwords:
        own = outputs.hotwords
        phrases = (phrases_of(own[key]) if key in own else outputs.phrases for key in scores.owners)
        figures["hotwords"] = hotword_measures(aligned, phrases)
    if outputs.free:
        left, free = len(outputs.left_constraint), _rates(scores.align(outputs.free), scores.metric)
        figures["constraint"] = {"left": left, "leaving_rate": left / len(scores.keys), "free": free}
    if outputs.baseline is not None:
        figures["baseline"] = _comparison(scores, outputs.baseline)
    if scores.groups:
        figures["by_group"] = _breakdown(scores, ([group] for group in scores.groups))
    if by_label := _breakdown(scores, (row.labels for row in scores.utterances)):
        figures["by_label"] = by_label
    commonest = sorted(
        aligned.confusions.items(), key=lambda entry: (-entry[1], len("".join(entry[0])), entry[0])
    )
    worst = [place for place in aligned.worst_first()[: scoring["worst"]] if aligned.errors[place]]
    return figures | {
        "written_forms": _written_forms(scores.by_metric["wer"]),
        "confusions": [
            {"reference": said, "output": heard, "count": count}
            for (said, heard), count in commonest[:_CONFUSIONS]
        ],
        "worst": [_texts(scores, place) for place in worst],
    }


def utterance_rows(scores: Scores) -> Iterator[Figures]:
    """Errors and lengths are in the units of the rate that leads, and texts are normalised."""
    compared = {place: other for other, place in enumerate(scores.compared)}
    for place, kinds in enumerate(scores.aligned.kinds.tolist()):
        row = _texts(scores, place) | dict(zip(KINDS, kinds, strict=True))
        row |= {
            name: rate(each.errors[place], each.lengths[place]) for name, each in scores.by_metric.items()
        }
        row["oracle_errors"] = scores.fewest_errors[place]
        if scores.groups:
            row["group"] = scores.groups[place]
        if place in compared:
            baseline = scores.baseline[scores.metric]
            row["baseline"] = {
                "output": baseline.outputs[compared[place]],
                "errors": int(baseline.errors[compared[place]]),
            }
        yield row


def _texts(scores: Scores, place: int) -> Figures:
    return {
        "id": scores.ids[place],
        "errors": int(scores.aligned.errors[place]),
        "length": int(scores.aligned.lengths[place]),
        "reference": scores.aligned.references[place],
        "output": scores.aligned.outputs[place],
    }


def _rates(by_metric: dict[Metric, Alignment], leading: Metric, places: Any = slice(None)) -> Figures:
    """The three kinds of error are of words, and of characters too when that rate leads."""
    rates: Figures = {
        name: rate(each.errors[places].sum(), each.lengths[places].sum()) for name, each in by_metric.items()
    }
    rates["ser"] = float((by_metric[leading].errors[places] > 0).mean())
    for name in dict.fromkeys(("wer", leading)):
        counts = by_metric[name].kinds[places].sum(axis=0).tolist()
        rates |= {
            "character_" * (name == "cer") + kind: count for kind, count in zip(KINDS, counts, strict=True)
        }
    return rates


def _breakdown(scores: Scores, names: Iterable[Iterable[str]]) -> list[Figures]:
    """A row for each name that the utterances bear, the worst first."""
    members = defaultdict(list)
    for place, own in enumerate(names):
        for name in own:
            members[name].append(place)
    rows = [
        {
            "name": name,
            "utterances": len(places),
            "length": int(scores.aligned.lengths[places].sum()),
            **_rates(scores.by_metric, scores.metric, places),
        }
        for name, places in members.items()
    ]
    return sorted(rows, key=lambda row: (-row[scores.metric], row["name"]))


def _search(scores: Scores) -> Figures:
    margins = scores.outputs.margins
    wrong = [
        place for place in np.flatnonzero(scores.aligned.errors).tolist() if scores.owners[place] in margins
    ]
    outscored = [scores.ids[place] for place in wrong if scores.is_search_error(place)]
    unspellable = sum(margins[scores.owners[place]] is None for place in wrong)
    return {
        "search_errors": len(outscored),
        "model_errors": len(wrong) - len(outscored) - unspellable,
        "unspellable": unspellable,
        "search_error_ids": outscored,
    }


def _comparison(scores: Scores, baseline: Iterable[str]) -> Figures:
    """Only on utterances that both have: a gap in one file says nothing of either system."""
    places, known = scores.compared, set(baseline)
    differences = scores.aligned.errors[places] - scores.baseline[scores.metric].errors
    lengths = scores.aligned.lengths[places]
    groups = scores.groups and [scores.groups[place] for place in places]
    unit, (totals,) = by_speaker(groups, differences)
    p_value = paired_p_value(totals)
    return {
        **_rates(scores.baseline, scores.metric),
        "utterances": len(places),
        "system": _rates(scores.by_metric, scores.metric, places),
        "difference": rate(differences.sum(), lengths.sum()),
        "interval": interval(differences, lengths, groups),
        "test": f"paired permutation of {unit}, two-sided",
        "p_value": p_value,
        "significant": p_value < 1 - LEVEL,
        "better": int((differences < 0).sum()),
        "worse": int((differences > 0).sum()),
        "missing": [key for key in scores.keys if key not in known],
        "extra": [key for key in baseline if key not in scores.references],
    }


def _written_forms(aligned: Alignment) -> int:
    """How often one side has a figure or an abbreviation, and the other something longer with none."""
    count = 0
    for pair, times in aligned.confusions.items():
        short, long = sorted(pair, key=len)
        count += times * bool(
            len(long) > len(short) and _SHORT_FORM.search(short) and not _SHORT_FORM.search(long)
        )
    return count
