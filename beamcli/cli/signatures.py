"""Typer reads a command's options from its signature. This is what every signature gets on the way there."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import wraps
from glob import glob
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typer import Option
from typer.models import OptionInfo

from beamcli.cli.display import quietly
from beamcli.core.errors import UsageError
from beamcli.core.settings import option_name

Command = Callable[..., Any]

_METAVARS = {Path: "PATH", int: "N", float: "X", str: "TEXT"}
_Quiet = Annotated[bool, Option("--quiet", "-q", help="Leave out progress, notes and warnings.")]


def parameters_of(command: Command) -> list[inspect.Parameter]:
    return list(inspect.signature(command, eval_str=True).parameters.values())


def keyword(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def declare(wrapper: Command, parameters: Iterable[inspect.Parameter]) -> Command:
    """Gives a function of `**values` the signature that Typer is to read."""
    named = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    wrapper.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return wrapper


def with_conventions(command: Command) -> Command:
    """Adds `--quiet`, words the help plainly, and refuses a second file for an option that takes one.

    It also expands wildcards in lists of files, which Windows' shells leave to the program.
    """
    parameters = [*parameters_of(command), keyword("quiet", _Quiet, False)]
    files = [each for each in parameters if _names_files(each)]

    @wraps(command)
    def wrapper(quiet: bool, **values: Any) -> Any:
        for each in files:
            values[each.name] = _files(each, values[each.name]) if values[each.name] else each.default
        with quietly(quiet):
            return command(**values)

    return declare(wrapper, map(_as_shown_to_typer, parameters))


def kind_of(parameter: inspect.Parameter) -> Any:
    """Its type, without its option and without None."""
    kind = get_args(parameter.annotation)[0] if get_origin(parameter.annotation) is Annotated else None
    return get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind


def _names_files(parameter: inspect.Parameter) -> bool:
    kind = kind_of(parameter)
    is_text = kind in (str, list[str])
    return kind in (Path, list[Path]) or (is_text and get_args(parameter.annotation)[1].metavar == "PATH")


def _files(parameter: inspect.Parameter, typed: str | Sequence[str]) -> Any:
    kind, words = kind_of(parameter), [typed] if isinstance(typed, str) else typed
    if "" in words:  # as from a shell variable that is not set; a Path would make it the current folder
        raise UsageError(f"an empty name was given for {parameter.name}; expected a file or a folder")
    words = [os.path.expanduser(word) for word in words]  # noqa: PTH111 (Path's raises for an unknown user)
    if kind == list[str]:
        return words
    if kind == list[Path]:
        return [match for word in words for match in _expanded(word)]
    if len(words) > 1:
        raise UsageError(f"{option_name(parameter.name)} is given {len(words)} times; it takes one file")
    return kind(words[0])


def _expanded(word: str) -> list[Path]:
    is_pattern = re.search(r"[*?]", word) and not os.path.lexists(word)
    matches = glob(word.replace("[", "[[]")) if is_pattern else []  # noqa: PTH207 (it may be absolute)
    return list(map(Path, sorted(matches) or [word]))


def _as_shown_to_typer(parameter: inspect.Parameter) -> inspect.Parameter:
    if (kind := kind_of(parameter)) is None:  # Typer's context
        return parameter
    annotation, shared = get_args(parameter.annotation)
    info, item = copy(shared), get_args(kind)[0] if get_origin(kind) is list else kind
    if get_origin(item) is Literal:
        # In a column of their own, the choices would squeeze every other option's help.
        info.help, info.metavar = f"{info.help} One of: {', '.join(get_args(item))}.", "NAME"
    info.metavar = info.metavar or _METAVARS.get(item)
    if kind is bool and info.default is ...:
        info.default = option_name(parameter.name)  # with no --no-X beside it
    if not isinstance(info.show_default, bool):
        info.help, info.show_default = f"{info.help} [dim]\\[default: {info.show_default}][/]", False
    if _names_files(parameter):
        # Of an option that is not a list, Typer would keep the last value in silence.
        annotation = list[str] | None if isinstance(info, OptionInfo) or kind == list[Path] else str | None
        parameter = parameter if parameter.default is parameter.empty else parameter.replace(default=None)
    return parameter.replace(annotation=Annotated[annotation, info])
