"""Trains an n-gram model on plain text and writes it as ARPA."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from beamcli.core.characters import case_of, is_unspaced
from beamcli.core.errors import UsageError, warn
from beamcli.core.layouts.ngram import MAX_ORDER
from beamcli.core.settings import Settings, WordMarks, check_choice
from beamcli.formats.compressed import compressing
from beamcli.formats.corpus import Corpus, corpus_blocks, corpus_files
from beamcli.formats.output.atomic import atomic_output, is_standard_output
from beamcli.formats.posteriors.matrices import MatrixReader
from beamcli.formats.settings_file import settings_paths
from beamcli.lm.arpa_writer import arpa_blocks
from beamcli.lm.kneser_ney import END, Estimate, estimate
from beamcli.lm.training_text import (
    SPACE_ENTRY,
    Unit,
    natural_unit,
    sentence_units,
    with_marks_apart,
    written_form,
)


class TrainedModel(NamedTuple):
    unit: Unit
    sentences: int
    units: int
    counts: tuple[int, ...]  # of n-grams, by order
    fallback_orders: tuple[int, ...]  # those whose counts gave no usable discounts


def train_lm(
    sentences: Corpus,
    output: str | os.PathLike[str],
    order: int = 4,
    *,
    prune: Sequence[int] = (0,),
    unit: Unit | None = None,
    vocab: Any = None,
    blank: int | str | None = None,
    word_marks: WordMarks = "auto",
    as_is: bool = False,
    ids: bool | None = None,
) -> TrainedModel:
    """Estimates a modified Kneser-Ney model from strings, a file, or a list of `Path`s."""
    _check_options(Path(output), order, list(prune), unit)
    settings = Settings(vocab=vocab, blank=blank, word_marks=word_marks)
    vocabulary = None if vocab is None else MatrixReader(settings).vocabulary
    with atomic_output(output, [*corpus_files(sentences), *settings_paths(settings).values()]) as stream:
        blocks = corpus_blocks(sentences, ids, may_guess=False)
        first = next(blocks, "")
        unit, blocks = unit or natural_unit(first), chain([first], blocks)
        if not as_is:
            blocks = map(written_form(vocabulary), blocks)
            blocks = map(with_marks_apart, blocks) if unit == "word" else blocks
        # Its entry for the space tells a character model from one of spelled-out words.
        has_spaces = not is_unspaced(first) and (vocabulary is None or vocabulary.has_word_marks)
        known = [SPACE_ENTRY] if unit == "char" and has_spaces else []
        model = estimate(sentence_units(blocks, unit, vocabulary), order, prune, known)
        model = _with_short_space(model) if unit == "char" else model
        if is_standard_output(output):
            stream.writelines(map(bytes.decode, arpa_blocks(model)))
        else:
            with compressing(stream.buffer, Path(output).suffix) as writer:
                writer.writelines(arpa_blocks(model))
    entries = " ".join(model.words[END + 1 :])
    if (
        vocabulary is None
        and not as_is
        and case_of(entries.split()) == "mixed"
        and entries != entries.lower()
    ):
        message = "the text is in mixed case; if the acoustic model writes one case, train with its --vocab"
        warn(message)
    counts = tuple(len(section.words) for section in model.sections)
    return TrainedModel(unit, model.sentences, model.units, counts, tuple(model.fallback_orders))


def _check_options(output: Path, order: int, prune: list[int], unit: Unit | None) -> None:
    if not (isinstance(order, int) and 1 <= order <= MAX_ORDER):
        raise UsageError(f"--order is {order!r}; expected 1 to {MAX_ORDER}")
    if not 0 < len(prune) <= order or prune != sorted(prune) or prune[0] < 0:
        given = ",".join(map(str, prune))
        raise UsageError(f"--prune is {given}; expected up to {order} counts that never fall, such as 0,0,1")
    if unit is not None:
        check_choice("unit", unit, Unit)
    if output.suffix in (".bin", ".binary", ".klm"):
        raise UsageError(f"this writes ARPA text, not a KenLM binary; name it {output.with_suffix('.arpa')}")


def _with_short_space(model: Estimate) -> Estimate:
    """Other decoders expect a character model's space as `|`, which is free unless the text has one."""
    if "|" in model.words:
        return model
    return model._replace(words=["|" if word == SPACE_ENTRY else word for word in model.words])
