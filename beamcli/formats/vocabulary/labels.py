"""A vocabulary as its file lists it, before it is matched to a matrix's columns."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

from beamcli.core.characters import compose
from beamcli.core.errors import InputError
from beamcli.formats.vocabulary.word_marks import BLANK_NAMES, bare_space_name, find_word_marks, is_special

MAX_COLUMNS = 1_000_000
UNUSED = "<unused>"

# Formats whose conventions say where a blank goes that they do not list.
DEEPSPEECH = "DeepSpeech alphabet"
FAIRSEQ = "fairseq dictionary"
PADDLE = "PaddleOCR dictionary"
SENTENCEPIECE = "SentencePiece vocabulary"
LINES = "one token a line"
MAPPING = "tokens with ids"


class TokenList(NamedTuple):
    labels: tuple[str, ...]
    source: str  # what to call it in messages
    style: str
    pad: str | None = None  # the padding token, where a tokenizer's settings name one
    delimiter: str | None = None  # likewise the word delimiter
    specials: frozenset[str] = frozenset()  # declared special, whatever they look like
    empty_line: int | None = None  # where a lone empty line lay, which may stand for a token
    uncomposed: tuple[str, ...] = ()  # a line of characters, if composing its accents shortened it

    def in_standard_names(self, labels: Iterable[str]) -> list[str]:
        """The labels, with those that only a tokenizer's settings explain under names that need none."""
        names: dict[str | None, str] = {label: UNUSED for label in self.specials if not is_special(label)}
        names[self.pad] = "<pad>"
        if self.delimiter != "|" or find_word_marks(self.labels) != "pipe":
            names[self.delimiter or bare_space_name(self.labels)] = "<space>"
        return [names.get(label, label) for label in labels]


def checked_labels(labels: Iterable[Any], source: str) -> tuple[str, ...]:
    """The labels with composed accents. Each keeps its place, even if that makes two alike."""
    checked = []
    for index, label in enumerate(labels):
        if not isinstance(label, str):
            raise InputError(f"{source}: entry {index} is {label!r:.40}; expected a token in quotes")
        checked.append(compose(str(label)))
    if not 0 < len(checked) <= MAX_COLUMNS:
        raise InputError(f"{source} lists {len(checked):,} tokens; expected 1 to {MAX_COLUMNS:,}")
    return tuple(checked)


def labels_by_id(pairs: Iterable[tuple[Any, Any]], source: str) -> tuple[str, ...]:
    """Labels in the order of their ids, from (label, id) pairs."""
    by_id: dict[int, Any] = {}
    for label, index in pairs:
        if isinstance(index, bool) or not isinstance(index, Integral) or not 0 <= int(index) < MAX_COLUMNS:
            raise InputError(
                f"{source}: token {label!r:.40} has id {index!r:.40}; "
                f"expected a whole number from 0 to {MAX_COLUMNS - 1:,}"
            )
        if by_id.setdefault(int(index), label) != label:
            raise InputError(
                f"{source}: {by_id[int(index)]!r:.40} and {label!r:.40} both have id {index}; "
                "each column needs one token"
            )
    if by_id and not any(str(label).lower() in BLANK_NAMES for label in by_id.values()):
        by_id.setdefault(0, "")  # ids that start at 1 leave 0 to the blank
    labels = checked_labels((by_id.get(i, UNUSED) for i in range(max(by_id, default=-1) + 1)), source)
    return _without_disambiguation(labels)


def _without_disambiguation(labels: tuple[str, ...]) -> tuple[str, ...]:
    """k2 and Kaldi end their lists with #0, #1, ..., which belong to the graph and have no column."""
    if "#0" in labels:
        first = labels.index("#0")
        if first and all(re.fullmatch(r"#\d+", label) for label in labels[first:]):
            return labels[:first]
    return labels
