"""How a vocabulary's labels spell text: word marks, byte tokens and special tokens."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from beamcli.core.characters import compose, is_unspaced

BLANK_NAMES = frozenset(
    {"", "<blank>", "<blk>", "<b>", "[blank]", "[blk]", "<ctc_blank>", "<ctc>", "<ctc-blank>", "[ctcblank]"}
)
PAD_NAMES = ("<pad>", "[pad]", "<eps>", "<epsilon>")
_SPACE_WORDS = ("space", "sp", "spc", "whitespace", "ws", "wb")
_SPACE_NAMES = frozenset(
    {" ", "␣", "␠"}
    | {f"{start}{word}{end}" for word in _SPACE_WORDS for start, end in ("<>", "[]", "{}", "()", "⟨⟩")}
    | {f"<|{word}|>" for word in _SPACE_WORDS}
)
_PRINTED_SYMBOLS = frozenset("#$%&*+<=>@[\\]^_{}~")
_CLOSING_MARKS = frozenset(".,!?;:")
_BREAKS_TO_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_FEWEST_PHONEMES = 20


def is_special(label: str) -> bool:
    """Whether the label names something other than text, as <unk>, [PAD] and <|endoftext|> do."""
    if label[:1] in ("<", "["):
        pattern = r"<(?!0x..>)[^<>]*\w[^<>]*>|\[[A-Za-z_][\w-]+\]"
        return label.lower() not in _SPACE_NAMES and re.fullmatch(pattern, label) is not None
    return label in ("", "⁇", "▁⁇▁")  # the last two are pyctcdecode's spellings of <unk>


def is_delimiter(label: str) -> bool:
    return label.lower() in _SPACE_NAMES or label in ("|", "▁")


def bare_space_name(labels: Sequence[str]) -> str | None:
    """A word such as SPACE names the space only among characters: elsewhere it is a word piece or a phone."""
    longer = [label for label in labels if len(label) > 1 and not is_special(label)]
    names = [label for label in longer if label.lower() != "blank"]
    return names[0] if len(names) == 1 and names[0].lower() in _SPACE_WORDS else None


def find_word_marks(labels: Sequence[str]) -> str:
    """The one convention that these labels follow, by its --word-marks name."""
    longer = [label for label in labels if len(label) > 1 and not is_special(label)]
    affixes = {
        "sentencepiece": sum("▁" in label for label in longer),
        "byte-level": sum(label[0] == "Ġ" for label in longer),
        "wordpiece": sum(label.startswith("##") and label.strip("#") != "" for label in longer),
        "bpe": sum(label.endswith(("@@", "</w>")) and label.strip("@") != "" for label in longer),
    }
    if any(affixes.values()):
        return max(affixes, key=affixes.__getitem__)
    if any(label.lower() in _SPACE_NAMES for label in labels):
        return "space"
    if not is_ocr_dictionary(labels):
        if "▁" in labels:
            return "sentencepiece"
        if "|" in labels:
            return "pipe"
    return "none"


def are_whole_units(labels: Sequence[str]) -> bool:
    """Whether unmarked labels are phonemes or words, which cannot be read unless spaced apart."""
    spelled = [label for label in labels if not is_special(label)]
    units = sum(sum(map(str.isalpha, label)) > 1 and not is_unspaced(label) for label in spelled)
    return len(spelled) >= _FEWEST_PHONEMES and 2 * units > len(spelled)


def pieces_of(labels: Sequence[str], word_marks: str = "auto") -> tuple[bytes, ...]:
    """The UTF-8 bytes that each label adds to the text, with a space for a word boundary."""
    labels = [compose(label) for label in labels]
    if word_marks == "auto":
        word_marks = find_word_marks(labels)
    if word_marks == "bpe" and any(label.endswith("</w>") for label in labels):
        word_marks = "word-end"
    spell = _SPELLING_RULES[word_marks]
    return tuple([_piece(label, spell).translate(_BREAKS_TO_SPACES) for label in labels])


def is_ocr_dictionary(labels: Sequence[str]) -> bool:
    """Such a list has the keyboard's symbols, | among them, and none of a tokenizer's special tokens."""
    if len(_PRINTED_SYMBOLS.intersection(labels)) < 3:
        return False
    return not any(is_special(label) and label.lower() not in BLANK_NAMES for label in labels)


def _piece(label: str, spell: Callable[[str], bytes]) -> bytes:
    if is_special(label):
        return b""
    if label.lower() in _SPACE_NAMES:
        return b" "
    if label[0] == "<" and re.fullmatch("<0x[0-9A-Fa-f]{2}>", label):
        return bytes.fromhex(label[3:5])
    return spell(label)


def _plain(label: str) -> bytes:
    return label.encode(errors="replace")


def _wordpiece(label: str) -> bytes:
    if label.startswith("##") and len(label) > 2:
        return _plain(label[2:])
    if label == "▁":  # NeMo keeps SentencePiece's bare mark in its vocab.txt
        return b" "
    return _plain(label if is_unspaced(label) or label in _CLOSING_MARKS else " " + label)


def _bpe(label: str) -> bytes:
    if label.endswith("@@"):
        return _plain(label[:-2])
    return _plain(label if is_unspaced(label) else label + " ")


def _byte_level(label: str) -> bytes:
    try:
        return bytes(map(_byte_alphabet().__getitem__, label))
    except KeyError:  # tokens added after training are listed as plain text
        return _plain(label)


@cache
def _byte_alphabet() -> dict[str, int]:
    """GPT-2 writes a visible Latin-1 byte as itself, and the others, in order, from U+0100 on."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = sorted(set(range(256)).difference(visible))
    return {chr(byte): byte for byte in visible} | {chr(256 + i): byte for i, byte in enumerate(hidden)}


_SPELLING_RULES: dict[str, Callable[[str], bytes]] = {
    "none": _plain,
    "space": _plain,
    "pipe": lambda label: _plain(label.replace("|", " ")),
    "sentencepiece": lambda label: _plain(label.replace("▁", " ")),
    "byte-level": _byte_level,
    "wordpiece": _wordpiece,
    "bpe": _bpe,
    "word-end": lambda label: _plain(label.replace("</w>", " ")),
}
