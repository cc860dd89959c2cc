"""Finds the command that was asked for, runs it, and turns every expected failure into an exit status."""

import errno
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated

import typer

from beamcli.cli.display import report_error, report_warning
from beamcli.cli.signatures import Command, with_conventions
from beamcli.cli.typer_classes import PlainCommand, PlainGroup
from beamcli.core.errors import BeamError, name_flags
from beamcli.core.version import __version__

# A command is the function `command`, or the Typer `app`, of a module that is imported only when needed.
COMMANDS = {
    "transcribe": "Audio to text",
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
            asked = [name for name in words[:1] if name in COMMANDS]
            build_app(asked or COMMANDS)(words, prog_name="beamcli")
    except SystemExit as stop:
        return int(stop.code or 0)
    finally:
        name_flags(False)
    return 0


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=PlainGroup,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["--help", "-h"]},
    )

    @app.callback()
    def root(
        version: Annotated[
            bool, typer.Option("--version", help="Show the release.", callback=_show_version)
        ] = False,
    ) -> None:
        """Beam search for CTC and autoregressive models: transcripts, N-best lists and error rates.

        Example: beamcli decode sample_data/posteriors.npy
        """

    for name in names:
        module = import_module("beamcli.cli.commands." + {"eval": "evaluate"}.get(name, name))
        if hasattr(module, "command"):
            app.command(name, cls=PlainCommand, rich_help_panel=COMMANDS[name])(_guarded(module.command))
            continue
        group = typer.Typer(cls=PlainGroup, help=module.app.info.help, no_args_is_help=True)
        for member in module.app.registered_commands:
            group.command(member.name, cls=PlainCommand)(_guarded(member.callback))
        app.add_typer(group, name=name, rich_help_panel=COMMANDS[name])
    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"beamcli {__version__}")
        raise typer.Exit


def _guarded(command: Command) -> Command:
    """Typer has its own idea of closed pipes and the like, so they are settled before it sees them."""
    return _clean_exits()(with_conventions(command))


@contextmanager
def _clean_exits() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: report_warning(str(message))
            yield
            sys.stdout.flush()
    except BeamError as error:
        report_error(str(error))
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        report_error("interrupted")
        sys.exit(INTERRUPTED)
    except OSError as error:
        # Windows calls a write to a closed pipe an invalid argument.
        if error.errno == errno.EPIPE or (os.name, error.errno, error.filename) == ("nt", errno.EINVAL, None):
            sys.exit(PIPE_CLOSED)
        report_error(f"{error.filename or 'cannot go on'}: {error.strerror or error}")
        sys.exit(1)
    except MemoryError:
        report_error("out of memory; try a smaller --beam-width or --nbest, or fewer --jobs")
        sys.exit(1)
