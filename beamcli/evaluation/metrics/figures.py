"""Scores a system's transcripts, and gathers the figures that `eval` reports."""

from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.errors import InputError
from beamcli.evaluation.metrics.alignment import Alignment
from beamcli.evaluation.metrics.hotwords import hotword_measures
from beamcli.evaluation.metrics.rates import Choice, Metric, Normalisation, choose_normalisation, distance
from beamcli.evaluation.metrics.statistics import LEVEL, bootstrap_interval, paired_p_value
from beamcli.formats.transcripts.forms import Candidate
from beamcli.scorers.hotwords import Phrases

Report = dict[str, Any]

_CONFUSIONS = 10


class Choices(NamedTuple):
    """How to score, as the user asked."""

    case: Choice = "auto"
    punctuation: Choice = "auto"
    spaces: Choice = "auto"
    metric: Metric | None = None
    subset: bool = False  # whether references without an input or output are left out, not counted wrong
    worst: int = 5

    def normalisation(self, references: list[str], *systems: list[str]) -> Normalisation:
        return choose_normalisation(
            references, *systems, case=self.case, punctuation=self.punctuation, spaces=self.spaces
        )


@dataclass
class Outputs:
    """What a system made of each utterance, by id. All but `texts` may be empty."""

    texts: dict[str, str] = field(default_factory=dict)
    nbest: dict[str, tuple[Candidate, ...]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)  # why each could not be decoded
    unreferenced: list[str] = field(default_factory=list)  # inputs that were not decoded for that reason
    greedy: dict[str, str] = field(default_factory=dict)
    free: dict[str, str] = field(default_factory=dict)  # decoded without the lexicon or grammar
    left_constraint: set[str] = field(default_factory=set)
    # The reference's score less the output's; None for a reference that cannot be spelled.
    margins: dict[str, float | None] | None = None
    phrases: Phrases | None = None


