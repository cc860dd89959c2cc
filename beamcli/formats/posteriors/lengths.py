"""The true lengths of padded utterances."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from beamcli.core.errors import InputError
from beamcli.formats.posteriors import npy
from beamcli.formats.posteriors.scales import without_padding
from beamcli.formats.text import read_text
from beamcli.formats.vocabulary.json_files import parse_json

Lengths = np.ndarray | dict[str, Any]


def read_lengths(path: str | os.PathLike[str]) -> Lengths:
    """Lengths in order, or by id: a .npy vector, a JSON list or object, numbers, or `id length` lines."""
    if Path(path).suffix.lower() == ".npy":
        return length_vector(npy.open_array(path).load(), str(path))
    text = read_text(path)
    if text.lstrip()[:1] in ("[", "{"):
        content = parse_json(text, path)
        if not isinstance(content, dict):
            return length_vector(content, str(path))
        pairs = list(content.items())
    else:
        rows = [line.replace(",", " ").replace(";", " ").split() for line in text.split("\n")]
        rows = [[field.strip('"') for field in row] for row in rows if row and row[0][0] != "#"]
        if len(rows) > 1 and not any(map(_is_number, rows[0])):  # a header
            del rows[0]
        if all(len(row) == 1 for row in rows) or (len(rows) == 1 and _is_number(rows[0][0])):
            return length_vector([field for row in rows for field in row], str(path))
        pairs = [(" ".join(row[:-1]), row[-1]) for row in rows]
    by_id = dict(zip((key for key, _ in pairs), length_vector([n for _, n in pairs], str(path)), strict=True))
    if len(by_id) < len(pairs):
        raise InputError(f"{path} gives an id more than one length; keep one line for each")
    return by_id


def length_vector(lengths: Any, source: str = "lengths") -> np.ndarray:
    """Whole numbers of frames, or floats if they are shares of the longest, as SpeechBrain's are."""
    values = lengths.tolist() if hasattr(lengths, "tolist") else lengths
    try:
        vector = np.array(values, np.float64).ravel()
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{source}: expected one number of frames for each utterance ({error})") from None
    whole = vector == np.floor(vector)
    are_floats = getattr(lengths, "dtype", None) is not None and "float" in str(lengths.dtype)
    if vector.size and vector.min() >= 0 and vector.max() <= 1 and (are_floats or not whole.all()):
        return vector
    if (bad := ~whole | (vector < 0) | (vector > 2**53)).any():
        raise InputError(f"{source}: entry {bad.argmax()} is {vector[bad][0]:g}; expected a number of frames")
    return vector.astype(np.int64)


def _frame_count(length: Any, frames: int) -> int:
    (checked,) = length_vector(length)
    count = round(checked * frames) if isinstance(checked, float) else int(checked)
    if count > frames:
        raise InputError(
            f"a length is {count:,}, but there are only {frames:,} frames; "
            "lengths count the model's output frames, not its input's samples"
        )
    return count


def cut_frames(matrix: np.ndarray, length: Any, is_longest: bool | None = None) -> np.ndarray:
    """The first frames of a T x V matrix. `is_longest` says whether it is its batch's longest, if in one.

    A model may babble over padded input, so speech after the cut proves the length wrong only in a batch's
    longest utterance, or where the length is that of the transcript.
    """
    count = _frame_count(length, len(matrix))
    following = matrix[count : 4 * count : 1 + count // 16]
    if is_longest is False or not following.size or len(set(following.argmax(axis=1).tolist())) < 4:
        return matrix[:count]
    winners = without_padding(matrix).argmax(axis=1)
    starts = np.flatnonzero((np.diff(winners, prepend=-1) != 0) & (winners != np.bincount(winners).argmax()))
    lost = np.count_nonzero(starts >= count)
    if 5 * lost > len(starts) and (is_longest or 0.75 * count < len(starts) < 1.33 * count):
        raise InputError(
            f"a length of {count:,} frames would cut off {lost:,} of an utterance's {len(starts):,} tokens; "
            "--lengths and an archive's lengths must count the model's output frames, not target tokens"
        )
    return matrix[:count]


def _is_number(field: str) -> bool:
    return field.lstrip("-")[:1].isdigit() and not field.strip("0123456789.eE+-") and field.count("-") < 2
