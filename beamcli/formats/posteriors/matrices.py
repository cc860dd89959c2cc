"""Arrays as users have them, turned into what the kernels read: T x V scores in the log domain."""

import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary, token_id_vocabulary
from beamcli.formats.posteriors import scales
from beamcli.formats.posteriors.layouts import Axes
from beamcli.formats.posteriors.lengths import frame_count, length_vector
from beamcli.formats.vocabulary.blank_evidence import Evidence, weigh_columns
from beamcli.formats.vocabulary.columns import ColumnMatcher, Reading
from beamcli.formats.vocabulary.files import read_token_list
from beamcli.formats.vocabulary.labels import MAX_COLUMNS, TokenList
from beamcli.formats.vocabulary.word_marks import are_whole_units, find_word_marks, pieces_of

MAX_BATCH = 1_000_000

_TELLING_FRAMES = 50  # a shorter chunk or first matrix settles nothing
_SAMPLED_CELLS = 1 << 16
_SAMPLED_UTTERANCES = 16
_KERNEL_TYPES = frozenset(map(np.dtype, ("f2", "f4", "f8")))


class _Fit(NamedTuple):
    """Replaced whole, so that threads never see half of one."""

    columns: int
    token_axis: int
    scale: str
    blank_reason: str
    provisional: bool  # made from too little, so the first telling matrix may overturn it


class MatrixReader:
    """Works out layout, scale and blank once, then prepares each matrix at almost no cost."""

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
        self._quick_columns = -1  # arrays of this width may need no conversion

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
            self._fit_to(matrices, self._axes.token_axis(matrices), provisional=False)

    def prepare(self, array: Any) -> np.ndarray:
        """One utterance as C-contiguous native T x V floats in the log domain, without padding."""
        if self._is_ready(array):
            return array
        matrix = self._as_matrix(array)
        if not matrix.size:
            return np.empty((0, len(self.vocabulary.labels)), np.float32)
        fit = self._fit
        if fit is None or (fit.provisional and matrix.size >= _TELLING_FRAMES * fit.columns):
            fit = self._fit_to([matrix], self._axes.token_axis([matrix]), provisional=True)
        axis = self._axes.token_axis_like(matrix, fit.columns, fit.token_axis)
        if axis is None:
            if not self._refits:
                raise self._other_width(matrix, fit)
            axis = self._fit_to([matrix], self._axes.token_axis([matrix]), provisional=True).token_axis
        return self._convert(matrix if axis else matrix.T, fit, is_chunk=False)

    def prepare_chunk(self, array: Any) -> np.ndarray:
        """The same for part of a stream. Frames are rows unless --layout is VT. Short ones settle nothing."""
        if self._is_ready(array):
            return array
        chunk = _as_numbers(array)
        chunk = self._as_matrix(chunk[None] if chunk.ndim == 1 else chunk)
        if not chunk.size:
            return np.empty((0, len(self.vocabulary.labels)), np.float32)
        chunk = chunk.T if self._axes.given_token_axis == 0 else chunk
        fit = self._fit
        if fit is None or (chunk.shape[1] != fit.columns and self._refits):
            fit = self._fit_to([chunk], 1, provisional=True, weigh=len(chunk) >= _TELLING_FRAMES)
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
        return [_cut(matrix, length, token_axis) for matrix, length in zip(utterances, lengths, strict=True)]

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

    def warnings(self, arrays: Iterable[Any]) -> list[str]:
        """What looks wrong in a sample of raw arrays, though they can be decoded."""
        from beamcli.formats.posteriors.symptoms import find_symptoms

        found: dict[str, None] = {}
        for matrix in self._sample(arrays):
            try:
                scores = self.prepare(matrix)
            except InputError as error:
                found[str(error)] = None
                continue
            raw = scales.without_padding(matrix if self._likely_axis(matrix) else matrix.T)
            found |= dict.fromkeys(find_symptoms(raw, scores, self._scale, self.vocabulary))
        return list(found)

    def _is_ready(self, array: Any) -> bool:
        """Whether a few cells prove that the array needs nothing done: no padding, and not probabilities."""
        columns = self._quick_columns
        if type(array) is not np.ndarray or array.ndim != 2 or array.dtype not in _KERNEL_TYPES:
            return False
        frames, width = array.shape
        flags, cell = array.flags, array.item
        if width != columns or frames in (0, columns) or not (flags.c_contiguous and flags.aligned):
            return False
        first, second, last = cell(0), cell(1), cell(columns - 1)
        return (
            (first != last or first != second)
            and (cell(-1) != cell(-columns) or cell(-1) != cell(-2))
            and min(first, second, last) < -scales.ROUNDING
        )

    def _convert(self, matrix: np.ndarray, fit: _Fit, is_chunk: bool) -> np.ndarray:
        """The scale is found for each matrix, since a negative value shows it at a glance."""
        matrix = scales.without_padding(matrix)
        scale = self._scale
        if not scale and fit.scale not in scales.TO_NATS and matrix[:1].min(initial=0) < -scales.ROUNDING:
            scale = scales.LOGITS
        return scales.to_log_domain(matrix, scale or scales.scale_of(matrix, fit.scale, is_chunk))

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

    def _fit_to(self, matrices: list[np.ndarray], axis: int, provisional: bool, weigh: bool = True) -> _Fit:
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
        budget = max(_TELLING_FRAMES, _SAMPLED_CELLS // columns // len(sample))
        middles = [scales.sound_scores(_middle(scales.without_padding(matrix), budget)) for matrix in sample]
        evidence = weigh_columns([scores for scores, _ in middles]) if weigh else Evidence()
        reading = self._matcher.choose(columns, evidence)
        if evidence.certain and evidence.likely != reading.blank:
            warnings.warn(
                f"column {evidence.likely} behaves as the blank, but --blank names column {reading.blank}",
                stacklevel=2,
            )
        self._adopt(reading, columns)
        scale = self._scale or Counter(scale for _, scale in middles).most_common(1)[0][0]
        provisional = provisional and evidence.likely is None and sum(map(len, sample)) < _TELLING_FRAMES
        self._fit = fit = _Fit(columns, axis, scale, reading.reason, provisional)
        direct = (
            self._axes.given_token_axis != 0 and self._scale != scales.PROBS and scale not in scales.TO_NATS
        )
        self._quick_columns = columns if direct and columns > 1 and not provisional else -1
        return fit

    def _adopt(self, reading: Reading, columns: int) -> Vocabulary:
        tokens, blank = self._matcher.tokens, reading.blank or 0
        if tokens is None:
            vocabulary = token_id_vocabulary(max(columns, blank + 1), blank)
        elif self._vocabulary and (self._vocabulary.labels, self._vocabulary.blank) == (
            reading.labels,
            blank,
        ):
            vocabulary = self._vocabulary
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


def _middle(matrix: np.ndarray, frames: int) -> np.ndarray:
    """A recording's ends are often silent, and say little."""
    return matrix[max(0, (len(matrix) - frames) // 2) :][:frames]


def _cut(matrix: np.ndarray, length: Any, token_axis: int) -> np.ndarray:
    count = frame_count(length, matrix.shape[1 - token_axis])
    return matrix[:count] if token_axis else matrix[:, :count]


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
