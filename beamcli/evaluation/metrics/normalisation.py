"""What is done to references and outputs alike before they are compared."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Literal

from beamcli.core.characters import compose, fold, is_punctuation, is_turkic, unspaced_pattern
from beamcli.evaluation.metrics.options import Choice, Metric, Normaliser, Scoring

Treatment = Literal["counted", "ignored", "unused"]  # unused: neither side has it, so nothing is changed

# As <s>, <unk>, [noise] and Sphinx's ++NOISE++, but not a[i] or the citation [1].
_TAG = re.compile(r"<[/|]?[^\W\d][^<>\s]*>|(?<![A-Za-z0-9])\[[^\W\d][^\[\]\s]*\]|\+\+\w+\+\+")
_SYMBOL = re.compile(r"[^\w\s]|_")
_SPELLING = re.compile(r"(?<=\w)'(?=\w)|(?<=\d)[.,:](?=\d)")  # as in don't, 3.5 and 12:30
_SYMBOL_OR_SPELLING = re.compile(f"({_SPELLING.pattern})|{_SYMBOL.pattern}")
_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")
_STRAY = 0.1  # a side with under this share of the other's use of case or punctuation does not use it
_SAMPLE = 1000  # texts of each side that show the language


@dataclass(frozen=True)
class Normalisation:
    """Accents are always composed, ’ straightened and white space collapsed."""

    case: Treatment = "counted"
    punctuation: Treatment = "counted"
    spaces: Treatment = "counted"  # in the character error rate
    tags: Treatment = "counted"
    normalise: Normaliser = "none"
    replacements: Mapping[str, str] = field(default_factory=dict)
    turkic: bool = False

    @property
    def metric(self) -> Metric:
        """The rate that leads, unless another is asked for."""
        return "cer" if self.spaces == "ignored" else "wer"

    def apply(self, text: str) -> str:
        if self.tags == "ignored" and self.normalise == "none":
            text = without_tags(text)
        text = self._uniform(text)
        if self.replacements:
            text = self._replaced(text)
        if self.normalise != "none":
            text = _whisper_normaliser(self.normalise)(text)
        elif self.punctuation == "ignored":
            text = without_punctuation(text)
        return " ".join(text.split())

    def units(self, normalised: str, metric: Metric) -> Sequence[str]:
        """The words or characters of a text that `apply` gave."""
        if metric == "wer":
            return normalised.split()
        return normalised.replace(" ", "") if self.spaces == "ignored" else normalised

    def _uniform(self, text: str) -> str:
        if self.normalise != "none":
            text = text.lower()
        elif self.case == "ignored":
            text = fold(text, self.turkic)
        return text if text.isascii() else compose(text).replace("’", "'")

    @cached_property
    def _replaced(self) -> Callable[[str], str]:
        """Replaces whole words in one pass, the longest spelling first."""
        import regex

        table = {self._uniform(old): self._uniform(new) for old, new in self.replacements.items()}
        letter = rf"(?:(?!{unspaced_pattern().pattern})\w)"
        edge = rf"(?!(?<={letter}){letter})"
        pattern = regex.compile(rf"{edge}(?<!\w')\L<spellings>{edge}", spellings=list(table))
        # A symbol that becomes a word, as & does, must not join its neighbours.
        replace = partial(
            pattern.sub, lambda found: table[found[0]] if found[0][0].isalnum() else f" {table[found[0]]} "
        )
        return lambda text: replace(" ".join(text.split()))


def join_units(units: Sequence[str], metric: Metric) -> str:
    return (" " if metric == "wer" else "").join(units)


def without_tags(text: str) -> str:
    return _TAG.sub(" ", text) if "<" in text or "[" in text or "++" in text else text


def without_punctuation(text: str) -> str:
    """Dashes and slashes part words, and other marks go, unless they belong to a word's spelling."""
    return _SYMBOL_OR_SPELLING.sub(_replace_mark, text)


def choose_normalisation(
    scoring: Scoring, references: Sequence[str], *systems: Sequence[str]
) -> Normalisation:
    """Case and punctuation count only if the references and every system use them, unless told."""
    written = [texts for side in (references, *systems) if (texts := list(filter(None, side)))]
    sides = [list(map(without_tags, texts)) for texts in written]
    chosen: dict[Choice, Treatment] = {"count": "counted", "ignore": "ignored"}
    case, punctuation = (chosen.get(scoring["case"]), chosen.get(scoring["punctuation"]))
    if scoring["normalise"] != "none":
        case = punctuation = "ignored"
    replacements = scoring["replace"]
    assert isinstance(replacements, Mapping)
    case = case or _treat_case(sides)
    return Normalisation(
        "ignored" if case == "unused" and replacements else case,  # they may be typed in the other case
        punctuation or _treat_punctuation(sides),
        chosen.get(scoring["spaces"]) or _treat_spaces(references),
        "unused" if sides == written else chosen[scoring["tags"]],
        scoring["normalise"],
        replacements,
        is_turkic(" ".join(text for texts in sides for text in texts[:_SAMPLE])),
    )


@cache
def _whisper_normaliser(name: Normaliser) -> Callable[[str], str]:
    from whisper_normalizer.basic import BasicTextNormalizer
    from whisper_normalizer.english import EnglishTextNormalizer

    if name == "basic":
        return BasicTextNormalizer()
    normaliser = EnglishTextNormalizer()
    # The library's own additions, without which it is Whisper's. One turns "the cause" into "the because".
    for word in ("kinda", "sorta", "dunno", "cause"):
        normaliser.replacers.pop(rf"\b{word}\b", None)
    return normaliser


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
