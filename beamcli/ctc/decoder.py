"""The CTC decoder that the API and every command use."""

import dataclasses
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Never, overload

from beamcli.core.errors import InputError, OnceWarner, UsageError
from beamcli.core.parallel import map_in_groups, usable_cores
from beamcli.core.results import Hypothesis, Result
from beamcli.core.settings import Settings, as_value, takes_settings, unknown_setting
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.plans import plan_for, with_pruning
from beamcli.ctc.searcher import Outcome, Searcher
from beamcli.formats.phrases import Phrase, read_phrases
from beamcli.formats.posteriors.matrices import MatrixReader
from beamcli.formats.settings_file import (
    read_settings,
    resolve_settings,
    vocabulary_check,
    with_fitting_weights,
)
from beamcli.scorers.assembly import Sources, TextScorer
from beamcli.scorers.context import read_context
from beamcli.scorers.hotwords import HotwordSource, Phrases
from beamcli.scorers.language import LanguageSource

if TYPE_CHECKING:
    from beamcli.ctc.stream import Stream

Hotwords = str | os.PathLike[str] | Mapping[str, float] | Iterable[str | os.PathLike[str] | Phrase] | None
Context = str | os.PathLike[str] | None
_Utterance = tuple[Any, Hotwords, Context]

_READER_SETTINGS = ("vocab", "blank", "word_marks", "scale", "layout")
_UNUSED_BY_PATH_DECODERS: dict[str, Any] = {
    "hotword": (),
    **dict.fromkeys(("lm", "lm_weights", "beta", "hotwords", "context", "lexicon", "grammar", "regex")),
}
_FITTING_SAMPLE = 16
_LARGEST_GROUP = 256  # matrices in one call of the kernel


