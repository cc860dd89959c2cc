"""Matching a listed vocabulary to a matrix's columns: names and counts propose, the posteriors decide."""

import re
from collections.abc import Iterator
from functools import lru_cache
from numbers import Integral
from typing import Any, NamedTuple

from beamcli.core.characters import compose
from beamcli.core.errors import InputError, UsageError
from beamcli.formats.vocabulary.blank_evidence import FEWEST_FRAMES, Evidence
from beamcli.formats.vocabulary.labels import (
    DEEPSPEECH,
    FAIRSEQ,
    LINES,
    MAPPING,
    PADDLE,
    SENTENCEPIECE,
    TokenList,
)
from beamcli.formats.vocabulary.line_files import FAIRSEQ_SPECIALS
from beamcli.formats.vocabulary.word_marks import (
    BLANK_NAMES,
    PAD_NAMES,
    find_word_marks,
    is_delimiter,
    is_ocr_dictionary,
    is_special,
)

_BLANK = "<blank>"
_STAND_INS = ("_", "-", "blank", "ϵ", "∅")  # what torchaudio, deepspeech.pytorch and others call the blank

_GIVEN = "given by --blank"
SHOWN = "shown by the posteriors"


class Reading(NamedTuple):
    """One way to give each column a label."""

    labels: tuple[str, ...]
    blank: int | None  # None: one of the labels is the blank, but no name says which
    reason: str = ""  # why this is the usual reading; empty if it needs the posteriors' support
    listed: bool = True  # whether the blank is among the listed labels


