"""The SHA-256 digests by which a report that is run again knows its files."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from beamcli.core.vocabulary import Vocabulary
from beamcli.runtime.cache import cached_arrays, file_stamp


def file_fingerprints(paths: Mapping[str, Path]) -> dict[str, str]:
    """Of `settings_paths`, but for the vocabulary."""
    return {name: _file_digest(path) for name, path in paths.items() if name != "vocab" and path.is_file()}


def vocabulary_fingerprint(vocabulary: Vocabulary) -> str:
    """As it was understood, since one vocabulary can be saved in many ways."""
    understood = [[piece.hex() for piece in vocabulary.pieces], vocabulary.blank]
    return hashlib.sha256(json.dumps(understood).encode()).hexdigest()


def _file_digest(path: Path) -> str:
    def read() -> dict[str, np.ndarray]:
        with path.open("rb") as file:
            return {"digest": np.frombuffer(hashlib.file_digest(file, "sha256").digest(), np.uint8)}

    # A large language model takes longer to hash than a test set takes to decode.
    return cached_arrays("sha256", str(path.resolve()), file_stamp(path), read)["digest"].tobytes().hex()
