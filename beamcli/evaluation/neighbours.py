"""Finds the posteriors that a file of references is about."""

from pathlib import Path

from beamcli.core.errors import UsageError
from beamcli.core.settings import Settings
from beamcli.formats.posteriors.files import ARCHIVES, is_posteriors, list_entries
from beamcli.formats.posteriors.matrices import MatrixReader


def posteriors_beside(references: Path, ids: set[str]) -> list[Path]:
    """The files in the references' folder that hold an utterance with one of these ids."""
    ids = {key.lower() for key in ids}
    # The rows of a batch a.npy, and the files in a folder a, are a/0 and so on.
    parents = {key.partition("/")[0] for key in ids if "/" in key}
    names = ids | parents
    for folder in [references, references.parent] if references.is_dir() else [references.parent]:
        listed = sorted(folder.iterdir())
        if any(path.name.lower() in parents and path.is_dir() for path in listed):
            return [folder]
        files = [path for path in listed if path.is_file() and is_posteriors(path)]
        named = [path for path in files if path.stem.lower() in names or _has_key(path, ids)]
        if named or len(files) == 1:
            return named or files
    raise UsageError(
        f"no posteriors beside {references} have the ids that it names; "
        "give them as INPUT, or give --hyps to `eval` to score transcripts"
    )


def _has_key(path: Path, ids: set[str]) -> bool:
    entries = list_entries(path, MatrixReader(Settings())) if path.suffix.lower() in ARCHIVES else ()
    return any(str(entry.key).lower() in ids for entry in entries)
