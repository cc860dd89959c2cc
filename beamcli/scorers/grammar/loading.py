"""Reads grammars, and turns them and regular expressions into the acceptors that constrain a search."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.characters import Alphabet, compose, is_unspaced
from beamcli.core.errors import InputError, UsageError, warn
from beamcli.core.layouts.automaton import Automaton
from beamcli.core.layouts.constraints import Acceptor
from beamcli.formats.setting_values import is_grammar_text
from beamcli.formats.text import read_text
from beamcli.lm.pieces import END, joined, to_spelling
from beamcli.runtime.cache import Arrays, cached_arrays
from beamcli.scorers.grammar.openfst import looks_like_openfst, read_openfst
from beamcli.scorers.grammar.sentences import sentence_trie
from beamcli.scorers.grammar.spelling import (
    other_marks,
    piece_spelling,
    spell,
    to_automaton,
    unspellable_warning,
    with_marks,
)
from beamcli.scorers.grammar.word_graph import WordGraph, determinise

MAX_CHARACTERS = 20_000_000

_JSGF = r"(?im)\A\s*#JSGF|(?:^|;)[ \t]*(?:public\s+)?<[^<>\n]+>\s*="
# Any of these would pass for a list of sentences.
_OTHER_FORMATS = {
    "a Sphinx FSG grammar": r"^\s*FSG_BEGIN\b",
    "a Sphinx keyword list": r"^\S.* /[\d.]+e-?\d+/\s*$",
    "an SRGS grammar": r"\A\s*(?:<\?xml|<grammar\b|#ABNF)",
    "a BNF grammar": r"^[ \t]*\S+[ \t]*(?:::=|->)",
    "an HTK grammar or lattice": r"^\s*\$\w+\s*=|^N=\d+\s+L=\d+",
    "a Julius grammar": r"^S\s*:\s*NS_B\b|^%\s*NS_B\b",
    "an ARPA language model": r"^\\data\\",
    "JSON": r'\A\s*(?:\{\s*"|\[\s*["{])',
    "rules in another syntax": r"[(\[][^|\n]*\|[^\n]*[)\]]",
}
_EXPECTED = "expected JSGF, OpenFst text or one sentence a line"
# Left by exports and word processors. A sentence that kept one could never be matched.
_INVISIBLE = {"\u200b": " ", "\ufeff": "", "\xad": ""}


class Grammar(NamedTuple):
    """What was read, which needs no vocabulary."""

    content: str | WordGraph | tuple[str, ...]  # JSGF, an OpenFst acceptor or sentences
    path: Path | None = None


def read_grammar(source: Any) -> Grammar:
    """From a file's path, its text, its lines of JSGF, or a list of sentences."""
    if isinstance(source, str | os.PathLike):
        path = None if is_grammar_text(source) else Path(source)
        text = str(source) if path is None else read_text(path)
        with _naming(path):
            return Grammar(_parse(text, path), path)
    lines = tuple(source) if isinstance(source, Iterable) else (source,)
    if not lines or not all(isinstance(line, str) for line in lines):
        raise UsageError("grammar takes a path, JSGF text, or a list of one or more sentences as strings")
    text = "\n".join([line.removesuffix("\n") for line in lines])
    with _naming(None):
        content = _parse(text, None) if text.strip() else None
    return Grammar(content if isinstance(content, str) else lines)


def load_grammar(grammar: Grammar, pieces: str) -> Acceptor:
    """`pieces` are all that the search can write, and the end piece."""
    alphabet, has_spaces = Alphabet(pieces), pieces.count(" ") > 1
    content, path = grammar

    def build() -> Arrays:
        if not isinstance(content, str):
            return _compile(content, pieces, alphabet, has_spaces)
        from beamcli.scorers.grammar.jsgf import read_jsgf

        return _compile(read_jsgf(compose(content)), pieces, alphabet, has_spaces)

    with _naming(path):
        if path and isinstance(content, str):
            # Merely setting up the JSGF parser takes longer than decoding a test set.
            arrays = cached_arrays("grammar", (path.absolute(), pieces), content, build)
        else:
            arrays = build()
    passed_over, warning = (arrays.pop(name).tobytes().decode() for name in ("passed_over", "warning"))
    if warning:
        warn(warning)
    return Acceptor(
        spelling=piece_spelling(pieces, alphabet, set(passed_over)), automaton=Automaton(**arrays)
    )


def compile_regex(pattern: str, pieces: str) -> Acceptor:
    """Accepts the transcripts that `re.fullmatch` does."""
    from beamcli.scorers.grammar.regex import regex_automaton

    if not isinstance(pattern, str):
        raise UsageError(f"--regex is {pattern!r}; expected the pattern as a string")
    try:
        return Acceptor(spelling=to_spelling(pieces), automaton=regex_automaton(pattern))
    except InputError as error:
        raise UsageError(f"--regex cannot be used: {error}") from None


@contextmanager
def _naming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path or 'grammar'}: {error}") from None


def _is_jsgf(text: str) -> bool:
    return ("=" in text or "#" in text) and re.search(_JSGF, text) is not None


def _parse(text: str, path: Path | None) -> str | WordGraph | tuple[str, ...]:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the grammar has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}")
    suffixes = {suffix.lower() for suffix in path.suffixes} if path else set()
    lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("# ")]
    if not lines:
        raise InputError("the grammar is empty")
    if ".list" in suffixes:
        return tuple(lines)
    if _is_jsgf(text):
        return text
    for name, pattern in _OTHER_FORMATS.items():
        if re.search(pattern, text[:10_000], re.MULTILINE):
            raise InputError(f"this looks like {name}; {_EXPECTED}, in a .list file if it could be mistaken")
    if suffixes & {".jsgf", ".gram"}:
        return text
    if path and (
        suffixes & {".fst", ".fsa", ".att"} or looks_like_openfst(lines[:1000] + lines[1000:][-1000:])
    ):
        return read_openfst(text, path)
    return tuple(lines)


def _compile(
    grammar: WordGraph | tuple[str, ...], pieces: str, alphabet: Alphabet, has_spaces: bool
) -> Arrays:
    """The automaton's arrays, with the marks that it passes over and any warning."""
    phrases = grammar if isinstance(grammar, tuple) else list(dict.fromkeys(arc[2] for arc in grammar.arcs))
    text = joined(phrase.replace(END, " ") for phrase in phrases)
    for invisible, stand_in in _INVISIBLE.items():
        text = text.replace(invisible, stand_in)
    text = alphabet.spell(text)
    folded = text.split(END)[:-1]
    spellings = (spell(phrase, has_spaces) for phrase in folded)
    if isinstance(grammar, tuple):
        arcs = sentence_trie(spellings)
    else:
        arcs = determinise(grammar, dict(zip(phrases, spellings, strict=True)))
    # Where words have no spaces between them, only the script can tell where a mark may stand.
    passed_over = other_marks(text, alphabet.fold(pieces)) if has_spaces or is_unspaced(text) else set()
    automaton = to_automaton(with_marks(arcs) if passed_over else arcs)
    missing = alphabet.missing_from(text)
    unspellable = (
        [phrase for phrase, form in zip(phrases, folded, strict=True) if missing & set(compose(form))]
        if missing
        else []
    )
    warning = unspellable_warning(unspellable, len(phrases), "grammar", _EXPECTED)
    notes = {"passed_over": "".join(passed_over), "warning": warning}
    return {name: getattr(automaton, name) for name in Automaton.fields} | {
        name: np.frombuffer(note.encode(), np.uint8) for name, note in notes.items()
    }
