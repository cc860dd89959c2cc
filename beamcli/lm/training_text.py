"""Turns plain text into the words, characters or tokens that a model is trained on."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Literal

from beamcli.core.characters import with_writable_marks
from beamcli.core.errors import UsageError
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.kneser_ney import Estimate
from beamcli.lm.text import NEMO_OFFSET
from beamcli.lm.tokeniser import UNSPELLABLE, Tokeniser

Unit = Literal["word", "char", "token"]

MAX_TOKENS = 0xD800 - NEMO_OFFSET  # the characters from there on cannot be written
_SPACE = "<space>"
_QUOTATION_MARK = re.compile(r"'(?:(?!\w)|(?<!\w'))")  # an apostrophe has a letter on each side


def sentence_units(
    blocks: Iterable[str], unit: Unit, vocabulary: Vocabulary | None
) -> Iterator[Iterable[str]]:
    """For each block of lines, their units between sentence marks. Empty lines are left out."""
    split = _splitter(unit, vocabulary)
    for block in map(vocabulary_form(vocabulary), blocks) if vocabulary else blocks:
        sentences = filter(None, map(str.split, block.split("\n")))
        yield chain.from_iterable(("<s>", *split(words), "</s>") for words in sentences)


def with_short_space(model: Estimate) -> Estimate:
    """Other decoders expect a character model's space as `|`, which is free unless the text has one."""
    if "|" in model.words:
        return model
    return model._replace(words=["|" if word == _SPACE else word for word in model.words])


def vocabulary_form(vocabulary: Vocabulary) -> Callable[[str], str]:
    """Writes text as the vocabulary would: in its case, and without the punctuation that it lacks."""
    letters = b"".join(vocabulary.pieces).decode(errors="ignore")
    recase = str.upper if letters.isupper() else str.lower if letters.islower() else str
    known = set(letters)
    return lambda text: recase(_QUOTATION_MARK.sub("", with_writable_marks(text, known)))


def _splitter(unit: Unit, vocabulary: Vocabulary | None) -> Callable[[list[str]], Iterable[str]]:
    if unit == "word":
        return iter
    if unit == "char":
        space = "" if vocabulary and not vocabulary.has_word_marks else " "
        return lambda words: [_SPACE if character == " " else character for character in space.join(words)]
    if vocabulary is None:
        raise UsageError("--unit token needs the tokens: give the acoustic model's --vocab")
    if len(vocabulary.pieces) > MAX_TOKENS:
        raise UsageError(f"--unit token takes {MAX_TOKENS:,} tokens at most; use --unit word")
    tokeniser = Tokeniser(vocabulary)
    names = {token: chr(token + NEMO_OFFSET) for token in range(len(vocabulary.pieces))} | {
        UNSPELLABLE: "<unk>"
    }
    return lambda words: map(names.__getitem__, tokeniser.tokens(words))
