"""`beamcli lm`: training and testing n-gram language models."""

import re
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO

import typer
from typer import Argument, Option

from beamcli.cli.display import note
from beamcli.cli.options import INPUT, LM, PANELS, Output, with_settings
from beamcli.core.errors import UsageError
from beamcli.formats.corpus import corpus_files
from beamcli.formats.output.atomic import atomic_output
from beamcli.formats.output.nbest import json_line
from beamcli.formats.output.terminal import safe
from beamcli.formats.output.writers import promised_format
from beamcli.formats.settings_file import resolve_settings, settings_paths
from beamcli.lm.kneser_ney import FALLBACK_DISCOUNTS
from beamcli.lm.perplexity import CorpusScore, SentenceScore, score_lm
from beamcli.lm.training import train_lm
from beamcli.lm.training_text import Unit

app = typer.Typer(help="Train an n-gram language model, or score text with one.")

Texts = Annotated[
    list[Path] | None,
    Argument(
        help="UTF-8 text with a sentence on each line, plain or compressed.",
        metavar="TEXT",
        show_default="standard input",
    ),
]
Ids = Annotated[
    bool | None,
    Option(
        "--ids/--no-ids",
        help="Whether each line begins with an id, which is left out.",
        show_default="inferred",
    ),
]
Vocab = Annotated[
    Path | None,
    Option(help="The acoustic model's vocabulary file or processor folder.", rich_help_panel=PANELS[INPUT]),
]

# There are no matrices here, and so no vocabulary beside them.
_MATRIX_OPTIONS = ("vocab", "scale", "layout")


@app.command("train")
@with_settings(INPUT, without=(*_MATRIX_OPTIONS, "config"))
def train(
    options: dict[str, Any],
    texts: Texts = None,
    output: Output = None,
    order: Annotated[int, Option(help="Length of the longest n-grams.", metavar="N")] = 4,
    prune: Annotated[
        str,
        Option(
            help="Drop n-grams seen at most this often: a count for each order, the last repeating.",
            metavar="0,0,1",
        ),
    ] = "0",
    unit: Annotated[
        Unit | None,
        Option(
            help="What the n-grams are made of; token needs --vocab.",
            show_default="word; char for text without spaces",
        ),
    ] = None,
    as_is: Annotated[
        bool, Option("--as-is", help="Leave case and punctuation alone, as lmplz does.")
    ] = False,
    ids: Ids = None,
    vocab: Vocab = None,
) -> None:
    """Estimate a modified Kneser-Ney model from text and write it as ARPA (.gz and .xz compress it).

    Punctuation is set apart from words. With --vocab, the text is written as the acoustic model would.

    Example:
        beamcli lm train sample_data/corpus.txt --order 3 -o model.arpa
    """
    model = train_lm(
        _or_standard_input(texts),
        output or "-",
        order,
        prune=_counts(prune),
        unit=unit,
        vocab=vocab,
        as_is=as_is,
        ids=ids,
        **options,
    )
    counts = [f"{count:,} {order}-grams" for order, count in enumerate(model.counts, 1)]
    note(f"{model.sentences:,} sentences of {model.units:,} {model.unit}s gave {', '.join(counts)}")
    if model.fallback_orders:
        note(
            f"the counts of order {_listed(model.fallback_orders)} are too few or too regular to estimate "
            f"discounts, so {_listed(FALLBACK_DISCOUNTS)} were used"
        )


@app.command("score")
@with_settings(LM, INPUT, without=(*_MATRIX_OPTIONS, "alpha", "beta", "unk_weight", "lm_engine"))
def score(
    options: dict[str, Any],
    texts: Texts = None,
    output: Output = None,
    format: Annotated[
        Literal["text", "json"] | None,
        Option(help="How to write the scores.", show_default="by the suffix of -o, else text"),
    ] = None,
    summary: Annotated[bool, Option("--summary", help="Leave out the sentences' own scores.")] = False,
    ids: Ids = None,
    vocab: Vocab = None,
) -> None:
    """Give each sentence's log10 probability, then the perplexity and the rate of unknown words.

    The text is put in the model's case and unit first. A model over tokens needs --vocab.

    Example:
        beamcli lm score sample_data/refs.txt --lm sample_data/lm.arpa
    """
    options, texts = options | ({"vocab": vocab} if vocab else {}), _or_standard_input(texts)
    name = format or promised_format(output, {".txt": "text", ".tsv": "text", ".json": "json"})
    write_row, write_totals = (_json_row, _json_totals) if name == "json" else (_text_row, _text_totals)
    sources = [
        *corpus_files(texts),
        *settings_paths(resolve_settings(options)).values(),
        options.get("config"),
    ]
    with atomic_output(output, sources) as stream:
        # Rows are written as they come, so that memory stays flat.
        on_score = (lambda *_: None) if summary else partial(write_row, stream)
        write_totals(stream, score_lm(texts, ids=ids, on_score=on_score, **options), not summary)


def _text_row(stream: TextIO, found: SentenceScore, totals: CorpusScore) -> None:
    heading = f"log10\t{totals.unit}s\tunknown\ttext\n" if totals.sentences == 1 else ""
    stream.write(f"{heading}{found.log10:.4f}\t{found.units}\t{found.unknown}\t{safe(found.text)}\n")


def _text_totals(stream: TextIO, totals: CorpusScore, has_rows: bool) -> None:
    stream.write(
        f"# sentences: {totals.sentences:,}; {totals.unit}s: {totals.units:,}; "
        f"unknown: {totals.unknown:,} ({totals.unknown_rate:.2%})\n"
        f"# perplexity: {totals.perplexity:.2f}; "
        f"without unknown {totals.unit}s: {totals.known_perplexity:.2f}\n"
    )


def _json_row(stream: TextIO, found: SentenceScore, totals: CorpusScore) -> None:
    row = {"text": found.text, "log10": round(found.log10, 6), "lm": round(found.lm, 6)}
    row |= {"units": found.units, "unknown": found.unknown}
    stream.write(('{"scores": [\n ' if totals.sentences == 1 else ",") + json_line(row))


def _json_totals(stream: TextIO, totals: CorpusScore, has_rows: bool) -> None:
    names = "unit", "sentences", "units", "unknown", "unknown_rate", "log10", "perplexity", "known_perplexity"
    start = "" if has_rows else '{"scores": ['
    stream.write(start + "], " + json_line({name: getattr(totals, name) for name in names})[1:])


def _counts(prune: str) -> list[int]:
    if not re.fullmatch("[0-9]{1,9}([, ]+[0-9]{1,9})*", prune.strip()):
        raise UsageError(f"--prune is {prune!r}; expected counts such as 0,0,1")
    return [int(field) for field in prune.replace(",", " ").split()]


def _or_standard_input(texts: list[Path] | None) -> list[Path]:
    if not texts and sys.stdin.isatty():
        raise UsageError("name a text file, or pipe text in")
    for text in texts or ():
        if text.name.isdigit() and not text.exists():
            raise UsageError(f"there is no file {text}; if it belongs to --prune, use commas: --prune 0,0,1")
    return texts or [Path("-")]


def _listed(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)
