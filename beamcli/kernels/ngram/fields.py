"""The numbers and words on a line of an ARPA file. Every line ends in a newline."""

import numpy as np

from beamcli.core.layouts.structs import Bytes
from beamcli.kernels.ngram.probing import signed
from beamcli.kernels.support.jit import kernel
from beamcli.kernels.support.machine import lowest_one, peek

NEWLINE, _MINUS, _PLUS, _POINT, _ZERO, _E = b"\n-+.0e"
_SPACES = sum(1 << byte for byte in b"\0\t\r ")
_LOWER_CASE = 0x20
_EACH_BYTE = 0x0101010101010101
_SPACE_PLUS_ONE, _TOP_BITS = np.uint64(0x21 * _EACH_BYTE), np.uint64(0x80 * _EACH_BYTE)
_UNK, _UPPER_UNK, _INF = (int.from_bytes(word, "little") for word in (b"<unk>", b"<UNK>", b"inf"))
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(80)])


@kernel
def _is_among(byte: int, members: int) -> bool:
    return byte <= 32 and members >> byte & 1 == 1


@kernel
def _ends_field(byte: int) -> bool:
    return _is_among(byte, _SPACES | 1 << NEWLINE)


@kernel
def skip_spaces(text: Bytes, position: int) -> int:
    while _is_among(signed(text[position]), signed(_SPACES)):
        position += 1
    return position


@kernel
def read_word(text: Bytes, position: int) -> tuple[np.uint64, int]:
    """The word's hash, which is never 0, and its end. <UNK> hashes as <unk> does."""
    value, ended = np.uint64(0), False
    while not ended:
        chunk, length = peek(text, position, np.uint64), 8
        # The lowest bit of this marks the first space or control character.
        stops = (chunk - _SPACE_PLUS_ONE) & ~chunk & _TOP_BITS
        if stops:
            length = lowest_one(signed(stops)) >> 3
            ended = _ends_field(signed(text[position + length]))
            length += 0 if ended else 1
            chunk &= np.uint64((1 << 4 * length << 4 * length) - 1)
        if value == 0 and signed(chunk) == _UPPER_UNK:
            chunk = np.uint64(_UNK)
        value = (value ^ chunk) * _HASH_FACTOR
        value ^= value >> np.uint64(29)
        position += length
    return max(value, np.uint64(1)), position


@kernel
def _read_sign(text: Bytes, position: int) -> tuple[int, int]:
    byte = text[position]
    return -1 if byte == _MINUS else 1, position + ((byte == _MINUS) | (byte == _PLUS))


@kernel
def _read_digits(text: Bytes, position: int, value: int) -> tuple[int, int, int]:
    """`value` with the digits appended, their end, and how many were too many to append."""
    dropped = 0
    while 0 <= text[position] - _ZERO <= 9:
        if value < 10**17:
            value = 10 * value + (text[position] - _ZERO)
        else:
            dropped += 1
        position += 1
    return value, position, dropped


@kernel
def read_number(text: Bytes, position: int) -> tuple[float, int]:
    """A decimal number or an infinity, and its end. NaN if the field is anything else."""
    sign, start = _read_sign(text, position)
    digits, position, exponent = _read_digits(text, start, signed(0))
    is_sound = position > start
    if text[position] == _POINT:
        fraction = position + 1
        digits, position, dropped = _read_digits(text, fraction, digits)
        exponent -= position - fraction - dropped
        is_sound |= position > fraction
    if text[position] | _LOWER_CASE == _E:
        power_sign, power_start = _read_sign(text, position + 1)
        power, position, _ = _read_digits(text, power_start, signed(0))
        exponent += power_sign * power
        is_sound &= position > power_start
    scale = _POWERS_OF_TEN[min(abs(exponent), len(_POWERS_OF_TEN) - 1)]
    value = digits / scale if exponent < 0 else digits * scale
    if not is_sound and peek(text, start, np.int32) & 0xFFFFFF | 0x202020 == _INF:
        value, position, is_sound = np.inf, start + 3, True
    return sign * value if is_sound and _ends_field(signed(text[position])) else np.nan, position
