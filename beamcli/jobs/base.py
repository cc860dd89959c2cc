"""What every job has, whether its files hold posteriors or audio: utterances, a shard and a manifest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from beamcli.core.errors import warn
from beamcli.core.settings import Settings
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.posteriors.files import Entry
from beamcli.formats.settings_file import recorded_manifest, settings_paths
from beamcli.jobs.files import InputFiles
from beamcli.jobs.utterances import Shard, Utterance, UtteranceIndex
from beamcli.jobs.workers import Outcome

if TYPE_CHECKING:
    from beamcli.jobs.manifest import Manifest


class BaseJob(ABC):
    """A subclass says what a file holds and how that becomes text. `write_job` does the rest."""

    manifest: "Manifest | None" = None

    def __init__(
        self,
        files: InputFiles,
        settings: Settings,
        shard: str | None = None,
        manifest: PathLike | None = None,
        also_read: Iterable[PathLike | None] = (),
        config: PathLike | None = None,
    ):
        """Without a `manifest`, that of a report given as `config` holds for the ids that it shares."""
        self.files, self.settings = files, settings
        self.shard = Shard() if shard is None else Shard.parse(shard)
        self._also_read = [Path(path) for path in (*also_read, config, "/dev/stdin") if path]
        self._index = UtteranceIndex(files, self.entries)
        if id := self._index.collision:
            message = f"the id {id!r} occurs more than once, so the files concerned add their paths to ids"
            warn(message)
        path = recorded_manifest(config) if manifest is None else Path(manifest)
        if path and str(manifest) != "none":
            from beamcli.jobs.manifest import Manifest

            self.manifest = Manifest(path, settings, self._index.ids() if manifest else None)
            self._also_read += self.manifest.files
        self._is_sharded = shard is not None

    @abstractmethod
    def entries(self, path: str) -> Iterable[Entry]:
        """The utterances in one file."""

    @abstractmethod
    def outcomes(self, utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, Outcome]]:
        """One for each utterance, in order, taking them only as they are needed."""

    def options(self) -> dict[str, Any]:
        """Whatever shapes the output beside `settings`, by flag. A job resumes only if these are the same."""
        return {}

    def inferred(self) -> object:
        """What was learnt from the inputs. Mending a file can change it, and work is then redone."""
        return None

    def __len__(self) -> int:
        """The utterances in this shard. In a job of many files, a .npy batch counts as one."""
        return len(range(self.shard.number - 1, self.total, self.shard.of))

    @property
    def total(self) -> int:
        return self._index.total

    @property
    def is_one_matrix(self) -> bool:
        """Whether one file was named, and it holds one utterance. Kaldi's tables always go by their keys."""
        is_table = next(iter(self.files)).name.lower().endswith((".ark", ".scp"))
        return self.files.is_one_named_file and self.total == 1 and not (self._is_sharded or is_table)

    @property
    def sources(self) -> Iterator[PathLike]:
        """Every file that the job reads, and that no output may therefore replace."""
        return chain(files_behind(self.settings, *self._also_read), (file.path for file in self.files))

    def utterances(self) -> Iterator[Utterance]:
        utterances = self._index.utterances(self.shard)
        return map(self.manifest.apply, utterances) if self.manifest else utterances

    def ids(self) -> list[str]:
        return [utterance.id for utterance in self.utterances()]


def files_behind(settings: Settings, *others: Path | None) -> list[Path]:
    """The files that the settings name, a processor folder's own among them, and the others."""
    named = filter(None, [*settings_paths(settings).values(), *others])
    return [file for path in named for file in (path.glob("*.json") if path.is_dir() else [path])]