class ColumnMatcher:
    """The readings that a token list and the --blank option allow."""

    def __init__(self, tokens: TokenList | None, blank: Any) -> None:
        self.tokens = tokens
        self._column: int | None = None
        self._label: str | None = None
        if isinstance(blank, str) and not re.fullmatch(r"-?[0-9]{1,9}", blank):
            self._label = compose(blank)
            if tokens is None or self._label not in tokens.labels:
                where = f"is not in {tokens.source}" if tokens else "is a label, but there is no vocabulary"
                raise UsageError(f"--blank {blank!r} {where}; give its column: 0 is the first, -1 the last")
        elif isinstance(blank, str | Integral) and not isinstance(blank, bool):
            self._column = int(blank)
        elif blank is not None:
            raise UsageError(f"--blank is {blank!r}; expected a column number or a label")

    def fits(self, columns: int) -> bool:
        return columns > 0 and (self.tokens is None or any(self._readings(self.tokens, columns)))

    def guess(self) -> Reading:
        """The likeliest reading while no matrix has been seen."""
        count = len(self.tokens.labels) if self.tokens else abs(self._column or 0) + 1
        if self.tokens and self._named(self.tokens, self.tokens.labels)[0] is None:
            if self._column is None:
                readings = list(self._readings(self.tokens, count + 1))
                return next((reading for reading in readings if reading.reason), readings[0])
            count += self._column >= count or not _may_be_blank(self.tokens.labels[self._column % count])
        return self.choose(max(count, (self._column or 0) + 1), Evidence())

    def choose(self, columns: int, evidence: Evidence) -> Reading:
        """The reading to decode with. Its blank is set, and its reason says how that was found."""
        given = self._column
        if given is not None and not -columns <= given < columns:
            raise UsageError(f"--blank is {given}, but the posteriors have columns 0 to {columns - 1}")
        if self.tokens is None:
            return _without_vocabulary(columns, given, evidence)
        readings = list(self._readings(self.tokens, columns))
        if not readings:
            raise self.mismatch(f"{columns:,} columns")
        if given is not None:
            return self._with_blank_at(readings, given % columns)._replace(reason=_GIVEN)
        if self._label is None and (shown := self._shown(readings, evidence)):
            return shown._replace(reason=SHOWN)
        if usual := next((reading for reading in readings if reading.reason), None):
            if self._label is not None or not _is_in_doubt(usual, evidence):
                return usual
        elif filled := self._filled(readings, evidence):
            return filled._replace(reason=SHOWN)
        raise _open_question(f"{self.tokens.source} and the posteriors do not", columns)

    def mismatch(self, found: str) -> InputError:
        assert self.tokens is not None
        count = len(self.tokens.labels)
        named = self._named(self.tokens, self.tokens.labels)[0] is not None
        expected = f"{count:,}" if named else f"{count:,}, or {count + 1:,} with an unlisted blank"
        return InputError(
            f"the posteriors have {found}, but {self.tokens.source} lists {count:,} tokens, so the columns "
            f"should number {expected}; give this model's own vocabulary with --vocab"
        )

    def _shown(self, readings: list[Reading], evidence: Evidence) -> Reading | None:
        """The reading that the posteriors point to. An error if they contradict every one."""
        assert self.tokens is not None
        column = evidence.likely
        if column is None:
            return None
        if proposed := self._only(readings, column):
            return proposed
        first = readings[0]
        label = first.labels[column]
        if first.listed:
            if first.blank is None and _may_be_blank(label):
                return first._replace(blank=column)
            is_padding = first.blank is not None and first.labels[first.blank].lower() not in BLANK_NAMES
            if is_special(label) and (evidence.certain or is_padding):
                return first._replace(blank=column)
            # The delimiter is the next busiest column. If it has kept its place, so have the others.
            shifted = evidence.certain and not is_delimiter(first.labels[evidence.second])
            if shifted and (moved := _moved(first, column)):
                return moved
        if evidence.certain or not any(reading.reason for reading in readings):
            raise InputError(
                f"column {column} of the {len(first.labels):,} behaves as the blank, which does not fit the "
                f"{len(self.tokens.labels):,} tokens of {self.tokens.source} (it would be {label!r}); "
                "check that --vocab is this model's, or name the blank's column with --blank"
            )
        return None

    def _filled(self, readings: list[Reading], evidence: Evidence) -> Reading | None:
        """The reading that silence points to. If a rival comes second, the winner may be the space."""
        is_rivalled = any(reading.blank == evidence.second for reading in readings)
        if evidence.filler is None or is_rivalled or evidence.frames < FEWEST_FRAMES:
            return None
        return self._only(readings, evidence.filler)

    def _with_blank_at(self, readings: list[Reading], column: int) -> Reading:
        assert self.tokens is not None
        if proposed := self._only(readings, column):
            return proposed
        first, labels = readings[0], self.tokens.labels
        if len(first.labels) == len(labels) + 1 and not first.listed:
            return Reading(_inserted(labels, column, _BLANK), column, listed=False)
        return _moved(first, column) or first._replace(blank=column)

    def _only(self, readings: list[Reading], blank: int) -> Reading | None:
        assert self.tokens is not None
        matches = [reading for reading in readings if reading.blank == blank]
        if len({match.labels[:blank] + match.labels[blank + 1 :] for match in matches}) > 1:
            raise InputError(
                f"{self.tokens.source}: the empty line after token {self.tokens.empty_line} may or may not "
                "stand for the space; delete the line, or write <space> on it"
            )
        return matches[0] if matches else None

    def _named(self, tokens: TokenList, labels: tuple[str, ...]) -> tuple[int | None, bool]:
        """The column that a name marks as the blank, and whether that name can mean nothing else."""
        if self._label is not None:
            return (labels.index(self._label), True) if self._label in labels else (None, False)
        names = _special_columns(labels)
        if blanks := [index for name, index in names.items() if name in BLANK_NAMES]:
            return min(blanks), True
        if labels[:4] == FAIRSEQ_SPECIALS:
            return 0, tokens.style == FAIRSEQ
        if tokens.pad in labels:
            return labels.index(tokens.pad), False
        return next((names[name] for name in PAD_NAMES if name in names), None), False

    def _readings(self, tokens: TokenList, columns: int) -> Iterator[Reading]:
        labels = tokens.labels
        spare = columns - len(labels)
        if spare > 2 + len(tokens.uncomposed):
            return
        blank, definite = self._named(tokens, labels)
        if spare <= 0 and all(is_special(label) or label in tokens.specials for label in labels[columns:]):
            yield self._as_listed(tokens, labels[:columns])
        if spare == -1 and labels[0] == "<eps>" and blank == 1:  # Kaldi's graphs count from <eps>
            yield self._as_listed(tokens, labels[1:])
        if spare == -3 and tokens.style == FAIRSEQ:  # torchaudio's ports keep <s> alone of the four
            yield self._as_listed(tokens, (_BLANK, *labels[4:]))
        if blank is None:
            yield from _with_unlisted_blank(tokens, columns)
        elif spare == 1 and not definite:  # NeMo adds a blank even to a tokenizer that has <pad>
            yield Reading((*labels, _BLANK), len(labels), _last_by_convention(tokens), listed=False)
        elif spare == 2 and tokens.style == MAPPING and not definite and "<s>" not in labels:
            yield self._as_listed(tokens, (*labels, "<s>", "</s>"))  # transformers adds them after the file's
        if tokens.empty_line is not None:
            yield from self._with_empty_line(tokens, tokens.empty_line, columns, blank is not None)

    def _as_listed(self, tokens: TokenList, labels: tuple[str, ...]) -> Reading:
        blank, _ = self._named(tokens, labels)
        if blank is not None:
            return Reading(labels, blank, _GIVEN if self._label is not None else "named by the vocabulary")
        ends = [end for end in (0, len(labels) - 1) if labels[end] in _STAND_INS]
        return (
            Reading(labels, ends[0], "named by the vocabulary") if len(ends) == 1 else Reading(labels, None)
        )

    def _with_empty_line(self, tokens: TokenList, line: int, columns: int, named: bool) -> Iterator[Reading]:
        """An empty line may be the blank's, or a space that an editor trimmed."""
        if not named and columns == len(tokens.labels) + 1:
            yield Reading(_inserted(tokens.labels, line, ""), line)
        if tokens.style != PADDLE and find_word_marks(tokens.labels) == "none":
            spaced = tokens._replace(labels=_inserted(tokens.labels, line, " "), empty_line=None)
            if columns == len(spaced.labels) + (not named):
                yield from self._readings(spaced, columns)


