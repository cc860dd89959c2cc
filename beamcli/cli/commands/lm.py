"""`beamcli lm`: training and testing n-gram language models."""

import math
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO

import typer
from typer import Argument, Option

from beamcli.cli.display import note, progress, safe, warn
from beamcli.cli.options import INPUT, LM, PANELS, Output, with_settings
from beamcli.core.errors import InputError, UsageError
from beamcli.core.layouts.ngram import MAX_ORDER
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.formats.compressed import compressing
from beamcli.formats.corpus import begins_with_ids, read_corpus, without_ids
from beamcli.formats.output.atomic import atomic_output, is_standard_output
from beamcli.formats.output.nbest import json_line
from beamcli.formats.posteriors.matrices import MatrixReader
from beamcli.formats.settings_file import resolve_settings, settings_paths
from beamcli.lm.arpa_writer import arpa_blocks
from beamcli.lm.kneser_ney import FALLBACK_DISCOUNTS, Estimate, estimate
from beamcli.lm.ngram import load_ngram
from beamcli.lm.perplexity import SentenceScore, SentenceScorer, Totals
from beamcli.lm.training_text import Unit, sentence_units, with_short_space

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
Scored = tuple[str, SentenceScore]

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
    unit: Annotated[Unit, Option(help="What the n-grams are made of; token needs --vocab.")] = "word",
    ids: Ids = None,
    vocab: Vocab = None,
) -> None:
    """Estimate a modified Kneser-Ney model from text and write it as ARPA (.gz and .xz compress it).

    The text is taken as it is. With --vocab it is put in the vocabulary's case and punctuation.

    Example:
        beamcli lm train sample_data/corpus.txt --order 3 -o model.arpa
    """
    if not 1 <= order <= MAX_ORDER:
        raise UsageError(f"--order is {order}; expected 1 to {MAX_ORDER}")
    thresholds, texts = _thresholds(prune, order), _or_standard_input(texts)
    if output and output.suffix in (".bin", ".binary", ".klm"):
        raise UsageError(f"this writes ARPA text, not a KenLM binary; name it {output.with_suffix('.arpa')}")
    settings = Settings(vocab=vocab, **options)
    vocabulary = _vocabulary(settings)
    with atomic_output(output, _sources(texts, settings)) as stream:
        units = sentence_units(_read(texts, ids, may_guess=False), unit, vocabulary)
        model = estimate(units, order, thresholds)
        model = with_short_space(model) if unit == "char" else model
        blocks = progress(arpa_blocks(model), "Writing")
        if is_standard_output(output):
            stream.writelines(map(bytes.decode, blocks))
        else:
            with compressing(stream.buffer, Path(output or "").suffix) as writer:
                writer.writelines(blocks)
    _summarise(model, unit)
    marked = sum(word[-1] in ",.;:?!" and len(word) > 1 for word in model.words)
    if unit == "word" and vocabulary is None and marked > len(model.words) / 20:
        warn("many words end in punctuation; if the acoustic model writes none, train with its --vocab")


@app.command("score")
@with_settings(LM, INPUT, without=(*_MATRIX_OPTIONS, "alpha", "beta", "unk_weight", "lm_engine"))
def score(
    options: dict[str, Any],
    texts: Texts = None,
    output: Output = None,
    format: Annotated[Literal["text", "json"], Option(help="How to write the scores.")] = "text",
    summary: Annotated[bool, Option("--summary", help="Leave out the sentences' own scores.")] = False,
    ids: Ids = None,
    vocab: Vocab = None,
) -> None:
    """Give each sentence's log10 probability, then the perplexity and the rate of unknown words.

    The text is put in the model's case and unit first. A model over tokens needs --vocab.

    Example:
        beamcli lm score sample_data/refs.txt --lm sample_data/lm.arpa
    """
    settings = resolve_settings(options | ({"vocab": vocab} if vocab else {}))
    if settings.lm is None:
        raise UsageError("name the model with --lm, as in: beamcli lm score TEXT --lm MODEL")
    texts, totals = _or_standard_input(texts), Totals()
    with atomic_output(output, [*_sources(texts, settings), options.get("config")]) as stream:
        model = load_ngram(settings.lm, settings.unigrams)
        scorer = SentenceScorer(model, settings.lm_unit, _vocabulary(settings))
        scored = _scored(scorer, _read(texts, ids, may_guess=True), totals)
        first = next(scored, None)
        if first is None:
            raise InputError("the text has no sentences; expected one on each line")
        shown = (pair for pair in chain([first], scored) if not summary)
        (_write_json if format == "json" else _write_text)(stream, shown, totals, scorer.text.unit)
    if totals.unknown_rate > 0.5:
        warn(f"the model lacks most of the text's {scorer.text.unit}s; check its language, or set --lm-unit")


