"""A model written out as a JSON table from prefix to next-token distribution."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from beamcli.core.characters import compose
from beamcli.core.errors import InputError
from beamcli.core.vocabulary import Vocabulary
from beamcli.formats.text import read_text
from beamcli.sequence.step_model import LogProbs, Source, StepModel

END_LABELS = ("</s>", "<eos>", "<end>", "<|endoftext|>")
ANY_PREFIX = "*"
_ROUNDING = 0.011  # 0.34 + 0.34 + 0.33 is still a distribution
_EXAMPLE = '{"": {"A": 0.6, "B": 0.4}, "A": {"B": 0.9, "</s>": 0.1}}'

Prefix = tuple[int, ...]


class TableModel(StepModel):
    """A prefix that is not listed takes the row `*`, and ends if there is none."""

    def __init__(self, table: Mapping[str, Mapping[str, float]], name: str = "the table"):
        self._name = name
        self._check_shape(table)
        labels = dict.fromkeys(compose(label) for row in table.values() for label in row)
        ends = [label for label in labels if label.lower() in END_LABELS]
        self._spelled = all(len(label) == 1 for label in labels if label not in ends)
        self._ids = {label: token for token, label in enumerate(labels | dict.fromkeys(ends or ["</s>"]))}
        self.end_tokens = tuple(self._ids[label] for label in ends or ["</s>"])
        pieces = (self._piece(label, token) for label, token in self._ids.items())
        self.vocabulary = Vocabulary(tuple(self._ids), tuple(pieces), blank=-1)

        self._rows: dict[Prefix, dict[int, float]] = {}
        self._otherwise = {self.end_tokens[0]: 0.0}
        for text, row in table.items():
            if text == ANY_PREFIX and ANY_PREFIX not in self._ids:
                self._otherwise = self._read_row(text, row)
            elif (prefix := self._read_prefix(text)) in self._rows:
                raise InputError(f"{name}: the prefix {text!r} is listed twice; keep one of them")
            else:
                self._rows[prefix] = self._read_row(text, row)
        if () not in self._rows and ANY_PREFIX not in table:
            raise InputError(f'{name}: there is no row for the empty prefix "", where generation starts')

        depth = max(map(len, self._rows), default=0) + 1
        if self._otherwise.keys().isdisjoint(self.end_tokens):
            self.default_max_length = depth  # nothing else would stop it
        else:
            self.default_max_length = max(self.default_max_length, depth + 1)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "TableModel":
        def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            found: dict[str, Any] = {}
            for key, value in pairs:
                if key in found:
                    raise InputError(f"{path}: {key!r} is listed twice; keep one of them")
                found[key] = value
            return found

        try:
            table = json.loads(read_text(path), object_pairs_hook=without_repeats, parse_int=float)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{path}: not valid JSON ({error}); expected a table like {_EXAMPLE}") from None
        return cls(table, os.fspath(path))

    def prepare(self, given: Any) -> Source:
        if not isinstance(given, str):
            raise InputError(f"the input is a {type(given).__name__}; a table takes a prefix, as text")
        return Source(self._read_prefix(given))

    def start(self, inputs: Sequence[Prefix]) -> tuple[Sequence[Prefix], LogProbs]:
        log_probs = np.full((len(inputs), len(self._ids)), -np.inf)
        for out, prefix in zip(log_probs, inputs, strict=True):
            row = self._rows.get(prefix, self._otherwise)
            out[list(row)] = list(row.values())
        return inputs, log_probs

    def step(self, state: Sequence[Prefix], parents: np.ndarray, tokens: np.ndarray) -> tuple[Any, LogProbs]:
        pairs = zip(parents.tolist(), tokens.tolist(), strict=True)
        return self.start([(*state[parent], token) for parent, token in pairs])

    def _check_shape(self, table: Any) -> None:
        if not isinstance(table, Mapping) or not table:
            raise InputError(f"{self._name}: expected an object from prefix to distribution, like {_EXAMPLE}")
        for text, row in table.items():
            if not isinstance(row, Mapping) or not all(isinstance(key, str) for key in (text, *row)):
                raise InputError(f"{self._name}: {text!r} has no distribution; expected rows like {_EXAMPLE}")

    def _piece(self, label: str, token: int) -> bytes:
        if token in self.end_tokens:
            return b""
        if not self._spelled and label.split() != [label]:
            raise InputError(f"{self._name}: the token {label!r} is not one word; spaces separate the tokens")
        return (label if self._spelled else f" {label}").encode(errors="replace")

    def _read_prefix(self, text: str) -> Prefix:
        text = compose(text)
        labels = text.split()
        if self._spelled:
            labels = list(text if " " in self._ids else "".join(labels))
        for label in labels:
            if label not in self._ids:
                raise InputError(
                    f"{self._name}: the prefix {text!r} has {label!r}, which is not a token of any row"
                    + ("" if self._spelled else "; put spaces between the tokens")
                )
        return tuple(self._ids[label] for label in labels)

    def _read_row(self, text: str, row: Mapping[str, float]) -> dict[int, float]:
        for label, value in row.items():
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
                raise InputError(
                    f"{self._name}: P({label} | {text}) is {value!r}; expected a probability from 0 to 1"
                )
        if not 0 < (total := sum(row.values())) <= 1 + _ROUNDING:
            raise InputError(f"{self._name}: the probabilities after {text!r} sum to {total:g}; expected 1")
        return {self._ids[compose(label)]: math.log(value) for label, value in row.items() if value}
