"""The options of scoring, which `evaluate`, `tune` and `sweep` share."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, cast, get_origin

from beamcli.core.errors import UsageError
from beamcli.core.settings import as_value, check_choice
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.transcripts.forms import Form
from beamcli.formats.transcripts.side_files import read_groups, read_replacements

Metric = Literal["wer", "cer"]
Choice = Literal["auto", "count", "ignore"]
Normaliser = Literal["none", "basic", "english"]
Tags = Literal["ignore", "count"]


class Scoring(TypedDict, total=False):
    normalise: Normaliser  # Whisper's rules
    replace: PathLike | Mapping[str, str]  # spellings, and what each becomes on both sides
    case: Choice
    punctuation: Choice
    spaces: Choice  # in the character error rate
    tags: Tags  # such as [noise] and <s>
    metric: Metric  # the rate that leads
    groups: PathLike | Mapping[str, str] | Sequence[str]  # each utterance's speaker, or any other label
    subset: bool  # leaves out the references that have no utterance, instead of counting them wrong
    refs_format: Form
    hyps_format: Form
    worst: int  # how many utterances the report spells out


# What a report keeps of these, so that it scores alike when given as --config.
RECORDED = ("normalise", "replace", "case", "punctuation", "spaces", "tags", "metric")

_DEFAULTS = Scoring(
    normalise="none",
    replace={},
    case="auto",
    punctuation="auto",
    spaces="auto",
    tags="ignore",
    subset=False,
    refs_format="auto",
    hyps_format="auto",
    worst=5,
)


def checked_scoring(given: Mapping[str, Any]) -> Scoring:
    """With the defaults filled in, which None also stands for, and with files read."""
    options: dict[str, Any] = {name: as_value(value) for name, value in given.items() if value is not None}
    for name, value in options.items():
        if (kind := Scoring.__annotations__.get(name)) is None:
            raise UsageError(
                f"there is no option {name!r}; those of scoring are {', '.join(Scoring.__annotations__)}"
            )
        if get_origin(kind) is Literal:
            check_choice(name, value, kind)
    for name, read in ("replace", read_replacements), ("groups", read_groups):
        if isinstance(options.get(name), str | os.PathLike):
            options[name] = read(Path(options[name]))
    options = dict(_DEFAULTS) | options
    spellings = options["replace"]
    if not isinstance(spellings, Mapping) or not all(
        isinstance(old, str) and old.strip() and isinstance(new, str) for old, new in spellings.items()
    ):
        raise UsageError('--replace must pair texts with texts, as {"ok": "okay"} does')
    for name in ("case", "punctuation", "tags"):
        if options[name] == "count" and options["normalise"] != "none":
            raise UsageError(f"--normalise drops {name}, so --{name} cannot count it; leave one of them out")
    return cast(Scoring, options | {"replace": dict(spellings)})
