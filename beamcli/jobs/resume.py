"""Runs a job through its journal, so that finished work outlives the process."""

import hashlib
from array import array
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from beamcli.core.settings import option_name
from beamcli.core.version import __version__
from beamcli.formats.settings_file import settings_paths, settings_to_dict
from beamcli.jobs.job import Job
from beamcli.jobs.journal import Journal
from beamcli.jobs.utterances import Utterance
from beamcli.jobs.workers import Outcome, decode_utterances
from beamcli.runtime.cache import digest, file_stamp

_INFERRED = ("blank", "word_marks", "scale", "layout")
_LARGEST_FILE_READ = 1 << 20


class Resumable:
    """`decode` what is missing, `keep` each result, then write all that is `finished`."""

    def __init__(self, job: Job, output: Path, writing: dict[str, Any], resume: bool):
        self._job = job
        self._journal = Journal(output, _describe(job) | writing, resume)
        # Mending a file can change what is inferred. That is no reason to refuse, only to redo.
        self._reading = digest([job.decoder.vocabulary, job.decoder.resolved.layout])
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
        job, counted = self._job, 0
        for utterance, outcome in decode_utterances(job.decoder, self._missing(), job.threads, len(job)):
            self._current = self._waiting.popleft()
            yield utterance.id, outcome
            yield from (("", None) for _ in range(counted, self.reused))
            counted = self.reused
        yield from (("", None) for _ in range(counted, self.reused))

    def keep(self, id: str, text: str) -> None:
        """Records the output for the utterance that `decode` last gave."""
        self._journal.add(self._current, id, text)

    def finished(self) -> Iterator[tuple[str, str]]:
        return self._journal.replay(self._keys)

    def retire(self) -> None:
        self._journal.retire()

    def _missing(self) -> Iterator[Utterance]:
        for utterance in self._job.utterances():
            # Stamped before loading, so that a file which changes meanwhile is redone next time.
            key = int(digest([self._reading, utterance.id, _stamp(utterance.path)])[:16], 16)
            self._keys.append(key)
            if self._journal.had(key):
                self.reused += 1
            else:
                self._waiting.append(key)
                yield utterance


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        return file_stamp(Path(path))
    except OSError:
        return None


def _describe(job: Job) -> dict[str, Any]:
    """All that shapes the output, under the names that a refusal should use."""
    given = {name: getattr(job.decoder.settings, name) for name in _INFERRED}
    settings = replace(job.decoder.resolved, **given)
    values = settings_to_dict(settings) | {"shard": str(job.shard)}
    files = settings_paths(settings) | ({"lengths": job.lengths} if job.lengths else {})
    values |= {name: f"{path.name} [{_fingerprint(path)}]" for name, path in files.items()}
    return {option_name(name): value for name, value in values.items()} | {"the release": __version__}


def _fingerprint(path: Path) -> str:
    """By content where that is quick, so that saving a file again unchanged is no change."""
    if not path.is_file():
        return digest([_fingerprint(member) for member in sorted(path.glob("*.json"))])[:8]
    status = path.stat()
    if status.st_size > _LARGEST_FILE_READ:
        return digest([status.st_size, status.st_mtime_ns])[:8]
    return hashlib.blake2b(path.read_bytes(), digest_size=4).hexdigest()
