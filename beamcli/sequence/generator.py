"""Greedy, beam and exhaustive search for autoregressive models."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any, Literal

from beamcli.core.characters import normalise
from beamcli.core.errors import InputError, UsageError, warn
from beamcli.core.results import Result
from beamcli.core.settings import Settings, as_values, check_choice, option_name
from beamcli.core.vocabulary import to_text
from beamcli.formats.settings_file import resolve_settings
from beamcli.sequence.loading import load_step_model
from beamcli.sequence.search import UNLIMITED, Plan, search
from beamcli.sequence.step_model import Source, StepModel

LengthNorm = Literal["power", "gnmt"]
Task = Literal["transcribe", "translate"]

CTC_ONLY = (
    *("vocab", "blank", "word_marks", "scale", "layout", "timestamps", "frame_seconds", "split_pause"),
    *("token_threshold", "max_tokens", "keep_duplicates", "show_path"),
)
DEFAULT_BEAM_WIDTH = 5
MAX_LENGTH = 100_000
MAX_CELLS = 1 << 27  # hypotheses times tokens in one step: 512 MB of float32
_BATCH_INPUTS, _BATCH_ROWS = 16, 256
_BATCHES_SORTED_TOGETHER = 4
# For models that may loop, which can also stop early and would do so to dodge a cost. So the n-gram model
# weighs little, each word is given most of its usual cost back, and leaving a constraint is cheap.
ALPHA, BETA_PER_ALPHA, MISMATCH_COST = 0.1, 4.0, 5.0
_THRESHOLD_BEYOND_BONUS = 3.0


class Generator:
    """Searches a table, a causal model, a text-to-text model or Whisper.

        generator = Generator("google-t5/t5-small", beam_width=5, nbest=3)
        result = generator.generate("translate English to German: Good morning.")

    `model` is a hub id, a saved model's folder, a JSON table or its path, or a StepModel. Other keywords are
    the options of `beamcli generate`, with underscores.
    """

    def __init__(
        self,
        model: Any,
        *,
        device: str = "auto",
        language: str | None = None,
        task: Task | None = None,
        **options: Any,
    ):
        check_choice("task", task or "transcribe", Task)
        self._read_options(**options)  # first, since a model can take minutes to fetch
        self.model = load_step_model(model, device, language, task)
        self._make_plan()

    def replace(self, **changes: Any) -> "Generator":
        """Another generator with other search options, on the same loaded model."""
        other = copy.copy(self)
        other._read_options(**self._options | changes)
        other._make_plan()
        return other

    def generate(self, given: Any = "") -> Result:
        """`given` is a prompt, a text to translate, or for Whisper an audio file or its samples."""
        return self.generate_batch([given])[0]

    def generate_batch(
        self, inputs: Iterable[Any], errors: Literal["raise", "return"] = "raise"
    ) -> list[Any]:
        """A Result for each input. With errors="return", a bad input gives its InputError in its place."""
        return list(self.generate_each(inputs, errors))

    def generate_each(
        self, inputs: Iterable[Any], errors: Literal["raise", "return"] = "raise"
    ) -> Iterator[Any]:
        """The same, lazily and in order, holding only a few batches at a time."""
        check_choice("errors", errors, Literal["raise", "return"])
        if isinstance(inputs, str):
            raise UsageError("expected a list of inputs, not one text; use generate() for that")
        remaining = iter(inputs)
        while window := list(islice(remaining, self._batch_size * _BATCHES_SORTED_TOGETHER)):
            outcomes: list[Any] = [self._prepare(given, errors) for given in window]
            ready = [place for place, outcome in enumerate(outcomes) if isinstance(outcome, Source)]
            ready.sort(key=lambda place: outcomes[place].size)
            for first in range(0, len(ready), self._batch_size):
                batch = ready[first : first + self._batch_size]
                for place, result in zip(batch, self._search([outcomes[at] for at in batch]), strict=True):
                    outcomes[place] = result
            yield from outcomes

    def _prepare(self, given: Any, errors: str) -> Source | InputError:
        try:
            return self.model.prepare(given)
        except InputError as error:
            if errors == "raise":
                raise
            return error

    def _search(self, sources: list[Source]) -> list[Result]:
        limits = [min(self.max_length, source.room or MAX_LENGTH) for source in sources]
        return search(self.model, [source.data for source in sources], limits, self._plan)

    def _read_options(
        self,
        max_length: int | None = None,
        length_norm: LengthNorm = "power",
        batch_size: int | None = None,
        **settings: Any,
    ) -> None:
        check_choice("length_norm", length_norm, LengthNorm)
        _check_count("max_length", max_length)
        _check_count("batch_size", batch_size)
        for name in CTC_ONLY:
            if name in settings:
                raise UsageError(f"{option_name(name)} is for CTC decoding; leave it out")
        settings = as_values(settings)
        self.settings: Settings = resolve_settings(settings)
        self._options: dict[str, Any] = settings | {
            "max_length": max_length,
            "length_norm": length_norm,
            "batch_size": batch_size,
        }

    def _make_plan(self) -> None:
        settings, model = self.settings, self.model
        width = {"greedy": 1, "exhaustive": UNLIMITED}.get(settings.decoder)
        width = width or settings.beam_width or max(DEFAULT_BEAM_WIDTH, settings.nbest)
        if width != UNLIMITED and width * model.columns > MAX_CELLS:
            raise UsageError(
                f"--beam-width is {width:,}, and with {model.columns:,} tokens the most is "
                f"{MAX_CELLS // model.columns:,}; choose a narrower beam"
            )
        batch_size = self._options["batch_size"] or max(1, min(_BATCH_INPUTS, _BATCH_ROWS // width))
        self._batch_size = batch_size if model.batches_inputs else 1
        self.max_length: int = self._options["max_length"] or model.default_max_length

        self._plan = Plan(
            width,
            settings.nbest,
            _length_scale(self._options["length_norm"], settings.length_penalty),
            normalise if settings.distinct == "normalised" else _spaced_alike,
        )
        prunes = not settings.no_prune and width != UNLIMITED
        if settings.has_scorers:
            self._plan = _with_scorers(self._plan, model, settings, prunes)
        if prunes and settings.beam_threshold is not None:
            self._plan = self._plan._replace(threshold=settings.beam_threshold)


def _with_scorers(plan: Plan, model: StepModel, settings: Settings, prunes: bool) -> Plan:
    from beamcli.scorers.context import read_context
    from beamcli.sequence.fusion import Fusion, rare_words

    if model.may_loop:
        settings = settings.with_neural_weights(ALPHA, BETA_PER_ALPHA, MISMATCH_COST)
        if settings.context is not None:
            settings = replace(settings, context=rare_words(read_context(settings.context), model.vocabulary))
    fusion = Fusion(model.vocabulary, settings)
    for message in fusion.warnings:
        warn(message, stacklevel=4)
    plan = plan._replace(fusion=fusion, pays_once=model.may_loop and bool(fusion.phrases or settings.context))
    if model.may_loop and prunes:
        if fusion.alpha or settings.has_constraint:
            plan = plan._replace(unseen=fusion.unseen_tokens())
        # While bonuses can be earned no hypothesis is ever beaten, and every search would run to the limit.
        if bonus := fusion.future_gain(1) - fusion.future_gain(0):
            plan = plan._replace(threshold=bonus + _THRESHOLD_BEYOND_BONUS)
    return plan


def _length_scale(kind: LengthNorm, power: float) -> Callable[[int], float] | None:
    if power == 0:
        return None
    return (lambda length: ((5 + length) / 6) ** power) if kind == "gnmt" else (lambda length: length**power)


def _spaced_alike(text: str) -> str:
    return to_text(" ".join(text.split()).encode())


def _check_count(name: str, value: Any) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not 0 < int(value) <= MAX_LENGTH
    ):
        raise UsageError(f"{option_name(name)} is {value!r}; expected a whole number from 1 to {MAX_LENGTH}")
