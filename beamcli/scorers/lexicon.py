"""Lexicons: a plain word list becomes an acceptor, and a pronunciation lexicon a trie of tokens."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np

from beamcli.core.characters import Alphabet, compose, decompose, is_unspaced, without_marks
from beamcli.core.layouts.constraints import Acceptor, Pronunciations
from beamcli.core.layouts.pieces import ROOT, SPACE
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.pieces import END, joined, joined_pieces, to_spelling
from beamcli.lm.trie import TrieBuilder
from beamcli.scorers.grammar.acceptor import Arcs
from beamcli.scorers.grammar.spelling import other_marks, piece_spelling, unspellable_warning, with_marks

_DELIMITER = " "
# With no word marks to end it, an unlisted word could swallow the whole input for one cost.
_STRAY_TOKEN_SHARE = 0.2
_FIRST_CODE = 0x21


class Lexicon:
    """`headwords` is empty for a plain list, which only limits the words that the tokens themselves spell."""

    def __init__(self, entries: list[tuple[str, ...]], vocabulary: Vocabulary) -> None:
        self._vocabulary, self._pieces = vocabulary, joined_pieces(vocabulary.pieces)
        self._alphabet = Alphabet(self._pieces)
        self.warnings: list[str] = []
        self.headwords: list[str] = []
        self._words = [entry[0] for entry in entries]
        labels = set(vocabulary.labels)
        if _lists_tokens(entries, vocabulary):
            self._words = []
        # A number after each word is its count or its id, unless the tokens are numbers.
        elif all(
            len(entry) == 1 or (len(entry) == 2 and entry[1].isdigit() and entry[1] not in labels)
            for entry in entries
        ):
            if not vocabulary.has_word_marks or is_unspaced(joined(self._words)):
                self._read_pronunciations([(word,) for word in self._words])
        elif not all(_spells_itself(entry) for entry in entries) or not vocabulary.has_word_marks:
            self._read_pronunciations(entries)

    def acceptor(self) -> Acceptor:
        """State 0 does not accept, so that a forced text has at least one word."""
        if not self._words:
            return Acceptor()
        alphabet, pieces = self._alphabet, self._pieces + joined([" "])
        words = alphabet.spell(joined(self._words))
        if missing := alphabet.missing_from(words):
            spelled = zip(self._words, compose(words).split(END), strict=False)
            self._report([word for word, form in spelled if not missing.isdisjoint(form)])
        trie = TrieBuilder(to_spelling(words.replace(" ", END)))
        # Every word ends in a space, which leads to an accepting copy of the start.
        between, ends = len(trie), np.unique(trie.ends[trie.ends != ROOT])
        nodes = np.arange(1, len(trie))
        firsts = nodes[trie.parents[1:] == ROOT]
        sources = np.concatenate([trie.parents[1:], np.full(len(firsts), between), ends])
        labels = np.concatenate([trie.labels[1:], trie.labels[firsts], np.full(len(ends), SPACE)])
        targets = np.concatenate([nodes, firsts, np.full(len(ends), between)])
        arcs = Arcs(sources, labels, targets, np.zeros(len(labels)), np.r_[np.full(between, -np.inf), 0])
        passed_over = other_marks(words, alphabet.fold(pieces))
        return Acceptor(
            spelling=piece_spelling(pieces, alphabet, passed_over),
            automaton=(with_marks(arcs) if passed_over else arcs).sorted().pack(),
            forgives=True,
        )

    def pronunciations(self, unigrams_of: Callable[[np.ndarray], np.ndarray]) -> Pronunciations:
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

    def _read_pronunciations(self, entries: list[tuple[str, ...]]) -> None:
        """A word with no tokens after it is spelled letter by letter."""
        labels, pieces, _ = self._vocabulary
        # A token's code is one character, so that spellings can be handled as strings.
        self._codes = [
            _DELIMITER if piece == b" " else _code(token) if piece else ""
            for token, piece in enumerate(pieces)
        ]
        alphabet = self._alphabet
        exact = {"|": _DELIMITER} | dict(zip(labels, self._codes, strict=True))
        folded = {compose(alphabet.fold(label)): code for label, code in exact.items()}

        @cache
        def token_code(label: str) -> str:
            return exact.get(label, folded.get(compose(alphabet.fold(label)), END))

        @cache
        def letter_codes(letter: str) -> str:
            whole = token_code(letter)
            return (
                whole if whole != END else "".join(map(token_code, decompose(alphabet.spell(letter)).strip()))
            )

        found: dict[tuple[str, str], None] = {}
        unspellable, self._ends_in_delimiter = [], False
        for word, *tokens in entries:
            spelling = "".join(map(token_code, tokens) if tokens else map(letter_codes, compose(word)))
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
        expected = "expected a word on each line, alone or followed by the vocabulary's tokens"
        if warning := unspellable_warning(unspellable, len(self._words), "lexicon", expected):
            self.warnings.append(warning)


def _lists_tokens(entries: list[tuple[str, ...]], vocabulary: Vocabulary) -> bool:
    """PyLaia's lexicon makes each token a word of its own, even the space, and so allows any text."""
    spaces = {
        label for label, piece in zip(vocabulary.labels, vocabulary.pieces, strict=True) if piece == b" "
    }
    return all(entry[1:] == entry[:1] for entry in entries) and any(entry[0] in spaces for entry in entries)


def _spells_itself(entry: tuple[str, ...]) -> bool:
    return len(entry) == 1 or "".join(entry[1:]).strip("|") == entry[0]


def _code(token: int) -> str:
    code = _FIRST_CODE + token
    return chr(code if code < 0xD800 else code + 0x800)  # surrogates cannot be encoded