def _vocabulary(settings: Settings) -> Vocabulary | None:
    return None if settings.vocab is None else MatrixReader(settings).vocabulary


def _sources(texts: list[Path], settings: Settings) -> list[Path]:
    return [*texts, *settings_paths(settings).values(), Path("/dev/stdin")]


def _read(texts: list[Path], ids: bool | None, may_guess: bool) -> Iterator[str]:
    """Serial numbers look like ids, so where a wrong guess would go unseen the user has to say."""
    for text in texts:
        has_ids = ids
        for block in read_corpus(text):
            if has_ids is None and (has_ids := begins_with_ids(block)):
                found = f"the lines of {text} seem to begin with ids"
                if not may_guess:
                    raise UsageError(f"{found}; give --ids to leave them out, or --no-ids to keep them")
                note(f"{found}, which are left out; --no-ids keeps them")
            yield without_ids(block) if has_ids else block


def _scored(scorer: SentenceScorer, blocks: Iterable[str], totals: Totals) -> Iterator[Scored]:
    for block in blocks:
        sentences = [" ".join(words) for words in map(str.split, block.split("\n")) if words]
        for sentence, found in zip(sentences, scorer.score(sentences), strict=True):
            totals.add(found)
            yield sentence, found


def _write_text(stream: TextIO, scored: Iterable[Scored], totals: Totals, unit: str) -> None:
    for index, (sentence, found) in enumerate(scored):
        heading = "" if index else f"log10\t{unit}s\tunknown\ttext\n"
        stream.write(f"{heading}{found.log10:.4f}\t{found.units}\t{found.unknown}\t{safe(sentence)}\n")
    stream.write(
        f"# sentences: {totals.sentences:,}; {unit}s: {totals.units:,}; "
        f"unknown: {totals.unknown:,} ({totals.unknown_rate:.2%})\n"
        f"# perplexity: {totals.perplexity:.2f}; without unknown {unit}s: {totals.known_perplexity:.2f}\n"
    )


def _write_json(stream: TextIO, scored: Iterable[Scored], totals: Totals, unit: str) -> None:
    """One object, written as it goes so that memory stays flat."""
    stream.write('{"scores": [')
    for index, (sentence, found) in enumerate(scored):
        record = {
            "text": sentence,
            "log10": round(found.log10, 6),
            "lm": round(found.log10 * math.log(10), 6),
        }
        stream.write(
            ("," if index else "\n ") + json_line(record | {"units": found.units, "unknown": found.unknown})
        )
    names = "sentences", "units", "unknown", "unknown_rate", "log10", "perplexity", "known_perplexity"
    stream.write("], " + json_line({"unit": unit} | {name: getattr(totals, name) for name in names})[1:])


def _thresholds(prune: str, order: int) -> list[int]:
    fields = prune.replace(",", " ").split()
    counts = [int(field) for field in fields if re.fullmatch("[0-9]{1,9}", field)]
    if not 0 < len(counts) == len(fields) <= order or counts != sorted(counts):
        raise UsageError(
            f"--prune is {prune!r}; expected up to {order} counts that never fall, such as 0,0,1"
        )
    return counts


def _or_standard_input(texts: list[Path] | None) -> list[Path]:
    if not texts and sys.stdin.isatty():
        raise UsageError("name a text file, or pipe text in")
    for text in texts or ():
        if text.name.isdigit() and not text.exists():
            raise UsageError(f"there is no file {text}; if it belongs to --prune, use commas: --prune 0,0,1")
    return texts or [Path("-")]


def _summarise(model: Estimate, unit: Unit) -> None:
    counts = [f"{len(section.words):,} {order}-grams" for order, section in enumerate(model.sections, 1)]
    note(f"{model.sentences:,} sentences of {model.units:,} {unit}s gave {', '.join(counts)}")
    if model.fallback_orders:
        note(
            f"the counts of order {_listed(model.fallback_orders)} are too few or too regular to estimate "
            f"discounts, so {_listed(FALLBACK_DISCOUNTS)} were used"
        )


def _listed(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)