@lru_cache(maxsize=4)
def _special_columns(labels: tuple[str, ...]) -> dict[str, int]:
    """The first column of each special token, by its name in lower case."""
    return {label.lower(): column for column, label in reversed(list(enumerate(labels))) if is_special(label)}


def _with_unlisted_blank(tokens: TokenList, columns: int) -> Iterator[Reading]:
    first = "first, as PaddleOCR has it"
    for labels in (tokens.labels, tokens.uncomposed):
        if labels and columns == len(labels) + 1:
            yield Reading((*labels, _BLANK), len(labels), _last_by_convention(tokens), listed=False)
            yield Reading((_BLANK, *labels), 0, first if tokens.style == PADDLE else "", listed=False)
    labels = tokens.labels
    if columns != len(labels) + 2 or tokens.style not in (LINES, PADDLE):
        return
    marks = find_word_marks(labels)
    if tokens.style == PADDLE or (marks in ("none", "space") and is_ocr_dictionary(labels)):
        sure = tokens.style == PADDLE or tokens.empty_line is None
        yield Reading((_BLANK, *labels, " "), 0, first if sure else "", listed=False)  # its use_space_char
    elif marks == "wordpiece" and not any(map(is_special, labels)):  # NeMo's vocab.txt leaves out <unk>
        yield Reading(("<unk>", *labels, _BLANK), columns - 1, "last, as NeMo has it", listed=False)


def _last_by_convention(tokens: TokenList) -> str:
    toolkit = {DEEPSPEECH: "DeepSpeech", SENTENCEPIECE: "NeMo"}.get(tokens.style)
    return f"last, as {toolkit} has it" if toolkit else ""


def _without_vocabulary(columns: int, given: int | None, evidence: Evidence) -> Reading:
    if given is not None:
        return Reading((), given % columns, _GIVEN)
    if evidence.likely is not None and (evidence.certain or evidence.likely in (0, columns - 1)):
        return Reading((), evidence.likely, SHOWN)
    if evidence.better_end or evidence.filler:
        raise _open_question("with no vocabulary, the posteriors do not", columns)
    return Reading((), 0, "the default")


def _is_in_doubt(usual: Reading, evidence: Evidence) -> bool:
    """Whether frames that are too few or too silent to decide lean towards the blank's other end."""
    end = evidence.better_end
    if end is None or usual.blank != len(usual.labels) - 1 - end:
        return False
    # A name weighs more than a convention.
    return not usual.listed or (end == evidence.filler and _moved(usual, end) is not None)


def _open_question(subject: str, columns: int) -> InputError:
    return InputError(
        f"{subject} settle which of the {columns:,} columns is the blank; "
        "give --blank 0 if it is first, --blank -1 if it is last"
    )


def _may_be_blank(label: str) -> bool:
    """Whether text could do without this label, as it cannot without a letter or its delimiter."""
    needed = is_delimiter(label) or label == "'" or any(map(str.isalnum, label))
    return is_special(label) or label in _STAND_INS or not needed


def _moved(reading: Reading, column: int) -> Reading | None:
    """The labels in their order with the blank at the other end, if a letter is listed there."""
    labels = reading.labels
    if {reading.blank, column} != {0, len(labels) - 1} or _may_be_blank(labels[column]):
        return None
    return Reading(labels[1:] + labels[:1] if column else labels[-1:] + labels[:-1], column)


def _inserted(labels: tuple[str, ...], index: int, label: str) -> tuple[str, ...]:
    return (*labels[:index], label, *labels[index:])
