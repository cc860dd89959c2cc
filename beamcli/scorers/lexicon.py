"""Lexicons: a plain word list becomes an acceptor, and one with spellings becomes a speller."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from beamcli.core.characters import fold, is_unspaced, marks_in, with_writable_marks, without_marks
from beamcli.core.errors import InputError
from beamcli.core.layouts.automaton import Automaton
from beamcli.core.layouts.constraints import Acceptor, Pronunciations
from beamcli.core.layouts.pieces import ROOT, SPACE
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.pieces import END, Alphabet, joined, joined_pieces, to_spelling
from beamcli.lm.trie import TrieBuilder

_DELIMITER = " "
# With no word marks to end it, an unlisted word could swallow the whole input for one cost.
_STRAY_TOKEN_SHARE = 0.2
_FIRST_CODE = 0x21


class Lexicon:
    """`headwords` is empty for a plain list, which only limits the words that the tokens themselves spell."""

    def __init__(self, entries: list[tuple[str, ...]], vocabulary: Vocabulary) -> None:
        self._vocabulary, self._pieces = vocabulary, joined_pieces(vocabulary.pieces)
        self.warnings: list[str] = []
        self.headwords: list[str] = []
        self._words = [entry[0] for entry in entries]
        labels = set(vocabulary.labels)
        # A number after each word is its count or its id, unless the tokens are numbers.
        if all(
            len(entry) == 1 or (len(entry) == 2 and entry[1].isdigit() and entry[1] not in labels)
            for entry in entries
        ):
            if not vocabulary.has_word_marks or is_unspaced(joined(self._words)):
                self._read_spellings([(word, *word) for word in self._words])
        elif not all(_spells_itself(entry) for entry in entries) or not vocabulary.has_word_marks:
            self._read_spellings([entry if len(entry) > 1 else (entry[0], *entry[0]) for entry in entries])

    def acceptor(self) -> Acceptor:
        pieces = fold(self._pieces + joined([" "]))
        alphabet = Alphabet(pieces)
        words = with_writable_marks(fold(joined(self._words)), alphabet).replace(" ", END)
        if missing := alphabet.missing_from(words):
            self._report([word for word in self._words if not missing.isdisjoint(fold(word))])
        trie = TrieBuilder(to_spelling(words))
        # Every word ends in a space, which leads back to the start.
        ends = np.unique(trie.ends[trie.ends != ROOT])
        sources = np.concatenate([trie.parents[1:], ends])
        labels = np.concatenate([trie.labels[1:], np.full(len(ends), SPACE, np.uint8)])
        targets = np.concatenate([np.arange(1, len(trie)), np.full(len(ends), ROOT)])
        order = np.argsort(sources << 8 | labels, kind="stable")
        final = np.full(len(trie), -np.inf, np.float32)
        final[ROOT] = 0
        automaton = Automaton(
            first_arc=np.searchsorted(sources[order], np.arange(len(trie) + 1)).astype(np.int32),
            final=final,
            labels=labels[order],
            targets=targets[order].astype(np.int32),
            weights=np.zeros(len(order), np.float32),
        )
        spelling = to_spelling(without_marks(pieces, marks_in(words) | {"'"}))
        return Acceptor(spelling=spelling, automaton=automaton, forgives=True)

    def speller(self, unigrams_of: Callable[[np.ndarray], np.ndarray]) -> Pronunciations:
        """The headwords' pieces follow the vocabulary's and the end piece."""
        first_piece = len(self._codes) + 1
        pieces = first_piece + self._headword_ids
        trie = TrieBuilder(to_spelling(joined(self._spellings)))
        order = np.argsort(trie.ends, kind="stable")
        nodes = trie.nodes()
        nodes["value"], nodes["best"] = np.arange(len(trie)), trie.best_below(unigrams_of(pieces))
        used = set("".join(self._spellings))
        pieces_of_text = self._pieces.split(END)
        codes = [
            code if code in used or code == _DELIMITER or without_marks(piece, keep="'") else ""
            for code, piece in zip(self._codes, pieces_of_text, strict=False)
        ]
        has_word_pieces = any(" " in piece and piece.strip() for piece in pieces_of_text)
        return Pronunciations(
            spelling=to_spelling(joined([*codes, _DELIMITER])),
            nodes=nodes,
            first_headword=np.searchsorted(trie.ends[order], np.arange(len(trie) + 1)).astype(np.int32),
            headwords=pieces[order].astype(np.int32),
            needs_delimiter=_DELIMITER in codes and not has_word_pieces and self._ends_in_delimiter,
            stray_token_share=0 if self._vocabulary.has_word_marks else _STRAY_TOKEN_SHARE,
        )

    def _read_spellings(self, entries: list[tuple[str, ...]]) -> None:
        labels, pieces, _ = self._vocabulary
        # A token's code is one character, so that spellings can be handled as strings.
        self._codes = [
            _DELIMITER if piece == b" " else _code(token) if piece else ""
            for token, piece in enumerate(pieces)
        ]
        code_of = {"|": _DELIMITER}
        for recase in (str.lower, str.upper, str):
            code_of |= {recase(label): code for label, code in zip(labels, self._codes, strict=True)}
        found: dict[tuple[str, str], None] = {}
        unspellable, self._ends_in_delimiter = [], False
        lookup = defaultdict(lambda: END, code_of).__getitem__
        for entry in entries:
            word, spelling = entry[0], "".join(map(lookup, entry[1:]))
            self._ends_in_delimiter |= spelling.endswith(_DELIMITER)
            spelling = spelling.strip(_DELIMITER)
            if not spelling or END in spelling or _DELIMITER in spelling:
                unspellable.append(word)
            else:
                # The CMU dictionary numbers a word's further pronunciations.
                found[re.sub(r"(?<=.)\(\d+\)$", "", word) if word[-1] == ")" else word, spelling] = None
        self._report(unspellable)
        ids: dict[str, int] = {}
        self._headword_ids = np.array([ids.setdefault(word, len(ids)) for word, _ in found])
        self.headwords, self._spellings = list(ids), [spelling for _, spelling in found]

    def _report(self, unspellable: list[str]) -> None:
        if not unspellable:
            return
        examples = ", ".join(map(repr, unspellable[:5]))
        share = f"{len(unspellable):,} of the lexicon's {len(self._words):,} entries"
        message = f"the vocabulary cannot spell {share}, such as {examples}"
        if 2 * len(unspellable) > len(self._words):
            raise InputError(
                f"{message}; expected a word on each line, alone or followed by the vocabulary's tokens"
            )
        self.warnings.append(message)


def _spells_itself(entry: tuple[str, ...]) -> bool:
    return len(entry) == 1 or "".join(entry[1:]).strip("|") == entry[0]


def _code(token: int) -> str:
    code = _FIRST_CODE + token
    return chr(code if code < 0xD800 else code + 0x800)  # surrogates cannot be encoded
