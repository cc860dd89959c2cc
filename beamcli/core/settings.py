"""Every option that shapes a decoding, under the name that the API and settings files use."""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Concatenate, Literal, ParamSpec, get_args, get_origin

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

# Those that mean nothing without `lm`
LM_OPTIONS = ("alpha", "unk_weight", "lm_unit", "lm_engine", "unigrams", "lm_weights", "score_boundary")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None stands for a value that follows from the inputs or from the other options.

    Lists and mappings are copied, so what their owner does with them later changes nothing here.
    """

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
    lm_weights: Sequence[float] | None = None
    lm_engine: LmEngine = "builtin"
    lm_unit: LmUnit = "auto"
    unigrams: Any = None  # a path or a list of words
    alpha: float | None = None
    beta: float | None = None
    unk_weight: float | None = None
    score_boundary: bool = True  # whether the model sees <s> and scores </s>

    hotword: Sequence[str] = ()
    hotwords: Any = None  # a path, a list of phrases and Paths, or a mapping of phrases to weights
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
            if get_origin(field.type) is Literal:
                check_choice(field.name, value, field.type)
            if field.type is bool and not isinstance(value, bool):
                raise UsageError(f"{option_name(field.name)} is {value!r}; expected true or false")
            if field.name in _RANGES and not (value is None and field.default is None):
                _check_range(field.name, value)
        for name in _COLLECTIONS:
            object.__setattr__(self, name, as_value(getattr(self, name)))
        if isinstance(self.hotword, str):
            object.__setattr__(self, "hotword", (self.hotword,))
        if isinstance(self.lm, list):  # a custom model may be iterable too
            object.__setattr__(self, "lm", tuple(self.lm))
        if self.grammar is not None and self.regex is not None:
            raise UsageError("--grammar and --regex each describe the whole text; give one of them")

    def filled(self, defaults: Mapping[str, Any]) -> "Settings":
        """With these values for the settings that are None."""
        missing = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **missing) if missing else self

    def with_neural_weights(self, alpha: float, beta_per_alpha: float, mismatch_cost: float) -> "Settings":
        """With the defaults of a decoder that models language itself. `beta` follows the `alpha` in use."""
        weights = {} if self.on_mismatch == "force" else {"mismatch_cost": mismatch_cost}
        if self.lm is not None:
            alpha = alpha if self.alpha is None else self.alpha
            weights |= {"alpha": alpha, "beta": min(alpha * beta_per_alpha, MAX_WEIGHT)}
        return self.filled(weights)

    @property
    def searches_paths(self) -> bool:
        """Whether the decoder ranks paths through the frames. No scorer applies to those."""
        return self.decoder in ("greedy", "beam")

    @property
    def has_hotwords(self) -> bool:
        return bool(self.hotword or self.hotwords)

    @property
    def has_scorers(self) -> bool:
        return (
            self.lm is not None or bool(self.beta or self.context) or self.has_hotwords or self.has_constraint
        )

    @property
    def has_constraint(self) -> bool:
        return not (self.lexicon is None and self.grammar is None and self.regex is None)


Keywords = ParamSpec("Keywords")


def _with_keywords_of(
    model: Callable[Keywords, Any],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, Keywords], None]]:
    def decorate(method: Any) -> Any:
        own = inspect.signature(method)
        self, *_ = own.parameters.values()
        method.__signature__ = own.replace(parameters=[self, *inspect.signature(model).parameters.values()])
        return method

    return decorate


@dataclass(frozen=True, repr=False, eq=False)
class _SettingsAndConfig(Settings):
    config: str | os.PathLike[str] | None = None


# Shows editors, type checkers and `help` the keywords of a constructor that takes `config` and `**options`.
takes_settings = _with_keywords_of(_SettingsAndConfig)

_COLLECTIONS = ("vocab", "lm_weights", "unigrams", "hotword", "hotwords", "lexicon", "grammar")
# What pyctcdecode, torchaudio, flashlight and NeMo call the same things
_OTHER_NAMES = {
    "vocab": ("labels", "tokens", "vocabulary"),
    "blank": ("blank_id", "blank_token"),
    "beam_width": ("beam_size", "num_beams"),
    "token_threshold": ("token_min_logp",),
    "beam_threshold": ("beam_prune_logp",),
    "max_tokens": ("beam_size_token",),
    "lm": ("kenlm_model_path", "kenlm_path"),
    "alpha": ("lm_weight", "ngram_lm_alpha"),
    "beta": ("word_score", "beam_beta"),
    "unk_weight": ("unk_score", "unk_score_offset"),
    "hotword_bonus": ("hotword_weight", "hotwords_score"),
}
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


def as_value(given: Any) -> Any:
    """A copy of a mapping, or the items of any other collection or iterator as a tuple."""
    if isinstance(given, list):
        return tuple(given)
    if isinstance(given, str | bytes | tuple) or not isinstance(given, Iterable):
        return given
    if isinstance(given, Mapping):
        return dict(given)
    if isinstance(given, set | frozenset):
        return frozenset(given)  # it has no order, which a vocabulary must be refused for
    return as_value(given.tolist()) if hasattr(given, "tolist") else tuple(given)


def as_values(options: Mapping[str, Any]) -> dict[str, Any]:
    """For keywords that are read more than once, which an iterator would not survive."""
    return {name: as_value(value) if name in _COLLECTIONS else value for name, value in options.items()}


def unknown_setting(name: str) -> str:
    """The message for a name that is no setting."""
    from difflib import get_close_matches

    names = [field.name for field in fields(Settings)]
    meant = [own for own, others in _OTHER_NAMES.items() if name in others] or get_close_matches(
        name, names, 1
    )
    advice = f"did you mean {meant[0]}?" if meant else f"the settings are {', '.join(names)}"
    return f"there is no setting {name!r}; {advice}"


def option_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def check_choice(name: str, value: Any, literal: Any) -> None:
    if value not in (choices := get_args(literal)):
        raise UsageError(f"{option_name(name)} is {value!r}; choose one of {', '.join(choices)}")


def _check_range(name: str, value: Any) -> None:
    kind, low, high = _RANGES[name]
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:  # type: ignore[operator]
        expected = "a whole number" if kind is Integral else "a number"
        raise UsageError(f"{option_name(name)} is {value!r}; expected {expected} from {low:g} to {high:g}")


def unused_options(settings: Settings, given: Iterable[str]) -> list[str]:
    """A message for each of the given options that cannot affect this decoding."""
    decoder, fuses = f"--decoder {settings.decoder}", not settings.searches_paths
    thresholds = ("token_threshold", "beam_threshold", "max_tokens")
    scorers = ("lm", "beta", *LM_OPTIONS, "hotword", "hotwords", "hotword_bonus", "context")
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
        (settings.lm is None, LM_OPTIONS, "without --lm"),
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
