"""Classes of characters, and the one rule by which any text is matched to what a model can write."""

import re
import unicodedata
from collections.abc import Container, Iterable
from functools import cache, cached_property, partial
from typing import Literal

Case = Literal["upper", "lower", "mixed"]

compose, decompose = partial(unicodedata.normalize, "NFC"), partial(unicodedata.normalize, "NFD")

SENTENCE_MARKS = frozenset('.,;:!?"“”…。，、；：！？')

_UNSPACED_RANGES = (
    "\u0e00-\u0fff"  # Thai, Lao, Tibetan
    "\u1000-\u109f\u1780-\u17ff"  # Myanmar, Khmer
    "\u3001-\u30ff\uff66-\uff9f"  # CJK marks and kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
)
# Letters that Unicode does not split into a bare letter and an accent
_BARE_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i"}
_BARE_LETTERS |= {letter.upper(): bare.upper() for letter, bare in _BARE_LETTERS.items()}
_DOT_ABOVE = "\u0307"
_GAPS = frozenset("\0 \t\n\r")


@cache
def unspaced_pattern() -> re.Pattern[str]:
    """Matches a character of a script that is written without spaces between words."""
    return re.compile(f"[{_UNSPACED_RANGES}]")


def accent_forms(text: str) -> tuple[str, str, str]:
    """As it is, then in each of the two forms in which an editor may have saved it."""
    return text, compose(text), decompose(text)


def is_unspaced(text: str) -> bool:
    """Whether the text has a character of such a script."""
    return not text.isascii() and unspaced_pattern().search(text) is not None


def find_words(text: str) -> list[re.Match[str]]:
    """The words of a transcript. In a script without spaces each character is one."""
    if not is_unspaced(text):
        return list(re.finditer(r"[^ ]+", text))
    return list(re.finditer(f"\0?[{_UNSPACED_RANGES}]|[^ {_UNSPACED_RANGES}]+", text))


@cache
def is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")


def is_part(character: str) -> bool:
    """Whether it only continues a letter, as a combining accent or a Korean vowel or final jamo does."""
    return unicodedata.combining(character) > 0 or "\u1160" <= character <= "\u11ff"


def marks_in(text: str) -> set[str]:
    return set(filter(is_punctuation, set(text)))


def without_marks(text: str, keep: Container[str] = ()) -> str:
    dropped = dict.fromkeys(ord(mark) for mark in marks_in(text) if mark not in keep)
    return text.translate(dropped) if dropped else text


def is_turkic(text: str) -> bool:
    """Whether I pairs with ı and İ with i. Those are a twentieth of Turkish letters, and rare elsewhere."""
    count = 0 if text.isascii() else text.count("ı") + compose(text).count("İ")
    return count > 0 and 100 * count > sum(map(str.isalpha, text))


def case_of(entries: Iterable[str]) -> Case:
    """The case of nearly all these words or characters. A letter with no capital, such as ß, is neutral."""
    entries = [entry.replace("ß", "").replace("µ", "") for entry in entries]
    lower = sum(entry != entry.upper() for entry in entries)
    upper = sum(entry != entry.lower() for entry in entries)
    return "upper" if lower < upper / 100 else "lower" if upper < lower / 100 else "mixed"


def lower(text: str, turkic: bool = False) -> str:
    if turkic:
        # Text that was lowered by English rules has kept the dot of İ, and so have models trained on it.
        text = compose(text).replace("I", "ı").replace(_DOT_ABOVE, "")
    return text.lower() if text.isascii() else compose(text).replace("İ", "i").lower()


def fold(text: str, turkic: bool = False) -> str:
    """One form for every case, apostrophe and accent encoding. Maßen and Massen stay different words."""
    text = lower(text, turkic)
    if text.isascii():
        return text
    return decompose("ß".join(map(str.casefold, text.replace("’", "'").split("ß"))))


def normalise(text: str) -> str:
    """The form in which variants in case and punctuation are one text."""
    return " ".join(without_marks(fold(text), keep="'").split())


