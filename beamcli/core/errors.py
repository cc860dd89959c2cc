"""Errors and warnings meant for users. Each says what was found, what was expected and what to do.

Messages are written with the command line's flags. A Python caller reads them as keywords.
"""

import re
import warnings
from collections.abc import Iterable

# A flag, with its value if that is a number or a known choice. A command in backticks is left as it is.
_FLAG = (
    r"`[^`]*`|(?<![^\s(])--(?P<name>[a-z][a-z-]*[a-z])(?![\w-]|\.\w)(?: (?:(?P<number>-?\d+(?:\.\d+)?)|"
    r"(?P<choice>greedy|beam|prefix|exhaustive|probs|log-probs|logits|TV|VT|BTV|TBV|word|char|token|force|"
    r"unk|jsonl|kenlm|cpu|english|basic))\b)?"
)
_names_flags = False


def name_flags(enabled: bool) -> None:
    """The command line turns this on while it runs."""
    global _names_flags
    _names_flags = enabled


def _worded(message: str) -> str:
    """The message in its reader's terms: `--scale logits` becomes `scale="logits"` in Python."""

    def as_keyword(flag: re.Match[str]) -> str:
        if not flag["name"]:
            return flag[0]
        keyword = flag["name"].replace("-", "_")
        value = flag["number"] or (flag["choice"] and f'"{flag["choice"]}"')
        return f"{keyword}={value}" if value else f"`{keyword}`"

    return message if _names_flags else re.sub(_FLAG, as_keyword, message)


def warn(message: str, stacklevel: int = 2) -> None:
    """As `warnings.warn`, in its reader's terms."""
    warnings.warn(_worded(message), stacklevel=stacklevel + 1)


class OnceWarner:
    """For what every call would otherwise repeat."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def __call__(self, messages: Iterable[str], stacklevel: int = 2) -> None:
        for message in messages:
            if message not in self._told:
                self._told.add(message)
                warn(message, stacklevel + 1)


class BeamError(Exception):
    """The command line prints these without a traceback."""

    exit_status = 1

    def __str__(self) -> str:
        return _worded(super().__str__())


class InputError(BeamError, ValueError):
    """A file or array that cannot be used as it is."""


class UsageError(BeamError, ValueError):
    """Options that are out of range or contradict one another."""

    exit_status = 2
