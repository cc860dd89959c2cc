"""Pairs references with transcripts or with posteriors, from files or from Python values."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.errors import UsageError
from beamcli.core.results import Result
from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.metrics.options import Scoring
from beamcli.evaluation.metrics.scores import Rows, Truth, check_overlap
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.output.nbest import result_record, segment_record
from beamcli.formats.transcripts.files import is_bare, pair_sheets, rows_by_id, with_any_ids
from beamcli.formats.transcripts.forms import HYPOTHESIS_NAMES, read_sheet
from beamcli.formats.transcripts.nist import with_channels_named
from beamcli.formats.transcripts.rows import Row, Sheet, listed_row
from beamcli.jobs.job import Job, Utterance
from beamcli.jobs.manifest import Manifest
from beamcli.scorers.biases import Biases

# A file or folder, or texts in order or by id.
Texts = PathLike | Sheet | Iterable[str | Result] | Mapping[Any, str | Result]


class Inputs(NamedTuple):
    ids: list[str]
    utterances: Callable[[], Iterable[Utterance]]
    manifest: Path | None = None  # that gave the utterances their biases

    @classmethod
    def of(cls, job: Job) -> "Inputs":
        return cls(job.ids(), job.utterances, job.manifest.path if job.manifest else None)

    def only(self, wanted: Iterable[str]) -> "Inputs":
        kept = set(wanted)
        ids = [id for id in self.ids if id in kept]
        return Inputs(ids, lambda: (each for each in self.utterances() if each.id in kept), self.manifest)


class Loaded(NamedTuple):
    id: str
    matrix: np.ndarray
    biases: Biases


def row_of(id: str, transcript: Any) -> Row:
    if isinstance(transcript, str):
        return Row(id, transcript)
    if not isinstance(transcript, Result):
        raise UsageError(f"the transcript {id} is a {type(transcript).__name__}; expected a str or a Result")
    segments = list(map(segment_record, transcript.segments))
    return listed_row(id, transcript.text, {"segments": segments} if segments else result_record(transcript))


def pair_transcripts(
    refs: Texts, hyps: Texts | Sequence[Path], baseline: Texts | None, scoring: Scoring
) -> tuple[Truth, Rows, Rows | None]:
    references = _reference_sheet(refs, _own_ids(hyps), scoring)
    is_shards = isinstance(hyps, list) and hyps and all(isinstance(each, os.PathLike) for each in hyps)
    sources: list[Any] = [*(hyps if is_shards else [hyps]), *([] if baseline is None else [baseline])]  # type: ignore[misc]
    sheets = [_output_sheet(source, lambda: list(rows_by_id([references])), scoring) for source in sources]
    references, *sheets = with_channels_named([references, *sheets])
    other = None if baseline is None else sheets.pop()
    reference_rows, rows, by_order = pair_sheets(references, sheets)
    return Truth(reference_rows, scoring, by_order), rows, other and rows_by_id([other], list(reference_rows))


def pair_inputs(
    decoder: Decoder, matrices: Any, refs: Texts, scoring: Scoring, manifest: PathLike | None
) -> tuple[Truth, Inputs]:
    """`matrices` are a list or a 3-D array, a dict or an .npz archive by id, or a Job of files."""
    if isinstance(refs, str | os.PathLike):
        refs = _reference_sheet(refs, None, scoring)
    if isinstance(matrices, Job):
        inputs = Inputs.of(matrices)
    elif isinstance(matrices, Inputs):
        inputs = matrices
    else:
        inputs = _held_inputs(decoder, matrices, refs)
    if manifest is not None:
        listed, plain = Manifest(Path(manifest), decoder.settings, inputs.ids), inputs.utterances
        inputs = Inputs(inputs.ids, lambda: map(listed.apply, plain()), listed.path)
    sheet = with_any_ids(_reference_sheet(refs, inputs.ids, scoring), inputs.ids)
    references = rows_by_id([sheet], inputs.ids)
    check_overlap(list(references), inputs.ids)
    return Truth(references, scoring, is_bare(sheet)), inputs


def read_baseline(baseline: Texts | None, ids: list[str], scoring: Scoring) -> Rows | None:
    return None if baseline is None else rows_by_id([_output_sheet(baseline, lambda: ids, scoring)], ids)


def _held_inputs(decoder: Decoder, matrices: Any, refs: Texts) -> Inputs:
    if isinstance(matrices, str | os.PathLike) or getattr(matrices, "ndim", 3) == 2:
        raise UsageError("matrices must be a list of matrices, a 3-D array, a dict by id or a Job of files")
    if not isinstance(matrices, Mapping):
        rows = decoder.reader.split(matrices, None) if getattr(matrices, "ndim", 1) == 3 else matrices
        matrices = _by_id(rows, _own_ids(refs))
    utterances = [Utterance(str(key), partial(matrices.__getitem__, key)) for key in matrices]
    return Inputs([each.id for each in utterances], lambda: utterances)


def _reference_sheet(refs: Texts, ids: list[str] | None, scoring: Scoring) -> Sheet:
    if isinstance(refs, str | os.PathLike):
        return read_sheet(_path(refs), scoring["refs_format"])
    return (
        refs
        if isinstance(refs, Sheet)
        else _held_sheet(refs if isinstance(refs, Mapping) else _by_id(refs, ids))
    )


def _output_sheet(source: Texts, ids: Callable[[], list[str]], scoring: Scoring) -> Sheet:
    if isinstance(source, str | os.PathLike):
        return read_sheet(_path(source), scoring["hyps_format"], HYPOTHESIS_NAMES)
    return _held_sheet(source if isinstance(source, Mapping) else _by_id(source, ids()))


def _held_sheet(texts: Mapping[Any, Any]) -> Sheet:
    return Sheet("the texts", [row_of(str(key), text) for key, text in texts.items()])


def _own_ids(texts: Any) -> list[str] | None:
    if isinstance(texts, Sheet) and not is_bare(with_any_ids(texts, None)):
        return list(rows_by_id([texts]))
    return list(map(str, texts)) if isinstance(texts, Mapping) else None


def _by_id(values: Iterable[Any], ids: list[str] | None) -> dict[str, Any]:
    """A list takes the ids of the other side, or else its own positions."""
    listed = list(values)
    if ids is not None and len(ids) != len(listed):
        raise UsageError(
            f"one side has {len(listed)} utterances and the other {len(ids)}; give as many of each"
        )
    return dict(zip(ids or map(str, range(len(listed))), listed, strict=True))


def _path(source: PathLike) -> Path:
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110
        raise UsageError(f"there is no file {source[:80]!r}; give texts as a list, even if there is only one")
    return Path(source)