class Decoder:
    """Turns posterior matrices into text. Keywords are the command line's options, with underscores.

    Lists and files are read when they are given. One decoder may serve many threads at once.
    """

    @takes_settings
    def __init__(self, config: str | os.PathLike[str] | None = None, **options: Any) -> None:
        settings = resolve_settings({"config": config, **options})
        self._set_up(settings, MatrixReader(settings))
        self._check_vocabulary = vocabulary_check(config, settings)

    def decode(
        self, matrix: Any, hotwords: Hotwords = None, context: Context = None, **others: Never
    ) -> Result:
        """`matrix` holds probabilities, log-probabilities or logits.

        `hotwords` and `context` replace the decoder's own for this call.
        """
        if others:
            raise _not_for_one_call(others)
        prepared = self.reader.prepare(matrix)
        (outcome,) = self._searcher(hotwords, context).decode((prepared,))
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    @overload
    def decode_batch(
        self,
        matrices: Any,
        jobs: int | None = None,
        hotwords: Hotwords | Iterable[Hotwords] = None,
        lengths: Any = None,
        errors: Literal["raise"] = "raise",
        context: Context | Iterable[Context] = None,
    ) -> list[Result]: ...

    @overload
    def decode_batch(
        self,
        matrices: Any,
        jobs: int | None = None,
        hotwords: Hotwords | Iterable[Hotwords] = None,
        lengths: Any = None,
        *,
        errors: Literal["return"],
        context: Context | Iterable[Context] = None,
    ) -> list[Result | InputError]: ...

    def decode_batch(
        self,
        matrices: Any,
        jobs: int | None = None,
        hotwords: Any = None,
        lengths: Any = None,
        errors: Literal["raise", "return"] = "raise",
        context: Any = None,
        **others: Never,
    ) -> list[Any]:
        """A Result for each of a list of matrices or of a padded 3-D array, on `jobs` threads (all cores).

        A list of hotword lists, or a list of contexts, has one for each matrix; None in it keeps the
        decoder's own. With `errors="return"`, a matrix that cannot be decoded gives its InputError.
        """
        if others:
            raise _not_for_one_call(others)
        if jobs is not None and jobs < 1:
            raise UsageError(f"jobs is {jobs!r}; expected 1 or more")
        if errors not in ("raise", "return"):
            raise UsageError(f"errors is {errors!r}; choose raise or return")
        arrays = self._matrices(matrices, lengths)
        utterances = _with_biases(arrays, as_value(hotwords), as_value(context))
        if not self.reader.fitted:
            self.reader.fit(arrays[:: 1 + len(arrays) // _FITTING_SAMPLE])
        if self.reader.fitted:
            self._searcher()  # a fault in the scorers is not one matrix's
        threads = jobs or usable_cores()
        outcomes = list(
            map_in_groups(self._decode_group, utterances, len(arrays), threads, _LARGEST_GROUP, False)
        )
        for index, outcome in enumerate(outcomes if errors == "raise" else ()):
            if isinstance(outcome, InputError):
                raise InputError(f"matrix {index}: {outcome}")
        return outcomes

    def stream(self, hotwords: Hotwords = None, context: Context = None) -> "Stream":
        from beamcli.ctc.stream import Stream

        return Stream(self.reader, self._searcher, hotwords, context)

    def score(self, matrix: Any, text: str) -> Hypothesis:
        """The exact score of a known transcript, over all its tokenisations and alignments."""
        from beamcli.ctc.align.transcript import scored

        return scored(self.reader.prepare(matrix), text, self._searcher())

    def align(self, matrix: Any, text: str) -> Hypothesis:
        """As `score`, with the times of the transcript's words and tokens."""
        from beamcli.ctc.align.transcript import aligned

        return aligned(self.reader.prepare(matrix), text, self._searcher())

    def trace(self, matrix: Any) -> Iterator[list[Hypothesis]]:
        """The beam after each frame, best first. Its scores include look-ahead, as part of `bias`."""
        from beamcli.ctc.trace import trace

        return trace(self.reader.prepare(matrix), self._searcher())

    def replace(self, config: Any = None, **changes: Any) -> "Decoder":
        """A decoder with some settings changed, which shares all that they do not touch.

        The settings in a `config` file are changes too. A list or file that is given again is read again.
        """
        changes = (read_settings(config, overridden=changes) if config else {}) | changes
        settings = resolve_settings(with_fitting_weights(vars(self.settings), changes) | changes)
        reads_alike = changes.keys().isdisjoint(_READER_SETTINGS) and (
            (settings.lexicon is None) == (self.settings.lexicon is None)
        )
        other = object.__new__(type(self))
        other._set_up(
            settings, self.reader if reads_alike else MatrixReader(settings), self._sources, changes
        )
        other._warn_once = self._warn_once
        other._check_vocabulary = (
            vocabulary_check(config, settings) if config or not reads_alike else self._check_vocabulary
        )
        return other

    @property
    def vocabulary(self) -> Vocabulary:
        if self.reader.fitted:
            self._check_vocabulary(self.reader.vocabulary)
        return self.reader.vocabulary

    @property
    def hotwords(self) -> list[Phrase]:
        """The decoder's own, as they were read. A call's list may include them, to add to them."""
        source = self._sources.get(HotwordSource)
        return list(source.phrases) if isinstance(source, HotwordSource) else []

    @property
    def phrases(self) -> Phrases | None:
        return self._searcher().scorers.phrases

    @property
    def warnings(self) -> list[str]:
        return self._searcher().scorers.warnings

    def describe(self) -> dict[str, str]:
        """What was understood of the language model, hotwords, context and constraints."""
        return self._searcher().scorers.describe()

    def __getstate__(self) -> tuple[Settings, MatrixReader, Sources]:
        # Models are too large to send, and the process that opens them again may work in another folder.
        settings = self.settings
        paths = {name: _absolute(getattr(settings, name)) for name in ("vocab", "lm", "unigrams")}
        if isinstance(settings.lm, tuple):
            paths["lm"] = tuple(map(_absolute, settings.lm))
        sources = Sources(self._sources)
        sources.pop(LanguageSource, None)
        return dataclasses.replace(settings, **paths), self.reader, sources

    def __setstate__(self, state: tuple[Settings, MatrixReader, Sources]) -> None:
        self._set_up(*state)

    def _set_up(
        self,
        settings: Settings,
        reader: MatrixReader,
        earlier: Sources | None = None,
        changed: Iterable[str] = (),
    ) -> None:
        self.settings, self.reader = settings, reader
        if settings.searches_paths:
            self._used, self._sources = dataclasses.replace(settings, **_UNUSED_BY_PATH_DECODERS), Sources()
        else:
            self._used, self._sources = settings, Sources.read(settings, earlier, changed)
        self.plan = plan_for(self._used, self._sources.widening(self._used))
        self.resolved = with_pruning(self._sources.with_weights(self._used), self.plan)
        self._lock = threading.Lock()
        self._built: Searcher | None = None
        self._warn_once = OnceWarner()
        self._check_vocabulary = vocabulary_check(None, settings)

    def _searcher(self, hotwords: Hotwords = None, context: Context = None) -> Searcher:
        """Built on first use, since the matrices may settle which column is the blank."""
        built, vocabulary = self._built, self.reader.vocabulary
        if built is None or built.scorers.vocabulary is not vocabulary:
            with self._lock:
                if self._built is None or self._built.scorers.vocabulary is not vocabulary:
                    self._built = self._warned(
                        Searcher(TextScorer(self.vocabulary, self._used, self._sources))
                    )
                built = self._built
        return (
            built if hotwords is None and context is None else self._warned(built.biased(hotwords, context))
        )

    def _warned(self, searcher: Searcher) -> Searcher:
        self._warn_once(searcher.scorers.warnings, stacklevel=4)
        return searcher

    def _matrices(self, matrices: Any, lengths: Any) -> Sequence[Any]:
        if getattr(matrices, "ndim", None) == 3:
            return self.reader.split(matrices, lengths)
        if getattr(matrices, "ndim", 1) == 2:
            raise UsageError(
                "decode_batch takes a list of matrices or a 3-D array; use decode for one matrix"
            )
        arrays = list(matrices)
        if lengths is None:
            return arrays
        if len(lengths) != len(arrays):
            raise UsageError(f"there are {len(lengths)} lengths for {len(arrays)} matrices")
        return list(map(self._cut, arrays, lengths))

    def _cut(self, array: Any, length: Any) -> Any:
        try:
            return self.reader.cut(array, length)
        except InputError as error:
            return error

    def _decode_group(self, utterances: list[_Utterance]) -> Iterator[Outcome]:
        for biases, alike in groupby(utterances, lambda utterance: utterance[1:]):
            yield from self._decode_alike([array for array, _, _ in alike], *biases)

    def _decode_alike(self, arrays: list[Any], hotwords: Hotwords, context: Context) -> list[Outcome]:
        if len(arrays) == 1 and isinstance(arrays[0], InputError):
            return arrays
        try:
            prepared = list(map(self.reader.prepare, arrays))
            return self._searcher(hotwords, context).decode(prepared)
        except InputError as error:
            if len(arrays) == 1:
                return [error]
            return [self._decode_alike([array], hotwords, context)[0] for array in arrays]


def _with_biases(arrays: Sequence[Any], hotwords: Any, context: Any) -> Iterator[_Utterance]:
    """Each matrix with its hotwords and context. Those that all share are read now, and once."""
    count = len(arrays)
    if isinstance(hotwords, tuple) and not all(
        isinstance(item, str | os.PathLike | Phrase) for item in hotwords
    ):
        lists = [None if listed is None else read_phrases(listed) for listed in hotwords]
    else:
        lists = [None if hotwords is None else read_phrases(hotwords)] * count
    if isinstance(context, tuple):
        texts = [None if text is None else read_context(text) for text in context]
    else:
        texts = [None if context is None else read_context(context)] * count
    for name, given in ("lists of hotwords", lists), ("contexts", texts):
        if len(given) != count:
            raise UsageError(
                f"there are {len(given)} {name} for {count} matrices; give one for each, or None"
            )
    return zip(arrays, lists, texts, strict=True)


def _absolute(value: Any) -> Any:
    return Path(value).absolute() if isinstance(value, str | os.PathLike) else value


def _not_for_one_call(keywords: Mapping[str, Any]) -> UsageError:
    name = next(iter(keywords))
    fault = f"{name} is a setting" if hasattr(Settings, name) else unknown_setting(name)
    return UsageError(f"{fault} (settings go to Decoder or to its replace, not to one call)")
