"""Gives a job's utterances the hotwords and context that its manifest has for them."""

from collections.abc import Iterable
from pathlib import Path

from beamcli.core.errors import InputError, warn
from beamcli.core.settings import Settings
from beamcli.core.wording import first_few
from beamcli.formats.manifest import ManifestEntry, manifest_id, read_manifest
from beamcli.formats.phrases import listed_phrases
from beamcli.jobs.utterances import Utterance
from beamcli.scorers.biases import Biases
from beamcli.scorers.context import read_context


class Manifest:
    """It adds to the job's own hotwords and context. Its ids that are not in `ids` are reported."""

    def __init__(self, path: Path, settings: Settings, ids: Iterable[str] | None) -> None:
        self.path, self._entries = path, read_manifest(path)
        if ids is not None:
            _report_unmatched(path, list(self._entries), list(map(manifest_id, ids)))
        self._hotwords = tuple(listed_phrases(settings))
        self._context = read_context(settings.context or "")
        self.files = {path, *(entry.file for entry in self._entries.values() if entry.file)}

    def entry(self, id: str) -> ManifestEntry:
        return self._entries.get(manifest_id(id), ManifestEntry())

    def apply(self, utterance: Utterance) -> Utterance:
        entry = self.entry(utterance.id)
        biases = Biases(
            hotwords=self._hotwords + entry.hotwords if entry.hotwords else None,
            context="\n".join(filter(None, [self._context, entry.context])) if entry.context else None,
        )
        return utterance._replace(biases=biases)


def _report_unmatched(path: Path, listed: list[str], ids: list[str]) -> None:
    known = set(ids)
    # The rows of a batch that has not been opened are known by their file alone.
    unmatched = [id for id in listed if id not in known and id.rpartition("/")[0] not in known]
    if len(unmatched) == len(listed):
        raise InputError(
            f"{path} names none of the inputs: it has {listed[0]!r}; expected ids such as {ids[0]!r}"
        )
    if unmatched:
        warn(f"{path}: no input has {len(unmatched):,} of its ids: {first_few(unmatched)}")
