"""Splits text into a vocabulary's tokens without the model's own tokeniser."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from beamcli.core.vocabulary import Vocabulary

UNSPELLABLE = -1
_SAMPLE_PIECES = 500
# Merging is quadratic in length, so a longer run of text without spaces goes by longest match.
_LONGEST_MERGED = 200


class Tokeniser:
    """A byte-pair vocabulary lists its pieces in the order of their merges, which can be replayed.

    Any other vocabulary is split by longest match.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._ids: dict[bytes, int] = {}
        for token, piece in enumerate(vocabulary.pieces):
            if piece and (piece not in self._ids or vocabulary.labels[self._ids[piece]].startswith("<0x")):
                self._ids[piece] = token
        self._longest = max(map(len, self._ids), default=1)
        marked = [piece for piece in self._ids if piece.strip() not in (piece, b"")]
        self._before = " " if any(piece.startswith(b" ") for piece in marked) else ""
        self._after = " " if marked and not self._before else ""
        self._delimiter = [self._ids[b" "]] if b" " in self._ids and not marked else []
        sample = list(self._ids)[:: len(self._ids) // _SAMPLE_PIECES + 1]
        texts = [piece.decode(errors="ignore") for piece in sample]
        self._is_byte_pair = sum(len(self._merge(text)) > 1 for text in texts) <= len(sample) // 50
        self._word_tokens = lru_cache(1 << 18)(self._split_word)

    def tokens(self, words: Sequence[str]) -> list[int]:
        """UNSPELLABLE stands for each character that the vocabulary lacks."""
        return [token for word in words for token in self._word_tokens(word)][len(self._delimiter) :]

    def _split_word(self, word: str) -> list[int]:
        text = self._before + word + self._after
        pieces = self._merge(text) if self._is_byte_pair and len(text) < _LONGEST_MERGED else []
        tokens = [self._ids.get(piece, UNSPELLABLE) for piece in pieces]
        return self._delimiter + (tokens if tokens and UNSPELLABLE not in tokens else self._match(text))

    def _merge(self, text: str) -> list[bytes]:
        ids, pieces = self._ids, list[bytes]()
        for character in map(str.encode, text):
            pieces += [character] if character in ids else [bytes([byte]) for byte in character]
        while merges := [(ids[a + b], at) for at, (a, b) in enumerate(pairwise(pieces)) if a + b in ids]:
            _, at = min(merges)
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        return pieces

    def _match(self, text: str) -> list[int]:
        spelled, start, tokens = text.encode(), 0, []
        while start < len(spelled):
            ends = range(min(start + self._longest, len(spelled)), start, -1)
            end = next((end for end in ends if spelled[start:end] in self._ids), start + 1)
            token = self._ids.get(spelled[start:end], UNSPELLABLE)
            is_within_character = 0x80 <= spelled[start] < 0xC0
            if token != UNSPELLABLE or not (is_within_character or spelled[start] == ord(" ")):
                tokens.append(token)
            start = end
        return tokens
