"""Every option that shapes a decoding, under the name that the API and settings files use."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args, get_origin

from beamcli.core.errors import UsageError

DecoderName = Literal["greedy", "beam", "prefix", "exhaustive"]
Scale = Literal["auto", "probs", "log-probs", "logits"]
Layout = Literal["auto", "TV", "VT", "BTV", "TBV"]
WordMarks = Literal["auto", "none", "pipe", "space", "sentencepiece", "byte-level", "wordpiece", "bpe"]
LmEngine = Literal["builtin", "kenlm"]
LmUnit = Literal["auto", "word", "char", "token"]
Distinct = Literal["text", "normalised"]
OnMismatch = Literal["open", "unk", "force"]

MAX_BEAM_WIDTH = 100_000
MAX_NBEST = 10_000
MAX_WEIGHT = 1e6


@dataclass(frozen=True)
class Settings:
    """None stands for a value that follows from the inputs or from the other options."""

    vocab: Any = None  # a path, a hub id, a tokenizer, a list of labels or a Vocabulary
    blank: int | str | None = None  # a column (negative counts from the end) or a label
    word_marks: WordMarks = "auto"
    scale: Scale = "auto"
    layout: Layout = "auto"

    decoder: DecoderName = "prefix"
    beam_width: int | None = None
    nbest: int = 1
    no_prune: bool = False
    token_threshold: float | None = None
    beam_threshold: float | None = None
    max_tokens: int | None = None
    keep_duplicates: bool = False
    show_path: bool = False
    distinct: Distinct = "text"
    length_penalty: float = 0.0

    lm: Any = None  # a path, a custom model, or several to mix
    lm_weights: tuple[float, ...] | None = None
    lm_engine: LmEngine = "builtin"
    lm_unit: LmUnit = "auto"
    unigrams: Any = None  # a path or a list of words
    alpha: float | None = None
    beta: float | None = None
    unk_weight: float | None = None
    score_boundary: bool = True  # whether the model sees <s> and scores </s>

    hotword: tuple[str, ...] = ()
    hotwords: Any = None  # a path, a list of phrases or a mapping of phrases to weights
    hotword_bonus: float | None = None
    context: Any = None  # related text, or a Path to it
    lexicon: Any = None  # a path or a list of words
    grammar: Any = None  # a path or a list of sentences
    regex: str | None = None
    on_mismatch: OnMismatch = "open"
    mismatch_cost: float | None = None

    timestamps: bool = False
    frame_seconds: float | None = None
    split_pause: float | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if get_origin(field.type) is Literal and value not in get_args(field.type):
                choices = ", ".join(get_args(field.type))
                raise UsageError(f"{option_name(field.name)} is {value!r}; choose one of {choices}")
            if field.type is bool and not isinstance(value, bool):
                raise UsageError(f"{option_name(field.name)} is {value!r}; expected true or false")
            if field.name in _RANGES and not (value is None and field.default is None):
                _check_range(field.name, value)
        phrases = (self.hotword,) if isinstance(self.hotword, str) else tuple(self.hotword)
        object.__setattr__(self, "hotword", phrases)
        if self.grammar is not None and self.regex is not None:
            raise UsageError("--grammar and --regex each describe the whole text; give one of them")

    @property
    def has_hotwords(self) -> bool:
        return bool(self.hotword) or self.hotwords is not None

    @property
    def has_constraint(self) -> bool:
        return not (self.lexicon is None and self.grammar is None and self.regex is None)


_RANGES: dict[str, tuple[type, float, float]] = {
    "beam_width": (Integral, 1, MAX_BEAM_WIDTH),
    "nbest": (Integral, 1, MAX_NBEST),
    "max_tokens": (Integral, 1, math.inf),
    "token_threshold": (Real, 0, math.inf),
    "beam_threshold": (Real, 0, math.inf),
    "length_penalty": (Real, -10, 10),
    "alpha": (Real, 0, MAX_WEIGHT),
    "beta": (Real, -MAX_WEIGHT, MAX_WEIGHT),
    "unk_weight": (Real, 0, MAX_WEIGHT),
    "hotword_bonus": (Real, -MAX_WEIGHT, MAX_WEIGHT),
    "mismatch_cost": (Real, 0, MAX_WEIGHT),
    "frame_seconds": (Real, 1e-9, 3600),
    "split_pause": (Real, 1e-9, 3600),
}


def option_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def _check_range(name: str, value: Any) -> None:
    kind, low, high = _RANGES[name]
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:  # type: ignore[operator]
        expected = "a whole number" if kind is Integral else "a number"
        raise UsageError(f"{option_name(name)} is {value!r}; expected {expected} from {low:g} to {high:g}")


def unused_options(settings: Settings, given: Iterable[str]) -> list[str]:
    """A message for each of the given options that cannot affect this decoding."""
    decoder, fuses = f"--decoder {settings.decoder}", settings.decoder in ("prefix", "exhaustive")
    thresholds = ("token_threshold", "beam_threshold", "max_tokens")
    lm_options = ("alpha", "unk_weight", "lm_unit", "lm_engine", "unigrams")
    scorers = ("lm", "beta", *lm_options, "hotword", "hotwords", "hotword_bonus")
    constraints = ("lexicon", "grammar", "regex", "on_mismatch", "mismatch_cost")
    rules = [
        (not fuses, (*scorers, *constraints), f"with {decoder}; use --decoder prefix"),
        (settings.decoder != "prefix", ("no_prune", *thresholds), f"with {decoder}"),
        (settings.decoder in ("greedy", "exhaustive"), ("beam_width",), f"with {decoder}"),
        (settings.decoder == "greedy", ("distinct", "length_penalty"), f"with {decoder}"),
        (settings.decoder == "greedy" and settings.nbest > 1, ("nbest",), f"with {decoder}"),
        (settings.decoder != "beam", ("keep_duplicates",), f"with {decoder}; use --decoder beam"),
        (fuses, ("show_path",), f"with {decoder}; use --decoder greedy or beam"),
        (settings.no_prune, thresholds, "with --no-prune"),
        (settings.lm is None, lm_options, "without --lm"),
        (not settings.has_hotwords, ("hotword_bonus",), "without --hotword or --hotwords"),
        (not settings.has_constraint, constraints[3:], "without --lexicon, --grammar or --regex"),
        (settings.on_mismatch == "force", ("mismatch_cost",), "with --on-mismatch force"),
    ]
    messages = []
    for name in given:
        reasons = [reason for applies, names, reason in rules if applies and name in names]
        # Turning off what a settings file turned on is never a mistake.
        if reasons and getattr(settings, name) is not None and getattr(settings, name) is not False:
            messages.append(f"{option_name(name)} has no effect {reasons[0]}")
    return messages