class Alphabet:
    """The characters that a model can write, and the nearest that it can come to any text.

    `pieces` is all its tokens or words as one string. NULs pass through every method, so a whole list can
    be handled in one call.
    """

    def __init__(self, pieces: str, turkic: bool | None = None, case: Case | None = None) -> None:
        self.characters = frozenset(compose(pieces))
        self.turkic = is_turkic(pieces) if turkic is None else turkic
        self.case = case or case_of(self.characters)
        self.has_bytes = any("\udc80" <= character <= "\udcff" for character in self.characters)
        # Letters spelled in parts only match decomposed text, and those spelled in bytes only composed text.
        self.encoded = compose if self.has_bytes else decompose
        self._stand_ins = _StandIns(self)

    def __contains__(self, character: object) -> bool:
        """Whether it can write the character: whole, in parts, or byte by byte."""
        letter, known = str(character), self.characters
        if letter in known:
            return True
        parts = decompose(letter)
        for length in range(1, len(parts)):
            # A token may hold the letter and either of its accents, as â does of Vietnamese ậ.
            for order in parts, parts[0] + parts[:0:-1]:
                if compose(order[:length]) in known and known.issuperset(order[length:]):
                    return True
        return all(chr(0xDC00 + byte) in known for byte in letter.encode(errors="surrogatepass"))

    def fold(self, text: str) -> str:
        """The model's own tokens or output, in the form in which they are compared with `spell`'s."""
        text = fold(text, self.turkic)
        return compose(text) if self.has_bytes else text

    def spell(self, text: str) -> str:
        """A user's text, folded, with a stand-in for each mark or accented letter that the model lacks."""
        return self.encoded(self._folded.nearest(fold(text, self.turkic)))

    def missing_from(self, spelled: str) -> set[str]:
        """The characters of `spell`'s result that the model cannot write in any case."""
        unlisted = set(compose(spelled)) - _GAPS - self._folded.characters
        return {letter for letter in unlisted if letter not in self._folded}

    def loses_letters(self, text: str) -> bool:
        """Whether `spell` has to change a letter, as it makes José jose for a model without é."""
        return not text.isascii() and any(
            not is_punctuation(letter) for letter in self.missing_from(self.fold(text))
        )

    def recase(self, text: str) -> str:
        """The text in the model's case, if it has only one."""
        if self.case != "upper":
            return lower(text, self.turkic) if self.case == "lower" else text
        text = text.replace("i", "İ") if self.turkic else text
        sharp_s = next((letter for letter in "ẞß" if letter in self.characters), "SS")
        return sharp_s.join(map(str.upper, text.replace("ẞ", "ß").split("ß")))

    def nearest(self, text: str) -> str:
        """Composed. What has no stand-in, such as a digit or a letter of another script, is left as it is."""
        return compose(text).translate(self._stand_ins)

    def write(self, text: str) -> str:
        """The text as the model would write it."""
        return self.nearest(self.recase(text))

    @cached_property
    def _folded(self) -> "Alphabet":
        return Alphabet(fold("\0".join(self.characters), self.turkic), self.turkic)


class _StandIns(dict[int, str | None]):
    """A table for `str.translate` that works out each entry on first use."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet

    def __missing__(self, code: int) -> str | None:
        stand_in = self[code] = self._stand_in(chr(code)) or None
        return stand_in

    def _stand_in(self, character: str) -> str:
        alphabet, category = self._alphabet, unicodedata.category(character)
        if character in alphabet:
            return character
        if character in "’ʼ" and "'" in alphabet:
            return "'"
        if character == "'" and "’" in alphabet:
            return "’"
        if category in ("Pd", "Pc", "Zs") or character == "/":
            return " "
        if category[0] == "P" or category == "Cf" or unicodedata.combining(character):
            return ""
        parts = unicodedata.normalize("NFKD", character)
        bare = "".join(_BARE_LETTERS.get(part, part) for part in parts if not unicodedata.combining(part))
        return bare if category[0] == "L" and all(letter in alphabet for letter in bare) else character
