"""A system's transcripts against the references, utterance by utterance."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.characters import compose, fold
from beamcli.core.errors import InputError
from beamcli.evaluation.metrics.alignment import Alignment
from beamcli.evaluation.metrics.normalisation import Normalisation, choose_normalisation
from beamcli.evaluation.metrics.options import Metric, Scoring
from beamcli.evaluation.metrics.oracle import Oracle, oracle_of
from beamcli.evaluation.metrics.references import Pair, Reference
from beamcli.formats.transcripts.files import match_ids
from beamcli.formats.transcripts.rows import Row
from beamcli.scorers.hotwords import Phrases

METRICS: tuple[Metric, ...] = ("wer", "cer")

Rows = dict[str, Row]  # by the id of an input
_SILENCE = Row(None, "")


class Truth(NamedTuple):
    references: Rows
    scoring: Scoring
    by_order: bool = False  # whether one side was bare lines


@dataclass
class Outputs:
    """What a system made of each input, by id. All but `rows` may be empty."""

    rows: Rows = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)  # why each could not be decoded
    unreferenced: list[str] = field(default_factory=list)  # inputs that were not decoded for that reason
    baseline: Rows | None = None
    greedy: Rows = field(default_factory=dict)
    free: Rows = field(default_factory=dict)  # decoded without the lexicon or grammar
    left_constraint: set[str] = field(default_factory=set)
    # The reference's score less the output's; None for a reference that cannot be spelled.
    margins: dict[str, float | None] = field(default_factory=dict)
    phrases: Phrases | None = None
    hotwords: dict[str, Any] = field(default_factory=dict)  # of the inputs that have their own


class Scores:
    """An input without a transcript counts as wholly deleted.

    `keys` name the inputs, and `ids` the utterances. They differ where an STM gives a recording many.
    """

    def __init__(
        self, truth: Truth, outputs: Outputs, depth: int | None = None, rules: Normalisation | None = None
    ):
        self.truth, self.outputs, self._depth = truth, outputs, depth
        references, scoring = truth.references, truth.scoring
        check_overlap(list(references), [*outputs.rows, *outputs.failed, *outputs.unreferenced])
        systems = [outputs.rows]
        if outputs.baseline is not None:
            check_overlap(list(references), list(outputs.baseline))
            systems.append(outputs.baseline)
        present = outputs.rows.keys() | outputs.failed.keys()
        self.missing = [key for key in references if key not in present]
        self.extra = [key for key in outputs.rows if key not in references] + outputs.unreferenced
        self.keys = [key for key in references if key in present or not scoring["subset"]]
        sides = ([rows.get(key, _SILENCE).text for key in self.keys] for rows in (references, *systems))
        self.rules = rules or choose_normalisation(scoring, *sides)
        self.metric = scoring.get("metric") or self.rules.metric
        self.references = {key: Reference(references[key], self.rules) for key in self.keys}
        self.utterances = [row for each in self.references.values() for row in each.utterances]
        if not self.utterances:
            raise InputError("the references leave every stretch out of scoring; give at least one utterance")
        self.owners = [key for key, each in self.references.items() for _ in each.utterances]
        self.ids = [
            str(row.id) if self.references[key].turns else key
            for key, row in zip(self.owners, self.utterances, strict=True)
        ]
        self.groups = self._groups()
        self._pairs = self.pairs(outputs.rows)
        self.by_metric = self._aligned(self._pairs)
        self.aligned = self.by_metric[self.metric]
        self._oracles: dict[Metric, list[Oracle]] = {}

    def pairs(self, rows: Rows, keys: Iterable[str] | None = None) -> list[list[Pair]]:
        return [self.references[key].pairs(rows.get(key, _SILENCE)) for key in keys or self.keys]

    def align(self, rows: Rows, keys: Iterable[str] | None = None) -> dict[Metric, Alignment]:
        """Another system, by the same rules."""
        return self._aligned(self.pairs(rows, keys))

    def oracles(self, metric: Metric) -> list[Oracle]:
        """One for each input."""
        if metric not in self._oracles:
            self._oracles[metric] = [
                oracle_of(reference, pairs, self.outputs.rows.get(key, _SILENCE).lists, metric, self._depth)
                for (key, reference), pairs in zip(self.references.items(), self._pairs, strict=True)
            ]
        return self._oracles[metric]

    def oracle_errors(self, metric: Metric) -> np.ndarray:
        """The corpus's errors when each list gives the best of its first 1, 2, ... hypotheses."""
        oracles = self.oracles(metric)
        steps = [0] * max(len(oracle.gains) for oracle in oracles)
        for oracle in oracles:
            for rank in range(1, len(oracle.gains)):
                steps[rank] += oracle.gains[rank] - oracle.gains[rank - 1]
        return np.maximum(self.by_metric[metric].errors.sum() - np.cumsum(steps), 0)

    def oracle_rate(self, metric: Metric) -> float:
        return self.by_metric[metric].rate_of(self.oracle_errors(metric)[-1])

    @cached_property
    def fewest_errors(self) -> list[int | None]:
        """Each utterance's under the oracle; None in an STM, whose lines share their lists."""
        gains = dict(zip(self.keys, self.oracles(self.metric), strict=True))
        return [
            None if self.references[key].turns else errors - gains[key].gains[-1]
            for key, errors in zip(self.owners, self.aligned.errors.tolist(), strict=True)
        ]

    @cached_property
    def compared(self) -> list[int]:
        """The places of the utterances that both this system and the baseline have."""
        shared = (self.outputs.baseline or {}).keys() - set(self.missing)
        return [place for place, key in enumerate(self.owners) if key in shared]

    @cached_property
    def baseline(self) -> dict[Metric, Alignment]:
        """Of the utterances in `compared`."""
        if not self.compared:
            raise InputError("the baseline and the system have no utterance in common; make their ids agree")
        return self.align(self.outputs.baseline or {}, dict.fromkeys(self.owners[at] for at in self.compared))

    def is_search_error(self, place: int) -> bool:
        """Whether the output is wrong and the reference outscores it by more than rounding."""
        margin = self.outputs.margins.get(self.owners[place])
        return margin is not None and margin > 1e-6 and bool(self.aligned.errors[place])

    def _aligned(self, pairs: list[list[Pair]]) -> dict[Metric, Alignment]:
        flat = list(chain.from_iterable(pairs))
        return {metric: Alignment(flat, self.rules, metric) for metric in METRICS}

    def _groups(self) -> list[str] | None:
        given: Any = self.truth.scoring.get("groups")
        if given is None:
            speakers = [row.speaker for row in self.utterances]
            return _unified(speaker or "(none)" for speaker in speakers) if any(speakers) else None
        if not isinstance(given, Mapping):
            if len(given) != len(self.truth.references):
                raise InputError(
                    f"--groups has {len(given)} entries for {len(self.truth.references)} references"
                )
            given = dict(zip(self.truth.references, given, strict=True))
        given = {str(key): str(group) for key, group in given.items()}
        named = {id: given[key] for key, id in match_ids(list(given), [*self.ids, *self.keys]).items()}
        groups = [named.get(id, named.get(key, "")) for id, key in zip(self.ids, self.owners, strict=True)]
        if "" in groups:
            raise InputError(
                f"--groups has no group for {self.ids[groups.index('')]!r}; give every utterance one"
            )
        return _unified(groups)


def _unified(names: Iterable[str]) -> list[str]:
    """Names that differ only in case are one, as in sclite."""
    first: dict[str, str] = {}
    return [first.setdefault(fold(name), compose(name)) for name in names]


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
