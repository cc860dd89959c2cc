"""Importing the packages of the `models` extra, which the base install lacks."""

from importlib import import_module
from typing import Any

from beamcli.core.errors import BeamError


def require(name: str) -> Any:
    """The module, or an error that says how to install it."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise missing(error.name or name) from None


def missing(package: str) -> BeamError:
    return BeamError(
        f"this needs {package}, which comes with beamcli's `models` extra; "
        'in your clone of beamcli, run: pip install ".[models]"'
    )
