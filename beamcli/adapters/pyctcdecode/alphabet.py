"""Labels in the form that pyctcdecode keeps in alphabet.json: "" is the blank, and " " or ▁ the space."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from beamcli.core.errors import InputError
from beamcli.core.vocabulary import Vocabulary
from beamcli.formats.vocabulary.labels import checked_labels
from beamcli.formats.vocabulary.word_marks import is_special, pieces_of


class Alphabet(NamedTuple):
    labels: list[str]
    is_bpe: bool

    @classmethod
    def build_alphabet(cls, labels: Iterable[str]) -> "Alphabet":
        """pyctcdecode's own rules, so that a program's labels go on meaning what they did."""
        labels = list(labels)
        checked_labels(labels, "labels")
        if len(set(labels)) < len(labels):
            raise InputError("labels lists a token twice; each column needs its own")
        if any(label.startswith("##") for label in labels):
            labels = list(map(_as_sentencepiece, labels))
        is_bpe = any(label.startswith("▁") for label in labels)
        unknown = "▁⁇▁" if is_bpe else "⁇"
        names = {"<pad>": "", "[pad]": "", "<unk>": unknown, "[unk]": unknown}
        labels = [names.get(label.lower(), label) for label in labels]
        for stand_in, meaning in () if is_bpe else (("|", " "), ("_", "")):
            if stand_in in labels and meaning not in labels:
                labels[labels.index(stand_in)] = meaning
        return cls(labels if "" in labels else [*labels, ""], is_bpe)

    @classmethod
    def loads(cls, text: str) -> "Alphabet":
        try:
            alphabet = cls(**json.loads(text))
            alphabet.labels.index("")
        except (AttributeError, TypeError, ValueError):
            raise InputError('alphabet.json is damaged; expected `is_bpe`, and `labels` with a ""') from None
        return alphabet

    def dumps(self) -> str:
        return json.dumps(self._asdict())

    def vocabulary(self) -> Vocabulary:
        pieces = pieces_of(self.labels, "sentencepiece" if self.is_bpe else "space")
        return Vocabulary(tuple(self.labels), pieces, self.labels.index(""))


def _as_sentencepiece(label: str) -> str:
    if label.startswith("##"):
        return label[2:]
    return label if label == "▁" or is_special(label) else "▁" + label
