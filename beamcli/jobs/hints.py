"""Gives a job's utterances the hotwords and context that its manifest has for them."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from beamcli.core.errors import InputError
from beamcli.core.settings import Settings
from beamcli.formats.manifest import Hints, manifest_id, read_manifest
from beamcli.formats.phrases import read_phrases
from beamcli.jobs.utterances import Utterance
from beamcli.scorers.context import read_context

_NAMED_IDS = 5


def with_hints(path: Path, settings: Settings, ids: Iterable[str]) -> Callable[[Utterance], Utterance]:
    """A manifest adds to the job's own hotwords and context. Its ids that are not in `ids` are reported."""
    manifest = read_manifest(path)
    _report_unmatched(path, list(manifest), list(map(manifest_id, ids)))
    hotwords = (*read_phrases(settings.hotwords), *read_phrases(settings.hotword))
    context = read_context(settings.context or "")

    def hinted(utterance: Utterance) -> Utterance:
        hints = manifest.get(manifest_id(utterance.id), Hints())
        return utterance._replace(
            hotwords=hotwords + hints.hotwords if hints.hotwords else None,
            context="\n".join(filter(None, [context, hints.context])) if hints.context else None,
        )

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
        named = ", ".join(unmatched[:_NAMED_IDS]) + ", ..." * (len(unmatched) > _NAMED_IDS)
        warnings.warn(f"{path}: no input has {len(unmatched):,} of its ids: {named}", stacklevel=2)
