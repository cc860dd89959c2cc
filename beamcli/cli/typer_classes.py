"""Typer's command and group, with plainer help and a quicker start."""

from functools import cached_property, partial
from typing import Any

from typer.core import TyperCommand, TyperGroup

from beamcli.cli.signatures import kind_of, parameters_of


class _Adjusted:
    callback: Any

    @cached_property
    def _texts(self) -> set[str]:
        declared = parameters_of(self.callback) if self.callback else []
        return {each.name for each in declared if kind_of(each) in (str, list[str])}

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            parameter.process_value = partial(_value, parameter, parameter.name in self._texts)
            if getattr(parameter, "is_flag", True):  # a switch or an argument
                parameter.display_type_rich = lambda ctx: None  # else Python's type, such as <bool>
        return parameters


def _value(parameter: Any, is_text: bool, ctx: Any, value: Any) -> Any:
    """Typer converts through Pydantic, whose import is a quarter of a short run, so it does only at need."""
    is_typed_text = is_text and value and isinstance(value, str | list | tuple)
    if is_typed_text or (value is parameter.default and not parameter.required):
        return value
    return type(parameter).process_value(parameter, ctx, value)


class PlainCommand(_Adjusted, TyperCommand): ...


class PlainGroup(_Adjusted, TyperGroup): ...
