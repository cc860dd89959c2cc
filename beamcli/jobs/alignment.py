"""Aligns files of posteriors with their known transcripts."""

from collections.abc import Iterable
from copy import copy
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from beamcli.core.characters import Alphabet
from beamcli.core.errors import BeamError, InputError, warn
from beamcli.core.parallel import map_in_order
from beamcli.core.results import Result
from beamcli.core.settings import check_choice
from beamcli.ctc.decoder import Decoder
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.output.writers import FormatName, format_for
from beamcli.formats.transcripts.files import read_transcripts
from beamcli.jobs.job import Job
from beamcli.jobs.output import SILENT, Observer, Tally, require_seconds, write_outcomes
from beamcli.jobs.utterances import Shard, Utterance
from beamcli.jobs.workers import Outcome
from beamcli.lm.pieces import joined_pieces


def align_files(
    inputs: PathLike | Iterable[PathLike],
    refs: PathLike,
    output: PathLike | None = None,
    *,
    format: FormatName | None = None,
    skip_punctuation: bool = False,
    jobs: int | None = None,
    shard: str | None = None,
    lengths: PathLike | None = None,
    observer: Observer = SILENT,
    **options: Any,
) -> Tally:
    """What `beamcli align` does. `refs` is a file of transcripts, or a folder of them."""
    refs, name = Path(refs), format or format_for(output)
    name = "jsonl" if name is None or name == "text" else name
    check_choice("format", name, FormatName)
    job = Job(inputs, options, jobs, lengths, shard, output)
    job.require_matrices()
    require_seconds(name, job.settings.frame_seconds)
    whole = copy(job)
    whole.shard = Shard()  # bare lines pair with the whole job's inputs
    texts = _transcripts(refs, whole.ids())
    if skip_punctuation:
        alphabet = Alphabet(joined_pieces(job.decoder.vocabulary.pieces))
        texts = {id: alphabet.write(text) for id, text in texts.items()}
    outcomes = map_in_order(partial(_align, job.decoder, texts), job.utterances(), min(job.threads, len(job)))
    sources = chain(job.sources, refs.rglob("*") if refs.is_dir() else [refs])
    return write_outcomes(outcomes, output, name, sources, job.total, observer=observer)


def _transcripts(refs: Path, ids: list[str]) -> dict[str, str]:
    try:
        texts = read_transcripts(refs, ids)
    except InputError:
        if len(ids) != 1:
            raise
        # One recording's text may run over many lines.
        texts = {ids[0]: " ".join(read_transcripts(refs).values())}
    if texts.keys().isdisjoint(ids) and ids:
        raise InputError(f"{refs} names none of the inputs; expected ids such as {ids[0]!r}")
    if spare := sorted(texts.keys() - set(ids)):
        warn(f"{refs}: no input for {len(spare)} of the transcripts, such as {spare[0]!r}", stacklevel=3)
    return texts


def _align(decoder: Decoder, texts: dict[str, str], utterance: Utterance) -> tuple[str, Outcome]:
    try:
        matrix = utterance.load()
    except BeamError as error:
        return utterance.id, error.with_traceback(None)
    try:
        if utterance.id not in texts:
            raise InputError(f"no transcript has the id {utterance.id!r}")
        hypothesis = decoder.align(matrix, texts[utterance.id])
    except InputError as error:
        return utterance.id, InputError(f"{utterance.place}: {error}")
    return utterance.id, Result.of((hypothesis,))
