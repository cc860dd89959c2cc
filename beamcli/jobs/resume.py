"""Runs a job through its journal, so that finished work outlives the process."""

from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from beamcli.core.settings import option_name
from beamcli.core.version import __version__
from beamcli.formats.settings_file import settings_paths, settings_to_dict
from beamcli.jobs.base import BaseJob
from beamcli.jobs.journal import Journal, content_stamp
from beamcli.jobs.utterances import Utterance
from beamcli.jobs.workers import Outcome
from beamcli.runtime.cache import digest

_LARGEST_FILE_READ = 1 << 20


class Resumable:
    """`decode` what is missing, `keep` each result, then write all that is `finished`."""

    def __init__(self, job: BaseJob, output: Path, writing: dict[str, Any], resume: bool):
        self._job = job
        self._journal = Journal(output, _describe(job) | writing, resume)
        self._reading = digest(job.inferred())
        self._keys = array("Q")
        self._waiting: deque[int] = deque()
        self._current = 0
        self.reused = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()

    def decode(self) -> Iterator[tuple[str, Outcome | None]]:
        """Yields once for each utterance: None for one that was finished before, so that progress adds up."""
        counted = 0
        for utterance, outcome in self._job.outcomes(self._missing()):
            self._current = self._waiting.popleft()
            yield utterance.id, outcome
            yield from (("", None) for _ in range(counted, self.reused))
            counted = self.reused
        yield from (("", None) for _ in range(counted, self.reused))

    def keep(self, id: str, pieces: Iterable[str]) -> None:
        """Records the output for the utterance that `decode` last gave."""
        self._journal.add(self._current, id, pieces)

    def finished(self) -> Iterator[tuple[str, Iterator[str]]]:
        return self._journal.replay(self._keys)

    def retire(self) -> None:
        self._journal.retire()

    def _own_biases(self, id: str) -> Iterable[object]:
        """What the manifest gives it, without the job's own hotwords and context, which can be long."""
        entry = self._job.manifest and self._job.manifest.entry(id)
        return filter(None, (entry.hotwords, entry.context) if entry else ())

    def _missing(self) -> Iterator[Utterance]:
        stamp = lru_cache(1)(content_stamp)  # once for all the members of an archive
        for utterance in self._job.utterances():
            # Stamped before loading, so that a file which changes meanwhile is redone next time.
            marks = [self._reading, utterance.id, stamp(utterance.path), *self._own_biases(utterance.id)]
            key = int(digest(marks)[:16], 16)
            self._keys.append(key)
            if self._journal.had(key):
                self.reused += 1
            else:
                self._waiting.append(key)
                yield utterance


def _describe(job: BaseJob) -> dict[str, Any]:
    """All that shapes the output, under the names that a refusal should use."""
    settings = settings_to_dict(job.settings) | settings_paths(job.settings) | {"shard": str(job.shard)}
    values = {option_name(name): value for name, value in settings.items()} | job.options()
    files = {
        name: f"{path.name} [{_fingerprint(path)}]" for name, path in values.items() if isinstance(path, Path)
    }
    return values | files | {"the release": __version__}


def _fingerprint(path: Path) -> str:
    """By content where that is quick, so that saving a file again unchanged is no change."""
    if not path.is_file():
        return digest([_fingerprint(member) for member in sorted(path.glob("*.json"))])[:8]
    return digest(content_stamp(path) if path.stat().st_size > _LARGEST_FILE_READ else path.read_bytes())[:8]
