"""Finds the command that was asked for, runs it, and turns every expected failure into an exit status."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from beamcli.cli.display import report_error, warn
from beamcli.cli.parameters import Command, for_typer, parse
from beamcli.core.errors import BeamError, name_flags
from beamcli.core.version import __version__

if TYPE_CHECKING:
    import typer

# A command is the function `command`, or the Typer `app`, of a module that is imported only when needed.
COMMANDS = {
    "decode": "CTC decoding",
    "stream": "CTC decoding",
    "align": "CTC decoding",
    "inspect": "CTC decoding",
    "eval": "Measuring and tuning",
    "tune": "Measuring and tuning",
    "sweep": "Measuring and tuning",
    "lm": "Language and neural models",
    "rescore": "Language and neural models",
    "generate": "Language and neural models",
    "posteriors": "Language and neural models",
}
# What a shell reports for a process ended by SIGINT and by SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141


def run(words: Sequence[str]) -> int:
    """Runs one command line and returns its exit status."""
    name_flags(True)
    try:
        with _clean_exits():
            _dispatch(list(words))
    except SystemExit as stop:
        return int(stop.code or 0)
    finally:
        name_flags(False)
    return 0


def build_app(names: Iterable[str] = COMMANDS) -> "typer.Typer":
    import typer

    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["--help", "-h"]},
    )

    @app.callback()
    def root(
        version: Annotated[bool, typer.Option("--version", metavar=" ", help="Show the release.")] = False,
    ) -> None:
        """Beam search for CTC and autoregressive models: transcripts, N-best lists and error rates.

        Example: beamcli decode sample_data/posteriors.npy
        """

    for name in names:
        module = _module(name)
        if hasattr(module, "command"):
            app.command(name, rich_help_panel=COMMANDS[name])(_guarded(module.command))
            continue
        group = typer.Typer(help=module.app.info.help, no_args_is_help=True)
        for member in module.app.registered_commands:
            group.command(member.name)(_guarded(member.callback))
        app.add_typer(group, name=name, rich_help_panel=COMMANDS[name])
    return app


def _module(name: str) -> Any:
    return import_module("beamcli.cli.commands." + {"eval": "evaluate"}.get(name, name))


def _dispatch(words: list[str]) -> None:
    name = words[0] if words else ""
    if name == "--version":
        print(f"beamcli {__version__}")
        return
    command = getattr(_module(name), "command", None) if name in COMMANDS else None
    if command and (values := parse(command, words[1:])) is not None:
        command(**values)
    else:
        build_app([name] if name in COMMANDS else COMMANDS)(words, prog_name="beamcli")


def _guarded(command: Command) -> Command:
    """Typer has its own idea of closed pipes and the like, so they are settled before it sees them."""
    return _clean_exits()(for_typer(command))


@contextmanager
def _clean_exits() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            try:
                yield
            finally:
                sys.stdout.flush()
    except BeamError as error:
        report_error(str(error))
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        report_error("interrupted")
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        sys.exit(PIPE_CLOSED)
    except OSError as error:
        report_error(f"{error.filename or 'cannot go on'}: {error.strerror or error}")
        sys.exit(1)
    except MemoryError:
        report_error("out of memory; try a smaller --beam-width or --nbest, or fewer --jobs")
        sys.exit(1)
