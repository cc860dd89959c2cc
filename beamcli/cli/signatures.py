"""Typer reads a command's options from its signature. This is what every signature gets on the way there."""

import inspect
import os
import re
from collections.abc import Callable, Iterable
from copy import copy
from functools import wraps
from glob import glob
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typer import Context, Option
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
    declared = [*parameters_of(command), keyword("quiet", _Quiet, False)]
    contexts = [each for each in declared if each.annotation is Context]
    parameters = [_tidied(each) for each in declared if each not in contexts]
    single = {each.name: each.default for each in parameters if _takes_one_file(each)}
    lists = [each.name for each in parameters if _kind(each) == list[Path]]

    @wraps(command)
    def wrapper(quiet: bool, **values: Any) -> Any:
        for name, default in single.items():
            values[name], *others = values[name] or [default]
            if others:
                raise UsageError(f"{option_name(name)} is given {len(others) + 1} times; it takes one file")
        for name in filter(values.get, lists):
            values[name] = [match for path in values[name] for match in _expanded(path)]
        with quietly(quiet):
            return command(**values)

    return declare(
        wrapper, contexts + [_repeatable(each) if each.name in single else each for each in parameters]
    )


def _expanded(path: Path) -> list[Path]:
    is_pattern = re.search(r"[*?]", str(path)) and not os.path.lexists(path)
    matches = glob(str(path).replace("[", "[[]")) if is_pattern else []  # noqa: PTH207 (it may be absolute)
    return [Path(match) for match in sorted(matches)] or [path]


def _kind(parameter: inspect.Parameter) -> Any:
    kind = get_args(parameter.annotation)[0]
    return get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind


def _tidied(parameter: inspect.Parameter) -> inspect.Parameter:
    annotation, shared = get_args(parameter.annotation)
    info, kind = copy(shared), _kind(parameter)
    item = get_args(kind)[0] if get_origin(kind) is list else kind
    if get_origin(item) is Literal:
        # In a column of their own, the choices would squeeze every other option's help.
        info.help, info.metavar = f"{info.help} One of: {', '.join(get_args(item))}.", "NAME"
    info.metavar = info.metavar or _METAVARS.get(item)
    if kind is bool and info.default is ...:
        info.default = option_name(parameter.name)  # with no --no-X beside it
    if not isinstance(info.show_default, bool):
        info.help, info.show_default = f"{info.help} [dim]\\[default: {info.show_default}][/]", False
    info.readable = False  # one unreadable file must not stop the others
    return parameter.replace(annotation=Annotated[annotation, info])


def _takes_one_file(parameter: inspect.Parameter) -> bool:
    info = get_args(parameter.annotation)[1]
    names_file = _kind(parameter) is Path or (_kind(parameter) is str and info.metavar == "PATH")
    return names_file and isinstance(info, OptionInfo)


def _repeatable(parameter: inspect.Parameter) -> inspect.Parameter:
    """Of an option that is not a list, Typer keeps the last value in silence."""
    annotation = Annotated[list[_kind(parameter)] | None, get_args(parameter.annotation)[1]]  # type: ignore[misc, valid-type]
    default = parameter.empty if parameter.default is parameter.empty else None
    return parameter.replace(annotation=annotation, default=default)
