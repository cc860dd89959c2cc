"""`beamcli align`: the times and the probability of known transcripts."""

from copy import copy
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from beamcli.cli.commands.decode import OutputOrFolder, require_seconds, write_results
from beamcli.cli.display import warn
from beamcli.cli.job import open_job
from beamcli.cli.options import INPUT, LM, OUTPUT_PANEL, TIMES, Inputs, Jobs, Lengths, Shard, with_settings
from beamcli.core.characters import with_writable_marks
from beamcli.core.errors import BeamError, InputError
from beamcli.core.parallel import map_in_order
from beamcli.core.results import Result
from beamcli.ctc.decoder import Decoder
from beamcli.formats.output.writers import format_for
from beamcli.formats.transcripts.files import read_transcripts
from beamcli.jobs import utterances as listing
from beamcli.jobs.job import Utterance
from beamcli.jobs.workers import Outcome


@with_settings(INPUT, LM, TIMES, without=("timestamps", "split_pause"))
def command(
    inputs: Inputs,
    refs: Annotated[Path, Option(help="The transcripts: a file, or a folder of .txt files.")],
    options: dict[str, Any],
    skip_punctuation: Annotated[bool, Option(help="Leave out marks that the model cannot write.")] = False,
    output: OutputOrFolder = None,
    format: Annotated[
        Literal["jsonl", "tsv", "ctm", "srt", "vtt"] | None,
        Option(
            help="What to write.",
            show_default="by the suffix of -o, else jsonl",
            rich_help_panel=OUTPUT_PANEL,
        ),
    ] = None,
    jobs: Jobs = None,
    shard: Shard = None,
    lengths: Lengths = None,
) -> None:
    """Find when each word of a known transcript is said, and the transcript's exact log-probability.

    Example:
        beamcli align sample_data/eval.npz --refs sample_data/refs.txt
        beamcli align sample_data/eval.npz --refs sample_data/refs.txt --frame-seconds 0.02 --format ctm
    """
    name = format or format_for(output)
    name = "jsonl" if name is None or name == "text" else name
    job = open_job(inputs, options, jobs, lengths, shard, output)
    require_seconds(name, job.decoder.resolved.frame_seconds)
    whole = copy(job)
    whole.shard = listing.Shard()  # bare lines pair with the whole job's inputs
    texts = _transcripts(refs, whole.ids())
    if skip_punctuation:
        alphabet = set(b"".join(job.decoder.vocabulary.pieces).decode(errors="ignore"))
        texts = {id: with_writable_marks(text, alphabet) for id, text in texts.items()}
    outcomes = map_in_order(partial(_align, job.decoder, texts), job.utterances(), min(job.threads, len(job)))
    sources = chain(job.sources, refs.rglob("*") if refs.is_dir() else [refs])
    write_results(outcomes, output, name, sources, job.total)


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
        warn(f"{refs}: no input for {len(spare)} of the transcripts, such as {spare[0]!r}")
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
