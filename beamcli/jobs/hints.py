"""Gives a job's utterances the hotwords and context that its manifest has for them."""

from collections.abc import Callable, Iterable
from pathlib import Path

from beamcli.core.errors import InputError, warn
from beamcli.core.settings import Settings
from beamcli.core.wording import first_few
from beamcli.formats.manifest import Hints, manifest_id, read_manifest
from beamcli.formats.phrases import listed_phrases
from beamcli.jobs.utterances import Utterance
from beamcli.scorers.biases import Biases
from beamcli.scorers.context import read_context


def with_hints(path: Path, settings: Settings, ids: Iterable[str]) -> Callable[[Utterance], Utterance]:
    """A manifest adds to the job's own hotwords and context. Its ids that are not in `ids` are reported."""
    manifest = read_manifest(path)
    _report_unmatched(path, list(manifest), list(map(manifest_id, ids)))
    hotwords = tuple(listed_phrases(settings))
    context = read_context(settings.context or "")

    def hinted(utterance: Utterance) -> Utterance:
        hints = manifest.get(manifest_id(utterance.id), Hints())
        biases = Biases(
            hotwords=hotwords + hints.hotwords if hints.hotwords else None,
            context="\n".join(filter(None, [context, hints.context])) if hints.context else None,
        )
        return utterance._replace(biases=biases)

    return hinted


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
