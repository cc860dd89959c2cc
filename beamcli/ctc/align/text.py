"""Puts a transcript and a vocabulary's pieces into one form, so that bytes can be compared."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, permutations

import numpy as np

from beamcli.core.characters import Alphabet, compose, decompose, is_punctuation, unspaced_pattern
from beamcli.core.layouts.align import CLOSE, OPEN, OR
from beamcli.core.layouts.pieces import NONE, ROOT, Spelling
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.pieces import joined
from beamcli.lm.trie import TrieBuilder

_MOST_MARKS_REORDERED = 4


class TranscriptEncoder:
    """What alignment needs to know of one vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        texts = [piece.decode(errors="surrogateescape") for piece in vocabulary.pieces]
        pieces = list(map(_decomposed, vocabulary.pieces))
        self.trie, self.same_piece = _trie(pieces)
        self.columns, self.longest_piece = len(pieces), max(map(len, pieces))
        others = [token for token, text in enumerate(texts) if not text and token != vocabulary.blank]
        self.silent = np.array([vocabulary.blank, *others], np.int32)
        self.alphabet = Alphabet(joined(texts))

    def transcript(self, text: str) -> str:
        """The text as this vocabulary would write it. Punctuation that it lacks stays, and is an error."""
        alphabet = self.alphabet
        text = compose(alphabet.recase(text))
        if text.isascii() and text.isprintable():
            return " ".join(text.split())
        text = text.translate({ord(each): self._stand_in(each) for each in set(text) - alphabet.characters})
        text = " ".join(filter(None, text.split(" ")))
        if " " not in alphabet.characters:
            unspaced = unspaced_pattern().pattern
            text = re.sub(f"(?<={unspaced}) | (?={unspaced})", "", text)
        return text

    def _stand_in(self, character: str) -> str:
        if character.isspace() and (character.isascii() or character not in self.alphabet):
            return " "
        nearest = self.alphabet.nearest(character)
        return character if is_punctuation(character) and nearest != "'" else nearest

    def encode(self, transcript: str) -> bytes:
        """The kernel's form of a transcript."""
        if transcript.isascii():
            return transcript.encode() + b" " if transcript else b""
        return (
            b"".join([_encodings(letter, self.alphabet.has_bytes) for letter in _letters(transcript)]) + b" "
        )

    def locate(self, transcript: str, position: int) -> tuple[str, str]:
        """The character at a position of the encoded transcript, and the word that it is in."""
        index = 0
        for letter in _letters(transcript):
            position -= len(_encodings(letter, self.alphabet.has_bytes))
            if position < 0:
                break
            index += len(letter)
        word = (
            transcript[:index].rpartition(" ")[2]
            + letter
            + transcript[index + len(letter) :].partition(" ")[0]
        )
        return letter, word


@lru_cache(maxsize=8)
def encoder_of(vocabulary: Vocabulary) -> TranscriptEncoder:
    return TranscriptEncoder(vocabulary)


def _decomposed(piece: bytes) -> bytes:
    try:
        return decompose(piece.decode()).encode()
    except UnicodeDecodeError:
        return piece if max(piece) < 0xF5 else b""  # part of a character, or of none


def _trie(pieces: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """The trie, and the links between tokens that have the same piece."""
    offsets = np.fromiter(accumulate(map(len, pieces), initial=0), np.int32)
    builder = TrieBuilder(Spelling(offsets=offsets, data=np.frombuffer(b"".join(pieces), np.uint8)))
    tokens, same_piece = [NONE] * len(builder), np.full(len(pieces), NONE, np.int32)
    for token, node in enumerate(builder.ends.tolist()):
        if node != ROOT:
            same_piece[token], tokens[node] = tokens[node], token
    trie = builder.nodes()
    trie["value"] = tokens
    return trie, same_piece


def _letters(text: str) -> Iterator[str]:
    """Each character together with the accents that follow it."""
    start = 0
    for index in range(1, len(text)):
        if not unicodedata.combining(text[index]) or text[start] == " ":
            yield text[start:index]
            start = index
    yield text[start:]


@lru_cache(maxsize=20_000)
def _encodings(letter: str, composed_too: bool) -> bytes:
    """Every way to write the letter. Whole pieces are decomposed, but byte tokens can spell either form."""
    parts = decompose(letter)
    orders = map("".join, permutations(parts)) if len(parts) <= 1 + _MOST_MARKS_REORDERED else [parts]
    forms = {order for order in orders if decompose(order) == parts}
    if composed_too:
        forms |= {compose(form[:end]) + form[end:] for form in forms for end in range(len(parts) + 1)}
    encoded = sorted(form.encode(errors="surrogatepass") for form in forms)
    return encoded[0] if len(encoded) == 1 else bytes([OPEN]) + bytes([OR]).join(encoded) + bytes([CLOSE])