class Scores:
    """A system against the references. An utterance without a transcript counts as wholly deleted."""

    def __init__(
        self,
        references: dict[str, str],
        outputs: Outputs,
        choices: Choices,
        depth: int | None = None,
        baseline: dict[str, str] | None = None,
        by_order: bool = False,
        rules: Normalisation | None = None,
    ):
        self.outputs, self.choices, self.baseline, self.by_order = outputs, choices, baseline, by_order
        present = outputs.texts.keys() | outputs.failed.keys()
        self.missing = [key for key in references if key not in present]
        self.extra = [key for key in outputs.texts if key not in references] + outputs.unreferenced
        check_overlap(list(references), [*outputs.texts, *outputs.failed, *outputs.unreferenced])
        if baseline is not None:
            check_overlap(list(references), list(baseline))
        self.ids = [key for key in references if key in present or not choices.subset]
        written = [references[key] for key in self.ids]
        systems = [outputs.texts] if baseline is None else [outputs.texts, baseline]
        self.rules = rules or choices.normalisation(written, *map(self._in_order, systems))
        self.metric = choices.metric or self.rules.metric
        self.references = list(map(self.rules.apply, written))
        self.by_metric = self._align(outputs.texts)
        self.aligned = self.by_metric[self.metric]
        self.nbest = [self._candidates(key)[:depth] for key in self.ids]
        self.depth = max(map(len, self.nbest))
        listed: list[Metric] = ["wer"] if self.metric == "wer" else ["wer", "cer"]
        self.list_errors = {metric: self._list_errors(metric) for metric in listed}

    def report(self) -> Report:
        aligned, outputs = self.aligned, self.outputs
        curves = {metric: _oracle_curve(lists, self.depth) for metric, lists in self.list_errors.items()}
        low, high = bootstrap_interval(aligned.errors, aligned.lengths)
        absent = int(curves[self.metric][-1])
        report = {
            "metric": self.metric,
            "utterances": len(self.ids),
            "reference_words": int(self.by_metric["wer"].lengths.sum()),
            "reference_characters": int(self.by_metric["cer"].lengths.sum()),
            **self._rates(self.by_metric),
            **{f"oracle_{name}": self.by_metric[name].rate_of(curve[-1]) for name, curve in curves.items()},
            "interval": {"level": LEVEL, "low": low, "high": high},
            "oracle": {
                "depth": self.depth,
                "curve": list(map(aligned.rate_of, curves[self.metric])),
                "mean_list_length": sum(map(len, self.nbest)) / len(self.ids),
                "rerankable_errors": int(aligned.errors.sum()) - absent,
                "absent_errors": absent,
            },
            "normalisation": self.rules._asdict(),
            "scoring": {name: getattr(self.choices, name) for name in (*Normalisation._fields, "metric")},
            "coverage": {
                "paired_by": "order" if self.by_order else "id",
                "subset": self.choices.subset,
                "missing": self.missing,
                "extra": self.extra,
                "failed": outputs.failed,
            },
        }
        if outputs.greedy:
            report["greedy"] = self._rates(self._align(outputs.greedy))
        if outputs.margins is not None:
            report["search"] = self._search(outputs.margins)
        if outputs.phrases is not None:
            report["hotwords"] = hotword_measures(aligned, outputs.phrases)
        if outputs.free:
            left = len(outputs.left_constraint)
            free = self._rates(self._align(outputs.free))
            report["constraint"] = {"left": left, "leaving_rate": left / len(self.ids), "free": free}
        if self.baseline is not None:
            report["baseline"] = self._compare(self.baseline)
        worst = [place for place in aligned.worst_first()[: self.choices.worst] if aligned.errors[place]]
        return report | {
            "confusions": aligned.confusions(_CONFUSIONS),
            "worst": [
                {
                    "id": self.ids[place],
                    "errors": int(aligned.errors[place]),
                    "length": int(aligned.lengths[place]),
                    "reference": aligned.references[place],
                    "output": aligned.outputs[place],
                }
                for place in worst
            ],
        }

    def is_search_error(self, place: int) -> bool:
        """Whether the output is wrong and the reference outscores it by more than rounding."""
        margin = (self.outputs.margins or {}).get(self.ids[place])
        return bool(self.aligned.errors[place]) and margin is not None and margin > 1e-6

    def _in_order(self, texts: dict[str, str]) -> list[str]:
        return [texts.get(key, "") for key in self.ids]

    def _align(self, texts: dict[str, str]) -> dict[Metric, Alignment]:
        outputs = list(map(self.rules.apply, self._in_order(texts)))
        metrics: tuple[Metric, ...] = ("wer", "cer")
        return {metric: Alignment(self.references, outputs, self.rules, metric) for metric in metrics}

    def _rates(self, by_metric: dict[Metric, Alignment]) -> Report:
        """The three kinds of error are of words, and of characters too when that rate leads."""
        characters = by_metric["cer"].kinds() if self.metric == "cer" else {}
        return {
            "wer": by_metric["wer"].rate,
            "cer": by_metric["cer"].rate,
            "ser": float((by_metric[self.metric].errors > 0).mean()),
            **by_metric["wer"].kinds(),
            **{f"character_{kind}": count for kind, count in characters.items()},
        }

    def _candidates(self, key: str) -> tuple[Candidate, ...]:
        """The N-best list, headed by the transcript that is scored."""
        text, nbest = self.outputs.texts.get(key, ""), self.outputs.nbest.get(key, ())
        if nbest and nbest[0][0] == text:
            return nbest
        head = next((entry for entry in nbest if entry[0] == text), (text, None))
        return head, *(entry for entry in nbest if entry[0] != text)

    def _list_errors(self, metric: Metric) -> list[list[int]]:
        read, references = self.rules.read, map(self.by_metric[metric].units, self.references)
        return [
            [distance(reference, read(text, metric)) for text, _ in nbest]
            for reference, nbest in zip(references, self.nbest, strict=True)
        ]

    def _search(self, margins: dict[str, float | None]) -> Report:
        wrong = [
            place for place in np.flatnonzero(self.aligned.errors).tolist() if self.ids[place] in margins
        ]
        outscored = [self.ids[place] for place in wrong if self.is_search_error(place)]
        unspellable = sum(margins[self.ids[place]] is None for place in wrong)
        return {
            "search_errors": len(outscored),
            "model_errors": len(wrong) - len(outscored) - unspellable,
            "unspellable": unspellable,
            "search_error_ids": outscored,
        }

    def _compare(self, baseline: dict[str, str]) -> Report:
        other = self._align(baseline)
        differences = self.aligned.errors - other[self.metric].errors
        low, high = bootstrap_interval(differences, self.aligned.lengths)
        p_value = paired_p_value(differences)
        scored = set(self.ids)
        return {
            **self._rates(other),
            "difference": self.aligned.rate_of(differences.sum()),
            "interval": {"level": LEVEL, "low": low, "high": high},
            "test": "paired permutation of utterances, two-sided",
            "p_value": p_value,
            "significant": p_value < 1 - LEVEL,
            "better": int((differences < 0).sum()),
            "worse": int((differences > 0).sum()),
            "missing": [key for key in self.ids if key not in baseline],
            "extra": [key for key in baseline if key not in scored],
        }


def check_overlap(reference_ids: list[str], ids: list[str]) -> None:
    if not reference_ids:
        raise InputError("the references are empty; give one for each utterance")
    if not ids:
        raise InputError("there are no transcripts or posteriors to score")
    if set(reference_ids).isdisjoint(ids):
        raise InputError(
            f"no id of the references (such as {reference_ids[0]!r}) is that of an utterance (such as "
            f"{ids[0]!r}); make them agree, or give `--refs-format lines` if the references have no ids"
        )


def _oracle_curve(list_errors: list[list[int]], depth: int) -> np.ndarray:
    """The corpus's errors when each utterance takes the best of its first 1, 2, ... hypotheses."""
    gains = [0] * depth
    for errors in list_errors:
        best = 0
        for rank, lowest in enumerate(accumulate(errors, min)):
            gains[rank] += lowest - best
            best = lowest
    return np.cumsum(gains)
