"""The options that commands share, each declared once."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from beamcli.cli.signatures import Command, declare, keyword, parameters_of
from beamcli.core import defaults
from beamcli.core.errors import InputError, UsageError
from beamcli.core.settings import (
    DecoderName,
    Distinct,
    Layout,
    LmEngine,
    LmUnit,
    OnMismatch,
    Scale,
    WordMarks,
)
from beamcli.formats.output.writers import FormatName
from beamcli.formats.setting_values import PATH_SETTINGS

INPUT, SEARCH, LM, BIAS, TIMES = "input", "search", "lm", "bias", "times"
PANELS = {
    INPUT: "Reading the input",
    SEARCH: "Search",
    LM: "Language model",
    BIAS: "Hotwords, context and constraints",
    TIMES: "Times",
}
OUTPUT_PANEL, JOB_PANEL = "Output", "Batch jobs"

_INPUTS = Argument(
    help="Files or folders of posteriors; - reads paths from standard input.",
    metavar="INPUT",
)
Inputs = Annotated[list[Path], _INPUTS]
OptionalInputs = Annotated[list[Path] | None, _INPUTS]
_OUTPUT = Option(
    "--output",
    "-o",
    help="Write here, all or nothing.",
    metavar="PATH",
    show_default="standard output",
    rich_help_panel=OUTPUT_PANEL,
)
Output = Annotated[Path | None, _OUTPUT]
OutputOrFolder = Annotated[str | None, _OUTPUT]  # as typed, since a closing slash means a folder


def format_option(default: str, help: str = "What to write.") -> Any:
    return Option(help=help, show_default=default, rich_help_panel=OUTPUT_PANEL)


Format = Annotated[
    FormatName | None,
    format_option(
        "by the suffix of -o, else text, or jsonl for lists and times",
        "What to write. Several inputs' subtitles need -o FOLDER.",
    ),
]
Ids = Annotated[bool, Option(help="Print the id even for a single input.", rich_help_panel=OUTPUT_PANEL)]
Resume = Annotated[
    bool, Option(help="Keep what an earlier run to the same -o finished.", rich_help_panel=JOB_PANEL)
]
Jobs = Annotated[
    int | None,
    Option(
        "--jobs",
        "-j",
        help="Threads to use.",
        metavar="N",
        show_default="all cores",
        rich_help_panel=JOB_PANEL,
        min=1,
    ),
]
Lengths = Annotated[
    Path | None,
    Option(help="A file with the true frame count of each padded matrix.", rich_help_panel=PANELS[INPUT]),
]
Manifest = Annotated[
    Path | None,
    Option(help="JSON Lines with an id, and hotwords or a context for it.", rich_help_panel=PANELS[BIAS]),
]
Shard = Annotated[
    str | None,
    Option(help="Do part I of N, counting from 1 or from 0.", metavar="I/N", rich_help_panel=JOB_PANEL),
]


class _Setting(NamedTuple):
    kind: Any
    help: str
    default: object = None
    flag: str | None = None
    metavar: str | None = None

    def annotation(self, panel: str | None) -> Any:
        # A path stays as typed, so that `none` can be told from `./none`.
        kind: Any = {Path: str, list[Path]: list[str]}.get(self.kind, self.kind)
        option = Option(
            *filter(None, [self.flag]),
            help=self.help,
            metavar=self.metavar or (None if kind == self.kind else "PATH"),
            show_default=self.default is not None and str(self.default),
            rich_help_panel=panel,
        )
        return Annotated[kind | None, option]


_MORE = "or more as other options need"
_SETTINGS = {
    INPUT: {
        "vocab": _Setting(Path, "The model's vocabulary file or processor folder.", "found beside the input"),
        "blank": _Setting(str, "The blank's column (-1 is the last) or label.", "inferred"),
        "word_marks": _Setting(WordMarks, "How the vocabulary marks word boundaries.", "auto"),
        "scale": _Setting(Scale, "What the numbers are.", "auto"),
        "layout": _Setting(Layout, "Order of the batch (B), time (T) and vocabulary (V) axes.", "auto"),
    },
    SEARCH: {
        "decoder": _Setting(DecoderName, "Best path, beam over paths, beam over texts, or exact.", "prefix"),
        "beam_width": _Setting(int, "Hypotheses kept after each frame.", f"{defaults.BEAM_WIDTH}, {_MORE}"),
        "nbest": _Setting(int, "Hypotheses listed for each input.", 1),
        "no_prune": _Setting(bool, "Limit the search by its width alone.", "prune", "--no-prune/--prune"),
        "token_threshold": _Setting(
            float,
            "Skip tokens this many nats below a frame's best.",
            f"{defaults.NARROW_TOKEN_THRESHOLD:g}, or as other options need",
        ),
        "beam_threshold": _Setting(
            float,
            "Drop hypotheses this many nats below the best.",
            f"{defaults.NARROW_BEAM_THRESHOLD:g}, {_MORE}",
        ),
        "max_tokens": _Setting(int, "Most tokens tried in a frame.", defaults.MAX_TOKENS),
        "keep_duplicates": _Setting(
            bool,
            "With --decoder beam, list every path of a text.",
            None,
            "--keep-duplicates/--merge-duplicates",
        ),
        "show_path": _Setting(
            bool, "With --decoder greedy or beam, give each frame's token.", None, "--show-path/--hide-path"
        ),
        "distinct": _Setting(Distinct, "normalised also merges variants in case and punctuation.", "text"),
        "length_penalty": _Setting(float, "Rank by the score over the length to this power.", 0),
    },
    LM: {
        "lm": _Setting(
            list[Path], "An ARPA file or KenLM binary. Repeat it to mix models; none turns it off."
        ),
        "lm_weights": _Setting(str, "Each model's share of the mixture.", "equal", metavar="X,X"),
        "alpha": _Setting(
            float, "Weight of the language model.", f"{defaults.ALPHA:g}; less for a small model"
        ),
        "beta": _Setting(float, "Bonus for each word.", f"{defaults.BETA:g} with --lm, else 0"),
        "unk_weight": _Setting(
            float, "Weight of the cost of spelling a word that the model lacks.", defaults.UNK_WEIGHT
        ),
        "score_boundary": _Setting(
            bool, "Score the start and end of the sentence.", "yes", "--score-boundary/--no-score-boundary"
        ),
        "lm_unit": _Setting(LmUnit, "What the model's entries are.", "auto"),
        "lm_engine": _Setting(LmEngine, "What reads the model.", "builtin"),
        "unigrams": _Setting(Path, "The word list of a binary that was built without one."),
    },
    BIAS: {
        "hotword": _Setting(list[str], "A word or phrase to favour; may be repeated."),
        "hotwords": _Setting(list[Path], "A file of such phrases, one a line; may be repeated."),
        "hotword_bonus": _Setting(
            float,
            "Bonus in nats for a phrase with no weight of its own.",
            f"{defaults.LARGEST_HOTWORD_BONUS:g}, or less for a long list",
        ),
        "context": _Setting(Path, "Text related to what is said, such as an agenda or slides."),
        "lexicon": _Setting(Path, "The allowed words, with or without spellings."),
        "grammar": _Setting(Path, "The allowed sentences: JSGF, a plain list or an OpenFst text acceptor."),
        "regex": _Setting(str, "A pattern for the whole transcript."),
        "on_mismatch": _Setting(
            OnMismatch,
            "Outside the constraint: write it and flag it, mark it unknown, or never leave.",
            "open",
        ),
        "mismatch_cost": _Setting(float, "Cost in nats of leaving the constraint.", defaults.MISMATCH_COST),
    },
    TIMES: {
        "timestamps": _Setting(
            bool, "Give times and confidence for words and tokens.", None, "--timestamps/--no-timestamps"
        ),
        "frame_seconds": _Setting(float, "Length of a frame, to give times in seconds."),
        "split_pause": _Setting(float, "End a segment at each pause this long.", metavar="SECONDS"),
    },
}
_NOT_FOR_TEXT = {
    "hotwords": "--hotwords takes a file, and --hotword a phrase",
    "context": "--context takes a file that holds the text",
}
_CONFIG = _Setting(Path, "A settings.toml, or a report to repeat. Typed options override it.")


def with_settings(
    *groups: str, without: Collection[str] = (), reworded: Mapping[str, tuple[str | None, str]] | None = None
) -> Callable[[Command], Command]:
    """Adds `--config` and the groups' options (all, if none is named) to a command.

    The command's parameter `options` receives those that were typed, under their names in `Settings`.
    `reworded` gives the help (None keeps it) and the default of options that differ in this command.
    """
    added = {"config": _CONFIG.annotation(None)}
    for group in groups or _SETTINGS:
        for name, setting in _SETTINGS[group].items():
            help, default = (reworded or {}).get(name, (None, setting.default))
            added[name] = setting._replace(help=help or setting.help, default=default).annotation(
                PANELS[group]
            )
    added = {name: annotation for name, annotation in added.items() if name not in without}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**values: Any) -> Any:
            typed = {name: values.pop(name) for name in added}
            options = {name: _read(name, value) for name, value in typed.items() if value not in (None, [])}
            return command(options=options, **values)

        own = [parameter for parameter in parameters_of(command) if parameter.name != "options"]
        return declare(wrapper, [*own, *starmap(keyword, added.items())])

    return decorate


def _read(name: str, value: Any) -> Any:
    if name in (*PATH_SETTINGS, "config"):
        return _files(name, value if isinstance(value, list) else [value])
    if name == "lm_weights":
        try:
            return tuple(map(float, value.split(",")))
        except ValueError:
            raise UsageError(f"--lm-weights is {value!r}; expected numbers such as 0.7,0.3") from None
    if name == "blank" and re.fullmatch(r"-?[0-9]+", value):
        return int(value)
    if name == "hotword":
        if files := [
            word for word in value if word.endswith((".txt", ".csv", ".tsv")) and Path(word).is_file()
        ]:
            raise UsageError(f"{files[0]} is a file; --hotword takes a phrase, and --hotwords a file")
        return tuple(value)
    return value


def _files(name: str, typed: list[str]) -> Path | tuple[Path, ...] | None:
    """`none` drops what came before it, in a settings file or on the command line."""
    paths: list[Path] = []
    for word in typed:
        paths = [] if word == "none" and name != "vocab" else [*paths, Path(word)]
        if name in _NOT_FOR_TEXT and paths and not os.path.exists(word):  # noqa: PTH110 (it may be too long)
            raise InputError(f"there is no file {word!r}; {_NOT_FOR_TEXT[name]}")
    return tuple(paths) if len(paths) > 1 else next(iter(paths), None)
