"""What lies beside a job's inputs and says how to read them: a vocabulary, or a posteriors.toml."""

import operator
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from beamcli.core.errors import UsageError, warn
from beamcli.core.settings import Settings, option_name
from beamcli.formats.settings_file import read_settings, resolve_settings
from beamcli.formats.vocabulary.files import find_vocabulary, read_token_list
from beamcli.jobs.files import InputFiles

DESCRIPTION_FILE = "posteriors.toml"
_DESCRIBED = ("vocab", "blank", "word_marks", "scale", "layout", "frame_seconds")


def settings_for(files: InputFiles, options: Mapping[str, Any]) -> Settings:
    """The options, with what they leave open taken from beside the inputs."""
    given, unset = resolve_settings(options), Settings()
    facts = dict(_facts_by_folder(files, wants_vocabulary="vocab" not in options))
    left_open = [n for n in _DESCRIBED if n not in options and getattr(given, n) == getattr(unset, n)]
    if given.vocab is not None and "word_marks" in left_open:
        left_open.remove("word_marks")  # it describes a vocabulary that is not being used
    if given.vocab is not None and "vocab" not in options:
        beside = filter(None, (each.get("vocab") for each in facts.values()))
        if other := next(filter(_differs_from(given.vocab), beside), None):
            warn(
                f"the settings file's vocabulary is used, but a different one lies beside the input: {other}"
            )
    found = {name: value for name in left_open if (value := _agreed(name, facts)) is not None}
    return replace(given, **found)


def _facts_by_folder(files: InputFiles, wants_vocabulary: bool) -> Iterator[tuple[Path, dict[str, Any]]]:
    @cache
    def within(folder: Path) -> dict[str, Any]:
        facts = _description_in(folder)
        # Asked about a file, `find_vocabulary` looks in that file's folder alone.
        if wants_vocabulary and "vocab" not in facts and (path := find_vocabulary(folder / DESCRIPTION_FILE)):
            facts["vocab"] = path
        return facts

    @cache
    def nearest(folder: Path, top: Path, is_walked: bool) -> dict[str, Any]:
        if facts := within(folder):
            return facts
        if folder != top:
            return nearest(folder.parent, top, is_walked)
        if (
            wants_vocabulary
            and is_walked
            and not _description_in(top.parent)
            and (path := find_vocabulary(top))
        ):
            return {"vocab": path}
        # `beamcli posteriors` describes a whole tree at its root.
        return next(filter(None, map(_description_in, top.parents)), {})

    for root in files.roots:
        base = Path(os.path.abspath(root.folder))  # noqa: PTH100 (resolving would follow links away)
        top = base if root.is_walked else Path(files.common_folder or base.anchor)
        # A file that is missing, or a stray word on the command line, has no say.
        if not (root.is_walked or any(os.path.lexists(base / name) for name in root.names)):
            continue
        for below in dict.fromkeys(name.rpartition("/")[0] for name in root.names):
            yield base / below, nearest(base / below, top, root.is_walked)


def _description_in(folder: Path) -> dict[str, Any]:
    path = folder / DESCRIPTION_FILE
    values = read_settings(path) if os.path.isfile(path) else {}  # noqa: PTH113 (Path's raises if forbidden)
    return {name: value for name, value in values.items() if name in _DESCRIBED}


def _agreed(name: str, facts: dict[Path, dict[str, Any]]) -> Any:
    values = [(folder, each.get(name)) for folder, each in facts.items()]
    first_folder, first = values[0] if values else (None, None)
    differs = _differs_from(first) if name == "vocab" else partial(operator.ne, first)
    for folder, value in values:
        if differs(value):
            one, other = ("none" if each is None else each for each in (first, value))
            raise UsageError(
                f"the inputs differ in {name}: {first_folder} has {one}, and {folder} has {other};"
                f" decode them separately, or give {option_name(name)}"
            )
    return first


def _differs_from(vocab: Any) -> Callable[[Any], bool]:
    """Compares by labels, since copies of one vocabulary may be saved in different ways."""
    labels = cache(lambda: read_token_list(vocab).labels)
    return lambda other: (
        other != vocab and (None in (vocab, other) or read_token_list(other).labels != labels())
    )
