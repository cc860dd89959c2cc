"""Arrays as users have them, turned into what the kernels read: T x V scores in the log domain."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.errors import InputError, OnceWarner
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary, token_id_vocabulary
from beamcli.formats.posteriors import scales, symptoms
from beamcli.formats.posteriors.layouts import Axes
from beamcli.formats.posteriors.lengths import cut_frames, length_vector
from beamcli.formats.vocabulary.blank_evidence import FEWEST_FRAMES, weigh_columns
from beamcli.formats.vocabulary.columns import SHOWN, ColumnMatcher, Reading
from beamcli.formats.vocabulary.files import read_token_list
from beamcli.formats.vocabulary.labels import MAX_COLUMNS, TokenList
from beamcli.formats.vocabulary.word_marks import are_whole_units, find_word_marks, pieces_of

MAX_BATCH = 1_000_000

_TELLING_FRAMES = 50  # fewer settle nothing, unless they bear out the blank
_SAMPLED_CELLS = 1 << 16
_SAMPLED_FRAMES = 200
_SAMPLED_UTTERANCES = 16
_KERNEL_TYPES = frozenset(map(np.dtype, ("f2", "f4", "f8")))


class _Fit(NamedTuple):
    """Replaced whole, so that threads never see half of one."""

    columns: int
    token_axis: int
    scale: str
    blank: int
    blank_reason: str
    frames_wanted: int  # until they have come, each matrix is fitted anew


class MatrixReader:
    """Works out layout, scale and blank once, then prepares and checks each matrix at almost no cost."""

    def __init__(self, settings: Settings) -> None:
        self._word_marks: str = settings.word_marks
        self._spaces_units = settings.lexicon is None  # a lexicon joins phonemes into words itself
        self._scale = scales.BY_OPTION.get(settings.scale)
        tokens, blank = None, settings.blank
        self._vocabulary: Vocabulary | None = None
        if isinstance(settings.vocab, Vocabulary):
            self._vocabulary = settings.vocab
            tokens = TokenList(settings.vocab.labels, "the vocabulary", "list")
            blank = settings.vocab.blank if blank is None else blank
        elif settings.vocab is not None:
            tokens = read_token_list(settings.vocab)
        self._matcher = ColumnMatcher(tokens, blank)
        self._axes = Axes(settings.layout, self._matcher)
        self._refits = tokens is None
        self._fit: _Fit | None = None
        self._first_chunks: list[np.ndarray] = []
        # The width of arrays that may need no conversion, their blank, and two other columns.
        self._probes = (-1, 0, 0, 0)
        self._warn_once = OnceWarner()

    @property
    def fitted(self) -> bool:
        return self._fit is not None

    @property
    def vocabulary(self) -> Vocabulary:
        """Before any fit, the likeliest reading. The same object for as long as it holds."""
        return self._vocabulary or self._adopt(self._matcher.guess(), 0)

    def fit(self, arrays: Iterable[Any], one_model: bool = False) -> None:
        """Settle layout, columns and blank from raw matrices or batches. A few bad ones do no harm.

        Without a vocabulary a later matrix of another width is fitted anew, unless `one_model` forbids it.
        """
        self._refits &= not one_model
        matrices = self._sample(arrays)
        if matrices:
            self._fit_to(matrices, self._axes.token_axis(matrices))

    def prepare(self, array: Any) -> np.ndarray:
        """One utterance as C-contiguous native T x V floats in the log domain, without padding."""
        if self._is_ready(array):
            return array
        matrix = self._as_matrix(array)
        if not matrix.size:
            return np.empty((0, len(self.vocabulary.labels)), np.float32)
        fit = self._fit
        if fit is None or (fit.frames_wanted > 0 and fit.columns in matrix.shape):
            fit = self._fit_to([matrix], self._axes.token_axis([matrix]))
        axis = self._axes.token_axis_like(matrix, fit.columns, fit.token_axis)
        if axis is None:
            if not self._refits:
                raise self._other_width(matrix, fit)
            fit = self._fit_to([matrix], self._axes.token_axis([matrix]))
            axis = fit.token_axis
        return self._convert(matrix if axis else matrix.T, fit, is_chunk=False)

    def prepare_chunk(self, array: Any) -> np.ndarray:
        """The same for part of a stream. Frames are rows unless --layout is VT."""
        if self._is_ready(array):
            return array
        chunk = _as_numbers(array)
        chunk = self._as_matrix(chunk[None] if chunk.ndim == 1 else chunk)
        if not chunk.size:
            return np.empty((0, len(self.vocabulary.labels)), np.float32)
        chunk = chunk.T if self._axes.given_token_axis == 0 else chunk
        fit = self._fit
        if fit is None or (fit.frames_wanted > 0 if chunk.shape[1] == fit.columns else self._refits):
            # Chunks of a frame or two show nothing alone, so they are weighed together.
            earlier = [each for each in self._first_chunks if each.shape[1] == chunk.shape[1]]
            fit = self._fit_to([np.concatenate([*earlier, chunk])], 1, counted=sum(map(len, earlier)))
            self._first_chunks = [*earlier, chunk.copy()] if fit.frames_wanted > 0 else []
        if chunk.shape[1] != fit.columns:
            raise self._other_width(chunk, fit)
        return self._convert(chunk, fit, is_chunk=True)

    def split(self, batch: Any, lengths: Any = None) -> list[np.ndarray]:
        """A 3-D array's utterances, cut to their lengths: views that are still to be prepared."""
        batch = _as_numbers(batch)
        if batch.ndim != 3:
            raise InputError(f"the array has shape {batch.shape}; expected a batch, with three axes")
        lengths = None if lengths is None else length_vector(lengths)
        utterances, token_axis = self._axes.utterances_first(batch, None if lengths is None else len(lengths))
        if len(utterances) > MAX_BATCH:
            raise InputError(f"a batch of shape {batch.shape} is over the limit of {MAX_BATCH:,} utterances")
        if lengths is None:
            return list(utterances)
        if len(lengths) != len(utterances):
            raise InputError(
                f"there are {len(lengths):,} lengths for a batch of shape {batch.shape}; "
                "expected one for each utterance"
            )
        longest = lengths.max(initial=0)
        return [
            _cut(matrix, length, token_axis, bool(length == longest))
            for matrix, length in zip(utterances, lengths, strict=True)
        ]

    def cut(self, array: Any, length: Any) -> np.ndarray:
        """The first frames of one raw matrix, whichever way round it is."""
        matrix = self._as_matrix(array)
        return _cut(matrix, length, self._likely_axis(matrix)) if matrix.size else matrix

    def describe(self) -> dict[str, str]:
        vocabulary, tokens, fit = self.vocabulary, self._matcher.tokens, self._fit
        facts = {"vocabulary": "none; transcripts are token ids"}
        if tokens:
            facts["vocabulary"] = f"{tokens.source} ({tokens.style}, {len(tokens.labels):,} tokens)"
            facts["word marks"] = self._marks_of(vocabulary.labels)
        if fit:
            layout = "T x V" if fit.token_axis else "V x T"
            batched = {None: layout, 0: "T x B x V", 1: f"B x {layout}"}
            facts |= {
                "layout": batched[self._axes.time_axis],
                "columns": str(fit.columns),
                "scale": fit.scale,
            }
        if fit or tokens:
            label = f" {vocabulary.labels[vocabulary.blank]!r}" if tokens else ""
            reason = fit.blank_reason if fit else "to be checked against the posteriors"
            facts["blank"] = f"column {vocabulary.blank}{label}, {reason}"
        return facts

    def _is_ready(self, array: Any) -> bool:
        """Whether a few cells show that the array needs nothing done, and no closer look.

        In sound scores the blank stands well above most tokens. It cannot in padding, in probabilities, after
        a second softmax, in costs, or if the blank is at the other end.
        """
        columns, blank, low, high = self._probes
        if type(array) is not np.ndarray or array.ndim != 2 or array.dtype not in _KERNEL_TYPES:
            return False
        frames, width = array.shape
        flags, cell = array.flags, array.item
        if width != columns or frames in (0, columns) or not (flags.c_contiguous and flags.aligned):
            return False
        first_bar = cell(blank) - symptoms.SPAN_OF_A_SECOND_SOFTMAX
        last_bar = cell(blank - columns) - symptoms.SPAN_OF_A_SECOND_SOFTMAX
        one, other = cell(low), cell(high)
        return (
            one < first_bar > other
            and cell(low - columns) < last_bar > cell(high - columns)
            and (one < -scales.ROUNDING or other < -scales.ROUNDING)
        )

    def _convert(self, matrix: np.ndarray, fit: _Fit, is_chunk: bool) -> np.ndarray:
        """The scale is found for each matrix, since a negative value shows it at a glance."""
        matrix = scales.without_padding(matrix)
        scale = self._scale
        if not scale and fit.scale not in scales.TO_NATS and matrix[:1].min(initial=0) < -scales.ROUNDING:
            scale = scales.LOGITS
        scale = scale or scales.scale_of(matrix, fit.scale, is_chunk)
        if scale == scales.PROBS and not self._scale:
            symptoms.check_not_sigmoids(matrix)
        scores = scales.to_log_domain(matrix, scale)
        if len(scores):
            symptoms.check_one_softmax(scores)
        if len(scores) >= FEWEST_FRAMES and not symptoms.blank_wins_often(scores, fit.blank):
            self._recheck_blank(matrix, fit)
        return scores

    def _recheck_blank(self, matrix: np.ndarray, fit: _Fit) -> None:
        """So that a matrix is never read with a blank that it contradicts, whatever came before it."""
        frames = scales.sound_scores(scales.lively_stretch(matrix, _SAMPLED_FRAMES))[0]
        evidence = weigh_columns([frames])
        if not evidence.certain:
            symptoms.check_not_negated(frames, fit.blank)
        if evidence.likely in (None, fit.blank):
            return
        if fit.blank_reason != SHOWN:
            self._fit_to([matrix if fit.token_axis else matrix.T], fit.token_axis)
        elif evidence.certain:
            raise InputError(
                f"column {evidence.likely} behaves as the blank, but in other matrices column {fit.blank} "
                "does; decode each model's posteriors separately, or give --blank"
            )

    def _as_matrix(self, array: Any) -> np.ndarray:
        matrix = _as_numbers(array)
        if matrix.ndim == 2 or (matrix.ndim and not matrix.size):
            return matrix
        if matrix.ndim != 3:
            raise InputError(f"the array has shape {matrix.shape}; expected frames by tokens, T x V")
        if len(utterances := self.split(matrix)) > 1:
            raise InputError(f"the array of shape {matrix.shape} is a batch; give it to decode_batch")
        return utterances[0]

    def _sample(self, arrays: Iterable[Any]) -> list[np.ndarray]:
        matrices: list[np.ndarray] = []
        for array in arrays:
            try:
                array = _as_numbers(array)
            except InputError:
                continue  # it is reported when its turn comes to be decoded
            if array.ndim == 2 and array.size:
                matrices.append(array)
            elif array.ndim == 3 and array.size:
                matrices.extend(self._axes.utterances_first(array, ask=False)[0][:_SAMPLED_UTTERANCES])
        return matrices

    def _fit_to(self, matrices: list[np.ndarray], axis: int, counted: int = 0) -> _Fit:
        widths = Counter(matrix.shape[axis] for matrix in matrices)
        columns = next((width for width, _ in widths.most_common() if self._matcher.fits(width)), None)
        if columns is None:
            shape = matrices[0].shape
            raise self._matcher.mismatch(f"{shape[axis]:,} columns (shape {shape[0]} x {shape[1]})")
        if columns > MAX_COLUMNS:
            raise InputError(f"the posteriors have {columns:,} columns; the limit is {MAX_COLUMNS:,}")
        sample = [matrix if axis else matrix.T for matrix in matrices if matrix.shape[axis] == columns]
        count = min(max(_SAMPLED_CELLS // (_TELLING_FRAMES * columns), 4), _SAMPLED_UTTERANCES)
        sample = sample[:: -(-len(sample) // count)]
        budget = max(_TELLING_FRAMES, max(_SAMPLED_FRAMES, _SAMPLED_CELLS // columns) // len(sample))
        stretches = [
            scales.sound_scores(scales.lively_stretch(scales.without_padding(matrix), budget))
            for matrix in sample
        ]
        frames = np.concatenate([scores for scores, _ in stretches])
        evidence = weigh_columns([frames])
        reading = self._matcher.choose(columns, evidence)
        vocabulary = self._adopt(reading, columns)
        blank = vocabulary.blank
        found_scale = Counter(scale for _, scale in stretches).most_common(1)[0][0]
        scale = self._scale or found_scale
        if evidence.certain and evidence.likely != blank:
            message = f"column {evidence.likely} behaves as the blank, but --blank names column {blank}"
            self._warn_once([message])
        elif evidence.likely == blank:
            self._warn_once(symptoms.doubts(frames, found_scale, scale, vocabulary))
        wanted = (self._fit.frames_wanted if self._fit else _TELLING_FRAMES) - max(1, len(frames) - counted)
        wanted = 0 if blank in (evidence.likely, evidence.filler) else wanted
        self._fit = fit = _Fit(columns, axis, scale, blank, reading.reason, wanted)
        direct = (
            self._axes.given_token_axis != 0 and self._scale != scales.PROBS and scale not in scales.TO_NATS
        )
        low, high = int(blank == 0), columns - 1 - (blank == columns - 1)
        self._probes = (columns if direct and columns > 2 and wanted <= 0 else -1, blank, low, high)
        return fit

    def _adopt(self, reading: Reading, columns: int) -> Vocabulary:
        tokens, blank = self._matcher.tokens, reading.blank or 0
        if tokens is None:
            vocabulary = token_id_vocabulary(max(columns, blank + 1), blank)
        elif (known := self._vocabulary) and known.blank == blank and known.labels == reading.labels:
            vocabulary = known
        else:
            spelled = tokens.in_standard_names(reading.labels)
            spelled[blank] = ""
            vocabulary = Vocabulary(reading.labels, pieces_of(spelled, self._marks_of(reading.labels)), blank)
        if vocabulary != self._vocabulary or self._vocabulary is None:
            self._vocabulary = vocabulary
        return self._vocabulary

    def _marks_of(self, labels: tuple[str, ...]) -> str:
        if self._word_marks != "auto":
            return self._word_marks
        tokens = self._matcher.tokens
        marks = find_word_marks(tokens.in_standard_names(labels) if tokens else labels)
        return "bpe" if marks == "none" and self._spaces_units and are_whole_units(labels) else marks

    def _likely_axis(self, matrix: np.ndarray) -> int:
        fit = self._fit
        axis = self._axes.token_axis_like(matrix, fit.columns, fit.token_axis) if fit else None
        return self._axes.token_axis([matrix]) if axis is None else axis

    def _other_width(self, matrix: np.ndarray, fit: _Fit) -> InputError:
        return InputError(
            f"the matrix is {matrix.shape[0]} x {matrix.shape[1]}, but the others have "
            f"{fit.columns:,} columns; "
            "decode each model's posteriors separately, with its own --vocab"
        )


def _cut(matrix: np.ndarray, length: Any, token_axis: int, is_longest: bool | None = None) -> np.ndarray:
    return (
        cut_frames(matrix, length, is_longest) if token_axis else cut_frames(matrix.T, length, is_longest).T
    )


def _as_numbers(array: Any) -> np.ndarray:
    if hasattr(array, "detach"):  # a torch tensor, wherever it lives; NumPy has no bfloat16
        array = array.detach().cpu()
        array = array.float() if "bfloat" in str(array.dtype) else array
    try:
        numbers = np.asarray(array)
    except ValueError:
        raise InputError(
            "the rows differ in length; expected one score for each token in every frame"
        ) from None
    if numbers.dtype.kind not in "fiub":
        found = type(array).__name__ if numbers.ndim == 0 else f"an array of {numbers.dtype}"
        raise InputError(f"expected a matrix of real numbers, but found {found}")
    return numbers
