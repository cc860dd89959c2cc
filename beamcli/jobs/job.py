"""A batch of files, and the decoder fitted to them."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from beamcli.core.errors import BeamError
from beamcli.core.parallel import usable_cores
from beamcli.core.settings import Settings
from beamcli.ctc.decoder import Decoder
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.posteriors.files import list_entries, read_lengths, sample_arrays
from beamcli.formats.settings_file import settings_paths
from beamcli.jobs.files import InputFiles
from beamcli.jobs.utterances import Listing, Shard, Utterance
from beamcli.jobs.workers import Outcome, decode_utterances

__all__ = ["Job", "Utterance"]

_SAMPLE_SIZE = 16
_SAMPLE_BYTES = 16 << 20


class Job:
    def __init__(
        self,
        files: InputFiles,
        settings: Settings,
        jobs: int | None = None,
        lengths: Path | None = None,
        shard: str | None = None,
        config: Path | None = None,
    ):
        self.files, self.lengths, self._config = files, lengths, config
        self.shard = Shard() if shard is None else Shard.parse(shard)
        self.threads = jobs or usable_cores()
        self.decoder = Decoder(**vars(settings))
        reader = self.decoder.reader
        try:
            reader.fit(sample_of(files), one_model=True)
        except BeamError as error:
            others = " and the other inputs" if len(files) > 1 else ""
            raise type(error)(f"{next(iter(files)).path}{others}: {error}") from None
        known_lengths = read_lengths(lengths) if lengths else None
        self._listing = Listing(files, lambda path: list_entries(path, reader, known_lengths))

    def __len__(self) -> int:
        """The utterances in this shard. In a job of many files, a .npy batch counts as one."""
        return len(range(self.shard.number - 1, self.total, self.shard.of))

    @property
    def total(self) -> int:
        return self._listing.total

    @property
    def is_one_matrix(self) -> bool:
        return self.files.is_one_named_file and self.total == 1

    @property
    def warnings(self) -> list[str]:
        id = self._listing.collision
        return (
            [f"the id {id!r} occurs more than once, so the files concerned add their paths to ids"]
            if id
            else []
        )

    @property
    def sources(self) -> Iterator[PathLike]:
        """Every file that the job reads, and that no output may therefore replace."""
        named = files_behind(self.decoder.settings, self.lengths, self._config, Path("/dev/stdin"))
        return chain(named, (file.path for file in self.files))

    def utterances(self) -> Iterator[Utterance]:
        return self._listing.utterances(self.shard)

    def ids(self) -> list[str]:
        return [utterance.id for utterance in self.utterances()]

    def decode(self, decoder: Decoder | None = None) -> Iterator[tuple[str, Outcome]]:
        outcomes = decode_utterances(decoder or self.decoder, self.utterances(), self.threads, len(self))
        return ((utterance.id, outcome) for utterance, outcome in outcomes)


def files_behind(settings: Settings, *others: Path | None) -> list[Path]:
    """The files that the settings name, a processor folder's own among them, and the others."""
    named = filter(None, [*settings_paths(settings).values(), *others])
    return [file for path in named for file in (path.glob("*.json") if path.is_dir() else [path])]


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
