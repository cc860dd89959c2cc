"""Groups timed tokens into timed words."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from beamcli.core.characters import find_words
from beamcli.core.results import Token, Word
from beamcli.core.vocabulary import Vocabulary, to_text


def group_words(vocabulary: Vocabulary, tokens: Sequence[Token]) -> list[Word]:
    """The words of the tokens' text, where each character of a script without spaces is one.

    Delimiters lie outside the words. A token that holds several words shares its time among them.
    """
    all_pieces = vocabulary.pieces
    writing = tuple([token for token in tokens if all_pieces[token[0]]])
    pieces = [all_pieces[token[0]] for token in writing]
    offsets = list(accumulate(map(len, pieces), initial=0))
    confidences = [token[4] for token in writing]
    words: list[Word] = []
    previous = -1
    for word, start, end in _locate_words(b"".join(pieces)):
        first, last = bisect_right(offsets, start) - 1, bisect_right(offsets, end - 1)
        begins = writing[first].start
        if first == previous:
            begins += (writing[first].end - begins) * (start - offsets[first]) / len(pieces[first])
            words[-1] = words[-1]._replace(end=begins)
        confidence = sum(confidences[first:last]) / (last - first)
        words.append(Word(word, begins, writing[last - 1].end, confidence, writing[first:last]))
        previous = last - 1
    return words


def _locate_words(spelled: bytes) -> list[tuple[str, int, int]]:
    """Each word with its range of bytes."""
    text = spelled.decode(errors="surrogateescape")
    if text.isascii():
        return [(match[0], *match.span()) for match in find_words(text)]
    words: list[tuple[str, int, int]] = []
    end = seen = 0
    for match in find_words(text):
        start = end + match.start() - seen
        end, seen = start + len(match[0].encode(errors="surrogateescape")), match.end()
        # A kana and its voicing mark are one character in the transcript.
        if words and match[0] in "\u3099\u309a" and len(to_text(spelled[words[-1][1] : end])) == 1:
            start = words.pop()[1]
        words.append((to_text(spelled[start:end]), start, end))
    return words
