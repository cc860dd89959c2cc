"""Turns text as people have it into the words, characters or tokens that the decoder will look up."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Literal

from beamcli.core.characters import Alphabet, marks_in, unspaced_pattern
from beamcli.core.errors import UsageError
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.pieces import joined_pieces
from beamcli.lm.text import NEMO_OFFSET
from beamcli.lm.tokeniser import UNSPELLABLE, Tokeniser

Unit = Literal["word", "char", "token"]

MAX_TOKENS = 0xD800 - NEMO_OFFSET  # the characters from there on cannot be written
SPACE_ENTRY = "<space>"
# The decoder treats a mark alike wherever it stands. These are letters to it, and any other is a word.
_WORD_MARKS = frozenset("'-_@#&%/\\*·[]")
_QUOTATION = re.compile(r"'(?<!\w')(?=\w)(.{1,300}?)(?<=\S)'(?!\w)")
_SENTENCE_END = re.compile(r"[.!?](?=[\"'”’»)]*\s)|[。！？।؟]")
# Text that is cut into words has a space after every few characters.
_LONGEST_SEGMENTED_RUN = 8


def natural_unit(text: str) -> Unit:
    """Characters for text that is mostly in a script without spaces and has not been cut into words."""
    if text.isascii():
        return "word"
    marked = unspaced_pattern().sub("\0", text)
    count, spaces = marked.count("\0"), len(re.findall(r"\0[^\S\n]+(?=\0)", marked))
    is_unsegmented = count > sum(map(str.isalpha, marked)) and count > _LONGEST_SEGMENTED_RUN * spaces
    return "char" if is_unsegmented else "word"


def written_form(vocabulary: Vocabulary | None) -> Callable[[str], str]:
    """Writes lines as the acoustic model would. Where it cannot end a sentence with a mark, the line ends."""
    alphabet = Alphabet(joined_pieces(vocabulary.pieces)) if vocabulary else None

    def write(text: str) -> str:
        text = _QUOTATION.sub(r"\1", text.replace("’", "'").replace("‘", "'"))
        if alphabet is None:
            return text
        text = _SENTENCE_END.sub(lambda end: end[0] if end[0] in alphabet else "\n", text)
        return alphabet.write(text)

    return write


def with_marks_apart(text: str) -> str:
    """So that the model of "a brain." knows "brain"."""
    text = text.replace("’", "'").replace("--", " ")
    return text.translate({ord(mark): f" {mark} " for mark in marks_in(text) - _WORD_MARKS})


def sentence_units(
    blocks: Iterable[str], unit: Unit, vocabulary: Vocabulary | None
) -> Iterator[Iterable[str]]:
    """For each block of lines, their units between sentence marks. Empty lines are left out."""
    split = _splitter(unit, vocabulary)
    for block in blocks:
        sentences = filter(None, map(str.split, block.split("\n")))
        yield chain.from_iterable(("<s>", *split(words), "</s>") for words in sentences)


def _splitter(unit: Unit, vocabulary: Vocabulary | None) -> Callable[[list[str]], Iterable[str]]:
    if unit == "word":
        return iter
    if unit == "char":
        space = "" if vocabulary and not vocabulary.has_word_marks else " "
        return lambda words: [
            SPACE_ENTRY if character == " " else character for character in space.join(words)
        ]
    if vocabulary is None:
        raise UsageError("--unit token needs the tokens: give the acoustic model's --vocab")
    if len(vocabulary.pieces) > MAX_TOKENS:
        raise UsageError(f"--unit token takes {MAX_TOKENS:,} tokens at most; use --unit word")
    tokeniser = Tokeniser(vocabulary)
    names = {token: chr(token + NEMO_OFFSET) for token in range(len(vocabulary.pieces))}
    names[UNSPELLABLE] = "<unk>"
    return lambda words: map(names.__getitem__, tokeniser.tokens(words))
