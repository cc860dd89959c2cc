"""What counts as an error: the normalisation of both sides, and edit distances over the result."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from beamcli.core.characters import is_punctuation, unspaced_pattern

Metric = Literal["wer", "cer"]
Choice = Literal["auto", "count", "ignore"]
Treatment = Literal["counted", "ignored", "unused"]  # unused: neither side has it, so nothing is changed

_TAG = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]")  # <unk> and [noise] are no sign of case or punctuation
_SYMBOL = re.compile(r"[^\w\s]|_")
_SPELLING = re.compile(r"(?<=\w)'(?=\w)|(?<=\d)[.,:](?=\d)")  # as in don't, 3.5 and 12:30
_SYMBOL_OR_SPELLING = re.compile(f"({_SPELLING.pattern})|{_SYMBOL.pattern}")
_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")
_STRAY = 0.1  # a side with under this share of the other's use of case or punctuation does not use it


class Normalisation(NamedTuple):
    """What is done to both sides, beyond composing accents, straightening ’ and collapsing white space."""

    case: Treatment = "counted"
    punctuation: Treatment = "counted"
    spaces: Treatment = "counted"  # in the character error rate

    @property
    def metric(self) -> Metric:
        """The rate that leads, unless another is asked for."""
        return "cer" if self.spaces == "ignored" else "wer"

    def words(self, text: str) -> list[str]:
        if self.case == "ignored":
            text = text.casefold()
        if not text.isascii():
            text = unicodedata.normalize("NFC", text).replace("’", "'")
        if self.punctuation == "ignored":
            text = without_punctuation(text)
        return text.split()

    def apply(self, text: str) -> str:
        return " ".join(self.words(text))

    def read(self, text: str, metric: Metric) -> Sequence[str]:
        """The words or characters of a text as it was written."""
        return self.words(text) if metric == "wer" else self.units(self.apply(text), metric)

    def units(self, normalised: str, metric: Metric) -> Sequence[str]:
        """The words or characters of a text that `apply` gave."""
        if metric == "wer":
            return normalised.split()
        return normalised.replace(" ", "") if self.spaces == "ignored" else normalised

    def errors(self, reference: str, hypothesis: str, metric: Metric = "wer") -> int:
        """The edit distance between two texts as they were written."""
        return distance(self.read(reference, metric), self.read(hypothesis, metric))

    def length(self, reference: str, metric: Metric = "wer") -> int:
        return len(self.read(reference, metric))


class ErrorCounter:
    """Errors by utterance, for many settings. Most give the same texts, so each is compared only once.

    `lost` is the length of other references, whose utterances are missing and so wrong under any setting.
    """

    def __init__(self, references: Sequence[str], rules: Normalisation, metric: Metric, lost: int = 0):
        self._lost = lost
        self._units = lambda text: rules.read(text, metric)
        self._references = list(map(self._units, references))
        self._known: list[dict[str, int]] = [{} for _ in references]
        self.lengths = np.array(list(map(len, self._references)))

    def count(self, texts: Iterable[str]) -> np.ndarray:
        return np.array([self._errors(place, text) for place, text in enumerate(texts)], np.int32)

    def count_best(self, lists: Iterable[Sequence[str]]) -> np.ndarray:
        return np.array(
            [min(self._errors(place, text) for text in texts) for place, texts in enumerate(lists)]
        )

    def rate(self, errors: np.ndarray) -> float:
        return rate(int(errors.sum()) + self._lost, int(self.lengths.sum()) + self._lost)

    def _errors(self, place: int, text: str) -> int:
        known = self._known[place]
        if text not in known:
            known[text] = distance(self._references[place], self._units(text))
        return known[text]


def distance(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    # The hint lets long texts with few errors be compared in a narrow band.
    return Levenshtein.distance(reference, hypothesis, score_hint=32)


def rate(errors: int, length: int) -> float:
    """Errors per reference unit. With no reference units at all it is the errors themselves, as in jiwer."""
    return errors / max(length, 1)


def without_punctuation(text: str) -> str:
    """Dashes and slashes part words, and other marks go, unless they belong to a word's spelling."""
    return _SYMBOL_OR_SPELLING.sub(_replace_mark, text)


def choose_normalisation(
    references: Sequence[str],
    *systems: Sequence[str],
    case: Choice = "auto",
    punctuation: Choice = "auto",
    spaces: Choice = "auto",
) -> Normalisation:
    """Case and punctuation count only if the references and every system use them, unless told."""
    sides = [[_TAG.sub("", text) for text in texts if text] for texts in (references, *systems)]
    sides = [texts for texts in sides if texts]
    chosen: dict[Choice, Treatment] = {"count": "counted", "ignore": "ignored"}
    return Normalisation(
        chosen.get(case) or _treat_case(sides),
        chosen.get(punctuation) or _treat_punctuation(sides),
        chosen.get(spaces) or _treat_spaces(references),
    )


def _replace_mark(match: re.Match[str]) -> str:
    mark = match[0]
    if match[1] or not is_punctuation(mark):
        return mark
    return " " if mark in "/…" or unicodedata.category(mark) == "Pd" else ""


def _treat(shares: list[float]) -> Treatment:
    if not any(shares):
        return "unused"
    return "counted" if min(shares) >= _STRAY * max(shares) else "ignored"


def _treat_case(sides: list[list[str]]) -> Treatment:
    uppers = [sum(text != text.lower() for text in texts) / len(texts) for texts in sides]
    lowers = [sum(text != text.upper() for text in texts) / len(texts) for texts in sides]
    if not any(uppers) or not any(lowers):
        return "unused"
    return "counted" if _treat(list(map(min, uppers, lowers))) == "counted" else "ignored"


def _treat_punctuation(sides: list[list[str]]) -> Treatment:
    marks = _treat([sum(map(_has_marks, texts)) / len(texts) for texts in sides])
    if marks != "unused":
        return marks
    # Hyphens alone decide only here: a model that writes them may still write no commas.
    return _treat([sum("-" in text for text in texts) / len(texts) for texts in sides])


def _has_marks(text: str) -> bool:
    if not any(mark not in "'’" for mark in _SYMBOL.findall(text)):
        return False
    marks = _SYMBOL.findall(_HYPHEN.sub("", _SPELLING.sub("", text)))
    return any(mark not in "'’" and is_punctuation(mark) for mark in marks)


def _treat_spaces(references: Sequence[str]) -> Treatment:
    """Ignored where characters of scripts without spaces outnumber the words of other scripts."""
    text = " ".join(references)
    if text.isascii():
        return "counted"
    rest, unspaced = unspaced_pattern().subn(" ", text)
    return "ignored" if unspaced > len(rest.split()) else "counted"
