"""Turns grammars and regular expressions into the automata that constrain a search."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.characters import fold, marks_in, with_writable_marks
from beamcli.core.errors import InputError, UsageError
from beamcli.core.layouts.automaton import Automaton
from beamcli.formats.text import read_text
from beamcli.runtime.cache import Arrays, cached_arrays, file_stamp
from beamcli.scorers.grammar.openfst import looks_like_openfst, read_openfst
from beamcli.scorers.grammar.sentences import sentence_trie
from beamcli.scorers.grammar.spelling import spell, to_automaton
from beamcli.scorers.grammar.word_graph import WordGraph, determinise

MAX_CHARACTERS = 20_000_000

_JSGF = r"(?im)\A\s*#JSGF|(?:^|;)[ \t]*(?:public\s+)?<[^<>\n]+>\s*="
_OTHER_FORMATS = r'(?m)\A\s*(?:<\?xml|<grammar\b|#ABNF|\{\s*"|\[\s*["{])|^[ \t]*\S+[ \t]*::='
# Left by exports and word processors. A sentence that kept one could never be matched.
_INVISIBLE = {"\0": " ", "\u200b": " ", "\ufeff": "", "\xad": ""}


class Constraint(NamedTuple):
    automaton: Automaton
    exact: bool  # whether it reads the transcript's own bytes, and not folded text
    marks: frozenset[str]  # the punctuation that a grammar uses
    words: tuple[str, ...]  # a grammar's words, as written


def load_grammar(source: Any, alphabet: str | None = None) -> Constraint:
    """From the path of a JSGF, OpenFst or sentence file, or from a list of sentences.

    `alphabet` holds the characters that the model can write. Other punctuation is left out of the grammar.
    """
    if not isinstance(source, str | os.PathLike):
        sentences = list(source) if isinstance(source, Iterable) else [source]
        if not sentences or not all(isinstance(sentence, str) for sentence in sentences):
            raise UsageError("grammar takes a path, or a list of one or more sentences as strings")
        return _compile(sentences, alphabet)
    path = Path(source)
    text = read_text(path)
    try:
        return _load(text, path, alphabet)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def compile_regex(pattern: str) -> Constraint:
    """Accepts the transcripts that `re.fullmatch` does."""
    from beamcli.scorers.grammar.regex import regex_automaton

    if not isinstance(pattern, str):
        raise UsageError(f"--regex is {pattern!r}; expected the pattern as a string")
    try:
        return Constraint(regex_automaton(pattern), True, frozenset(), ())
    except InputError as error:
        raise UsageError(f"--regex cannot be used: {error}") from None


def _check_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(f"the grammar has {characters:,} characters, and the limit is {MAX_CHARACTERS:,}")


def _load(text: str, path: Path, alphabet: str | None) -> Constraint:
    _check_size(len(text))
    suffixes = {suffix.lower() for suffix in path.suffixes}
    lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("# ")]
    if not lines:
        raise InputError("the grammar is empty")
    if ".list" in suffixes:
        return _compile(lines, alphabet)
    if re.search(_OTHER_FORMATS, text[:10_000]):
        raise InputError(
            "this looks like SRGS, BNF or JSON; expected JSGF, OpenFst text or one sentence a line"
        )
    if suffixes & {".jsgf", ".gram"} or ("<" in text and re.search(_JSGF, text)):
        return _load_jsgf(text, path, alphabet)
    if suffixes & {".fst", ".fsa", ".att"} or looks_like_openfst(lines[:1000] + lines[1000:][-1000:]):
        return _compile(read_openfst(text, path), alphabet)
    return _compile(lines, alphabet)


def _load_jsgf(text: str, path: Path, alphabet: str | None) -> Constraint:
    """Cached, since merely setting up the parser takes longer than decoding a test set."""

    def build() -> Arrays:
        from beamcli.scorers.grammar.jsgf import read_jsgf

        constraint = _compile(read_jsgf(unicodedata.normalize("NFC", text)), alphabet)
        arrays = {name: getattr(constraint.automaton, name) for name in Automaton.fields}
        return arrays | {"words": np.frombuffer(" ".join(constraint.words).encode(), np.uint8)}

    code = sorted(map(file_stamp, Path(__file__).parent.glob("*.py")))
    arrays = cached_arrays("grammar", (path.absolute(), alphabet), (text, code), build)
    words = arrays.pop("words").tobytes().decode()
    return _constraint(Automaton(**arrays), words)


def _constraint(automaton: Automaton, text: str) -> Constraint:
    words = tuple(dict.fromkeys(text.split()))
    return Constraint(automaton, False, frozenset(marks_in(fold(" ".join(words)))), words)


def _compile(grammar: WordGraph | list[str], alphabet: str | None) -> Constraint:
    phrases = grammar if isinstance(grammar, list) else list(dict.fromkeys(arc[2] for arc in grammar.arcs))
    _check_size(sum(map(len, phrases)))
    text = "\n".join([phrase.replace("\n", " ") for phrase in phrases])
    for invisible, stand_in in _INVISIBLE.items():
        text = text.replace(invisible, stand_in)
    if alphabet is not None:
        text = with_writable_marks(text, set(alphabet))
    spellings = map(spell, text.split("\n"))
    if isinstance(grammar, list):
        acceptor = sentence_trie(spellings)
    else:
        acceptor = determinise(grammar, dict(zip(phrases, spellings, strict=False)))
    return _constraint(to_automaton(acceptor), text)
