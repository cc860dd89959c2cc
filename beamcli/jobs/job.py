"""A batch of files of posteriors, and the decoder fitted to them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from beamcli.core.errors import BeamError, UsageError
from beamcli.core.parallel import usable_cores
from beamcli.core.settings import Settings, unused_options
from beamcli.ctc.decoder import Decoder
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.output.writers import FormatName
from beamcli.formats.posteriors.files import Entry, list_entries, read_lengths, sample_arrays
from beamcli.formats.settings_file import resolve_settings, settings_paths
from beamcli.jobs.base import BaseJob
from beamcli.jobs.files import InputFiles
from beamcli.jobs.output import SILENT, Observer, Tally, choose_format, require_seconds, write_job
from beamcli.jobs.surroundings import settings_for
from beamcli.jobs.utterances import Utterance
from beamcli.jobs.workers import Outcome, decode_utterances

_SAMPLE_SIZE = 16
_SAMPLE_BYTES = 16 << 20
_INFERRED = ("blank", "word_marks", "scale", "layout")


class Job(BaseJob):
    """`options` are `Decoder`'s keywords. What they leave open is taken from beside the inputs."""

    def __init__(
        self,
        inputs: PathLike | Iterable[PathLike],
        options: Mapping[str, Any],
        jobs: int | None = None,
        lengths: PathLike | None = None,
        shard: str | None = None,
        output: PathLike | None = None,
        manifest: PathLike | None = None,
    ):
        """`output` is kept from being read as an input."""
        files = InputFiles(inputs, output)
        self.threads = jobs or usable_cores()
        self.decoder = decoder_for(files, options, manifest)
        sample = sample_of(files)
        self._has_matrices = bool(sample)
        try:
            self.decoder.reader.fit(sample, one_model=True)
        except BeamError as error:
            others = " and the other inputs" if len(files) > 1 else ""
            raise type(error)(f"{next(iter(files)).path}{others}: {error}") from None
        self.lengths = Path(lengths) if lengths else None
        self._lengths = read_lengths(self.lengths) if self.lengths else None
        given = {name: getattr(self.decoder.settings, name) for name in _INFERRED}
        settings = replace(self.decoder.resolved, **given)
        unused_too = settings_paths(self.decoder.settings).values()
        super().__init__(files, settings, shard, manifest, (lengths, *unused_too), options.get("config"))

    def entries(self, path: str) -> Iterable[Entry]:
        return list_entries(path, self.decoder.reader, self._lengths)

    def outcomes(self, utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, Outcome]]:
        return decode_utterances(self.decoder, utterances, self.threads, len(self))

    def options(self) -> dict[str, Any]:
        return {"--lengths": self.lengths}

    def inferred(self) -> object:
        return self.decoder.vocabulary, self.decoder.resolved.layout

    def require_matrices(self) -> None:
        """Says why no input can be read. Otherwise a file of the wrong kind would show as a wrong id."""
        for utterance in () if self._has_matrices else islice(self.utterances(), 1):
            utterance.load()


def decode_files(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    format: FormatName | None = None,
    ids: bool = False,
    jobs: int | None = None,
    shard: str | None = None,
    resume: bool = False,
    manifest: PathLike | None = None,
    lengths: PathLike | None = None,
    observer: Observer = SILENT,
    **options: Any,
) -> Tally:
    """What `beamcli decode` does: files and folders of posteriors to `output`, or to standard output."""
    name, options = choose_format(output, format, options)
    job = Job(inputs, options, jobs, lengths, shard, output, manifest)
    require_seconds(name, job.settings.frame_seconds)
    if job.settings.vocab is None:
        observer.note("no vocabulary lies beside the input, so these are token ids; give --vocab for text")
    return write_job(job, output, name, ids, resume, observer)


def decoder_for(
    files: InputFiles | None, options: Mapping[str, Any], manifest: PathLike | None = None
) -> Decoder:
    """A decoder that has seen no matrix. An option that would have no effect is refused."""
    settings = settings_for(files, options) if files else resolve_settings(options)
    refuse_unused(settings, options, manifest)
    # The settings override all of the file, which is passed for its fingerprints. A pipe is empty by now.
    config = options.get("config")
    return Decoder(config if config and Path(config).is_file() else None, **vars(settings))


def refuse_unused(settings: Settings, options: Iterable[str], manifest: PathLike | None = None) -> None:
    # A manifest may bring the hotwords that a bonus is for.
    exempt = ("config", "hotword_bonus") if manifest else ("config",)
    if unused := unused_options(settings, [name for name in options if name not in exempt]):
        raise UsageError("\n".join(unused))
    if manifest and settings.searches_paths:
        raise UsageError(f"--manifest has no effect with --decoder {settings.decoder}; use --decoder prefix")


def sample_of(files: InputFiles) -> list[np.ndarray]:
    """Arrays from across the whole job, so that every shard of it comes to read them alike."""
    step = max(1, len(files) // _SAMPLE_SIZE)
    each = max(1, _SAMPLE_SIZE // len(files))
    sample: list[np.ndarray] = []
    for index, file in enumerate(files):
        # While nothing has been readable, any file will do.
        if index % step == 0 or not sample:
            sample += sample_arrays(file.path, each)
            if len(sample) >= _SAMPLE_SIZE or (
                len(sample) > 2 and sum(a.nbytes for a in sample) > _SAMPLE_BYTES
            ):
                break
    return sample
